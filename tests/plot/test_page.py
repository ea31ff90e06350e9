"""The page, opened from a file in a real browser that has no network."""

import io
import os
import shutil

import numpy as np
import pytest
from PIL import Image

import jaxnoise as jn

BROWSERS = (os.environ.get("CHROME", "chromium"), "chromium-browser", "google-chrome")
FLAGS = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-quic"]
PLOT = "document.getElementById('surface')"
TITLE = "</script><b>a & b</b> $x$"


@pytest.fixture
def page():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := next(filter(None, map(shutil.which, BROWSERS)), None)):
        pytest.skip("needs Chromium on the PATH, or named by CHROME")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=FLAGS)
        page = browser.new_page(offline=True, viewport={"width": 800, "height": 560})
        page.set_default_timeout(120_000)
        yield page
        browser.close()


@pytest.mark.slow
def test_the_page_turns_and_slides_offline(page, tmp_path):
    grid, rates, path = np.linspace(-5, 5, 101), [0.1, 0.5], tmp_path / "surface.html"
    clean = (grid[:, None] + grid > 1) * 1.0
    noisy = [rate + (1 - 2 * rate) * clean for rate in rates]
    jn.plot.interactive_surface(grid, grid, clean, noisy, rates=rates, title=TITLE, out=path)
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))

    def yellow():
        """How much of the noisy surface is drawn near the top of the scale."""
        shot = page.screenshot(clip={"x": 400, "y": 100, "width": 290, "height": 350})
        red, green, blue = np.asarray(Image.open(io.BytesIO(shot)).convert("RGB")).T
        return ((red > 150) & (green > 200) & (blue < 80)).sum()

    def eyes():
        return page.evaluate(f"['scene', 'scene2'].map(name => {PLOT}.layout[name].camera.eye)")

    page.goto(path.as_uri())
    page.get_by_text("Rate 0.1: least").wait_for()
    assert page.locator(".gtitle").text_content() == page.title() == TITLE
    assert yellow() > 1000

    start = eyes()[0]
    page.mouse.move(200, 300)
    page.mouse.down()
    page.mouse.move(260, 300, steps=3)
    page.mouse.up()
    page.wait_for_function(f"{PLOT}.layout.scene2.camera.eye.x !== {start['x']}")
    turned = eyes()
    assert turned[0] == pytest.approx(turned[1])

    rail = page.locator(".slider-rail-touch-rect").bounding_box()
    page.mouse.click(rail["x"] + 0.9 * rail["width"], rail["y"] + rail["height"] / 2)
    page.get_by_text("Rate 0.5: least").wait_for()
    assert yellow() < 100 and eyes()[1] == pytest.approx(turned[1])
    assert requests == [path.as_uri()] and not errors
