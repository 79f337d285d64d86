"use strict";
const PAGE = 100;
const BARS = 8;
// Each table's columns: the field, its heading, and a second field to show beneath it.
const VIEWS = {
  change: [["change"], ["subject", "plugin"], ["message", "why"], ["site", "where", "host"]],
  finding: [["severity"], ["rule"], ["subject"], ["message", "finding", "fix"], ["file", "where", "host"]],
  marketplace: [
    ["status"], ["subject", "marketplace"], ["source", "source", "commit"], ["scope"],
    ["installed", "fetched"], ["file", "where", "host"],
  ],
  plugin: [
    ["status"], ["subject", "plugin", "description"], ["source", "source", "commit"], ["version"],
    ["scope"], ["enabled"], ["installed"], ["runs"], ["file", "where", "host"],
  ],
};
const TITLES = { change: "Changes", finding: "Findings", marketplace: "Marketplace inventory", plugin: "Plugin inventory" };
const BADGES = ["change", "severity", "status"];
const CHOICES = [...BADGES, "rule", "scope", "host"];
const SHORT = [...BADGES, "rule", "scope", "enabled", "installed", "version"];
const SEVERITIES = ["error", "warning", "note"];

const $ = (selector) => document.querySelector(selector);
const data = JSON.parse($("#data").textContent);
const lowered = data.texts.map((text) => text.toLowerCase());
const collator = new Intl.Collator("en", { numeric: true });
const number = (value) => value.toLocaleString("en");
const state = {};

// Strings among the children become text nodes, so nothing in the data is read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const tables = new Map(data.tables.map(({ record, columns, cells }) => {
  const width = columns.length;
  const rows = Array.from({ length: cells.length / width }, (_, row) => row * width);
  const at = Object.fromEntries(columns.map((column, index) => [column, index]));
  const text = (row, field) => data.texts[cells[row + at[field]]] ?? "";
  return [record, { record, columns, cells, width, rows, text }];
}));

function tally(table, field) {
  const counts = new Map();
  for (const row of table.rows) {
    const value = table.text(row, field);
    counts.set(value, (counts.get(value) ?? 0) + 1);
  }
  return counts;
}

// The folder that all inspected places share is named once, in the header.
const root = (() => {
  const paths = ["marketplace", "plugin"].flatMap((record) => {
    const table = tables.get(record);
    return table.rows.filter((row) => table.text(row, "scope") !== "managed").map((row) => table.text(row, "site"));
  });
  let shared = paths[0] ?? "";
  for (const path of paths) while (!path.startsWith(shared)) shared = shared.slice(0, -1);
  shared = shared.slice(0, shared.lastIndexOf("/") + 1);
  return shared.length > 1 ? shared : "";
})();
const shortened = (text) => (root ? text.replaceAll(root, "") : text);

function drawSummary() {
  const when = `${data.createdAt.slice(0, 16).replace("T", " ")} UTC`;
  $("#about").textContent = [root, when, `mkt ${data.version}`].filter(Boolean).join(" · ");
  for (const [name, value] of Object.entries(data.summary)) {
    if (name === "hosts" ? value > 1 : value || ["errors", "warnings"].includes(name)) {
      const figure = element("dd", { className: value ? name : "" }, number(value));
      $("#totals").append(element("div", {}, element("dt", {}, name), figure));
    }
  }
  $("#limits").hidden = !data.warnings.length;
  $("#limits summary").textContent = `What this audit could not cover (${data.warnings.length})`;
  for (const warning of data.warnings) $("#limits ul").append(element("li", {}, warning));
}

function drawBars(chart, bars) {
  const total = (bar) => bar.parts.reduce((sum, [, count]) => sum + count, 0);
  // Notes can outnumber all else a hundredfold, so they are counted and not drawn.
  const drawn = (bar) => bar.parts.filter(([kind, count]) => count && kind !== "note");
  const longest = Math.max(...bars.filter((bar) => drawn(bar).length).map(total));
  for (const bar of bars) {
    const parts = drawn(bar).map(([className, count]) =>
      element("i", { className, style: `width: ${(100 * count) / longest}%` }));
    chart.append(element("button", { title: bar.title, onclick: bar.onclick },
      element("span", {}, bar.name), element("span", {}, ...parts), element("span", {}, number(total(bar)))));
  }
  if (!bars.length) chart.append("None.");
}

