"""The HTML report, in a browser."""

import re
import shutil
from collections import Counter
from importlib.util import find_spec
from io import BytesIO

import pytest
from pypdf import PdfReader

from tests.support import fleet
from tests.support.fleet import audit, checkout, declaring, policy_file
from tests.support.reports import DEFUSED, MARKUP, new_known_and_waived, odd_catalog, read_csv
from tests.support.world import Link, catalog, github, plugin, read, skip_without, write

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
TOOLS = declaring("tools", github("acme/tools"), "lint", "format")


class Reader:
    """Somebody with a report open."""

    def __init__(self, page):
        self.page = page

    def texts(self, selector):
        return self.page.locator(selector).all_inner_texts()

    def text(self, selector):
        return self.page.inner_text(selector)

    def column(self, title):
        return self.texts(f"td[data-title='{title}']")

    def rows(self):
        return [row.split("\t") for row in self.texts("tbody tr")]

    def bars(self, chart):
        return [bar.split("\n") for bar in self.texts(f"#{chart} .bars a")]

    def totals(self):
        return dict(zip(self.texts("#totals dt"), self.texts("#totals dd"), strict=True))

    def open_tab(self, title):
        self.page.click(f"nav a:text-matches('^{title} [(]')")

    def choose(self, field, value):
        self.page.get_by_label(field, exact=True).select_option(value)

    def search(self, text):
        self.page.fill("#filter", text)

    def sort_by(self, title):
        self.page.click(f"th button:text-is('{title}')")

    def export(self):
        with self.page.expect_download() as started:
            self.page.click("#download")
        return read_csv(started.value.path())

    def focus(self):
        return self.page.evaluate("""() => {
            const { id, ariaLabel, textContent, tagName } = document.activeElement;
            return id || ariaLabel || (tagName === "BODY" ? null : textContent);
        }""")

    def overflow(self):
        """The cells that reach beyond the window, or hide some of their text."""
        return self.page.evaluate("""() => [...document.querySelectorAll("td, th, section")]
            .filter((cell) => cell.scrollWidth > cell.clientWidth + 1
                || cell.getBoundingClientRect().right > document.documentElement.clientWidth)
            .map((cell) => cell.textContent)""")


@pytest.fixture
def browse(world):
    """Opens a report. Whatever a test does there, the page must load nothing and log no error."""
    skip_without("chromium and playwright", shutil.which("chromium") and find_spec("playwright"))
    from playwright.sync_api import sync_playwright

    requests, errors = [], []

    def opened(address, **options):
        page = browser.new_page(offline=True, **options)
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(address)
        return Reader(page)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield opened
        browser.close()
    assert {url.partition("#")[0] for url in requests} == {(world.root / "r.html").as_uri()}
    assert errors == []


def report(world, *words):
    world.mkt("audit", *words, "--fail-on", "never", "-o", world.root / "r.html")
    return (world.root / "r.html").as_uri()


@pytest.fixture
def address(world):
    """Of the report on 120 checkouts in nine teams, and a marketplace with odd texts."""
    fleet.generate(world.project, 120, fault_every=10)
    write(world.project / "odd", odd_catalog())
    return report(world, ".", "--policy", policy_file(world, fleet.POLICY))


@pytest.fixture
def reader(browse, address):
    return browse(address)


@pytest.fixture
def snapshots(world):
    """Of three hosts that have `lint` installed. On one of them it is another release."""
    hook = {"Stop": [{"hooks": [{"type": "command", "command": "notify " + "a/long/path/" * 20}]}]}
    world.publish("acme/tools", catalog("tools", "lint") | plugin("lint", license="MIT"))
    for name in ("alpha", "beta", "gamma"):
        if name == "gamma":
            world.publish("acme/tools", plugin("lint", "2.0.0", hooks=hook))
        host = world.another(name)
        host.mkt("install", "lint", "--marketplace", "acme/tools")
        host.mkt("audit", "--host", name, "-o", world.root / f"snapshots/{name}.json")
    return world.root / "snapshots"


def test_the_page_draws_pages_and_sorts(reader):
    assert reader.totals()["Checkouts"] == "120"
    assert reader.bars("use")[0][0] == "platform-tools"
    assert len(reader.rows()) == 100
    reader.page.click("#more")
    assert len(reader.rows()) == 200

    reader.page.click("#rules a:has-text('marketplace-blocked')")
    assert reader.column("subject") == ["freebies"] * 2

    reader.open_tab("Marketplace inventory")
    reader.sort_by("marketplace")
    reader.sort_by("marketplace")
    assert reader.column("marketplace")[0] == "web-tools"


