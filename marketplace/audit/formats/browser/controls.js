// The tabs, filters and buttons. They are updated in place, so that they keep the keyboard's focus.

const tabSizes = new Map([...TABS].map(([name, tab]) =>
  [name, tab.total ? tab.total(rowsOf(tab.record)).length : sizeOf(tab.record)]));
const tabLinks = new Map([...TABS.keys()].map((name) => [name, tabLink(name)]));
let menus = new Map();
let isTyping = false;
let shownBeforePrint = PAGE;

// The text, the team and the host go along to another tab.
function viewOnTab(tab) {
  const { text, chosen: { team, host } } = currentView();
  return { tab, text, chosen: { team, host } };
}

function tabLink(name) {
  const onclick = (click) => {
    if (opensElsewhere(click)) return;
    click.preventDefault();
    go(viewOnTab(name));
  };
  return element("a", { onclick }, `${TABS.get(name).title} (${number(tabSizes.get(name))})`);
}

function nameOf(tab, field) {
  if (field === "subject") return titleOf(tab.columns.find((column) => column.field === field));
  return field;
}

function menu(tab, field) {
  const select = element("select", { ariaLabel: nameOf(tab, field) }, new Option(`${nameOf(tab, field)}: any`, ""));
  const values = tab.choices.includes(field) ? distinct(rowsOf(tab.record), field).map((value) => value || NONE) : [];
  if (field !== "severity") values.sort(compareTexts);
  for (const value of values) select.append(new Option(`${nameOf(tab, field)}: ${value}`, value));
  select.onchange = () => {
    const view = currentView();
    go({ ...view, chosen: { ...view.chosen, [field]: select.value } });
  };
  return { select, offersChoice: values.length > 1 };
}

function updateMenu({ select, offersChoice }, value) {
  if (![...select.options].some((option) => option.value === value)) {
    select.append(new Option(`${select.ariaLabel}: ${value}`, value));
  }
  select.value = value;
  select.hidden = !value && !offersChoice;
}

function captionOf(view, count) {
  const tab = TABS.get(view.tab);
  const parts = filtersOf(view).map(([field, value]) => `${nameOf(tab, field)} is ${value}`);
  if (view.text.trim()) parts.push(`text has “${view.text.trim()}”`);
  const { column, isDescending } = sortOf(view);
  const filter = parts.length ? ` where ${parts.join(", ")}` : ", unfiltered";
  const order = column ? `, by ${titleOf(column)}${isDescending ? ", descending" : ""}` : "";
  return `${tab.title}: ${count}${filter}${order}`;
}

function draw() {
  const view = currentView();
  const tab = TABS.get(view.tab);
  const focused = document.activeElement;
  if (view.tab !== table.view?.tab) {
    menus = new Map(fieldsOf(tab).map((field) => [field, menu(tab, field)]));
    $("#choices").replaceChildren(...[...menus.values()].map(({ select }) => select));
    drawHeadings(tab);
  }
  for (const [name, link] of tabLinks) {
    link.href = addressOf(viewOnTab(name));
    link.ariaCurrent = name === view.tab ? "page" : null;
  }
  for (const [field, each] of menus) updateMenu(each, view.chosen[field] ?? "");
  if ($("#filter").value !== view.text) $("#filter").value = view.text;
  drawRows(view);

  const isFiltered = Boolean(view.text) || filtersOf(view).length > 0;
  const all = plural(tabSizes.get(view.tab), "row");
  const count = isFiltered ? `${number(table.rows.length)} of ${all}` : all;
  $("#matches").textContent = count;
  $("#caption").textContent = captionOf(view, count);
  $("#clear").hidden = !isFiltered;
  if (!focused.isConnected || focused.hidden) $("#tables").focus({ preventScroll: true });
}

// Back undoes a run of typing, not each letter of it.
$("#filter").oninput = () => {
  go({ ...currentView(), text: $("#filter").value }, { replaces: isTyping });
  isTyping = true;
};
$("#clear").onclick = () => go({ ...currentView(), chosen: {}, text: "" });
$("#download").onclick = () => download(currentView());
$("#print").onclick = () => print();
$("#more").onclick = () => {
  const first = table.shown;
  showRows(first + PAGE);
  if ($("#more").hidden) Object.assign($("tbody").rows[first], { tabIndex: -1 }).focus();
};
addEventListener("hashchange", () => {
  isTyping = false;
  draw();
});
addEventListener("beforeprint", () => {
  shownBeforePrint = table.shown;
  showRows(table.rows.length);
  for (const details of document.querySelectorAll("details")) details.open = true;
});
addEventListener("afterprint", () => showRows(shownBeforePrint));

drawSummary();
$("#tabs").append(...tabLinks.values());
draw();
