"""The samples in docs/extending.md compile against today's headers."""

import re
import shutil
import subprocess
import textwrap
from pathlib import Path

from conftest import ROOT
from waiting import DEADLINE

PAGE = (ROOT / "docs/extending.md").read_text()


def samples(heading, language="cpp"):
    [section] = [part for part in PAGE.split("\n## ") if part.startswith(heading)]
    return [textwrap.dedent(code) for code in re.findall(rf"```{language}\n(.*?) *```", section, re.DOTALL)]


def check_syntax(source):
    Path("sample.cc").write_text(source)
    warnings = ["-Wall", "-Wextra", "-Wno-missing-field-initializers", "-Werror"]
    command = ["g++", "-std=c++20", "-fsyntax-only", *warnings, "-I", ROOT, "-isystem", ".", "sample.cc"]
    subprocess.run(command, check=True, timeout=DEADLINE)


def test_the_integrator():
    [method] = samples("An integrator")
    check_syntax(method)


def test_the_material():
    definition, model = samples("An MPM material")
    check_syntax(f"""
        #include "hwy/highway.h"
        #include "server/physics/mpm/materials/point-inl.h"
        namespace orrery::mpm {{ {definition} }}
        HWY_BEFORE_NAMESPACE();
        namespace orrery::mpm::HWY_NAMESPACE {{ {model} }}
        HWY_AFTER_NAMESPACE();
    """)


def test_the_solver():
    shutil.copytree(ROOT / "proto/orrery", "orrery")
    [proto] = samples("A solver", "proto")
    Path("orrery/v1/dust.proto").write_text(proto)
    scene = Path("orrery/v1/scene.proto")
    with_dust = 'import "orrery/v1/dust.proto";\nmessage Scene {\nDust dust = 1000;'
    scene.write_text(scene.read_text().replace("message Scene {", with_dust))
    subprocess.run(["protoc", "--cpp_out=.", *Path().glob("orrery/v1/*.proto")], check=True)
    solver, loader = samples("A solver")
    check_syntax(f"""
        #include <cstring>
        #include "server/world/load/loader.h"
        namespace orrery {{ {solver} {loader} const Loader kLoader = LoadDust; }}
    """)
