"""A frame as a notebook shows it."""

import base64
import html
import io
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from .api import Message
from .arrays import Groups


def _image(layout: Message, groups: Groups, picture: Callable[[], NDArray[np.uint8]]) -> str:
    if not any(
        "position" in arrays or (arrays and group.HasField("grid"))
        for group in layout.groups
        for arrays in [groups[group.name]]
    ):
        return ""
    try:
        from matplotlib.image import imsave
    except ImportError:
        return "<p>Install matplotlib for a picture.</p>"
    png = io.BytesIO()
    imsave(png, picture(), format="png")
    return f'<img alt="The frame" src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'


def html_of(
    layout: Message, groups: Groups, row: Mapping[str, float], picture: Callable[[], NDArray[np.uint8]]
) -> str:
    """`row` is as Frame.row() gives it. `picture` is called only if there is something to draw."""
    units = {
        f"{group.name}.{entry.name}": entry.unit
        for group in layout.groups
        for entry in [*group.arrays, *group.diagnostics]
    }
    rows = "".join(
        f"<tr><td>{html.escape(name)}</td><td>{value:.6g}</td><td>{html.escape(units[name])}</td></tr>"
        for name, value in row.items()
        if name in units
    )
    image = _image(layout, groups, picture)
    return (
        f"<div><b>Step {row['step']}, t = {row['time']:g} s</b><br>{image}"
        f"<details{'' if image else ' open'}><summary>Diagnostics</summary>"
        f"<table>{rows}</table></details></div>"
    )
