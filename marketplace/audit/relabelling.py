"""Reporting what was read from an unpacked copy under the name of its bare repository."""

from msgspec.structs import replace

from marketplace.audit.findings import Findings
from marketplace.audit.inventory import Site, shared
from marketplace.audit.masking import inert
from marketplace.model.sources import Local


def relabel(sites: list[Site], found: Findings, unpacked: str, mirror: str) -> None:
    before, after = inert(unpacked), inert(mirror)

    def moved(text: str) -> str:
        return text.replace(before, after)

    for site in sites:
        site.path, site.files = moved(site.path), tuple(map(moved, site.files))
        for use in site.marketplaces:
            use.file = moved(use.file)
            if isinstance(source := use.source.value, Local):
                use.source = shared(source._replace(path=source.path.replace(unpacked, mirror)))
        for row in site.plugins:
            row.file = moved(row.file)
    found.warnings = list(map(moved, found.warnings))
    found.found = dict.fromkeys(
        replace(
            f,
            file=moved(f.file),
            subject=moved(f.subject),
            message=moved(f.message),
            fix=moved(f.fix),
        )
        for f in found.found
    )
