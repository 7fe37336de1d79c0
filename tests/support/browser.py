"""Headless Chromium, for the live view."""

import io
import os
import shutil

import numpy as np
import pytest
from PIL import Image
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from served import Server, free_address
from waiting import eventually

FLAGS = [
    "--headless",
    "--window-size=1200,800",
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-dev-shm-usage",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class Browser(webdriver.Chrome):
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        super().__init__(service=Service(shutil.which("chromedriver")), options=options)

    def all(self, selector):
        return self.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector):
        return eventually(lambda: self.all(selector))[0]

    def text(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent).join('\\n')"
        return self.execute_script(script, selector)

    def wait(self, selector, text):
        eventually(lambda: text in self.text(selector))

    def press(self, text):
        path = f'//*[self::button or self::a][normalize-space()="{text}"]'
        eventually(lambda: self.find_elements(By.XPATH, path))[0].click()

    def pixels(self, selector=".stage canvas"):
        png = self.one(selector).screenshot_as_png
        return np.array(Image.open(io.BytesIO(png)).convert("RGB"), int)


@pytest.fixture(scope="module")
def chromium():
    with Browser() as browser:
        yield browser


@pytest.fixture
def browser(chromium):
    """A script's error, or anything that the page's policy blocks, fails the test."""
    yield chromium
    chromium.get("about:blank")
    assert [entry for entry in chromium.get_log("browser") if entry["source"] != "network"] == []


@pytest.fixture
def site():
    with Server("--http", address := free_address(), "--data-dir", "data") as server:
        server.url = f"http://{address}/"
        yield server
