"""What the live view draws, from screenshots."""

import json
from pathlib import Path

import numpy as np
import pytest
from meshes import painted_body
from selenium.webdriver import ActionChains
from selenium.webdriver.support.select import Select
from served import SWING
from waiting import eventually

pytest_plugins = ["browser"]

ROOM = {"dt": 0.05, "domain": {"min": [0, 0, 0], "max": [1, 1, 1]}}
BALL = {"name": "ball", "shape": {"sphere": {"radius": 0.12}}, "position": [0.5, 0.5, 0.7]}


def orange(pixels):
    return (pixels[..., 0] > pixels[..., 2] + 50) & (pixels[..., 1] > pixels[..., 2] + 25)


def blue(pixels):
    return pixels[..., 2] > pixels[..., 0] + 80


def centre(mask):
    """From the middle of the picture: to the right, and down."""
    return np.argwhere(mask).mean(axis=0)[::-1] - np.array(mask.shape[::-1]) / 2


@pytest.fixture
def show(site, browser):
    """Opens a scene, and gives a function that steps it and takes a picture above the legend."""
    client = site.client()

    def open_scene(scene):
        session = client.create(scene)
        browser.get(f"{site.url}#session={session}")

        def after(steps=0):
            browser.wait(".clock", f"step {client.step(session, steps).step:,}")
            pixels = browser.pixels()
            pixels[:40] = pixels[-70:, :240] = pixels[-36:] = 0
            return pixels

        after.session = session
        after()
        return after

    return open_scene


