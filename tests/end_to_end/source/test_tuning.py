"""Each tuning constant says what it means, and names a test of the behaviour that it sets."""

import re

import pytest
from conftest import ROOT

HEADERS = sorted(ROOT.glob("server/physics/**/tuning.h"))
DEFINITION = r"^(?:TEST|TEST_F|TEST_P|ORRERY_FAMILY)\(\s*(\w+),\s*(\w+)"


def defined_tests() -> set[str]:
    texts = [path.read_text("utf-8") for path in ROOT.glob("tests/**/*.cc")]
    return {".".join(names) for text in texts for names in re.findall(DEFINITION, text, re.MULTILINE)}


def fields(header: str) -> list[tuple[str, str]]:
    """Each field's name, and the comment right above it. clang-format may have wrapped either anywhere."""
    found = []
    for body in re.findall(r"^struct \w+ \{\n(.*?)^\};", header, re.MULTILINE | re.DOTALL):
        comment, code = [], ""
        for line in [line.strip() for line in body.splitlines()]:
            if line.startswith("//"):
                comment.append(line[2:].strip())
                continue
            code += " " + line.split("//")[0].strip()
            if code.endswith(";"):
                found.append((re.findall(r"\w+", re.split(r"[={\[;]", code)[0])[-1], " ".join(comment)))
            if code.endswith(";") or not line:
                comment, code = [], ""
    return found


def problems(header: str, tests: set[str]) -> list[str]:
    found = []
    for name, comment in fields(header):
        parts = re.fullmatch(r"(.*?) ?\bTest: (\w+\.\w+)\.", comment)
        if not parts:
            found.append(f"{name}: its comment must end with `Test: Suite.Name.`")
        elif not parts[1]:
            found.append(f"{name}: its comment must say what it means")
        elif parts[2] not in tests:
            found.append(f"{name}: there is no test {parts[2]}")
    return found


def test_each_constant_has_a_comment_and_a_test_that_exists() -> None:
    tests = defined_tests()
    assert HEADERS
    for path in HEADERS:
        header = path.read_text("utf-8")
        assert fields(header), path
        assert problems(header, tests) == [], path


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("// Cells.\n// Test: Wave.Lasts.\ndouble cfl = 1;", []),
        ("// Cells. Test:\n// Wave.Lasts.\ndouble cfl =\n1;", []),
        ("double cfl{1};", ["cfl: its comment must end"]),
        ("// Cells.\ndouble cfl = 1;", ["cfl: its comment must end"]),
        ("// Cells.\n// Test: Wave.Lasts.\ndouble cfl = 1;\nint most = 2;", ["most: its comment must end"]),
        ("// A heading.\n\n// Test: Wave.Lasts.\ndouble cfl = 1;", ["cfl: its comment must say"]),
        ("// Cells.\n// Test: Wave.Gone.\ndouble cfl = 1;", ["cfl: there is no test Wave.Gone"]),
    ],
)
def test_a_constant_that_lacks_either_would_be_found(body: str, expected: list[str]) -> None:
    found = problems(f"struct Tuning {{\n{body}\n}};\n", {"Wave.Lasts"})
    assert len(found) == len(expected)
    assert all(problem.startswith(start) for problem, start in zip(found, expected, strict=True))
