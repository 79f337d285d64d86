// All that stands above the tables: what kind of report this is, its totals and its charts.

const BARS = 8;
const OPEN_WARNINGS = 5;
const TOTALS = {
  hosts: "Hosts", checkouts: "Checkouts", configurations: "Configurations", catalogs: "Catalogs", seeds: "Seeds",
  marketplaces: "Marketplaces", plugins: "Plugins", errors: "Errors", warnings: "Warnings", notes: "Notes",
  known: "Known", waived: "Waived",
};
const HOST_MARKS = { stale: "Stale snapshot", "other-policy": "Another policy than most", "ban-missing": "Missing a ban" };
const FINDINGS = ["errors", "warnings", "notes", "known", "waived"];
const hasPlaces = ["checkouts", "configurations", "catalogs", "seeds"].some((kind) => data.summary[kind]);

function drawSummary() {
  if (data.proposal) document.title = $("h1").textContent = "Claude Code plugin audit: a proposed policy";
  $("#about").textContent = [data.root, moment(data.createdAt), `mkt ${data.version}`].filter(Boolean).join(" · ");
  if (!hasPlaces) drawNothingAudited();
  if (data.proposal) drawProposal();
  if (sizeOf("warning")) drawLimits();
  drawHostNotice();
  if (hasPlaces || FINDINGS.some((name) => data.summary[name])) {
    drawTotals();
    if (isComparison) drawLossCharts();
    else $("#charts").append(useChart(), rulesChart());
  } else {
    $("#tables").hidden = true;
  }
}

function drawNotice(id, tone, ...children) {
  $("#notices").append(element("section", { id, className: `notice ${tone}` }, ...children));
}

function drawNothingAudited() {
  drawNotice("nothing", "error",
    element("h2", {}, data.hasPolicy ? "Only a policy was audited" : "Nothing was audited"),
    element("p", {}, "No checkout, configuration, catalog or seed was read, so this report clears no plugin."));
}

function drawProposal() {
  const { policy, against } = data.proposal;
  const explanation = element("p", {}, "This is a proposal. It shows what would be so under ", element("code", {}, policy));
  if (against) explanation.append(" in place of ", element("code", {}, against));
  explanation.append(", not what is so today.");
  if (!isComparison || !hasPlaces) {
    drawNotice("proposal", "ok", explanation);
    return;
  }
  const loss = impactOf("loses") ?? `No plugin is lost in ${plural(data.places.all, PLACE, PLACES)}`;
  const gain = impactOf("gains");
  const lines = [element("h2", {}, loss), explanation];
  if (gain) lines.splice(1, 0, element("p", {}, `${gain}.`));
  drawNotice("proposal", "ok", ...lines);
}

function impactOf(change) {
  const rows = rowsOf("change").filter((row) => row.change === change);
  if (!rows.length) return null;
  const places = countPlaces(rows);
  const verb = places === 1 ? change : change.slice(0, -1);
  const plugins = plural(distinct(rows, "subject").length, "plugin");
  return `${number(places)} of ${plural(data.places.all, PLACE, PLACES)} ${verb} ${plugins}`;
}

function drawLimits() {
  const list = element("ul", {});
  for (const { message } of rowsOf("warning")) list.append(element("li", {}, message));
  const summary = element("summary", {}, `This audit is incomplete. What it could not cover (${number(sizeOf("warning"))})`);
  drawNotice("limits", "warning", element("details", { open: sizeOf("warning") <= OPEN_WARNINGS }, summary, list));
}

function drawHostNotice() {
  const lines = [];
  for (const [mark, meaning] of Object.entries(HOST_MARKS)) {
    const count = rowsOf("host").filter((row) => row.status.includes(mark)).length;
    const hosts = `${number(count)} of ${plural(sizeOf("host"), "host")}`;
    if (count) lines.push(element("p", {}, `${meaning}: `, linkTo({ tab: "hosts", text: mark }, hosts)));
  }
  if (lines.length) drawNotice("hosts", "warning", ...lines);
}

