"""The rules, and what is found against them."""

from typing import Literal, NamedTuple

from msgspec import Struct

from marketplace.audit.masking import inert
from marketplace.model.errors import MktError, from_os_error

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


class Rule(NamedTuple):
    severity: Severity
    summary: str


RULES = {
    "marketplace-blocked": Rule("error", "Policy refuses a marketplace's source."),
    "plugin-blocked": Rule("error", "Policy turns off a plugin that is enabled or installed."),
    "name-refused": Rule("error", "Claude Code refuses a marketplace's name."),
    "secret-in-source": Rule("error", "A source holds a password or token."),
    "settings-unreadable": Rule("error", "A file, folder or entry cannot be read."),
    "content-modified": Rule("error", "A plugin's files differ from what was installed."),
    "name-lookalike": Rule("warning", "A name resembles an official one or one of your own."),
    "name-conflict": Rule("warning", "One name stands for several sources."),
    "marketplace-undeclared": Rule("warning", "An enabled plugin's marketplace is not declared."),
    "required-missing": Rule("warning", "A plugin that policy requires is not installed."),
    "insecure-transport": Rule("warning", "A source is fetched without encryption."),
    "hidden-text": Rule("warning", "A plugin's instructions hold invisible characters."),
    "policy-gap": Rule("warning", "Policy does not do what it seems to."),
    "unpinned": Rule("note", "Whoever controls a source decides what is installed next."),
    "runs-code": Rule("note", "A plugin or marketplace runs code."),
}
# What reading a file that somebody else wrote can raise.
UNREADABLE = (MktError, OSError, ValueError, RecursionError)


class Finding(Struct, frozen=True, gc=False):
    rule: str
    severity: Severity
    host: str
    file: str
    line: int | None
    subject: str
    message: str
    fix: str


class Fault(NamedTuple):
    """A finding without its place, so that it is worked out once for a whole fleet."""

    rule: str
    subject: str
    message: str
    fix: str

    @classmethod
    def of(cls, rule: str, subject: str, message: str, fix: str) -> "Fault":
        return cls(rule, inert(subject), inert(message), inert(fix))


class Findings:
    """Each finding once, in the order found."""

    def __init__(self, host: str) -> None:
        self.host = host
        self.found: dict[Finding, None] = {}
        self.warnings: list[str] = []  # limits of the audit itself

    def add(self, fault: Fault, file: object, line: int | None, host: str | None = None) -> None:
        rule, subject, message, fix = fault
        where = (host or self.host, inert(str(file)), line)
        self.found[Finding(rule, RULES[rule].severity, *where, subject, message, fix)] = None

    def unreadable(self, file: object, error: Exception, subject: str = "") -> None:
        line, message, fix = None, str(error), "Correct the file, then audit again."
        if isinstance(error, OSError):
            message, fix = from_os_error(error).message, "Make it readable, then audit again."
        elif isinstance(error, MktError):
            line = error.fields.get("line")
        message = message.replace(f"{file} is", "It is", 1)  # so that like faults group together
        self.add(Fault.of("settings-unreadable", subject or str(file), message, fix), file, line)
