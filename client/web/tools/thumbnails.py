"""Photographs the examples that have no picture in the gallery yet.

Usage, after ./dev test: PYTHONPATH=tests/support /usr/bin/python3 client/web/tools/thumbnails.py
"""

import io
import subprocess
import time
from pathlib import Path

from browser import Browser
from PIL import Image, ImageOps
from served import BIN, ROOT, Server, api
from waiting import eventually

FOLDER = ROOT / "client/web/public/thumbnails"
SHARE_OF_RUN = 0.4
MOST_SECONDS = 12
SIZE = (360, 270)


def photograph(scene: Path, server: Server, browser: Browser) -> Image.Image:
    client = server.client()
    session = subprocess.check_output(
        [BIN / "orrery", "create", scene, "--server", server.address], text=True
    ).strip()
    browser.get(f"{client.GetServerInfo().web_url}/#session={session}")
    browser.wait(".clock", "step 0")
    own = client.get(session)
    is_abstract = not own.layout.HasField("domain") and not own.layout.HasField("ground_height")
    steps, end = int(own.scene_steps * (1 if is_abstract else SHARE_OF_RUN)), time.monotonic() + MOST_SECONDS
    # Slowly enough for trails and plots to get most frames.
    client.Play(session_id=session, steps=steps, speed=own.dt * steps / 4)
    eventually(lambda: client.get(session).state != api.SESSION_STATE_PLAYING or time.monotonic() > end)
    browser.wait(".clock", f"step {client.Pause(session_id=session).session.step:,}")
    browser.execute_script(
        "for (const text of document.querySelectorAll('.clock, .legend, .hint')) text.hidden = true"
    )
    png = browser.one(".stage canvas, .u-over").screenshot_as_png
    client.DeleteSession(session_id=session)
    image = Image.open(io.BytesIO(png)).convert("RGB")
    return ImageOps.fit(image, SIZE, bleed=0.04) if browser.all(".stage") else image.resize(SIZE)


with Server("--http", "127.0.0.1:0") as server, Browser() as browser:
    FOLDER.mkdir(exist_ok=True)
    for scene in sorted([*ROOT.glob("examples/*.json"), *ROOT.glob("examples/*.yaml")]):
        if not (path := FOLDER / f"{scene.stem}.webp").exists():
            photograph(scene, server, browser).save(path, quality=78)
