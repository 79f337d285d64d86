// A view as a CSV file: every row of it, with whole paths and digests.

const FORMULA = new RegExp(data.formula, "g");

function csvCell(value) {
  const text = String(value).replace(FORMULA, "$1'");
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function download(view) {
  const tab = TABS.get(view.tab);
  const fields = tab.total ? tab.columns.map((column) => column.field) : columnsOf(tab.record);
  const records = [fields, ...rowsIn(view).map((row) => fields.map((field) => row[field]))];
  const lines = records.map((cells) => `${cells.map(csvCell).join(",")}\r\n`);
  const href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
  element("a", { href, download: `mkt-${data.proposal ? "proposal" : "audit"}-${view.tab}.csv` }).click();
  URL.revokeObjectURL(href);
}
