"""A frame as a notebook shows it."""

import base64
import html
import io

from .frame import Frame


def _image(frame: Frame) -> str:
    if not any(
        "position" in arrays or (arrays and group.HasField("grid"))
        for group in frame.layout.groups
        for arrays in [frame[group.name]]
    ):
        return ""
    try:
        from matplotlib.image import imsave
    except ImportError:
        return "<p>Install matplotlib for a picture.</p>"
    png = io.BytesIO()
    imsave(png, frame.picture(), format="png")
    return f'<img alt="The frame" src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'


def html_of(frame: Frame) -> str:
    units = {
        f"{group.name}.{entry.name}": entry.unit
        for group in frame.layout.groups
        for entry in [*group.arrays, *group.diagnostics]
    }
    rows = "".join(
        f"<tr><td>{html.escape(name)}</td><td>{value:.6g}</td><td>{html.escape(units[name])}</td></tr>"
        for name, value in frame.row().items()
        if name in units
    )
    image = _image(frame)
    return (
        f"<div><b>Step {frame.step}, t = {frame.time:g} s</b><br>{image}"
        f"<details{'' if image else ' open'}><summary>Diagnostics</summary>"
        f"<table>{rows}</table></details></div>"
    )
