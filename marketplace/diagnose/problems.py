"""One thing that is wrong. `list` shows it, `doctor` repairs it, `audit` gathers it."""

from collections.abc import Iterable, Mapping
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from marketplace.model.ids import PluginId
from marketplace.state.document import Document
from marketplace.state.records import Record
from marketplace.state.registry import Registration
from marketplace.state.settings import Settings

DOCTOR = "Run `mkt doctor --fix`."


class Effect(Enum):
    STOPS = auto()  # Claude Code loads nothing of the plugins that it concerns
    IMPAIRS = auto()  # they load, but not all of them works
    NONE = auto()  # they work


class SettingsKey(NamedTuple):
    """A plugin's switch, or a marketplace's declaration, in one file."""

    settings: Settings
    key: str


class Problem(NamedTuple):
    code: str
    subject: str
    file: Path
    cause: str
    remedy: str = ""
    effect: Effect = Effect.STOPS
    plugins: tuple[PluginId, ...] = ()  # those that it concerns
    target: Document | Registration | Record | SettingsKey | None = None  # what a repair changes
    details: Mapping[str, str] = {}

    @property
    def message(self) -> str:
        return f"{self.cause} {self.remedy}".strip()


def any_stops(problems: Iterable[Problem]) -> bool:
    return any(problem.effect is Effect.STOPS for problem in problems)


def of_plugin(plugin: PluginId, code: str, file: Path, cause: str, remedy: str = "") -> Problem:
    return Problem(code, str(plugin), file, cause, remedy, plugins=(plugin,))
