"""A SIMD target gives the same bits on every CPU, although the C library picks its functions by the CPU."""

import os
import re

from conftest import ROOT, frames

FUNCTIONS = "a?(sin|cos|tan)h?|atan2|exp|exp2|expm1|log|log2|log10|log1p|pow|cbrt|hypot|erfc?|[lt]gamma"
CALL = re.compile(rf"(std::|[^\w:.>])({FUNCTIONS})f?\(")

# It plans a scene again as release 0.1.0 did.
EXEMPT = ROOT / "server/world/snapshot/format1/convert.cc"


def test_no_solver_or_loader_calls_the_c_library_for_them():
    paths = [path for folder in ("physics", "world") for path in (ROOT / "server" / folder).rglob("*.[ch]*")]
    assert len(paths) > 100
    code = {path: re.sub(r'//.*|"[^"\n]*"', "", path.read_text()) for path in paths if path != EXEMPT}
    assert [(path.name, call[0]) for path, text in code.items() if (call := CALL.search(text))] == []


def test_hiding_the_cpus_features_from_the_c_library_changes_no_hash(monkeypatch):
    monkeypatch.setenv("ORRERY_SIMD", "sse4" if os.uname().machine == "x86_64" else "scalar")
    command = ("run", ROOT / "examples/double_pendulum.json", "--steps", 3000, "--every", 3000)
    expected = frames(*command)[-1]["hash"]
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.cpu.hwcaps=-FMA,-AVX2")
    assert frames(*command)[-1]["hash"] == expected
