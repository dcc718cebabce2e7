"""The report, in Chromium."""

import shutil
from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from support import bags
from support.commands import spfnet
from support.moving import TRUTH, sliding_camera

ODD_TOPIC = '/gt/"><img src=x onerror=alert(1)>{{ 7*7 }}'
ODD_NAME = "<script>alert(2)<b>&amp; [red] é"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("neither chromium nor google-chrome is on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def report(browser, tmp_path_factory):
    folder, events = tmp_path_factory.mktemp("report"), sliding_camera()
    events = bags.without(events, TRUTH) + bags.moved(events, TRUTH, ODD_TOPIC)
    events = [event for event in events if event[:2] != (bags.COLOR, bags.stamps(2)[1])]
    done = spfnet("eval", bags.write_ros2(folder / ODD_NAME, events), "-o", folder / "report")
    assert done.returncode == 0, done.stderr
    # Away from its folder, as when it is sent to someone.
    return shutil.copy(folder / "report" / "spfnet_report.html", folder), done


@pytest.fixture
def page(browser, report):
    page, mishaps = browser.new_page(), []
    page.on("request", lambda sent: sent.is_navigation_request() or mishaps.append(sent.url))
    for event in ("dialog", "pageerror", "console"):
        page.on(event, lambda detail: mishaps.append(detail))
    page.goto(f"file://{report[0]}")
    yield page
    page.close()
    assert not mishaps


def test_the_verdict_comes_first_and_the_figures_are_the_terminals(page, report):
    assert page.locator("h1").inner_text() == report[1].stdout.splitlines()[0]
    assert page.locator("h1").bounding_box()["y"] < 100
    assert page.locator("h2").all_inner_texts()[:5] == [
        "Before and after",
        "Measures",
        "Errors against the ground truth",
        "Worst frames",
        "Latency",
    ]
    assert page.locator("#slider").bounding_box()["y"] < 300
    assert page.locator("#sides img").count() == 2
    assert page.locator("#pairing").inner_text().startswith("5 of 6 depth images")
    printed = [line.split() for line in report[1].stdout.splitlines()]
    rows = page.locator("#scores tr:has(th[scope=row])").all_inner_texts()
    assert 5 <= len(rows) <= 9
    assert all(row.split() in printed for row in rows)


def test_every_picture_shows_and_the_worst_frame_is_first(page):
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) > 20
    assert all(widths)
    captions = page.locator(".worst figcaption", has_text="model").all_inner_texts()
    errors = [float(caption.split()[1]) for caption in captions]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] > 0


def test_names_stay_text(page, report):
    assert page.title().endswith(ODD_NAME)
    assert ODD_NAME in page.locator("#verdict").inner_text()
    assert ODD_TOPIC in page.locator("#facts dd").all_inner_texts()
    assert page.locator("script").count() == 1
    assert ODD_TOPIC in report[1].stderr


def test_the_slider_follows_the_mouse_and_the_keys(page):
    def pixels(png):
        picture = Image.open(BytesIO(png)).convert("RGB")
        return np.array(picture.resize((160, 120), Image.Resampling.NEAREST), int)

    def shown():
        seen = pixels(page.locator("#slider").screenshot())
        return min(sources, key=lambda name: np.abs(seen - sources[name]).mean())

    sources = {
        name: pixels(b64decode(page.get_attribute(f"#{name}", "src").partition(",")[2]))
        for name in ("before", "after")
    }
    page.locator("#slider input").click(position={"x": 20, "y": 200})
    assert shown() == "after"
    page.keyboard.press("End")
    assert shown() == "before"


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375