def test_a_body_falls_casts_a_shadow_and_the_camera_orbits(show, browser):
    after = show({**ROOM, "bodies": [{**BALL, "position": [0.25, 0.4, 0.7]}]})
    first, later = after(), after(4)
    assert centre(orange(first))[0] < -20 and centre(orange(first))[1] + 30 < centre(orange(later))[1]
    floor = np.sort(first[len(first) * 2 // 3 :, :, 2], axis=None)
    assert (later[..., 2] < 0.85 * first[..., 2])[
        ~orange(later) & (first[..., 2] > np.percentile(floor, 70))
    ].sum() > 300
    canvas = browser.one("canvas")
    ActionChains(browser).move_to_element_with_offset(canvas, 300, -100).click_and_hold().move_by_offset(
        -canvas.size["height"] // 2, 0
    ).release().perform()
    eventually(lambda: centre(orange(after()))[0] > 20)


def test_the_parts_of_a_visual_have_their_own_colours(show):
    pixels = show({**ROOM, "bodies": [{**painted_body(), "position": [0.5, 0.5, 0.2]}]})()
    red, green = (2 * pixels[..., channel] > pixels.sum(axis=2) + 30 for channel in (0, 1))
    red &= ~orange(pixels)
    assert min(red.sum(), green.sum()) > 1000
    assert centre(green)[1] + 30 < centre(red)[1]


def test_a_body_is_dragged_when_paused_and_when_playing(show, site, browser):
    session = show({**ROOM, "dt": 0.02, "gravity": [0, 0, 0], "bodies": [BALL]}).session

    def drag(*move):
        start = centre(orange(browser.pixels())).round()
        ActionChains(browser, 20).move_to_element_with_offset(
            browser.one("canvas"), *start
        ).click_and_hold().move_by_offset(*move).perform()
        eventually(lambda: np.abs(centre(orange(browser.pixels())) - start - move).max() < 12)
        ActionChains(browser).release().perform()
        return np.frombuffer(
            site.client().step(session, 0, arrays=["position"]).groups["bodies"].arrays["position"].data
        )

    assert drag(0, 120)[2] < 0.5
    browser.press("Play")
    browser.wait("#bar", "playing")
    assert drag(-90, -80)[0] < 0.4


def test_particles_are_coloured_by_any_array_with_a_legend(show, browser):
    after = show(json.loads(Path("scene.json").read_text()))
    assert centre(blue(after()))[0] < -50
    browser.wait(".legend", "velocity (m/s)")
    Select(browser.one("[aria-label=Colour]")).select_by_value("id")
    browser.wait(".legend", "39")
    pixels = after()
    assert (
        centre((pixels[..., 1] > 190) & (pixels[..., 0] > 150))[1]
        < centre(blue(pixels) & (pixels[..., 1] < 110))[1] - 40
    )


def test_cloth_and_ropes(show):
    cloth = {"rectangle": {"origin": [0.1, 0.5, 0.5], "u": [0.3, 0, 0], "v": [0, 0, 0.4], "points": [4, 4]}}
    rope = {"start": [0.8, 0.5, 0.9], "end": [0.8, 0.5, 0.3], "points": 8, "radius": 0.015}
    pixels = show({**ROOM, "ropes": [rope], "cloths": [cloth]})()
    thin, wide = sorted([blue(pixels), orange(pixels)], key=np.sum)
    assert centre(wide)[0] < 0 < centre(thin)[0] and wide.sum() > 4 * thin.sum() > 2000


@pytest.mark.parametrize("cells", [[16, 16, 16], [32, 1, 32]])
def test_smoke_is_where_its_source_is(show, cells):
    source = {"sphere": {"center": [0.75, 0.5, 0.3], "radius": 0.15}, "smoke": 1}
    after = show({**ROOM, "grid_fluid": {"cells": cells, "sources": [source]}})
    white = after(2).min(axis=2) > 140
    assert white.sum() > 1000 and (centre(white) > 30).all()


def test_trails_can_be_turned_off(show, browser):
    after = show(
        {**ROOM, "point_masses": [{"points": [{"position": [0.1, 0.5, 0.9], "velocity": [2, 0, 0]}]}]}
    )
    after(3)
    with_trail = np.argwhere(blue(after(3)))
    browser.one("[type=checkbox]").click()
    eventually(
        lambda: np.ptp(np.argwhere(blue(after())), axis=0).max() < np.ptp(with_trail, axis=0).max() / 3
    )


def test_a_million_particles_are_thinned_and_the_rest_is_not(show, browser):
    fill = [{"box": {"min": [0, 0, 0], "max": [1, 0.5, 0.25]}}]
    after = show(
        {
            **ROOM,
            "dt": 1e-4,
            "liquids": [{"spacing": 0.005, "fill": fill}],
            "bodies": [{**BALL, "repeat": {"counts": [2, 1, 1], "pitch": [0.3, 0, 0]}}],
        }
    )
    browser.wait(".clock", "142,858 of 1,000,000 points")
    assert blue(pixels := after()).sum() > 20_000 and np.ptp(np.argwhere(orange(pixels))[:, 1]) > 120


def test_plots_follow_the_session(site, browser):
    client = site.client()
    session = client.create(SWING)
    browser.get(f"{site.url}#session={session}")
    for step in range(0, 161, 20):
        browser.wait(".clock", f"step {client.step(session, 20 * bool(step)).step}")
    curve = np.argwhere(blue(browser.pixels(".u-over")))
    across = (curve[:, 1] - curve[:, 1].min()) / np.ptp(curve[:, 1])
    assert np.corrcoef(curve[:, 0], np.cos(3.2 * across))[0, 1] < -0.99


def test_an_array_of_equations_is_a_field(site, browser):
    sheet = {"name": "u", "size": ["20", "10"], "initial": "j < 10 or k < 5", "rate": "0"}
    browser.get(f"{site.url}#session={site.client().create({'equations': [{'variables': [sheet]}]})}")
    browser.wait(".clock", "step 0")
    mask = blue(browser.pixels(".field"))
    rows, columns = np.argwhere(mask).T
    assert np.median(rows) < mask.shape[0] / 2
    assert np.median(columns) / mask.shape[1] == pytest.approx(0.75, abs=0.05)


def test_the_view_follows_a_thrown_body(show):
    after = show({"ground": {}, "bodies": [{**BALL, "velocity": [6, 0, 3]}]})
    assert all(orange(after(10)).sum() > 100 for _ in range(3))
