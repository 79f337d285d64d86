"""Shell completion, with the names of plugins and marketplaces."""

from collections.abc import Callable, Iterable

import click

from marketplace.cli import options, output
from marketplace.model.errors import MktError
from marketplace.state.configuration import Configuration
from marketplace.state.places import Places

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


def _completer(names: Callable[[Configuration], Iterable[object]]) -> Completer:
    def complete(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
        try:
            found = set(map(str, names(Configuration(Places.from_environment()))))
        except (MktError, OSError):
            return []
        # A shell would expand what a hostile name holds.
        plain = (n for n in found if all(c.isalnum() or c in "@._-" for c in n))
        return sorted(name for name in plain if name.startswith(incomplete))

    return complete


def _offered(config: Configuration) -> Iterable[object]:
    from marketplace.ops.lookup.health import offered

    return offered(config)


AVAILABLE = _completer(_offered)
INSTALLED = _completer(lambda c: [*(r.plugin for r in c.records.all()), *c.mentioned_plugins()])
MARKETPLACES = _completer(lambda c: [*c.registry.view, *c.declared_names()])


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@options.shared()
def completion(flags: options.Flags, shell: str) -> None:
    """Print the script that sets up completion in a shell.

    \b
    Examples:
      eval "$(mkt completion bash)"
      mkt completion fish | source
    """
    from click.shell_completion import get_completion_class

    kind, root = get_completion_class(shell), click.get_current_context().find_root().command
    assert kind
    script = kind(root, {}, "mkt", "_MKT_COMPLETE").source()
    if shell == "bash":  # or it would complete only what follows the @ of a plugin's id
        script += "COMP_WORDBREAKS=${COMP_WORDBREAKS//@}\n"
    output.say_json({"shell": shell, "script": script}) if flags.json else click.echo(script)
