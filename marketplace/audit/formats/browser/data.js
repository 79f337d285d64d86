// The report's data, as rows of text.

const data = JSON.parse(document.querySelector("#data").textContent);
const unpacked = new Map();

const columnsOf = (record) => data.tables[record].columns;
const sizeOf = (record) => data.tables[record].cells.length / columnsOf(record).length;

function rowsOf(record) {
  if (!unpacked.has(record)) {
    const { columns, cells } = data.tables[record];
    const rows = [];
    for (let start = 0; start < cells.length; start += columns.length) {
      const row = {};
      columns.forEach((column, offset) => (row[column] = data.texts[cells[start + offset]]));
      rows.push(row);
    }
    unpacked.set(record, rows);
  }
  return unpacked.get(record);
}

// The rows that agree in these fields, each group in the order of its first row.
function grouped(rows, ...fields) {
  const groups = new Map();
  for (const row of rows) {
    const key = fields.map((field) => row[field]).join("\n");
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(row);
  }
  return [...groups.values()];
}

const distinct = (rows, field) => [...new Set(rows.map((row) => row[field]))];
const countPlaces = (rows) => grouped(rows, "host", "site").length;

const number = (value) => value.toLocaleString("en");
const plural = (count, noun, nouns = `${noun}s`) => `${number(count)} ${count === 1 ? noun : nouns}`;
const moment = (timestamp) => `${timestamp.slice(0, 16).replace("T", " ")} UTC`;
const compareTexts = new Intl.Collator("en", { numeric: true }).compare;

const SEVERITIES = ["error", "warning", "note"];
const isComparison = data.places !== null;
const hasSeveralHosts = sizeOf("host") > 1;
const [PLACE, PLACES] = data.places?.areRepositories ? ["repository", "repositories"] : ["place", "places"];
