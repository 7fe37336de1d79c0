"""Remakes the plots and tables of docs/validation.md from the tests that compare with theory or experiment.

The tests define the experiments, through tests/support/comparison.h. This runs them and shows the records.
"""

import argparse
import io
import json
import math
import os
import platform
import re
import subprocess
import sys
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from string import ascii_lowercase
from typing import Any, TypedDict

import matplotlib
import matplotlib.figure
import matplotlib.ticker
from PIL import Image

DOCS = Path(__file__).resolve().parents[2] / "docs"

# For each section of the page: its program, and its tests as patterns of --gtest_filter, in the page's order.
SECTIONS = {
    "liquid": (
        "liquid_test",
        [
            "LiquidAccuracy.TheDamBreaksFront*",
            "LiquidAccuracy.AStillColumn*",
            "LiquidAccuracy.PressureIsHydrostatic*",
            "LiquidAccuracy.ATankSloshes*",
            "LiquidAccuracy.AShearWave*",
            "LiquidAccuracy.ADropOscillates*",
            "LiquidAccuracy.DropsMerge*",
        ],
    ),
    "mpm": (
        "mpm_test",
        [
            "MpmAccuracy.AFreeBar*",
            "MpmAccuracy.*Momenta",
            "MpmAccuracy.ASandColumn*",
            "MpmAccuracy.AHeapRests*",
            "MpmAccuracy.WatersFront*",
            "MpmAccuracy.AStirredTank*",
            "MpmAccuracy.MetalYields*",
            "MpmAccuracy.AViscousFilm*",
            "MpmAccuracy.CohesionHoldsABank*",
            "Mpm.ABlockOnASlope*",
        ],
    ),
    "grid": (
        "grid_test",
        [
            "GridAccuracy.TheCavity*",
            "GridAccuracy.ATaylorGreen*",
            "GridAccuracy.ADriftingVortex*",
            "GridAccuracy.AChannel*",
            "GridAccuracy.AWallThatSwings*",
            "GridAccuracy.ACylinder*",
            "GridAccuracy.CreepingFlow*",
            "GridAccuracy.AMovingBody*",
            "GridAccuracy.ABeltramiFlow*",
            "GridAccuracy.AThickFluid*",
            "GridAccuracy.ADrivenDuct*",
            "GridAccuracy.AStratifiedFluid*",
            "GridAccuracy.ASpinningCylinder*",
            "Grid.ABodyThatIsJolted*",
        ],
    ),
    "soft": (
        "soft_test",
        [
            "Soft.ARopeHangsInACatenary",
            "Soft.ARopeHardlyStretches*",
            "SoftAccuracy.AHangingBar*",
            "SoftAccuracy.ASquashedBlock*",
            "SoftAccuracy.AStripDroops*",
            "SoftAccuracy.AHangingCloth*",
        ],
    ),
    "coupling": (
        "coupling_test",
        [
            "CouplingAccuracy.SlabsFloat*",
            "CouplingAccuracy.AStoneSinks*",
            "Coupling.ABlobOfEachKind*",
            "Coupling.ABallInAGridFluid*",
            "Coupling.ABallOnARope*",
        ],
    ),
    "rigid": (
        "rigid_test",
        [
            "Simd/Slopes.ABoxHolds*/0",
            "Simd/Slopes.ASphereRolls*/0",
            "Contacts.ACylinderRolls*",
            "Bounces.ABallRebounds*",
            "Joints.AHingedRod*",
            "Joints.AGyroscope*",
            "FreeBodies.ATumblingBox*",
        ],
    ),
    "equations": (
        "ode_test",
        [
            "Methods/EveryMethod.HasItsOrder/*",
            "Oscillator.EulersMethods*",
            "Oscillator.SymplecticMethods*",
            "Pendulum.TheConstrainedOne*",
            "HardProblems.TheArenstorfOrbit*",
        ],
    ),
    "points": (
        "ode_test",
        [
            "All/PointMethods.ADampedSpring*",
            "PointMasses.AnEllipse*",
            "PointWalls.ABallRebounds*",
            "PointWalls.ASpringOnARoughFloor*",
        ],
    ),
}

