// What each tab shows.
//
//   record    the table of the data that it reads
//   choices   the fields that have a menu; `narrowed` ones have it only while a link has set them
//   columns   each with a `field`, and perhaps a `title` and a field to show `beneath` it
//   total     turns the chosen rows into fewer, whose count `opens` the rows behind it

const WHERE = { field: "file", title: "where", beneath: "host" };
const SOURCE = { field: "source", beneath: "commit" };

function findingsTab(record, title, ...extraColumns) {
  return {
    title,
    record,
    isOffered: record === "finding" || sizeOf(record) > 0,
    choices: ["severity", "rule", "team", "host"],
    columns: [
      { field: "severity" },
      { field: "rule" },
      { field: "subject" },
      { field: "message", title: "finding", beneath: "fix" },
      ...extraColumns,
      WHERE,
    ],
  };
}

const losersFirst = (a, b) => compareTexts(b.change, a.change) || b.places - a.places;

function changesByPlugin(rows) {
  const totals = grouped(rows, "change", "subject").map((group) => ({
    change: group[0].change,
    subject: group[0].subject,
    places: countPlaces(group),
    message: distinct(group, "message").join("; "),
  }));
  return totals.sort(losersFirst);
}

// `field` is the team or the host.
function changesBy(field, rows) {
  const sizes = new Map(data.places[field]);
  const totals = grouped(rows, "change", field).map((group) => ({
    change: group[0].change,
    [field]: group[0][field],
    places: countPlaces(group),
    of: sizes.get(group[0][field]) ?? 0,
    plugins: distinct(group, "subject").length,
  }));
  return totals.sort(losersFirst);
}

function changesTab(field, isOffered) {
  return {
    title: `By ${field}`,
    record: "change",
    isOffered,
    choices: ["change"],
    narrowed: [field],
    total: (rows) => changesBy(field, rows),
    columns: [
      { field: "change" },
      { field },
      { field: "places", title: PLACES, opens: { tab: "changes", by: ["change", field] } },
      { field: "of", title: "out of" },
      { field: "plugins" },
    ],
  };
}

// A name's sources stay together, so that a fork stands under its original.
function marketplacesBySource(rows) {
  const names = grouped(rows, "subject").map((named) => {
    const sources = grouped(named, "source").map((group, _, all) => ({
      subject: group[0].subject,
      rivals: all.length > 1 ? `${all.length} sources` : "",
      source: group[0].source,
      places: countPlaces(group),
      status: distinct(group, "status").filter(Boolean).sort().join(" "),
    }));
    return sources.sort((a, b) => b.places - a.places);
  });
  return names.sort((a, b) => b[0].places - a[0].places).flat();
}

const ALL_TABS = {
  "by-plugin": {
    title: "By plugin",
    record: "change",
    isOffered: isComparison,
    choices: ["change", "team", "host"],
    total: changesByPlugin,
    columns: [
      { field: "change" },
      { field: "subject", title: "plugin" },
      { field: "places", title: PLACES, opens: { tab: "changes", by: ["change", "subject"] } },
      { field: "message", title: "why" },
    ],
  },
  "by-team": changesTab("team", isComparison && data.places.team.some(([team]) => team)),
  "by-host": changesTab("host", isComparison && hasSeveralHosts),
  changes: {
    title: "Changes",
    record: "change",
    isOffered: isComparison,
    choices: ["change", "team", "host"],
    narrowed: ["subject"],
    columns: [
      { field: "change" },
      { field: "subject", title: "plugin" },
      { field: "message", title: "why" },
      { field: "site", title: "where", beneath: "host" },
    ],
  },
  findings: findingsTab("finding", sizeOf("known") ? "New findings" : "Findings"),
  known: findingsTab("known", "Known"),
  waived: findingsTab("waived", "Waived", { field: "waiver" }),
  sources: {
    title: "Marketplaces",
    record: "marketplace",
    isOffered: true,
    choices: ["status", "team", "host"],
    narrowed: ["subject"],
    total: marketplacesBySource,
    columns: [
      { field: "subject", title: "marketplace", beneath: "rivals" },
      { field: "source" },
      { field: "places", opens: { tab: "marketplaces", by: ["subject", "source"] } },
      { field: "status" },
    ],
  },
  marketplaces: {
    title: "Marketplace inventory",
    record: "marketplace",
    isOffered: true,
    choices: ["status", "scope", "team", "host"],
    narrowed: ["subject", "source"],
    columns: [
      { field: "status" },
      { field: "subject", title: "marketplace" },
      SOURCE,
      { field: "scope" },
      { field: "installed", title: "fetched" },
      WHERE,
    ],
  },
  plugins: {
    title: "Plugin inventory",
    record: "plugin",
    isOffered: true,
    choices: ["status", "scope", "enabled", "installed", "team", "host"],
    columns: [
      { field: "status" },
      { field: "subject", title: "plugin", beneath: "description" },
      SOURCE,
      { field: "version", beneath: "license" },
      { field: "hash" },
      { field: "scope" },
      { field: "enabled" },
      { field: "installed" },
      { field: "runs" },
      WHERE,
    ],
  },
  hosts: {
    title: "Hosts",
    record: "host",
    isOffered: sizeOf("host") > 0,
    choices: ["status"],
    columns: [
      { field: "status" },
      { field: "host", opens: { tab: "findings", by: ["host"] } },
      { field: "audited" },
      { field: "policy" },
      { field: "lacks", title: "bans it lacks" },
    ],
  },
};
const TABS = new Map(Object.entries(ALL_TABS).filter(([, tab]) => tab.isOffered));

const fieldsOf = (tab) => [...tab.choices, ...(tab.narrowed ?? [])];
const titleOf = (column) => column.title ?? column.field;
