"""CycloneDX 1.6: each distinct marketplace and plugin, and everywhere that it occurs."""

import msgspec

from marketplace import __version__
from marketplace.audit.inventory import MarketplaceUse, PluginUse
from marketplace.audit.report import Report
from marketplace.model.jsontext import JsonObject, present


def render(report: Report) -> bytes:
    components: dict[tuple[object, ...], JsonObject] = {}
    needs: dict[str, str] = {}

    def occurs(host: str, row: MarketplaceUse | PluginUse, *identity: object) -> str:
        if identity not in components:
            described = _plugin(row) if isinstance(row, PluginUse) else _marketplace(row)
            reference = f"component-{len(components) + 1}"
            components[identity] = described | {
                "bom-ref": reference,
                "evidence": {"occurrences": []},
            }
        component = components[identity]
        place = {"location": f"{host}:{row.file}"} | ({"line": row.line} if row.line else {})
        component["evidence"]["occurrences"].append(place)
        return str(component["bom-ref"])

    for site in report.sites:
        references = {
            id(row): occurs(site.host, row, row.name, row.source.label, row.commit)
            for row in site.marketplaces
        }
        in_effect = {name: references[id(row)] for name, row in site.in_effect().items()}
        for plugin in site.plugins:
            marketplace = in_effect.get(plugin.marketplace)
            identity = (
                plugin.id,
                marketplace,
                plugin.version,
                plugin.commit,
                plugin.source,
                plugin.code,
            )
            reference = occurs(site.host, plugin, *identity)
            if marketplace:
                needs[reference] = marketplace
    tool = {"type": "application", "name": "mkt", "version": __version__}
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {"timestamp": report.created_at, "tools": {"components": [tool]}},
        "components": list(components.values()),
        "dependencies": [
            {"ref": ref, "dependsOn": [marketplace]} for ref, marketplace in needs.items()
        ],
    }
    return msgspec.json.encode(document) + b"\n"


def _marketplace(row: MarketplaceUse) -> JsonObject:
    properties = _properties(kind="marketplace", source=row.source.label, commit=row.commit)
    return {"type": "data", "name": row.name, "properties": properties}


def _plugin(row: PluginUse) -> JsonObject:
    properties = _properties(kind="plugin", source=row.source, commit=row.commit)
    properties += [{"name": f"mkt:runs:{c.kind}", "value": c.command} for c in row.code]
    return present(
        type="application",
        group=row.marketplace,
        name=row.id.partition("@")[0],
        version=row.version and row.version[:1024],
        description=row.description,
        properties=properties,
    )


def _properties(**values: str | None) -> list[JsonObject]:
    return [{"name": f"mkt:{name}", "value": value} for name, value in values.items() if value]
