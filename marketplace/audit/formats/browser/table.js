// The table: a view's headings, and its rows a page at a time.

const PAGE = 100;
const BADGES = ["change", "severity", "status"];
const SHORT = [...BADGES, "rule", "scope", "enabled", "installed", "hash", "audited", "policy", "places", "of", "plugins"];
const table = { view: null, rows: [], shown: 0 };

function drawHeadings(tab) {
  const headings = tab.columns.map((column) => {
    const onclick = () => {
      const view = currentView();
      go({ ...view, sort: view.sort === column.field ? `-${column.field}` : column.field });
    };
    return element("th", { scope: "col" }, element("button", { onclick }, titleOf(column)));
  });
  $("thead").replaceChildren(element("tr", {}, ...headings));
}

function drawRows(view) {
  const { column: sortedBy, isDescending } = sortOf(view);
  const direction = isDescending ? "descending" : "ascending";
  TABS.get(view.tab).columns.forEach((column, index) => {
    $("thead tr").cells[index].ariaSort = column === sortedBy ? direction : null;
  });
  Object.assign(table, { view, rows: rowsIn(view), shown: 0 });
  $("tbody").replaceChildren();
  showRows(PAGE);
}

// Adds or removes rows at the end, until `count` are shown.
function showRows(count) {
  const { columns } = TABS.get(table.view.tab);
  const body = $("tbody");
  for (const row of table.rows.slice(table.shown, count)) {
    body.append(element("tr", {}, ...columns.map((column) => cell(row, column))));
  }
  for (let surplus = table.shown - count; surplus > 0; surplus--) body.lastChild.remove();
  table.shown = Math.min(count, table.rows.length);
  $("#more").hidden = table.shown === table.rows.length;
  $("#shown").textContent = table.rows.length ? `Showing ${number(table.shown)} of ${number(table.rows.length)}` : "No rows.";
}

function cell(row, column) {
  const text = textOf(row, column.field);
  const beneath = textBeneath(row, column);
  const made = element("td", { className: SHORT.includes(column.field) ? "short" : "" });
  made.dataset.title = titleOf(column);
  if (text && BADGES.includes(column.field)) made.append(badges(text));
  else if (column.opens) made.append(linkTo(viewBehind(row, column.opens), text));
  else if (text) made.append(...breakable(text));
  if (beneath) made.append(element("small", {}, beneath));
  if (DIGESTS.includes(column.field)) made.title = row[column.field];
  return made;
}

// A browser does not wrap a path at its slashes by itself.
const breakable = (text) => text.split(/(?<=\/)/).flatMap((part) => [element("wbr", {}), part]).slice(1);

function badges(text) {
  const words = text.split(" ").flatMap((word) => [" ", element("b", { className: word }, word)]);
  return element("span", {}, ...words.slice(1));
}

function viewBehind(row, { tab, by }) {
  const chosen = Object.fromEntries([...filtersOf(table.view), ...by.map((field) => [field, choiceOf(row, field)])]);
  return { tab, chosen };
}
