"""A plugin whose folder a command prints."""

from marketplace.fetch import command
from marketplace.fetch.folders import copy_plugin
from marketplace.model.content import Revision, content_hash
from marketplace.model.jsontext import JsonObject
from marketplace.model.shapes import NUMBER, TEXT, one_of, record, where, without_problem
from marketplace.model.text import command_problem, redact
from marketplace.origins.base import Delivery, Order, Origin, Program, SourceType


class Command(Origin):
    program: Program
    server = None
    missing_pin = None

    def __init__(self, fields: JsonObject, entry: JsonObject) -> None:
        text, mode = fields["command"], fields.get("mode", "copy")
        self.is_linked = mode == "link"
        remembered = f"{text}\n[mode: link]" if self.is_linked else text
        self.program = Program(text, {"kind": "command_source", "mode": mode}, remembered)
        self._timeout: float = fields.get("timeout", 60)

    def __str__(self) -> str:
        return redact(f"command:{self.program.command}")

    def fetch(self, order: Order) -> Delivery:
        folder = command.produce(self.program.command, self._timeout)
        target = order.workspace.new_path()
        if self.is_linked:
            copy = command.link_plugin(folder, target)
        else:
            limits = command.MAX_ENTRIES, command.MAX_BYTES
            copy = copy_plugin(folder, folder, target, limits, order.private)
        version = content_hash(copy.files).removeprefix("sha256:")[:12]
        return Delivery(copy, Revision(), version, producer=folder)


_FIELDS = {
    "command": without_problem(TEXT, command_problem),
    "timeout": where(NUMBER, lambda seconds: seconds in range(1, 601), "must be 1 to 600 seconds"),
    "mode": one_of("copy", "link"),
}
TYPE = SourceType(record(_FIELDS, "command"), Command)
