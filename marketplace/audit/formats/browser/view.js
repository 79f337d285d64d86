// A view is a tab, its filters and its order. The address holds it, and it selects the rows.

const NONE = "(none)";
const DIGESTS = ["commit", "hash", "policy"];
const DIGEST_LENGTH = 12;
const searchable = new WeakMap();

function currentView() {
  const { tab, text = "", sort = "", ...chosen } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  return { tab: TABS.has(tab) ? tab : [...TABS.keys()][0], chosen, text, sort };
}

function addressOf({ tab, chosen = {}, text = "", sort = "" }) {
  const given = Object.entries({ tab, ...chosen, text, sort }).filter(([, value]) => value);
  return `#${new URLSearchParams(given)}`;
}

const choiceOf = (row, field) => row[field] || NONE;

// A team or host stays in the address while a tab has no use for it, and comes back with the next.
const filtersOf = (view) =>
  fieldsOf(TABS.get(view.tab)).filter((field) => view.chosen[field]).map((field) => [field, view.chosen[field]]);

// The audited folder is named once, in the header. In the middle of a path it is another folder.
function shortened(text) {
  if (data.root.length < 2) return text;
  return text.replaceAll(data.root, (root, at) => (/[\w.-]/.test(text.charAt(at - 1)) ? root : ""));
}

function textOf(row, field) {
  const value = row[field] ?? "";
  if (typeof value === "number") return number(value);
  if (!value && ["team", "policy"].includes(field)) return NONE;
  if (DIGESTS.includes(field)) return value.replace("sha256:", "").slice(0, DIGEST_LENGTH);
  if (field === "audited") return moment(value);
  if (field === "file" && row.line) return `${shortened(value)}:${row.line}`;
  return shortened(value);
}

function textBeneath(row, { beneath }) {
  if (!beneath || (beneath === "host" && !hasSeveralHosts)) return "";
  return textOf(row, beneath);
}

function hasWord(row, columns, word) {
  if (!searchable.has(row)) {
    const texts = columns.flatMap((column) => [textOf(row, column.field), textBeneath(row, column)]);
    searchable.set(row, texts.join("\n").toLowerCase());
  }
  if (searchable.get(row).includes(word)) return true;
  // A digest is shown by its start, but pasted whole.
  const digits = word.replace("sha256:", "");
  return digits.length >= DIGEST_LENGTH && DIGESTS.some((field) => row[field]?.replace("sha256:", "").startsWith(digits));
}

function sortOf(view) {
  const field = view.sort.replace(/^-/, "");
  const column = TABS.get(view.tab).columns.find((each) => each.field === field);
  return { column, isDescending: view.sort.startsWith("-") };
}

function sorted(rows, field, isDescending) {
  const keyOf = (row) => (typeof row[field] === "number" ? String(row[field]) : textOf(row, field));
  const keys = rows.map(keyOf);
  const order = field === "severity" ? SEVERITIES : [...new Set(keys)].sort(compareTexts);
  const ranks = new Map(order.map((key, rank) => [key, isDescending ? -rank : rank]));
  const ranked = rows.map((row, index) => ({ row, rank: ranks.get(keys[index]) }));
  return ranked.sort((a, b) => a.rank - b.rank).map(({ row }) => row);
}

function rowsIn(view) {
  const tab = TABS.get(view.tab);
  let rows = rowsOf(tab.record);
  for (const [field, value] of filtersOf(view)) {
    rows = rows.filter((row) => choiceOf(row, field) === value);
  }
  if (tab.total) rows = tab.total(rows);
  for (const word of view.text.toLowerCase().split(/\s+/).filter(Boolean)) {
    rows = rows.filter((row) => hasWord(row, tab.columns, word));
  }
  const { column, isDescending } = sortOf(view);
  return column ? sorted(rows, column.field, isDescending) : rows;
}

function go(view, { replaces = false } = {}) {
  if (replaces) history.replaceState(null, "", addressOf(view));
  else if (addressOf(view) !== location.hash) history.pushState(null, "", addressOf(view));
  dispatchEvent(new HashChangeEvent("hashchange"));
}