function drawTotals() {
  for (const [name, title] of Object.entries(TOTALS)) {
    const value = data.summary[name];
    const isShown = name === "hosts" ? value > 1 : value > 0 || name === "errors" || name === "warnings";
    if (isShown) {
      const figure = element("dd", { className: value ? name : "" }, number(value));
      $("#totals").append(element("div", {}, element("dt", {}, title), figure));
    }
  }
}

// A bar has a `name`, `parts` of [tone, count], a `figure` and the `view` that it opens.
function chart(id, title, legend, bars, rest) {
  const longest = Math.max(...bars.map((bar) => bar.parts.reduce((sum, [, count]) => sum + count, 0)));
  const links = bars.map((bar) => {
    const parts = bar.parts.filter(([, count]) => count).map(([className, count]) =>
      element("i", { className, style: `width: ${(100 * count) / longest}%` }));
    const link = linkTo(bar.view, element("span", {}, bar.name), element("span", {}, ...parts), element("span", {}, bar.figure));
    link.title = bar.title ?? bar.name;
    return link;
  });
  const keys = Object.entries(legend).flatMap(([className, meaning]) => [element("i", { className }), meaning]);
  const section = element("section", { id }, element("h2", {}, title));
  if (bars.length) section.append(element("p", { className: "legend" }, ...keys), element("div", { className: "bars" }, ...links));
  else section.append("None in what was read.");
  if (rest?.count > 0) section.append(element("small", {}, linkTo(rest.view, `and ${number(rest.count)} more`)));
  return section;
}

function useChart() {
  const troubled = data.use.slice(BARS).filter(([, , barred]) => barred).slice(0, 3);
  const sources = new Map(grouped(rowsOf("marketplace"), "subject").map((rows) => [rows[0].subject, distinct(rows, "source").length]));
  const bars = [...data.use.slice(0, BARS), ...troubled].map(([subject, count, barred]) => ({
    name: sources.get(subject) > 1 ? `${subject} (${sources.get(subject)} sources)` : subject,
    parts: [["ok", count - barred], ["error", barred]],
    figure: number(count),
    view: { tab: "sources", chosen: { subject } },
  }));
  const rest = { count: data.use.length - bars.length, view: { tab: "sources" } };
  return chart("use", "Use by marketplace", { ok: "places where it loads", error: "where it does not" }, bars, rest);
}

function rulesChart() {
  const bars = grouped(rowsOf("finding"), "rule").map((rows) => ({
    name: rows[0].rule,
    title: data.rules[rows[0].rule],
    // Notes can outnumber all else a hundredfold, so they are counted and not drawn.
    parts: ["error", "warning"].map((severity) => [severity, rows.filter((row) => row.severity === severity).length]),
    figure: number(rows.length),
    view: { tab: "findings", chosen: { rule: rows[0].rule } },
  }));
  return chart("rules", `${TABS.get("findings").title} by rule`, { error: "error", warning: "warning" }, bars);
}

function drawLossCharts() {
  for (const [tab, field] of [["by-plugin", "subject"], ["by-team", "team"], ["by-host", "host"]]) {
    if (TABS.has(tab)) $("#charts").append(lossChart(tab, field));
  }
}

function lossChart(tab, field) {
  const view = { tab, chosen: { change: "loses" }, text: "", sort: "" };
  const losses = rowsIn(view);
  const bars = losses.slice(0, BARS + 2).map((row) => ({
    name: choiceOf(row, field),
    parts: [["error", row.places], ["ok", row.of ? row.of - row.places : 0]],
    figure: row.of ? `${number(row.places)} of ${number(row.of)}` : number(row.places),
    view: { tab: field === "subject" ? "changes" : "by-plugin", chosen: { change: "loses", [field]: choiceOf(row, field) } },
  }));
  const legend = field === "subject" ? { error: `${PLACES} that lose it` } : { error: `${PLACES} that lose a plugin`, ok: "that lose none" };
  return chart(tab, `Losses ${TABS.get(tab).title.toLowerCase()}`, legend, bars, { count: losses.length - bars.length, view });
}
