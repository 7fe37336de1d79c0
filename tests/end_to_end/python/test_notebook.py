import base64
import html
import io
import re

import numpy as np
import orrery
import pytest
from conftest import ROOT
from meshes import ODD_NAMES, oddly_named
from PIL import Image

pytestmark = pytest.mark.filterwarnings("ignore::orrery.SceneWarning")


def test_a_frame_shows_a_picture_and_its_names_as_text():
    with orrery.local() as client:
        page = client.create(oddly_named()).step()._repr_html_()
    assert html.escape(ODD_NAMES[0]) in page and "<c>" not in page
    pixels = np.array(Image.open(io.BytesIO(base64.b64decode(re.search('base64,(.*?)"', page)[1]))), int)
    assert (np.ptp(pixels[..., :3], axis=2) > 80).sum() > 200


@pytest.mark.parametrize(
    "scene", sorted(ROOT.glob("tests/snapshots/scenes/*.yaml")), ids=lambda path: path.stem
)
def test_every_kind_of_group_shows_itself_with_any_arrays(scene):
    with orrery.local() as client:
        session = client.create(scene)
        for options in [{}, {"arrays": []}, {"stride": 3}]:
            assert "Step 0" in session.step(0, **options)._repr_html_()