def test_markup_is_text_in_the_data_and_in_the_address(reader, browse, address):
    reader.open_tab("Plugin inventory")
    reader.search("ONERROR")
    linked = browse(f"{address}#tab=__proto__&rule={MARKUP}&sort={MARKUP}&constructor=1")

    assert reader.texts("td[data-title=plugin] small") == [MARKUP]
    assert linked.text("#matches").startswith("0 of ")
    assert linked.page.get_by_label("rule", exact=True).input_value() == MARKUP
    assert [each.page.locator("img").count() for each in (reader, linked)] == [0, 0]


def test_a_proposal_leads_with_who_loses_what_by_plugin_and_team(world, browse):
    for name in ("web/a", "web/b", "data/c"):
        checkout(world, name, TOOLS)
    checkout(world, "web/d", declaring("free", github("stranger/free"), "toy"))
    checkout(world, "web/e", declaring("new", github("partner/new"), "chart"))
    now = policy_file(world, {"blockedMarketplaces": [github("partner/*")]}, "now.json")
    then = {"blockedMarketplaces": [github("stranger/*")], "enabledPlugins": {"lint@tools": False}}
    proposed = policy_file(world, then, "next.json")

    reader = browse(report(world, ".", "--policy", proposed, "--against", now))

    assert reader.texts("h2")[0] == "4 of 5 repositories lose 2 plugins"
    assert "1 of 5 repositories gains 1 plugin." in reader.text("#proposal")
    assert reader.texts("#proposal code") == [str(proposed), str(now)]
    assert reader.bars("by-plugin") == [["lint@tools", "3"], ["toy@free", "1"]]
    assert reader.bars("by-team") == [["web", "3 of 4"], ["data", "1 of 1"]]
    assert reader.rows() == [
        ["loses", "lint@tools", "3", "it is turned off"],
        ["loses", "toy@free", "1", "its source is not allowed"],
        ["gains", "chart@new", "1", "it is now allowed"],
    ]
    reader.page.click("#by-team a:has-text('web')")
    assert reader.column("repositories") == ["2", "1"]
    reader.page.click("tbody a:text-is('2')")
    assert reader.column("where") == ["web/a", "web/b"]
    reader.open_tab("By team")
    assert reader.export()[0] == {
        "change": "loses",
        "team": "web",
        "places": "3",
        "of": "4",
        "plugins": "2",
    }


def test_only_a_named_policy_makes_a_proposal(world, browse):
    checkout(world, "a", TOOLS)
    policy = policy_file(world, {})

    today = browse(report(world, "."))
    tried = browse(report(world, ".", "--policy", policy))
    compared = browse(report(world, ".", "--policy", policy, "--against", policy))

    assert "propos" not in today.page.title() + today.text("body")
    assert "proposed policy" in tried.page.title()
    assert tried.texts("#proposal code") == [str(policy)]
    assert compared.text("#proposal h2") == "No plugin is lost in 1 repository"


def test_a_view_survives_reload_and_a_link_and_back_retraces_it(reader, browse):
    def state(reader):
        menus = reader.page.locator("select").evaluate_all("all => all.map((s) => s.value)")
        marked = reader.texts("[aria-current], [aria-sort]")
        return marked, menus, reader.page.input_value("#filter"), reader.rows()

    states = [state(reader)]
    for step in (
        lambda: reader.open_tab("Plugin inventory"),
        lambda: reader.choose("team", "web"),
        lambda: reader.page.locator("#filter").press_sequentially("lint tools"),
        lambda: reader.sort_by("source"),
    ):
        step()
        assert state(reader) not in states
        states.append(state(reader))

    assert state(browse(reader.page.url)) == states[-1]
    reader.page.reload()
    assert state(reader) == states.pop()
    while states:
        reader.page.go_back()
        assert state(reader) == states.pop()


def test_an_export_holds_every_row_of_the_view_and_no_formula(world, reader):
    reader.open_tab("Plugin inventory")
    reader.choose("scope", "catalog")
    assert [row["description"] for row in reader.export()] == DEFUSED

    reader.choose("scope", "project")
    reader.sort_by("plugin")
    rows = reader.export()

    sites = audit(world, ".")["sites"]
    wanted = [(p["id"], p["file"]) for s in sites for p in s["plugins"] if p["scope"] == "project"]
    assert len(wanted) > len(reader.rows())
    assert Counter((row["subject"], row["file"]) for row in rows) == Counter(wanted)
    assert [row["subject"] for row in rows[:100]] == reader.column("plugin")


