"""The report of a run, used as a reviewer would use it."""

import io
import json
import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect
from support import BUILT, EXAMPLES, PRELUDE, act
from viewing import scrolls_sideways, serious_faults

from twintrace import api
from twintrace.doctor import DEMO
from twintrace.model.scenario import parse_scenario
from twintrace.scenarios import folders

both_widths = pytest.mark.parametrize("width", [320, 1440])
HOSTILE = '</script><img src=x onerror="document.title=1"><!--'


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a report é")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TWINTRACE_DATA_DIR", str(folder / "store"))
        yield folder


@pytest.fixture(scope="module")
def demo(work):
    builds = {side: str(DEMO / side) for side in ("baseline", "candidate")}
    api.run(DEMO / "session.json", out=work / "demo", **builds)
    return api.reduce(work / "demo").report


def run_pages(folder, scenario, screenshots=True, **pages):
    for side, html in pages.items():
        (folder / side).mkdir()
        (folder / side / "index.html").write_text(PRELUDE + html)
    (folder / "scenario.json").write_text(json.dumps(scenario))
    builds = {side: str(folder / side) for side in pages}
    return api.run(folder / "scenario.json", out=folder / "run", screenshots=screenshots, **builds)


def painted(page):
    page.wait_for_function("() => !document.querySelector(`[data-painted=false], [data-cut='']`)")


def picture_of(locator):
    return Image.open(io.BytesIO(locator.screenshot())).convert("RGB")


def time_shown(page):
    return page.get_by_role("slider", name="Time", exact=True)


def expect_time(page, words):
    expect(time_shown(page)).to_have_attribute("aria-valuetext", words)


def drag(page, locator, start, end, touch):
    """Between two shares of the element's box, with a real finger or the mouse."""
    locator.scroll_into_view_if_needed()
    box = locator.bounding_box()
    first, last = ((box["x"] + box["width"] * x, box["y"] + box["height"] * y) for x, y in (start, end))
    if touch:
        session = page.context.new_cdp_session(page)
        for kind, places in (("touchStart", [first]), ("touchMove", [last]), ("touchEnd", [])):
            points = [{"x": x, "y": y} for x, y in places]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    else:
        page.mouse.move(*first)
        page.mouse.down()
        page.mouse.move(*last, steps=3)
        page.mouse.up()


