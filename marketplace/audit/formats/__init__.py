"""The forms that a report takes. Each module has a `render(report) -> bytes`."""

from pathlib import Path

MODULES = {
    "text": "formats.text",
    "json": "snapshots",
    "sarif": "formats.sarif",
    "cyclonedx": "formats.cyclonedx",
    "csv": "formats.spreadsheet",
    "html": "formats.page",
}
ENDINGS = {
    ".cdx.json": "cyclonedx",
    ".sarif.json": "sarif",
    ".sarif": "sarif",
    ".json": "json",
    ".csv": "csv",
    ".html": "html",
    ".htm": "html",
    ".txt": "text",
}


def format_of(path: Path) -> str | None:
    return next((name for end, name in ENDINGS.items() if path.name.lower().endswith(end)), None)
