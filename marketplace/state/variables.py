"""The `env` blocks of user and managed settings, never a project's. They outrank the shell."""

import os
from contextlib import suppress

from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, as_object
from marketplace.state import managed
from marketplace.state.places import Places
from marketplace.state.settings import Settings
from marketplace.system import account

_FOLDERS = ("CLAUDE_CODE_PLUGIN_CACHE_DIR", "CLAUDE_CODE_PLUGIN_SEED_DIR")
# These describe whoever started mkt, and where its output goes.
_FROM_THE_SHELL_ONLY = ("CLAUDECODE", "NO_COLOR")


def adopt() -> None:
    """Put them into the environment, for mkt and all that it starts."""
    user = Settings(Places.from_environment().user_settings, "user")
    variables = _variables(user.view) if user.is_heeded else {}
    if account.other_users(user.path.parent, user.path):  # who must not choose what root runs
        variables = {name: variables[name] for name in _FOLDERS if name in variables}
    with suppress(MktError, OSError):  # whatever needs the policy reports that
        for document in managed.documents_with_variables():
            variables |= _variables(document)
    for name, text in variables.items():
        with suppress(ValueError, OSError):  # no environment can hold it
            os.environ[name] = text


def _variables(document: JsonObject) -> dict[str, str]:
    return {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in as_object(document.get("env")).items()
        if isinstance(value, str | int | float) and name not in _FROM_THE_SHELL_ONLY
    }
