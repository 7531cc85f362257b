"""The page in headless Chromium, with no network."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from pcgen.report.page import as_page
from tests.runs.test_report import scored, section_of

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
NAME = """<b id="injected">R&amp;D</b> '</script>"""

pytestmark = pytest.mark.skipif(not BROWSER, reason="needs Chromium or Chrome on the PATH")


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    section = section_of(scored(folder / "run"))
    section.table.columns[0].title = NAME
    (folder / "page.html").write_text(as_page([section]), encoding="utf-8")
    return (folder / "page.html").as_uri()


@pytest.fixture
def visit(address):
    """Opens the page, and fails afterwards if it had an error or asked for anything but itself."""
    faults = []

    def open_page(width, height, **device):
        page = browser.new_page(viewport={"width": width, "height": height}, offline=True, **device)
        page.set_default_timeout(120_000)
        page.on("pageerror", faults.append)
        page.on(
            "console",
            lambda line: (line.type == "error" or "Too many" in line.text) and faults.append(line.text),
        )
        page.on("request", lambda request: request.url != address and faults.append(request.url))
        page.goto(address)
        return page

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=["--enable-unsafe-swiftshader"])
        yield open_page
    assert not faults


def picture(tile):
    """Once the page has drawn all that is on screen."""
    tile.evaluate("tile => tile.scrollIntoView({block: 'center'})")  # Clear of the bar of colourings
    tile.evaluate("() => new Promise(requestAnimationFrame).then(() => new Promise(requestAnimationFrame))")
    tile.page.wait_for_selector("body[aria-busy=false]")
    return np.asarray(Image.open(io.BytesIO(tile.screenshot())).convert("RGB"), int)[4:-4, 4:-4]


def differ(first, second):
    return (np.abs(first - second).max(2) > 40).sum() > 30


def middle(tile):
    box = tile.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_a_row_turns_as_one_and_the_colouring_switches(visit):
    page = visit(1100, 500)
    assert page.locator("thead th").text_content() == NAME
    assert page.locator(".legendtext").first.text_content() == NAME and not page.locator("#injected").count()

    output, truth, below = (page.locator(".cloud").nth(at) for at in range(3))
    before = [picture(tile) for tile in (below, truth, output)]
    x, y = middle(output)
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 70, y + 20)
    page.mouse.up()
    turned = [picture(tile) for tile in (below, truth, output)]
    assert list(map(differ, before, turned)) == [False, True, True]

    page.get_by_text("Patch", exact=True).click()
    recoloured = picture(output)
    assert differ(turned[2], recoloured) and not differ(turned[1], picture(truth))
    for colour in [(0x4E, 0x79, 0xA7), (0xF2, 0x8E, 0x2B)]:  # The model's two patches
        assert (np.abs(recoloured - colour).max(2) < 8).any()
    output.dblclick()
    assert not differ(before[1], picture(truth))


@pytest.mark.slow
def test_on_a_phone_a_finger_turns_and_scrolls(visit):
    page = visit(390, 800, has_touch=True, is_mobile=True)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    touch, tiles = page.context.new_cdp_session(page), page.locator(".cloud").all()

    def swipe(right, down):
        x, y = middle(tiles[1])
        for step, kind in enumerate(["touchStart", *["touchMove"] * 4]):
            point = {"x": x + right * step / 4, "y": y + down * step / 4}
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    before = picture(tiles[1])
    swipe(-80, 0)
    assert differ(before, picture(tiles[1]))
    top = page.evaluate("scrollY")
    swipe(0, -100)
    assert page.evaluate("scrollY") > top


@pytest.mark.slow
def test_more_views_than_a_browser_has_webgl_contexts_are_all_drawn(visit):
    tiles = visit(800, 6000).locator(".cloud").all()
    picture(tiles[0])
    sheet = np.asarray(Image.open(io.BytesIO(tiles[0].page.screenshot())).convert("RGB"))
    boxes = [[round(value) for value in tile.bounding_box().values()] for tile in tiles]
    assert len(boxes) > 16
    assert all(
        (sheet[y + 4 : y + height - 4, x + 4 : x + width - 4] < 200).any() for x, y, width, height in boxes
    )
