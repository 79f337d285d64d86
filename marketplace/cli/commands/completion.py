"""`completion`."""

import click
from click.shell_completion import get_completion_class

from marketplace.cli import options, output


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@options.shared()
def completion(call: options.Call, shell: str) -> None:
    """Print the script that sets up completion in a shell.

    \b
    Examples:
      eval "$(mkt completion bash)"
      mkt completion fish | source
    """
    kind, root = get_completion_class(shell), click.get_current_context().find_root().command
    assert kind
    script = kind(root, {}, "mkt", "_MKT_COMPLETE").source()
    if shell == "bash":  # or it would complete only what follows the @ of a plugin's id
        script += "COMP_WORDBREAKS=${COMP_WORDBREAKS//@}\n"
    if call.json:
        fields = {"shell": shell, "script": script, "message": f"Completion for {shell}."}
        output.say_json(output.envelope(call.command, fields))
    else:
        click.echo(script)