COLORS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#8c8c8c", "#882255"]
MARKERS = "osD^vPX*"
DASHES = [(4, 3), (1, 2)]
COVERING = 0.055  # of a panel: curves whose ends are closer are taken to lie on each other
MOST_TICKS = 6  # a logarithmic axis with no more cases has a tick at each
LONGEST_LIST = 4  # of values in a cell; more become a range


class Series(TypedDict):
    label: str
    reference: bool
    line: bool
    dots: bool
    points: list[list[float]]


class Figure(TypedDict):
    name: str
    value: float
    percent: bool
    bound: str
    limits: list[float]


class Comparison(TypedDict):
    title: str
    test: str
    simd: str
    setup: str
    against: str
    x: str
    y: str
    log_x: bool
    log_y: bool
    series: list[Series]
    figures: list[Figure]


@dataclass
class Section:
    cpu: str
    panels: list[Comparison]


def cpu_name() -> str:
    found = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else platform.machine()


def record(name: str, build: Path, file: Path) -> None:
    """Runs a section's tests. The file gets the CPU's name and then their lines, but only if all pass."""
    program, patterns = SECTIONS[name]
    partial = file.with_suffix(".partial")
    partial.write_text(cpu_name() + "\n")
    command = [str(build / "tests/bin" / program), "--gtest_brief=1", "--gtest_filter=" + ":".join(patterns)]
    print(f"validate: running {name}", flush=True)
    if subprocess.run(command, env=os.environ | {"ORRERY_COMPARISONS": str(partial)}).returncode != 0:
        sys.exit(f"validate: a test of {name} failed, so the page is left as it was")
    partial.replace(file)


def load(name: str, file: Path) -> Section:
    """Makes one panel of the comparisons that have the same title."""
    cpu, *lines = file.read_text(encoding="utf-8").splitlines()
    records: list[Comparison] = [json.loads(line) for line in lines]
    panels: dict[str, Comparison] = {}
    for pattern in SECTIONS[name][1]:
        matches = [each for each in records if fnmatchcase(each["test"], pattern)]
        if not matches:
            sys.exit(f"validate: no test that matches {pattern} recorded a comparison")
        for each in matches:
            panel = panels.setdefault(each["title"], each)
            if panel is not each:
                panel["series"] += each["series"]
                panel["figures"] += each["figures"]
    return Section(cpu, list(panels.values()))


def labels_of(panel: Comparison, reference: bool) -> list[str]:
    return list(dict.fromkeys(each["label"] for each in panel["series"] if each["reference"] == reference))


def ends_of(panel: Comparison, label: str) -> list[float]:
    """The x and y of the first and last points with that label, as shares of the panel's extent."""
    ends = []
    for axis, log in enumerate((panel["log_x"], panel["log_y"])):
        values = [
            (each["label"], math.log(point[axis]) if log else point[axis])
            for each in panel["series"]
            for point in each["points"]
            if point[axis] > 0 or not log
        ]
        extent = max(value for _, value in values) - min(value for _, value in values) or 1
        own = [value / extent for name, value in values if name == label] or [math.nan]
        ends += [own[0], own[-1]]
    return ends


def style_of(series: Series, panel: Comparison) -> dict[str, Any]:
    """References are black, and lie on top. Each of Orrery's is thicker for each later one that covers it."""
    labels = labels_of(panel, series["reference"])
    index = labels.index(series["label"])
    style: dict[str, Any]
    if series["reference"]:
        dashes = (0, DASHES[index % len(DASHES)])
        style = dict(color="black", lw=1, ls=dashes, marker="o", ms=7, mfc="none", zorder=3)
    else:
        ends = ends_of(panel, series["label"])
        covers = sum(math.dist(ends, ends_of(panel, later)) < COVERING for later in labels[index + 1 :])
        size = (2.5 if len(series["points"]) > 100 else 4.5) + 3.5 * covers
        width = 1.6 + 1.4 * covers
        style = dict(color=COLORS[index], lw=width, ls="-", marker=MARKERS[index], ms=size)
        style["zorder"] = 2 if series["line"] else 2.5
    return style | ({} if series["line"] else {"ls": "none"}) | ({} if series["dots"] else {"marker": "none"})


