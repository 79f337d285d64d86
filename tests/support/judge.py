"""The judge of what loads: a real start of Claude Code, against a model API of our own.

`claude plugin list` works out its own answer, which is not always what a start does. A start
names its plugins in its first event, and all else shows in what it sends to the model. So a
test plants a MARK-word in each copy of a plugin, and looks for it here.
"""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

_MARK = re.compile(r"MARK-[\w.-]*\w")
_MESSAGE = {"id": "msg_0", "type": "message", "role": "assistant", "model": "none", "content": []}
_ANSWER = [
    {"type": "message_start", "message": _MESSAGE | {"usage": {"input_tokens": 0}}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Done."}},
    {"type": "content_block_stop", "index": 0},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 1}},
    {"type": "message_stop"},
]


class Loaded(NamedTuple):
    path: Path
    version: str | None  # the manifest's, so None for a plugin that goes by its commit


class Start(NamedTuple):
    plugins: dict[str, Loaded]  # by id, less those built in
    errors: list[dict]  # each has `plugin`, `type` and `message`
    marks: set[str]  # the MARK-words that reached the model or came out of a hook
    commands: set[str]  # the plugins' skills and commands, as PLUGIN:NAME
    servers: set[str]  # the MCP servers that it tried to start

    @classmethod
    def read(cls, output, requests):
        """From the events that Claude Code printed, and the bodies that the model received."""
        events = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
        [init] = (event for event in events if event.get("subtype") == "init")
        hooks = [event["output"] for event in events if event.get("subtype") == "hook_response"]
        return cls(
            plugins={
                each["source"]: Loaded(Path(each["path"]), each.get("version"))
                for each in init["plugins"]
                if not each["source"].endswith("@builtin")
            },
            errors=init.get("plugin_errors", []),
            marks={mark for text in requests + hooks for mark in _MARK.findall(text)},
            commands={name for name in init["slash_commands"] if ":" in name},
            servers={server["name"] for server in init["mcp_servers"]},
        )


class Model(ThreadingHTTPServer):
    """Answers every message with one word, and keeps what it was sent."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests = []
        self.env = {
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{self.server_port}",
            "ANTHROPIC_AUTH_TOKEN": "placeholder",
        }
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.requests.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
        stream = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in _ANSWER).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", len(stream))
        self.end_headers()
        self.wfile.write(stream)

    def log_message(self, *args):
        pass
