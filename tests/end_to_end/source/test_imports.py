"""The modules of the Python package import each other in one direction."""

import ast
import graphlib
from collections.abc import Iterator, Mapping

import pytest
from conftest import ROOT


def imported_names(source: str) -> Iterator[str]:
    """Gives absolute names, also of imports that are inside functions or under TYPE_CHECKING."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = ".".join(filter(None, ["orrery" if node.level else "", node.module]))
            yield from (f"{module}.{alias.name}" for alias in node.names)


def find_cycle(sources: Mapping[str, str]) -> list[str]:
    """`sources` has the text of each module. A name that is no module comes from __init__."""
    graph: dict[str, set[str]] = {module: set() for module in sources}
    for module, source in sources.items():
        for name in imported_names(source):
            package, target, *_ = [*name.split("."), "__init__"]
            if package == "orrery":
                graph[module].add(target if target in sources else "__init__")
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return list(error.args[1])
    return []


def test_the_package_has_no_import_cycle() -> None:
    sources = {path.stem: path.read_text("utf-8") for path in (ROOT / "client/python/orrery").glob("*.py")}
    assert "session" in sources
    assert find_cycle(sources) == []


@pytest.mark.parametrize(
    "source",
    [
        "from .a import A",
        "from . import a",
        "from . import A",
        "import orrery",
        "import orrery.a",
        "from orrery.a import A",
        "def f():\n    from .a import A",
        "if TYPE_CHECKING:\n    from .a import A",
    ],
)
def test_a_cycle_would_be_found(source: str) -> None:
    assert "b" in find_cycle({"__init__": "from .a import A", "a": "from .b import B", "b": source})