function drawCharts() {
  const troubled = data.use.slice(BARS).filter(([, , barred]) => barred).slice(0, 3);
  const charted = [...data.use.slice(0, BARS), ...troubled];
  drawBars($("#use"), charted.map(([name, count, barred]) => ({
    name, title: name, parts: [["ok", count - barred], ["error", barred]],
    onclick: () => show("marketplace", { subject: name }),
  })));
  const rest = data.use.length - charted.length;
  if (rest) $("#use").append(element("small", {}, `and ${number(rest)} more`));
  const findings = tables.get("finding");
  const severities = new Map(findings.rows.map((row) => [findings.text(row, "rule"), findings.text(row, "severity")]));
  drawBars($("#rules"), [...tally(findings, "rule")].map(([rule, count]) => ({
    name: rule, title: data.rules[rule] ?? "", parts: [[severities.get(rule), count]],
    onclick: () => show("finding", { rule }),
  })));
}

function show(record, chosen = {}) {
  const table = tables.get(record);
  Object.assign(state, { table, chosen, sort: null, direction: 1 });
  $("#filter").value = "";
  $("#tabs").replaceChildren(...[...tables.values()].map((other) =>
    element("button", { ariaPressed: other === table, onclick: () => show(other.record) },
      `${TITLES[other.record]} (${number(other.rows.length)})`)));
  const fields = [...CHOICES, "subject"].filter((field) => table.columns.includes(field));
  $("#choices").replaceChildren(...fields.flatMap((field) => {
    const values = [...tally(table, field).keys()].filter(Boolean);
    if (!chosen[field] && (values.length < 2 || field === "subject")) return [];
    const select = element("select", { ariaLabel: field }, new Option(`Any ${field}`, ""));
    for (const value of values) select.append(new Option(value, value, false, value === chosen[field]));
    select.onchange = () => { chosen[field] = select.value; refresh(); };
    return [select];
  }));
  refresh();
}

function refresh() {
  const { table, chosen, sort, direction } = state;
  let rows = table.rows;
  for (const [field, value] of Object.entries(chosen)) {
    if (value) rows = rows.filter((row) => table.text(row, field) === value);
  }
  for (const word of $("#filter").value.toLowerCase().split(/\s+/).filter(Boolean)) {
    const matches = lowered.map((text) => text.includes(word));
    rows = rows.filter((row) => table.cells.slice(row, row + table.width).some((cell) => matches[cell]));
  }
  if (sort) {
    const order = sort === "severity" ? SEVERITIES : [...tally(table, sort).keys()].sort(collator.compare);
    const ranks = new Map(order.map((value, rank) => [value, rank]));
    const rank = (row) => ranks.get(table.text(row, sort));
    rows = [...rows].sort((a, b) => direction * (rank(a) - rank(b)));
  }
  Object.assign(state, { rows, shown: 0 });
  $("thead").replaceChildren(element("tr", {}, ...VIEWS[table.record].map(heading)));
  $("tbody").replaceChildren();
  drawMore();
}

function heading([field, title = field]) {
  const isSorted = state.sort === field;
  const onclick = () => {
    Object.assign(state, { sort: field, direction: isSorted ? -state.direction : 1 });
    refresh();
  };
  const ariaSort = isSorted ? (state.direction > 0 ? "ascending" : "descending") : "none";
  return element("th", { ariaSort }, element("button", { onclick }, title));
}

function cell(row, [field, , beneath]) {
  const text = (name) => state.table.text(row, name);
  const line = field === "file" && text("line") ? `:${text("line")}` : "";
  const main = BADGES.includes(field)
    ? element("b", { className: text(field) }, text(field))
    : shortened(text(field)) + line;
  const isNoise = beneath === "host" && data.summary.hosts < 2;
  const second = beneath && !isNoise ? text(beneath) : "";
  const className = SHORT.includes(field) || !text(field) ? "short" : "";
  return element("td", { className }, main, element("small", {}, beneath === "commit" ? second.slice(0, 12) : second));
}

function drawMore() {
  const next = state.rows.slice(state.shown, state.shown + PAGE);
  const view = VIEWS[state.table.record];
  $("tbody").append(...next.map((row) => element("tr", {}, ...view.map((column) => cell(row, column)))));
  state.shown += next.length;
  $("#shown").textContent = `${number(state.shown)} of ${number(state.rows.length)}`;
  $("#more").hidden = state.shown === state.rows.length;
}

$("#filter").oninput = refresh;
$("#more").onclick = drawMore;
drawSummary();
drawCharts();
show(data.tables[0].record);
