"""CycloneDX 1.6: each distinct marketplace and plugin, and everywhere that it occurs."""

import re
from uuid import uuid4

import msgspec

from marketplace import __version__
from marketplace.audit.formats.licenses import license_choice
from marketplace.audit.formats.purls import marketplace_purl, plugin_purl
from marketplace.audit.inventory import MarketplaceUse, PluginUse, Site
from marketplace.audit.report import Report
from marketplace.model.jsontext import JsonObject, present


def render(report: Report) -> bytes:
    bill = _Bill()
    for site in report.sites:
        bill.add(site)
    tool = {"type": "application", "name": "mkt", "version": __version__}
    document = present(
        bomFormat="CycloneDX",
        specVersion="1.6",
        serialNumber=uuid4().urn,
        version=1,
        metadata={
            "timestamp": report.created_at,
            "tools": {"components": [tool]},
            "properties": [{"name": "mkt:warning", "value": text} for text in report.warnings],
        },
        components=list(bill.components.values()),
        dependencies=[{"ref": ref, "dependsOn": [needed]} for ref, needed in bill.needs.items()],
        compositions=[{"aggregate": "incomplete"}] if report.warnings else None,
    )
    return msgspec.json.encode(document) + b"\n"


class _Bill:
    def __init__(self) -> None:
        self.components: dict[tuple[object, ...], JsonObject] = {}
        self.needs: dict[str, str] = {}  # the reference of each plugin, and of its marketplace

    def add(self, site: Site) -> None:
        references = {id(row): self._add_marketplace(site.host, row) for row in site.marketplaces}
        in_effect = site.in_effect()
        for row in site.plugins:
            holder = in_effect.get(row.marketplace)
            needed = references[id(holder)] if holder else None
            identity = (
                row.id,
                needed,
                row.version,
                row.commit,
                row.hash,
                row.source,
                row.code,
                row.license,
            )
            if identity not in self.components:
                self._list(identity, _plugin(row, holder))
            reference = self._occurs(identity, site.host, row)
            if needed:
                self.needs[reference] = needed

    def _add_marketplace(self, host: str, row: MarketplaceUse) -> str:
        identity = row.name, row.source.label, row.commit
        if identity not in self.components:
            self._list(identity, _marketplace(row))
        return self._occurs(identity, host, row)

    def _list(self, identity: tuple[object, ...], described: JsonObject) -> None:
        reference = f"component-{len(self.components) + 1}"
        self.components[identity] = described | {
            "bom-ref": reference,
            "evidence": {"occurrences": []},
        }

    def _occurs(
        self, identity: tuple[object, ...], host: str, row: MarketplaceUse | PluginUse
    ) -> str:
        component = self.components[identity]
        place = {"location": f"{host}:{row.file}"} | ({"line": row.line} if row.line else {})
        component["evidence"]["occurrences"].append(place)
        return str(component["bom-ref"])


def _marketplace(row: MarketplaceUse) -> JsonObject:
    properties = _properties(kind="marketplace", source=row.source.label, commit=row.commit)
    return {
        "type": "data",
        "name": row.name,
        "purl": marketplace_purl(row),
        "properties": properties,
    }


def _plugin(row: PluginUse, marketplace: MarketplaceUse | None) -> JsonObject:
    properties = _properties(kind="plugin", source=row.source, commit=row.commit)
    properties += [{"name": f"mkt:runs:{c.kind}", "value": c.command} for c in row.code]
    digest = re.fullmatch("sha256:([0-9a-f]{64})", row.hash or "")
    return present(
        type="application",
        group=row.marketplace,
        name=row.id.partition("@")[0],
        version=row.version and row.version[:1024],
        description=row.description,
        purl=plugin_purl(row, marketplace),
        hashes=[{"alg": "SHA-256", "content": digest[1]}] if digest else None,
        licenses=[license_choice(row.license)] if row.license else None,
        properties=properties,
    )


def _properties(**values: str | None) -> list[JsonObject]:
    return [{"name": f"mkt:{name}", "value": value} for name, value in values.items() if value]