def test_a_print_holds_every_row_of_the_view_and_names_its_filter(reader):
    reader.open_tab("Plugin inventory")
    reader.choose("enabled", "yes")
    reader.search("platform-tools")
    rows = reader.export()

    pages = PdfReader(BytesIO(reader.page.pdf(prefer_css_page_size=True))).pages

    text = re.sub(r"\s", "", "".join(page.extract_text() for page in pages))
    assert f"Plugininventory:{len(rows)}of" in text
    assert "whereenabledisyes,texthas“platform-tools”" in text
    assert text.count("/settings.json:") == len(rows) > 100
    assert text.count("Installed") == len(pages)
    assert len(reader.rows()) == 100


def test_filters_for_team_and_enabled_and_the_text_goes_along(reader):
    reader.choose("team", "web")
    assert {where.partition("/")[0] for where in reader.column("where")} == {"web"}
    reader.search("platform-tools")

    reader.open_tab("Plugin inventory")
    reader.choose("enabled", "no")

    assert reader.page.input_value("#filter") == "platform-tools"
    assert [where.split("/")[:2] for where in reader.column("where")] == [
        ["web", "service-00019"],
        ["web", "service-00028"],
        ["web", "service-00091"],
        ["web", "service-00109"],
    ]
    total = re.search(r"\((.*)\)", reader.text("[aria-current]"))[1]
    assert reader.text("#matches") == f"4 of {total} rows"
    reader.page.click("#clear")
    assert reader.text("#matches") == f"{total} rows"


def test_the_text_filter_matches_what_is_shown_and_nothing_else(world, browse):
    checkout(world, "a", TOOLS)
    reader = browse(report(world, ".", "--host", "secluded"))
    reader.open_tab("Plugin inventory")
    where = reader.column("where")[1]

    reader.search(where)
    assert (where, reader.column("plugin")) == ("a/.claude/settings.json:12", ["format@tools"])
    for unseen in (world.root.name, "secluded"):
        reader.search(unseen)
        assert reader.text("#matches") == "0 of 2 rows"


def test_a_fork_stands_under_its_original_with_its_count(world, browse):
    for name in ("a", "b", "c"):
        checkout(world, name, TOOLS)
    for name in ("d", "e"):
        checkout(world, name, declaring("other", github("acme/other"), "lint"))
    checkout(world, "f", declaring("tools", github("stranger/tools"), "lint"))
    reader = browse(report(world, "."))

    reader.open_tab("Marketplaces")

    assert reader.bars("use") == [["tools (2 sources)", "4"], ["other", "2"]]
    assert list(zip(reader.column("source"), reader.column("places"), strict=True)) == [
        ("github:acme/tools", "3"),
        ("github:stranger/tools", "1"),
        ("github:acme/other", "2"),
    ]
    reader.page.click("tbody a:text-is('1')")
    assert reader.column("where") == ["f/.claude/settings.json:3"]


def test_on_a_phone_a_tapped_bar_brings_its_rows_and_their_places_into_sight(browse, address):
    reader = browse(address, **PHONE)

    reader.page.tap("#rules a:has-text('marketplace-blocked')")

    box = reader.page.locator("td[data-title=where]").first.bounding_box()
    assert 0 < box["y"] < PHONE["viewport"]["height"]
    assert reader.column("subject") == ["freebies"] * 2


@pytest.mark.parametrize(("media", "width"), [("screen", 360), ("screen", 1100), ("print", 700)])
def test_no_column_is_cut_on_any_tab(world, browse, snapshots, media, width):
    fleet.generate(world.project, 20, fault_every=2)
    policy = policy_file(world, {"strictKnownMarketplaces": []})
    address = report(
        world, ".", snapshots, "--policy", policy, "--against", policy_file(world, {}, "now.json")
    )
    reader = browse(address, viewport={"width": width, "height": 800})
    reader.page.emulate_media(media=media)

    for tab in reader.page.locator("nav a").all():
        tab.dispatch_event("click")
        assert reader.rows()
        assert reader.overflow() == []


def test_the_keyboard_keeps_its_place(reader):
    page = reader.page

    page.press("nav a:has-text('Marketplace inventory')", "Enter")
    assert reader.focus().startswith("Marketplace inventory")
    page.press("th button:text-is('source')", "Enter")
    assert (reader.focus(), reader.texts("[aria-sort]")) == ("source", ["Source"])
    page.get_by_label("team").press("ArrowDown")
    assert (reader.focus(), "&team=" in page.evaluate("location.hash")) == ("team", True)
    page.press("#clear", "Enter")
    assert reader.focus() == "tables"
    page.press("#more", "Enter")
    assert reader.focus() == "more"
    page.keyboard.press("Enter")
    assert reader.focus() == page.locator("tbody tr").nth(200).text_content()
    page.press("#rules a", "Enter")
    assert reader.focus() == "tables"


