"""A live line for each fetch in flight. Quick runs never show it, nor pay for importing it."""

import sys
import threading
from typing import Any

from marketplace.cli.output import clean
from marketplace.system import threads

_DELAY_SECONDS = 0.25


class Progress:
    def __init__(self) -> None:
        self._active: list[str] = []
        self._guard = threading.Lock()
        self._timer: threading.Timer | None = None
        self._live: Any = None

    def update(self, label: str, done: bool) -> None:
        with self._guard:
            if done:
                self._active.remove(label)
                return
            self._active.append(label)
            if not self._timer and sys.stderr.isatty():
                self._timer = threading.Timer(_DELAY_SECONDS, self._show)
                if threads.room(2) == 2:  # the display has a thread of its own
                    threads.try_start(self._timer)

    def stop(self) -> None:
        with self._guard:
            if self._timer:
                self._timer.cancel()
            if self._live:
                self._live.stop()
            self._timer = self._live = None

    def _show(self) -> None:
        from rich.console import Console, Group
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        console, spinner = Console(stderr=True), Spinner("dots")

        def frame() -> Group:
            mark = spinner.render(console.get_time())
            labels = list(dict.fromkeys(self._active))[:16]
            return Group(
                *(
                    Text(f"{mark} Fetching {clean(label)}", no_wrap=True, overflow="ellipsis")
                    for label in labels
                )
            )

        with self._guard:
            if self._timer is threading.current_thread():
                self._live = Live(
                    console=console,
                    get_renderable=frame,
                    transient=True,
                    refresh_per_second=12,
                    redirect_stdout=False,
                    redirect_stderr=False,
                )
                self._live.start()