@both_widths
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_first_screen_says_and_shows_what_broke(viewer, demo, width, scheme):
    page = viewer(demo, width, scheme)
    painted(page)
    expect(page.locator("h1")).to_contain_text("after action 4 (reopen the panel), panel appeared 120 px away")
    expect(page.locator(".pane.main figcaption")).to_contain_text("Candidate")
    for part in (".rectangle.fault", ".rectangle.expected", ".figure", ".pane.other", ".strips"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    expect(page.locator(".figure")).to_have_text("120 px")
    expect(page.get_by_role("button", name="Zoom")).to_have_attribute("aria-pressed", "true")
    assert not scrolls_sideways(page)
    assert serious_faults(page) == []


def test_the_report_is_small_and_the_cases_share_their_pictures(demo):
    assert sum(file.stat().st_size for file in demo.parent.rglob("*") if file.is_file()) < 2_000_000
    assert folders.verify(demo.parents[1]).differences == {}


@both_widths
def test_keys(viewer, demo, width):
    page = viewer(demo, width)
    for key, words in [
        ("[", "850 ms, after action 3"),
        ("[", "400 ms, after action 2"),
        ("]", "850 ms, after action 3"),
        ("f", "1250 ms, after action 4"),
        ("ArrowRight", "1266 ms, after action 4"),
        ("ArrowLeft", "1250 ms, after action 4"),
        ("r", "4000 ms, after action 12"),
        ("]", "4400 ms, after action 13"),
        ("Shift+F", "4000 ms, after action 12"),
        ("r", "1250 ms, after action 4"),
    ]:
        page.keyboard.press(key)
        expect_time(page, words)
    page.keyboard.press("z")
    expect(page.get_by_role("button", name="Zoom")).to_have_attribute("aria-pressed", "false")

    page.keyboard.press("Space")
    expect_time(page, "1750 ms, after action 4")
    expect(page.locator(".play")).to_have_text("Play")
    page.keyboard.press("Space")
    expect(page.locator(".doing")).to_contain_text("1 of 4")
    page.keyboard.press("Space")
    expect(page.locator(".play")).to_have_text("Play")

    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Reduced or original")
    assert serious_faults(page) == []
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_be_hidden()


@both_widths
def test_gestures(viewer, demo, width):
    touch = width == 320
    page = viewer(demo, width, touch=touch)
    drag(page, page.get_by_role("slider", name="on the slit scans"), (0.3, 0.7), (0.3, 0.3), touch)
    expect(page.locator(".doing")).to_contain_text("2 of 4")
    drag(page, time_shown(page), (0.3, 0.5), (0.6, 0.5), touch)
    expect(page.locator(".doing")).to_contain_text("3 of 4")
    drag(page, page.locator(".stretches").first, (0.6, 0.5), (0.1, 0.5), touch)
    expect(page.locator(".doing")).to_contain_text("1 of 4")

    painted(page)
    scan, cut = page.locator(".strip.candidate canvas"), page.locator(".pane.main .cut")
    before, height = picture_of(scan), int(cut.get_attribute("aria-valuenow"))
    drag(page, cut, (0.5, 0.5), (0.5, 3), touch)
    expect(cut).not_to_have_attribute("aria-valuenow", str(height))
    moved = int(cut.get_attribute("aria-valuenow"))
    assert moved - height == pytest.approx(
        60 / page.locator(".pane.main .screen").bounding_box()["height"] * 640, abs=4
    )
    expect(scan).to_have_attribute("data-cut", str(moved))
    assert picture_of(scan) != before
    cut.press("ArrowUp")
    expect(cut).to_have_attribute("aria-valuenow", str(moved - 4))

    page.get_by_role("region", name="Actions").get_by_role("button", name="close with Escape").click()
    expect_time(page, "400 ms, after action 2")
    page.get_by_role("button", name="geometry-origin").click()
    expect_time(page, "1250 ms, after action 4")
    page.get_by_role("button", name="Original, 14 actions").click()
    page.get_by_role("button", name="Previous action").click()
    expect(page.locator(".doing")).to_contain_text("11 of 14")


def test_a_link_points_at_a_moment(viewer, demo):
    page = viewer(demo)
    for key in ("r", "[", "[", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    page.get_by_role("button", name="Difference").click()
    page.get_by_role("button", name="Copy link").click()
    link, words = page.evaluate("navigator.clipboard.readText()"), time_shown(page).get_attribute("aria-valuetext")
    expect(page).to_have_url(link)
    other = viewer(demo, hash=link.partition("#")[2])
    expect_time(other, words)
    assert words.endswith("after action 10")
    expect(other.locator(".pane.other")).to_contain_text("Difference")
    expect_time(viewer(demo, hash="case=x&action=99&after=y&finding=7&cut=z"), "1250 ms, after action 4")


@both_widths
def test_the_reduction_replays_its_attempts_and_copies_the_result(viewer, demo, width):
    page = viewer(demo, width, touch=width == 320)
    reduction = page.get_by_role("region", name="Reduction")
    attempts = json.loads((demo.parents[1] / "reduction.progress.json").read_text())["attempts"]
    expect(reduction.locator(".tried")).to_contain_text("The result: 4 actions")
    slider = reduction.get_by_role("slider")
    slider.press("Home")
    for attempt in attempts:
        expect(reduction.locator(".kept li")).to_have_count(len(attempt["kept"]))
        words = {"fails": "still fails", "passes": "passes", "invalid": "cannot be played"}[attempt["outcome"]]
        expect(reduction.locator(".tried .status")).to_contain_text(words)
        slider.press("ArrowDown")
    drag(page, slider, (0.5, 0.2), (0.5, (len(attempts) - 1.5) / (len(attempts) + 1)), width == 320)
    expect(reduction.locator(".tried")).to_contain_text(f"Attempt {len(attempts) - 1} of")
    reduction.get_by_role("button", name="Replay the attempts").click()
    expect(reduction.locator(".tried")).to_contain_text("The result")
    reduction.get_by_role("button", name="Copy as a scenario").click()
    copied = parse_scenario(page.evaluate("navigator.clipboard.readText()").encode(), demo)
    assert copied == parse_scenario((demo.parents[1] / "reduced.scenario.json").read_bytes(), demo)


MOVING = """<button>Go</button><div style="position: absolute; left: 40px; top: 200px; width: 100px; height: 80px;
background: #0f0"></div><script>$("button").onclick = () => $("div").animate(%s, { duration: 320, fill: "both" })</script>"""
JUMP = {
    "actions": [act(100, "activate", "button")],
    "requirements": [{"kind": "geometry-continuous", "target": {"css": "div"}, "maxStepPx": 30}],
}


@pytest.fixture(scope="module")
def jump(work):
    (work / "jump").mkdir()
    smooth, jerky = (
        '{ left: ["40px", "360px"] }',
        '{ left: ["40px", "200px", "500px", "660px"], offset: [0, .5, .5, 1] }',
    )
    return run_pages(work / "jump", JUMP, baseline=MOVING % smooth, candidate=MOVING % jerky).report


def green_box(image):
    return image.point(lambda value: 255 * (value > 128)).convert("L").point(lambda grey: grey == 150).getbbox()


@both_widths
def test_the_drawn_rectangles_lie_on_the_pixels_at_every_frame(viewer, jump, width):
    page = viewer(jump, width, hash="action=1")
    page.add_style_tag(content=".screen > :not(canvas) { visibility: hidden }")

    def check(pane, rectangle):
        painted(page)
        origin, drawn = (page.locator(f"{pane} {part}").bounding_box() for part in ("canvas", rectangle))
        left, top = drawn["x"] - origin["x"], drawn["y"] - origin["y"]
        seen = green_box(picture_of(page.locator(f"{pane} canvas")))
        assert seen == pytest.approx((left, top, left + drawn["width"], top + drawn["height"]), abs=2)
        return seen

    places = set()
    for _ in range(7):
        places |= {check(pane, ".rectangle.target") for pane in (".pane.main", ".pane.other")}
        for _ in range(3):
            page.keyboard.press("ArrowRight")
    assert len(places) >= 10
    page = viewer(jump, width)
    page.add_style_tag(content=".screen > :not(canvas) { visibility: hidden }")
    check(".pane.main", ".rectangle.fault")


def test_the_scans_stop_matching_at_the_failure(viewer, jump):
    page = viewer(jump, hash="action=0")
    painted(page)
    failure = page.locator(".strips .failure-line").bounding_box()
    page.add_style_tag(content=".strips > :not(.strip), .strip::after { visibility: hidden }")
    one, other = (picture_of(page.locator(f".strip.{side} canvas")) for side in ("baseline", "candidate"))
    rows = [
        [green_box(scan.crop((0, y, scan.width, y + 1))) for y in range(3, one.height - 3)] for scan in (one, other)
    ]
    parted = 3 + next(y for y, (left, right) in enumerate(zip(*rows, strict=True)) if abs(left[0] - right[0]) > 2)
    top = page.locator(".strips").bounding_box()["y"]
    assert parted == pytest.approx(failure["y"] + failure["height"] / 2 - top, abs=2)
    assert rows[0][0][0] < rows[0][parted - 6][0] < rows[0][-1][0]


def test_the_difference_is_black_but_for_what_differs_and_rectangles_have_no_picture(viewer, jump):
    page = viewer(jump, hash="action=1&after=64&view=difference")
    page.add_style_tag(content=".screen { border-radius: 0 !important } .screen > :not(canvas) { visibility: hidden }")
    painted(page)

    def lit():
        image = picture_of(page.locator(".pane.other canvas"))
        return image.crop((2, 2, image.width - 2, image.height - 2)).getbbox()

    assert lit() is None
    page.keyboard.press("f")
    painted(page)
    assert lit()
    page = viewer(jump, hash="view=rectangles")
    expect(page.locator(".pane.other .rectangle.target")).to_be_visible()
    assert green_box(picture_of(page.locator(".pane.other .screen"))) is None


def test_a_pace_failure_shows_hurried_beside_calm(viewer, tmp_path):
    case = "bootstrap-tooltip-rehover"
    scenario = json.loads((EXAMPLES / "real-bugs" / case / "scenario.json").read_text()) | {"requirements": []}
    (tmp_path / "bare.json").write_text(json.dumps(scenario))
    baseline, candidate = (str(BUILT / "real-bugs" / case / side) for side in ("good", "broken"))
    result = api.run(tmp_path / "bare.json", baseline=baseline, candidate=candidate, out=tmp_path / "run")
    page = viewer(result.report)
    painted(page)
    expect(page.locator(".pane figcaption strong")).to_have_text(["Calm", "Hurried"])
    expect(page.locator(".figure")).to_have_text("48 px")
    for pane, mark in ((".pane.other", ".rectangle.expected"), (".pane.main", ".rectangle.fault")):
        box = page.locator(f"{pane} {mark}").bounding_box()
        assert max(picture_of(page).getpixel((box["x"] + 8, box["y"] + box["height"] * 0.7))) < 60
    page.get_by_role("button", name="Both builds").click()
    expect(page.locator(".pane figcaption strong")).to_have_text(["Baseline", "Candidate"])


@pytest.mark.parametrize(
    ("build", "scenario", "part", "words"),
    [
        ("inspector@stale-completion", "change-of-mind", ".evidence", '"opening" 540 ms"closed" 700 ms'),
        ("inspector@stale-resize", "phone-width", ".figure", "52 px"),
        ("overlay@live-exit-clone", "quick-reopening", ".evidence", "2 live copies of dialog"),
        ("overlay@stale-restore", "escape", ".evidence", "Focus is on"),
        ("overlay@listener-leak", "teardown", ".evidence", "document:keydownbefore0after1"),
        ("combobox@duplicate-list-id", "controls-one-list", ".label.expected", "should lead to list alone"),
    ],
)
def test_each_kind_of_failure_gets_its_drawing(viewer, tmp_path, build, scenario, part, words):
    path = EXAMPLES / build.partition("@")[0] / "scenarios" / f"{scenario}.json"
    access = api.Access(registry=EXAMPLES / "trace.fixtures.json")
    page = viewer(api.run(path, candidate=build, out=tmp_path, access=access, screenshots=False).report, 320)
    expect(page.locator(f".pane.main {part}")).to_contain_text(words)
    expect(page.locator(f".pane.main {part}")).to_be_in_viewport(ratio=0.99)


GOOD, THROWS = "<button>Go</button>", """<button onclick="throw new Error('no')">Go</button>"""


@pytest.mark.parametrize(
    ("verdict", "baseline", "candidate", "blamed"),
    [
        ("pass", GOOD, GOOD, None),
        ("fixed", THROWS, GOOD, "Baseline"),
        ("invalid", "", GOOD, "Baseline"),
        ("diverged", GOOD, "", "Candidate"),
    ],
)
def test_every_verdict_has_its_page(viewer, tmp_path, verdict, baseline, candidate, blamed):
    scenario = {"actions": [act(0, "press", key="Tab"), act(100, "activate", "button"), act(200, "press", key="Tab")]}
    page = viewer(run_pages(tmp_path, scenario, baseline=baseline, candidate=candidate).report, 320, "dark")
    painted(page)
    expect(page.locator("h1 .verdict")).to_have_text(verdict)
    expect(page.locator(".pane:has(.evidence) figcaption strong")).to_have_text([blamed] if blamed else [])
    expect(page.get_by_role("region", name="Requirements")).to_contain_text("not exercised")
    expect(page.get_by_role("region", name="Reproduce")).to_contain_text("twintrace run ")
    for key in "]][fzr":
        page.keyboard.press(key)
    assert serious_faults(page) == []
    assert not scrolls_sideways(page)


def test_text_stays_text_and_what_escaped_the_clock_is_listed(viewer, tmp_path):
    html = f"""<button>Go</button><script>crypto.randomUUID();
    $("button").onclick = () => {{ throw new Error(decodeURIComponent("{HOSTILE.encode().hex("%").join(["%", ""])}")) }}</script>"""
    result = run_pages(tmp_path, {"actions": [act(0, "activate", "button", note=HOSTILE)]}, candidate=html)
    page = viewer(result.report, 320)
    expect(page.locator("h1")).to_contain_text(f"({HOSTILE}), the page threw")
    expect(page.locator(".evidence")).to_contain_text("</script><img src=x")
    expect(page.locator("img")).to_have_count(0)
    expect(page.get_by_role("region", name="Environment")).to_contain_text("crypto-random")
    assert not scrolls_sideways(page)


def test_a_single_file_stands_alone_and_replaces_no_other_file(viewer, demo, twintrace):
    twintrace.write("mine.html", "<p>Mine")
    refused = twintrace("report", demo.parents[1], "--single-file", "mine.html")
    assert (refused.returncode, (twintrace.folder / "mine.html").read_text()) == (2, "<p>Mine")
    for _ in range(2):
        assert twintrace("report", demo.parents[1], "--single-file", "alone/one.html").returncode == 0
    alone, whole = viewer(twintrace.folder / "alone/one.html"), viewer(demo)
    for page in (alone, whole):
        painted(page)
    assert picture_of(alone.locator(".stage")) == picture_of(whole.locator(".stage"))


def test_a_film_cannot_pull_another_file_into_a_single_one(demo, tmp_path):
    shutil.copytree(demo.parents[1], tmp_path / "run")
    (tmp_path / "secret.png").write_text("secret")
    film = tmp_path / "run/raw/original.film.json"
    film.write_text(film.read_text().replace('"pictures/', '"../../../secret.png", "was": "', 1))
    with pytest.raises(api.InvalidError, match=r"film\.json: .*path"):
        folders.write_single_file(tmp_path / "run", tmp_path / "one.html")


def test_it_works_when_served(viewer, demo):
    server, url = folders.open_server(demo.parents[1], 0)
    server.start()
    try:
        page = viewer(url)
        painted(page)
        assert len(picture_of(page.locator(".pane.main canvas")).getcolors(10**6)) > 100
    finally:
        server.stop()


def test_an_exploration_has_an_index(viewer, tmp_path):
    (tmp_path / "page").mkdir()
    (tmp_path / "page/index.html").write_text(THROWS)
    result = api.explore(candidate=str(tmp_path / "page"), out=tmp_path / "found", sessions=1)
    for index in (
        tmp_path / "found/index.html",
        folders.write_single_file(tmp_path / "found", tmp_path / "one/all.html"),
    ):
        page = viewer(index, 320)
        painted(page)
        expect(page.locator(".entry")).to_contain_text(result.findings[0].sentence)
        assert serious_faults(page) == []
        page.get_by_role("link", name="1-no-errors").click()
        expect(page.get_by_role("region", name="Reduction")).to_contain_text("The result: 1 action")
        page.go_back()
        expect(page.locator(".entry")).to_have_count(1)
    with pytest.raises(api.InvalidError, match="is not a twintrace report"):
        api.explore(candidate=str(tmp_path / "page"), out=tmp_path / "page", sessions=1)


def test_the_gif_plays_both_builds_and_stops_on_the_failure(jump, tmp_path):
    gif = Image.open(api.export(jump.parents[1], "gif", tmp_path / "jump.gif"))
    edges, held = [], []
    for number in range(gif.n_frames):
        gif.seek(number)
        halves = [
            gif.convert("RGB").crop((left, 0, left + gif.width // 2, gif.height)) for left in (0, gif.width // 2 - 8)
        ]
        edges.append([green_box(half)[2] for half in halves])
        held += [number] * (gif.info["duration"] >= 2000)
    assert len({edge for edge, _ in edges}) >= 8
    assert held[0] == next(number for number, (one, other) in enumerate(edges) if other - one > 100)
