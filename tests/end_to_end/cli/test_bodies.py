import numpy as np
from conftest import ROOT, frames
from PIL import Image


def last(name, *flags):
    return frames("run", ROOT / "examples" / name, "--every", 1000, *flags)[-1]


def test_the_wrecking_ball_breaks_the_wall_and_is_drawn():
    frame = last("wrecking_ball.json", "--steps", 150, "--out", "a.png", "--no-caption")
    position = np.array(frame["groups"]["bodies"]["position"])
    assert abs(np.linalg.norm(position[-1] - [0, 0, 4]) - 3) < 0.005
    assert (position[:-1, 0] > 1.5).sum() > 20
    assert position[:, 2].min() > 0.09
    picture = np.asarray(Image.open("a.png"), dtype=int)
    assert (picture[..., 2] > picture[..., 0] + 70).sum() > 500
    assert (picture[..., 0] > picture[..., 2] + 70).sum() > 50


def test_the_dominoes_all_fall_and_the_top_does_not():
    assert max(z for _, _, z in last("dominoes.yaml")["groups"]["bodies"]["position"]) < 0.015
    _, x, y, _ = last("spinning_top.yaml")["groups"]["bodies"]["quaternion"][0]
    assert 1 - 2 * (x * x + y * y) > 0.9
