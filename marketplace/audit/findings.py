"""The rules, and what is found against them."""

from typing import NamedTuple

from msgspec import Struct

from marketplace.audit.masking import inert
from marketplace.diagnose.problems import Problem
from marketplace.model.errors import MktError, from_os_error
from marketplace.model.risks import RISKS, Risk, Rule, Severity

RULES = {
    "marketplace-blocked": Rule("error", "Policy refuses a marketplace's source."),
    "plugin-blocked": Rule("error", "Policy turns off a plugin that is enabled or installed."),
    "plugin-denied": Rule("error", "mkt.toml denies a plugin's name, version or content."),
    "not-checked": Rule("error", "Content that had to be checked could not be read."),
    "name-refused": Rule("error", "Claude Code refuses a marketplace's name."),
    "secret-in-source": Rule("error", "A source holds a password or token."),
    "settings-unreadable": Rule("error", "A file, folder or entry cannot be read."),
    "content-modified": Rule("error", "A plugin's files differ from what was installed."),
    "name-lookalike": Rule("warning", "A name resembles an official one or one of your own."),
    "name-conflict": Rule("warning", "One name stands for several sources."),
    "marketplace-undeclared": Rule("warning", "An enabled plugin's marketplace is not declared."),
    "required-missing": Rule("warning", "A plugin that policy requires is not installed."),
    "insecure-transport": Rule("warning", "A source is fetched without encryption."),
    "plugin-failing": Rule("warning", "An enabled plugin does not load, or only in part."),
    "policy-gap": Rule("warning", "Policy does not do what it seems to."),
    "ban-missing": Rule("warning", "A host's policy lacks a ban that it should have."),
    "host-stale": Rule("warning", "A host's snapshot is old."),
    "waiver-expired": Rule("warning", "A waiver has ended."),
    "waiver-unused": Rule("note", "A waiver covers no finding."),
    "unpinned": Rule("note", "Whoever controls a source decides what is installed next."),
    "runs-code": Rule("note", "A plugin or marketplace runs code."),
    **RISKS,
}
_IGNORED_SETTINGS = ("settings-invalid", "declaration-invalid")
# These have rules of their own, which also judge places where nothing is installed.
_REPORTED_OTHERWISE = ("marketplace-blocked", "marketplace-refused", "plugin-blocked")
_OF_NO_CONCERN = ("folder-untrusted",)
# What reading a file that somebody else wrote can raise.
UNREADABLE = (MktError, OSError, ValueError, RecursionError)


class Finding(Struct, frozen=True, omit_defaults=True, gc=False):
    rule: str
    severity: Severity
    host: str
    file: str
    line: int | None
    subject: str
    message: str
    fix: str
    waiver: str | None = None  # the reason and the end of the one that covers it

    def identity(self, own_host: str, root: str) -> tuple[str, ...]:
        """The same in a later audit, though lines move and the checkout lies elsewhere."""
        if self.host != own_host:
            return self.rule, self.host, self.file, self.subject, self.message
        words = (self.file, self.subject, self.message)
        return self.rule, "", *(text.replace(root, "") for text in words)


class Breach(NamedTuple):
    """A finding without its place, so that it is worked out once for a whole fleet."""

    rule: str
    subject: str
    message: str
    fix: str

    @classmethod
    def of(cls, rule: str, subject: str, message: str, fix: str) -> "Breach":
        return cls(rule, inert(subject), inert(message), inert(fix))


class Findings:
    """Each finding once, in the order found."""

    def __init__(self, host: str) -> None:
        self.host = host
        self.found: dict[Finding, None] = {}
        self.warnings: list[str] = []  # limits of the audit itself

    def add(self, breach: Breach, file: object, line: int | None, host: str | None = None) -> None:
        rule, subject, message, fix = breach
        where = (host or self.host, inert(str(file)), line)
        self.found[Finding(rule, RULES[rule].severity, *where, subject, message, fix)] = None

    def take(self, other: "Findings") -> None:
        self.found |= other.found
        self.warnings += other.warnings

    def add_risk(self, risk: Risk, subject: str, file: object, line: int | None, fix: str) -> None:
        rule, *words = Breach.of(risk.rule, subject, risk.message, fix)
        self.found[Finding(rule, risk.severity, self.host, inert(str(file)), line, *words)] = None

    def add_problem(self, problem: Problem, line: int | None = None) -> None:
        code, subject, file, cause, remedy, *_ = problem
        if code not in (*_REPORTED_OTHERWISE, *_OF_NO_CONCERN):
            is_unreadable = code.endswith(("-unreadable", "-damaged")) or code in _IGNORED_SETTINGS
            rule = "settings-unreadable" if is_unreadable else "plugin-failing"
            message = cause.replace(str(file), "this file")  # so that like problems group together
            fix = remedy or "`mkt doctor` there says more."
            self.add(Breach.of(rule, subject or str(file), message, fix), file, line)

    def unreadable(self, file: object, error: Exception, subject: str = "") -> None:
        line, message, fix = None, str(error), "Correct the file, then audit again."
        if isinstance(error, OSError):
            message, fix = from_os_error(error).message, "Make it readable, then audit again."
        elif isinstance(error, MktError):
            line = error.fields.get("line")
        message = message.replace(f"{file} is", "It is", 1)  # so that like faults group together
        self.add(Breach.of("settings-unreadable", subject or str(file), message, fix), file, line)