def test_in_forced_colours_the_bars_are_drawn_and_differ(browse, address):
    reader = browse(address, forced_colors="active")

    def picture(selector, style=""):
        box = reader.page.locator(selector).first.bounding_box()
        return reader.page.screenshot(clip=box | {"width": 20}, style=style, full_page=True)

    bars = ("#use .bars .ok", "#rules .bars .error", "#rules .bars .warning")
    for bar in bars:
        assert picture(bar) != picture(bar, "i { visibility: hidden }")
    assert len(set(map(picture, bars))) == 3


def test_an_audit_of_nothing_does_not_look_clean(world, browse):
    reader = browse(report(world, "."))

    assert reader.texts("h2:visible") == ["Nothing was audited"]
    assert reader.totals() == {}


def test_what_was_not_read_stands_above_the_totals(world, browse):
    checkout(world, "a", {})
    write(world.project, {"elsewhere": Link(str(world.home))})

    reader = browse(report(world, "."))

    above, _, _ = reader.text("main").partition("Errors\n0")
    assert "This audit is incomplete" in above
    assert "was not followed" in above


def test_known_and_waived_findings_are_counted_and_listed_apart(world, browse):
    reader = browse(report(world, *new_known_and_waived(world)))

    totals = reader.totals()
    assert [totals[name] for name in ("Errors", "Warnings", "Known", "Waived")] == [
        "1",
        "0",
        "1",
        "1",
    ]
    assert reader.page.locator("#rules .bars .error").count() == 1
    for tab, subject in (("New findings", "new"), ("Known", "known"), ("Waived", "waived")):
        reader.open_tab(tab)
        assert (reader.column("severity"), reader.column("subject")) == (["error"], [subject])
    assert reader.column("waiver") == ["Until May"]


def test_a_pasted_hash_finds_the_hosts_that_have_installed_it(world, browse, snapshots):
    digest = fleet.plugin_rows(read(snapshots / "alpha.json"))["lint@tools"]["hash"]
    reader = browse(report(world, snapshots))
    reader.open_tab("Plugin inventory")
    assert reader.column("installed") == ["yes"] * 3
    assert "notify" in reader.column("runs")[2]

    reader.search(digest)

    assert reader.texts("td[data-title=where] small") == ["alpha", "beta"]
    assert reader.column("hash") == [digest.removeprefix("sha256:")[:12]] * 2
    assert reader.column("version") == ["1.0.0\nMIT"] * 2
    reader.choose("host", "beta")
    assert [(row["host"], row["hash"]) for row in reader.export()] == [("beta", digest)]


def test_stale_hosts_and_those_under_another_policy_are_marked(world, browse, snapshots):
    ban = "turn off bad@tools"
    changes = {
        "alpha": {"policy": "a" * 16, "bans": [ban]},
        "beta": {"policy": "a" * 16, "bans": [ban], "createdAt": "2020-01-02T03:04:05.000Z"},
    }
    for name, fields in changes.items():
        snapshot = read(snapshots / f"{name}.json")
        snapshot["hosts"][0] |= fields
        write(snapshots, {f"{name}.json": snapshot})

    reader = browse(report(world, snapshots))

    assert reader.texts("#hosts a") == ["1 of 3 hosts"] * 3
    reader.open_tab("Hosts")
    assert reader.column("status") == ["ok", "stale", "other-policy ban-missing"]
    assert reader.column("policy") == ["a" * 12, "a" * 12, "(none)"]
    assert reader.column("bans it lacks") == ["", "", ban]
    reader.page.click("#hosts a")
    assert (reader.column("host"), reader.column("audited")) == (["beta"], ["2020-01-02 03:04 UTC"])
    reader.page.click("tbody a")
    assert "host-stale" in reader.column("rule")
    assert set(reader.texts("td[data-title=where] small")) == {"beta"}


def test_a_comparison_of_hosts_counts_places_by_host(world, browse, snapshots):
    policy = policy_file(world, {"enabledPlugins": {"lint@tools": False}})
    now = policy_file(world, {}, "now.json")

    reader = browse(report(world, snapshots, "--policy", policy, "--against", now))

    assert reader.text("#proposal h2") == "3 of 3 places lose 1 plugin"
    assert reader.bars("by-host") == [[name, "1 of 1"] for name in ("alpha", "beta", "gamma")]
