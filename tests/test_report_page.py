"""The HTML report, as headless Chromium shows it."""

import os
import shutil

import pytest
import report_samples as samples
from selenium import webdriver
from selenium.webdriver.common.by import By


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    chromedriver = shutil.which("chromedriver")
    # A snap cannot start in a container, nor read the tests' folders.
    if not (chromium and chromedriver) or chromium.startswith("/snap/"):
        pytest.skip("there is no Chromium or Chrome with its chromedriver, other than a snap")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    # Chromium's sandbox cannot start as root, as in most CI containers. It opens only local files here.
    for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(chromedriver)) as driver:
        yield driver


class Page:
    def __init__(self, browser):
        self.browser, self.run = browser, browser.execute_script

    def each(self, selector, expression="e.textContent"):
        return self.run(
            f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})", selector
        )

    def boxes(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def open_everything(self):
        self.each("details", "e.open = true")

    def overflow(self):
        return self.run("const e = document.documentElement; return e.scrollWidth - e.clientWidth")


@pytest.fixture
def show(jostle, tmp_path, browser):
    samples.write_sources(tmp_path)

    def run(*cases, width=1100, scheme="light", args=(), **campaign):
        if cases or campaign:
            samples.write_output(
                tmp_path / "out", {f"c{n}": case for n, case in enumerate(cases)}, **campaign
            )
        jostle("report", "out", "-o", "report.html", *args, expect=0)
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
        browser.get((tmp_path / "report.html").as_uri())
        # Anything that the page's policy had to block, and any bad SVG attribute, is logged.
        assert browser.get_log("browser") == []
        return Page(browser)

    return run


def middle(box):
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_the_lanes_mark_the_switch_the_fault_and_the_failure(show):
    page = show(samples.use_after_free())
    lanes = dict(zip(page.each(".names .thread"), (middle(box)[1] for box in page.boxes(".names .thread"))))
    turns = page.boxes(".lanes .turn")
    assert [middle(box)[1] for box in turns] == pytest.approx(
        [lanes[f"T{n}"] for n in (0, 1, 0, 2, 1)], abs=2
    )
    assert [box["right"] for box in turns[:-1]] == pytest.approx([box["left"] for box in turns[1:]], abs=1)
    (switch,), (fault,), (failure,) = (
        page.boxes(f".lanes g.{name}") for name in ("switch", "fault", "failure")
    )
    assert middle(switch) == pytest.approx((turns[1]["right"], lanes["T1"]), abs=2)
    assert middle(fault) == pytest.approx(middle(turns[3]), abs=2)
    assert middle(failure) == pytest.approx((turns[4]["right"], lanes["T1"]), abs=2)
    assert page.each(".key li div") == [
        "schedule T1 is stopped in cache_get cache.c:19",
        "gc T2 starts a collection in cache_put cache.c:43",
        "T1 fails",
    ]


def test_source_excerpts_mark_the_lines_of_the_story(show):
    page = show(samples.use_after_free())
    assert page.each(".source figcaption code") == ["src/cache.c", "tests/test_cache.py"]
    assert page.each(".source .failure td") == ["    return Py_NewRef(entry->value);T1 reads it again"]
    assert page.each(".source .marked th") == ["7", "19", "36", "7", "11"]
    assert "newer than the case" not in page.find("body").text
    assert show(args=["--no-source"]).each(".source") == []


def test_a_source_file_newer_than_the_case_is_flagged(show, tmp_path):
    show(samples.use_after_free())
    os.utime(tmp_path / "src/cache.c", (2**33, 2**33))
    assert show().each(".source small") == ["newer than the case, so lines may have moved", ""]


def test_only_regular_source_files_are_quoted(show, tmp_path):
    (tmp_path / "notes.txt").write_text("private\n")
    (tmp_path / "link.c").symlink_to("notes.txt")
    (tmp_path / "binary.c").write_text("private\0")
    (tmp_path / "huge.c").write_text("private\n" * 600_000)
    (tmp_path / "folder.c").mkdir()
    os.mkfifo(tmp_path / "pipe.c")
    (tmp_path / "wide.c").write_text("x" * 100_000)
    names = "notes.txt", "link.c", "binary.c", "huge.c", "folder.c", "pipe.c", "wide.c"
    cases = [samples.minimal(signature=name, story=[{"native": {"file": name, "line": 1}}]) for name in names]
    assert show(*cases).each(".source td code") == ["x" * 197 + "..."]


def test_findings_are_grouped_and_open_on_a_click(show):
    known = samples.use_after_free(status="known", reason="seen on Monday")
    page = show(known, known, samples.stress_only(), {**samples.deadlock(), "status": "new"})
    assert page.browser.title == "Jostle: 3 findings (1 new, 1 known)"
    assert page.each(".finding > summary", "[...e.querySelectorAll('.tag')].map(t => t.textContent)") == [
        ["new", "schedule"],
        ["not replayable"],
        ["known", "schedule", "gc", "2 cases"],
    ]
    assert "seen on Monday" not in page.find("body").text
    page.find("summary.known").click()
    assert "known: seen on Monday" in page.find("body").text
    assert page.each("kbd") == ["jostle replay out/c3", "jostle replay out/c0"]


def test_plumbing_shows_only_when_asked_for(show):
    page = show(samples.stack_overflow())
    assert "400 times over" in page.find(".stack").text
    page = show(samples.use_after_free())
    assert "_PyEval_EvalFrameDefault" not in page.find(".stack").text
    page.find(".whole summary").click()
    assert "_PyEval_EvalFrameDefault" in page.find(".stack").text


def test_coverage_and_levers(show):
    cases = samples.use_after_free(first_seconds=2.5), samples.deadlock(), samples.stress_only()
    page = show(*cases, seconds=10, coverage=[[0, 10], [5, 80]])
    assert page.each(".coverage .up") == ["0", "20", "40", "60", "80"]
    assert page.each(".coverage .across") == [f"{n} s" for n in range(0, 11, 2)]
    assert page.each(".curve", "e.getAttribute('d')") == ["M0 1000H0V875H500V0H1000"]
    (chart,), (pin,) = page.boxes(".coverage > svg"), page.boxes(".flag circle")
    assert middle(pin)[0] == pytest.approx(chart["left"] + chart["width"] / 4, abs=1)
    assert page.each(".levers tbody tr", "[...e.children].map(c => c.textContent)") == [
        ["schedule", "1,830", "3,900", "2"],
        ["gc", "64", "1,030", "1"],
        ["signal", "0", "had no chance", "0"],
    ]
    page.find(".flag circle").click()
    assert page.each(".finding", "e.open") == [True, False, False]


def test_hostile_text_stays_text(show, tmp_path):
    samples.write_hostile(tmp_path / "out")
    line = samples.HOSTILE.splitlines()[0]
    (tmp_path / "<i>.c").write_text(line)
    story = [{"native": {"file": "<i>.c", "line": 1}, "text": samples.HOSTILE}]
    samples.write_case(tmp_path / "out/quoting", samples.minimal(story=story))
    samples.write_case(tmp_path / "out/<b>damaged", {})
    page = show(width=360)
    page.open_everything()
    assert page.each("script, img, b, iframe, [onerror], [src], a:not([href^='#'])") == []
    assert page.browser.title == "Jostle: 2 findings"
    places = (
        "h3",
        "dd",
        ".story li",
        ".key li",
        "h5, .frame",
        ".output",
        ".source td",
        ".levers th",
        ".notes li",
    )
    for selector in places:
        assert any(line in text for text in page.each(selector)), selector
    assert "<b>damaged" in page.find("#skipped").text
    assert page.overflow() == 0


CONTRAST = """
const light = colour => {
  const [r, g, b] = colour.match(/[\\d.]+/g).map(n => n / 255)
    .map(n => n <= 0.04045 ? n / 12.92 : ((n + 0.055) / 1.055) ** 2.4);
  return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
};
const behind = e => {
  const colour = getComputedStyle(e).backgroundColor;
  return colour == 'rgba(0, 0, 0, 0)' ? behind(e.parentElement) : colour;
};
const ratios = [...document.querySelectorAll('body :not(svg, svg *)')].filter(e => e.textContent.trim())
  .map(e => light(getComputedStyle(e).color) / light(behind(e))).map(r => Math.max(r, 1 / r));
return [light(behind(document.body)), Math.min(...ratios)];
"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_is_legible_and_fits_a_phone(show, scheme):
    statuses = [samples.minimal(signature=s, status=s) for s in ("known", "suppressed", "fixed")]
    page = show(
        samples.use_after_free(),
        samples.crowded(),
        samples.stress_only(),
        *statuses,
        width=360,
        scheme=scheme,
    )
    page.open_everything()
    background, least_contrast = page.run(CONTRAST)
    assert (background > 0.5) == (scheme == "light")
    assert least_contrast >= 4.5  # WCAG's level AA
    assert page.overflow() == 0
    assert all(0 < box["left"] < box["right"] < 360 for box in page.boxes(".lanes g.failure"))


def test_500_threads_and_5000_turns_make_a_small_picture_that_keeps_the_fault(show):
    page = show(samples.crowded())
    gaps = [int(text.replace(",", "")) for text in page.each(".lanes .gap text")]
    assert len(page.each(".lanes .turn")) + sum(gaps) == 5000
    names = page.each(".names div")
    assert {"T200", "T493"} < set(names) and names[-1] == f"{500 - len(names) + 1} more"
    (picture,), marks = page.boxes(".lanes .scroll"), page.boxes(".lanes g.fault, .lanes g.failure")
    assert len(marks) == 2 and all(picture["left"] < box["left"] < picture["right"] for box in marks)
    assert picture["height"] < 450
    assert len(page.each("*", "0")) < 2000


def test_hundreds_of_findings_open_as_a_list(show, tmp_path):
    page = show(*(samples.use_after_free(signature=f"segv in f{n}") for n in range(300)))
    assert page.each(".finding", "e.open") == [False] * 300
    assert len(set(page.each(".finding > .body", "e.id"))) == 300
    assert (tmp_path / "report.html").stat().st_size < 4 << 20


def test_members_of_the_wrong_type_draw_without_an_error(show, tmp_path):
    samples.write_mangled(tmp_path / "out", count=60)
    assert len(show().each(".finding", "0")) == 60


def test_a_clean_campaign(show):
    page = show(runs=50)
    assert page.find("h1").text == "No findings"
    assert page.each(".campaign .status") == ["no findings"]
    assert show(runs=0).each(".campaign .status") == ["tested nothing"]
