"""The timeline's page, used with a mouse and keys in headless Chromium."""

import re

import pytest

from browser import CTRL, SHIFT, Browser
from ftrace import bundle, process, process_tree, switch, thread, waking
from harness import simulate

EPOCH = 2**60  # Past what a JavaScript number holds exactly.
MS = 1_000_000
HOSTILE = "</script><img src=x onerror=alert(1)><!--\"\\"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture
def show(browser, tmp_path):
    def show(session, *options):
        page = tmp_path / "page.html"
        session.daemon.ctl("timeline", "--session", session.name, "-o", page, *options)
        browser.open(page)
    return show


@pytest.fixture(scope="module")
def phone(daemon):
    return daemon.ingest(simulate("--duration", "1s", "--threads", 150))


@pytest.fixture(scope="module")
def pair(daemon):
    """At 3 ms, `main` on CPU 0 wakes a thread that runs on CPU 1 from 4 ms to 8 ms."""
    return daemon.ingest(
        process_tree(EPOCH, [process(10, 1, "game")],
                     [thread(10, 10, "main"), thread(11, 10, HOSTILE)]),
        bundle(0, switch(EPOCH, 0, 10), waking(EPOCH + 3 * MS + 1, 10, 11),
               switch(EPOCH + 6 * MS, 10, 0), switch(EPOCH + 10 * MS, 0, 10)),
        bundle(1, switch(EPOCH + 4 * MS, 0, 11), switch(EPOCH + 8 * MS, 11, 0)))


def place(browser, track, offset):
    """Where a time is on the screen, in the first lane of a track."""
    return browser.run(f"""(() => {{
        const {{left, top}} = byId("tracks").getBoundingClientRect();
        const track = tracks.find((each) => each.row.name.startsWith({track!r}));
        return [left + xOf({offset}), top + topOf(track.lanes[0]) + 8];
    }})()""")


def facts(browser):
    return dict(zip(browser.texts("#details dt"), browser.texts("#details dd")))


def in_view(browser):
    return browser.run("[view.start, view.end]")


def drag_over(browser, start, end):
    browser.drag(*place(browser, "Cpu 0", start), place(browser, "Cpu 0", end)[0])
    return browser.texts("#details .bounds")[0].split()


def totals(browser, subject):
    browser.run("document.querySelectorAll('#details td .link').forEach((link) => link.click())")
    return dict(browser.run(f"""[...document.querySelectorAll(".by-{subject} tbody tr")].map(
        (row) => [row.querySelector(".name").textContent, parseInt(row.cells[1].title)])"""))


def test_a_click_says_who_woke_a_slice_and_names_stay_text(browser, show, pair):
    show(pair)
    assert browser.texts("#labels .name") == ["Cpu 0", "Cpu 1"]
    browser.mouse("Moved", *place(browser, "Cpu 1", 5 * MS))
    assert browser.texts("#tip *") == [f"{HOSTILE} [11]", "game [10]", "4 ms"]
    browser.click(*place(browser, "Cpu 1", 5 * MS))
    assert browser.texts("#details h2") == [f"{HOSTILE} [11]"]
    assert facts(browser).items() >= {
        "Start": f"0.004000000s  ts {EPOCH + 4 * MS}", "Duration": "4 ms  4000000 ns",
        "Woken by": "main [10]", "Its CPU": "Cpu 0", "Waited for a CPU": "1 ms",
        "Woken at": f"0.003000001s  ts {EPOCH + 3 * MS + 1}",
    }.items()
    browser.press("b")
    assert browser.texts("#details h2") == ["main [10]"]
    assert browser.run("document.images.length + document.scripts.length") == 2
    assert len(browser.seen("Network.requestWillBeSent")) == 1
    assert "default-src 'none'" in browser.run("document.querySelector('[http-equiv]').content")