def draw_panel(axes: Any, letter: str, panel: Comparison) -> None:
    handles = {}
    ordered = sorted(panel["series"], key=lambda each: each["reference"])
    for index, series in enumerate(ordered):
        if series in ordered[:index]:  # each case of a test may record the same reference
            continue
        points = [point for point in series["points"] if point[1] > 0 or not panel["log_y"]]
        xs, ys = [point[0] for point in points], [point[1] for point in points]
        [handles[series["label"]]] = axes.plot(xs, ys, **style_of(series, panel))
    axes.set_title(f"({letter}) {panel['title']}", loc="left", fontweight="bold")
    axes.set(xlabel=panel["x"], ylabel=panel["y"])
    if panel["x"].startswith("x ") and panel["y"].startswith("y "):  # a path in a plane keeps its shape
        axes.set_aspect("equal", adjustable="datalim")
    if panel["log_y"]:
        axes.set_yscale("log")
    if panel["log_x"]:
        axes.set_xscale("log")
        cases = sorted({point[0] for each in ordered if not each["reference"] for point in each["points"]})
        if len(cases) <= MOST_TICKS:
            axes.set_xticks(cases)
        else:
            axes.xaxis.set_major_locator(matplotlib.ticker.LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_locator(matplotlib.ticker.NullLocator())
    else:
        axes.locator_params(axis="x", steps=[1, 2, 5, 10])
    axes.grid(color="#e8e8e8")
    columns = max(1, min(4, 66 // (6 + max(map(len, handles)))))
    axes.legend(handles.values(), handles, loc="upper center", bbox_to_anchor=(0.47, -0.2), ncol=columns)


def draw(panels: list[Comparison], file: Path) -> None:
    matplotlib.rcParams.update(
        {
            "font.size": 9,
            "axes.titlesize": 10,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.formatter.useoffset": False,
            "figure.constrained_layout.h_pad": 0.1,
            "figure.constrained_layout.w_pad": 0.1,
            "legend.frameon": False,
            "legend.fontsize": 8.5,
            "legend.columnspacing": 1,
            "legend.handletextpad": 0.5,
        }
    )
    rows = math.ceil(len(panels) / 2)
    picture = matplotlib.figure.Figure(figsize=(9.6, 3.6 * rows), dpi=100, layout="constrained")
    for index, panel in enumerate(panels):
        draw_panel(picture.add_subplot(rows, 2, index + 1), ascii_lowercase[index], panel)
    buffer = io.BytesIO()
    picture.savefig(buffer, format="png")
    Image.open(buffer).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(file, optimize=True)


def number(value: float, percent: bool, digits: int, signed: bool = False) -> str:
    """With that many significant digits, and all of those before the point."""
    value *= 100 if percent else 1
    sign = "+" if signed else ""
    if value == 0:
        text = "0"
    elif abs(value) < 1e-3:
        text = re.sub(r"e-0", "e-", f"{value:{sign}.{digits - 1}e}")
    else:
        text = f"{value:{sign}.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"
    return re.sub("^-", "−", text) + ("%" if percent else "")


def result_of(figure: Figure) -> str:
    """An error has a sign and two digits. Any other value has enough to tell it from its target."""
    value, limits = figure["value"], figure["limits"]
    if figure["bound"] == "near" and limits[0] != 0:
        digits = max(3, 1 + math.ceil(math.log10(abs(limits[0]) / limits[1])))
        return number(value, figure["percent"], digits)
    digits = 3 if abs(value) >= 1 else 2
    if figure["bound"] == "below" and float(f"{value:.{digits}g}") >= limits[0]:
        digits += 1  # or it would seem to break its bound
    return number(value, figure["percent"], digits, signed=figure["bound"] == "near")


def bound_of(figure: Figure) -> str:
    def limit(value: float, digits: int = 3) -> str:
        text = number(value, figure["percent"], digits)
        return re.sub(r"(\.\d*?)0+(?=$|e|%)", lambda match: match[1].rstrip("."), text)

    match figure["bound"], figure["limits"]:
        case "near", [0, tolerance]:
            return f"±{limit(tolerance, 2)}"
        case "near", [target, tolerance]:
            return f"{limit(target, 4)} ± {limit(tolerance, 2)}"
        case "below", [high]:
            return f"< {limit(high)}"
        case "above", [low]:
            return f"> {limit(low)}"
        case "between", [low, high]:
            return f"{limit(low)} to {limit(high)}"
    return "none"


def table(panels: list[Comparison]) -> str:
    lines = ["| scene | against | figure | result | the test's bound |", "|---|---|---|---|---|"]
    for letter, panel in zip(ascii_lowercase, panels, strict=False):
        lead = f"({letter}) **{panel['title']}**: {panel['setup']} | {panel['against']}"
        for name in dict.fromkeys(figure["name"] for figure in panel["figures"]):
            figures = [figure for figure in panel["figures"] if figure["name"] == name]
            results = ", ".join(map(result_of, figures))
            if len(figures) > LONGEST_LIST:
                ordered = sorted(figures, key=lambda figure: figure["value"])
                results = f"{result_of(ordered[0])} to {result_of(ordered[-1])}"
            bounds = ", ".join(dict.fromkeys(map(bound_of, figures)))
            lines.append(f"| {lead} | {name} | {results} | {bounds} |")
            lead = "|"
    return "\n".join(lines)


def with_section(page: str, name: str, section: Section) -> str:
    """Replaces what is between the section's two marks."""
    begin, end = f"<!-- begin {name} -->\n", f"<!-- end {name} -->\n"
    if begin not in page or end not in page:
        sys.exit(f"validate: the page needs the lines {begin.strip()} and {end.strip()}")
    titles = "; ".join(panel["title"] for panel in section.panels)
    parts = [
        f"![Plots: {titles}](validation/{name}.png)",
        table(section.panels),
        f"Measured on {section.cpu}, with `{section.panels[0]['simd']}`.",
    ]
    return page[: page.index(begin)] + begin + "\n" + "\n\n".join(parts) + "\n\n" + page[page.index(end) :]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder, with the test programs")
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--data", type=Path, help="the folder for the records; by default BUILD/validation")
    parser.add_argument("--redraw", action="store_true", help="use the last records, and run no test")
    arguments = parser.parse_intermixed_args()
    data: Path = arguments.data or arguments.build / "validation"
    files = {name: data / f"{name}.jsonl" for name in arguments.sections or SECTIONS}
    for name, file in files.items():
        if name not in SECTIONS:
            parser.error(f"no section is called {name}; there are {', '.join(SECTIONS)}")
        needed = file if arguments.redraw else arguments.build / "tests/bin" / SECTIONS[name][0]
        if not needed.exists():
            parser.error(f"{needed} is missing")

    if not arguments.redraw:
        data.mkdir(parents=True, exist_ok=True)
        for name, file in files.items():
            record(name, arguments.build, file)
    sections = {name: load(name, file) for name, file in files.items()}
    (DOCS / "validation").mkdir(exist_ok=True)
    page = DOCS / "validation.md"
    text = page.read_text(encoding="utf-8")
    for name, section in sections.items():
        text = with_section(text, name, section)
        draw(section.panels, DOCS / "validation" / f"{name}.png")
    page.write_text(text, encoding="utf-8")
    print(f"validate: wrote {sum(len(each.panels) for each in sections.values())} comparisons to {page}")


if __name__ == "__main__":
    main()
