"""What a user does in the live view, in a real browser."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

from conftest import ROOT
from selenium.webdriver import ActionChains, Keys
from served import SWING, Server, api, free_address
from waiting import DEADLINE, eventually

pytest_plugins = ["browser"]

MARKUP = '<img src=x onerror="document.title=1">'


def session_in(browser):
    return eventually(lambda: re.search(r"#session=(\w+)", browser.current_url))[1]


def test_an_example_starts_with_one_click_and_the_controls_drive_it(site, browser):
    client = site.client()
    browser.get(site.url)
    browser.press("Harmonic oscillator")
    session = session_in(browser)
    eventually(lambda: client.get(session).step > 2)
    browser.press("Pause")
    browser.wait("#bar", "idle")
    step = client.get(session).step
    browser.press("Step")
    browser.wait(".clock", f"step {step + 1}")
    browser.press("Fork")
    eventually(lambda: session_in(browser) != session)
    browser.wait(".clock", f"step {step + 1}")
    browser.press("Reset")
    browser.wait(".clock", "step 0")
    assert [entry.step for entry in client.ListSessions().sessions] == [step + 1, 0]
    browser.press("Play")
    eventually(lambda: client.get(session_in(browser)).state == api.SESSION_STATE_PLAYING)

    browser.press("Orrery")
    browser.press("Delete")
    browser.switch_to.alert.accept()
    eventually(lambda: client.ids() == [session])
    loaded = browser.execute_script(
        "return performance.getEntriesByType('resource').map((entry) => entry.name)"
    )
    assert all(name.startswith(site.url) for name in loaded)


def test_the_gallery_has_every_example_with_a_picture_and_a_good_scene(site, browser):
    browser.get(site.url)
    examples = [*ROOT.glob("examples/*.json"), *ROOT.glob("examples/*.yaml")]
    eventually(lambda: len(browser.all(".card")) == len(examples))
    assert len(browser.all(".card img")) == len(examples)
    browser.get(f"{site.url}#edit=robot_arm.json")
    browser.wait("aside", "The scene is fine")


def test_the_editor_shows_errors_at_their_lines_and_runs_what_is_typed(site, browser):
    def type_in(text):
        browser.one(".cm-content").click()
        ActionChains(browser).key_down(Keys.CONTROL).send_keys("a").key_up(Keys.CONTROL).perform()
        browser.execute_cdp_cmd("Input.insertText", {"text": text})

    browser.get(f"{site.url}#edit")
    browser.wait("aside", "The scene is fine")
    type_in("name: Mine\n\ngravty: [0, 0, 0]\n")
    browser.wait("aside", 'Line 3: gravty: unknown field. Did you mean "gravity"?')
    type_in("name: Mine\ndt: -1\nrigid: {}\n")
    browser.wait("aside", "Line 2: dt")
    eventually(lambda: browser.text(".cm-lintRange-error") == "dt: -1")
    type_in("name: Mine # kept\nrigid: {}\n")
    browser.press("Run")
    assert site.client().get(session_in(browser)).name == "Mine"
    browser.press("Edit")
    browser.wait(".cm-content", "# kept")
    browser.get(f"{site.url}#edit&session={site.client().create()}")
    browser.wait(".cm-content", "-k * x")


def test_names_are_text(site, browser):
    liquid = json.loads(Path("scene.json").read_text())
    liquid["liquids"].append(
        {
            **liquid["liquids"][0],
            "name": MARKUP,
            "fill": [{"sphere": {"center": [0.2, 0.02, 0.1], "radius": 0.02}}],
        }
    )
    site.client().create({**liquid, "name": MARKUP})
    browser.get(site.url)
    browser.one("td a").click()
    for place in ["h1", ".legend", "aside select"]:
        browser.wait(place, MARKUP)
    assert not browser.all('img[src="x"]') and MARKUP in browser.title


def test_it_says_when_the_server_goes_and_carries_on_when_it_is_back(site, browser):
    session = site.client().create()
    browser.get(f"{site.url}#session={session}")
    browser.wait(".clock", "step 0")
    for step, how in enumerate([signal.SIGKILL, signal.SIGTERM], 1):
        site.stop(how)
        browser.wait("#notice", "Reconnecting")
        site.start()
        site.client().step(session)
        browser.wait(".clock", f"step {step}")
        eventually(lambda: not browser.one("#notice").is_displayed())
    site.client().DeleteSession(session_id=session)
    browser.wait("#notice", "no longer exists")


def test_a_recovery_warning_is_shown_until_a_reset(site, browser):
    client = site.client()
    info = client.GetServerInfo()
    other = next(target for target in info.simd_targets if target != info.simd_target)
    session = client.create(json.loads(Path("scene.json").read_text()))
    client.step(session, 3)
    site.restart(signal.SIGKILL, *site.flags, "--simd", other)
    browser.get(f"{site.url}#session={session}")
    browser.wait("aside .warning", f"--simd {other}")
    browser.press("Reset")
    eventually(lambda: not browser.one("aside .warning").is_displayed())


def test_a_failure_is_shown_until_a_reset(site, browser):
    session = site.client().create(
        {"dt": 0.1, "equations": [{"variables": [{"name": "u", "initial": "9", "rate": "u^2"}]}]}
    )
    browser.get(f"{site.url}#session={session}&play")
    browser.wait("#notice", "the simulation failed")
    browser.wait("#bar", "failed")
    browser.press("Reset")
    browser.wait(".clock", "step 0")
    eventually(lambda: not browser.one("#notice").is_displayed())


def test_it_asks_for_a_token_and_a_shared_link_only_watches(browser):
    Path("tokens").write_text("secret")
    with Server("--http", address := free_address(), "--token-file", "tokens") as server:
        session = server.client("secret").create(SWING)
        browser.get(f"http://{address}/#session={session}")
        for token, words in [("wrong", "needs a token"), ("secret", "does not know")]:
            browser.wait("dialog", words)
            browser.one("dialog input").send_keys(token, Keys.ENTER)
        browser.press("Share")
        link = browser.one("dialog input[readonly]").get_property("value")
        assert "secret" not in link
        browser.execute_script("localStorage.clear()")
        browser.get("about:blank")
        browser.get(link)
        server.client("secret").step(session, 7)
        browser.wait(".clock", "step 7")
        assert not browser.all("#bar button")
        server.client("secret").ShareSession(session_id=session, renew=True)
        browser.wait("#notice", "no longer valid")


def test_a_page_of_another_server_cannot_drive_it(site, browser):
    script = """const [url, mode, done] = arguments;
        const headers = {"Content-Type": "application/grpc-web+proto"};
        const body = new Uint8Array([0, 0, 0, 0, 2, 10, 0]);
        fetch(url + "orrery.v1.SimulationService/CreateSession", {method: "POST", mode, headers, body})
            .then((answer) => answer.text()).finally(done).catch(() => {})"""
    with Server("--http", address := free_address()) as other:
        browser.get(f"http://{address}/healthz")
        for url, mode in [(site.url, "cors"), (site.url, "no-cors"), (f"http://{address}/", "cors")]:
            browser.execute_async_script(script, url, mode)
        assert (len(site.client().ids()), len(other.client().ids())) == (0, 1)
    browser.get_log("browser")


def test_orrery_view_opens_a_scene_that_plays_and_ends_with_ctrl_c(browser):
    Path("opener").write_text('#!/bin/sh\necho "$1" > opened.part && mv opened.part opened')
    Path("opener").chmod(0o700)
    variables = {**os.environ, "BROWSER": "./opener"}
    with subprocess.Popen(
        ["orrery", "view", "scene.json"], stdout=subprocess.PIPE, text=True, env=variables
    ) as view:
        try:
            url = view.stdout.readline()
            page = eventually(lambda: Path("opened").exists() and Path("opened").read_text().strip())
            assert url.startswith("http://127.0.0.1:") and "token" not in page
            browser.get(Path(page).as_uri())
            browser.wait(".clock", "step 6")
            assert "token" not in browser.current_url
        finally:
            view.send_signal(signal.SIGINT)
        assert view.wait(DEADLINE) == -signal.SIGINT
    assert not list(Path(os.environ["TMPDIR"]).glob("orrery-*"))