def test_slices_are_painted_where_they_are_in_both_themes(browser, show, pair):
    def opacity(offset):
        x, y = place(browser, "Cpu 1", offset)
        return browser.run(f"""(() => {{
            const {{left, top}} = byId("tracks").getBoundingClientRect();
            const pen = byId("tracks").getContext("2d");
            return pen.getImageData({x} - left, {y} - top, 1, 1).data[3];
        }})()""")

    show(pair)
    papers = set()
    for _ in range(2):
        assert [opacity(ms * MS) for ms in (3.7, 7.7, 8.3)] == [0, 255, 0]
        papers.add(browser.run("getComputedStyle(document.body).backgroundColor"))
        browser.press("t")
    assert len(papers) == 2


def test_keys_and_mouse_zoom_and_pan(browser, show, pair):
    show(pair)
    x, y = place(browser, "Cpu 0", 8 * MS)
    browser.mouse("Moved", x, y)
    browser.press("w")
    browser.mouse("Wheel", x, y, deltaX=0, deltaY=-100, modifiers=CTRL)
    browser.settle()
    start, end = in_view(browser)
    assert end - start < 6 * MS and place(browser, "Cpu 0", 8 * MS)[0] == pytest.approx(x, abs=2)
    browser.drag(x, y, x + 100, SHIFT)
    assert place(browser, "Cpu 0", 8 * MS)[0] == pytest.approx(x + 100, abs=2)
    dragged = in_view(browser)
    browser.press("a")
    assert in_view(browser)[0] < dragged[0] < start
    browser.press("0")
    assert in_view(browser) == [0, 10 * MS]


@pytest.mark.parametrize("options", [[], ["--detail", 5000]])
def test_a_drag_gives_the_totals_of_the_cpu_report(browser, show, phone, options):
    show(phone, *options)
    assert ("coarser resolution" in "".join(browser.texts(".notice"))) == bool(options)
    window = drag_over(browser, 210 * MS, 630 * MS)
    assert "not exact" not in browser.texts("#details")[0]
    for subject, number in ("thread", "tid"), ("process", "pid"):
        rows = phone.daemon.records("cpu", "--session", phone.name, "--by", subject, *window)
        shown = [(re.search(r"\[(\d+)\]$|$", name)[1], ns)
                 for name, ns in totals(browser, subject).items()]
        assert len(shown) > 10 and set(shown) == {
            (row[number] and str(row[number]), row["cpu_ns"]) for row in rows if row["cpu_ns"]}


def test_totals_that_are_not_exact_say_so(browser, show, phone):
    show(phone, "--detail", 100)
    drag_over(browser, 210 * MS, 630 * MS)
    assert "not exact" in browser.texts("#details")[0]


@pytest.mark.parametrize("options", [[], ["--detail", 100]])
def test_every_kind_of_item_has_details(browser, show, phone, options):
    show(phone, *options)
    told = dict(browser.run("""tracks.map((track) => {
        goTo(itemsOf(track)[0]);
        draw();
        return [track.row.kind, byId("details").textContent];
    })"""))
    assert told.keys() >= {"cpu", "gpu", "frames", "counter", "frequency", "memory"}
    assert all("Start" in text and not re.search("undefined|null|NaN", text)
               for text in told.values())


def test_a_search_goes_to_the_slice(browser, show, pair):
    show(pair)
    browser.press("/")
    browser.call("Input.insertText", text="</SCRIPT>")
    browser.press("Enter")
    assert browser.texts("#found, #details h2") == ["1 found", f"{HOSTILE} [11]"]


def test_losses_are_shown(browser, show, daemon):
    show(daemon.ingest(
        bundle(0, switch(MS, 0, 10), switch(2 * MS, 10, 0)),
        bundle(0, switch(5 * MS, 0, 10), switch(9 * MS, 10, 0), lost=True)))
    assert "ftrace_cpu_has_data_loss" in browser.texts(".notice.loss")[0]
    drag_over(browser, MS, 6 * MS)
    assert "Data was lost" in browser.texts("#details")[0]


def test_an_empty_window_says_so(browser, show, daemon):
    show(daemon.ingest(process_tree(5, [process(10, 1, "game")])))
    assert browser.texts(".notice") == ["The window holds nothing to draw."]
