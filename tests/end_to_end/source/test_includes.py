"""Includes point one way. All targets share one include path, so the compiler cannot tell."""

import os
import re
from pathlib import Path

import pytest
from conftest import ROOT

# Each may include those after it.
LAYERS = ["server/http", "server/rpc", "server/session", "server/world", "server/physics"]
# What the solvers share. Each may include those before it.
SHARED = ["base", "parallel", "math", "linear", "articulation", "geometry", "solver", "particles"]
OURS = ("client/", "common/", "server/", "tests/")
GRPC = r"grpc(pp|\+\+)?/|.*\.grpc\.pb\.h$|common/grpc_"
PROTOBUF = r"google/protobuf/|.*\.pb\.h$"


def allowed_folders(source: str) -> list[str]:
    top, part, *rest = source.split("/")
    if top != "server":
        return [top, "common"]
    if not rest:
        return ["server", "common"]
    if part == "physics":
        shared = SHARED[: SHARED.index(rest[0])] if rest[0] in SHARED else SHARED
        return [f"server/physics/{folder}" for folder in [*shared, rest[0]]]
    if part == "telemetry":
        return ["server/telemetry", "common"]
    below = LAYERS[LAYERS.index(f"server/{part}") :]
    return [*below, "common"] if part == "world" else [*below, "common", "server/telemetry"]


def is_allowed(source: str, header: str) -> bool:
    if ".." in header.split("/"):
        return False
    if header.startswith(OURS) and not any(header.startswith(f"{own}/") for own in allowed_folders(source)):
        return False
    if re.match(GRPC, header):
        return not source.startswith(("server/session/", "server/world/", "server/physics/"))
    return not (source.startswith("server/physics/") and re.match(PROTOBUF, header))


def includes(top: str) -> list[tuple[str, str]]:
    found = []
    for folder, children, names in os.walk(ROOT / top):
        children[:] = [child for child in children if child != "node_modules"]
        for path in [Path(folder, name) for name in names if name.endswith((".cc", ".h"))]:
            headers = re.findall(r'^\s*#\s*include\s*["<](.*?)[">]', path.read_text("utf-8"), re.MULTILINE)
            found += [(path.relative_to(ROOT).as_posix(), header) for header in headers]
    return found


def test_no_include_points_the_wrong_way() -> None:
    for top in ["client", "common", "server"]:
        found = includes(top)
        assert found
        assert [f"{source}: {header}" for source, header in found if not is_allowed(source, header)] == []


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("server/rpc/a.cc", "server/http/b.h"),
        ("server/session/a.cc", "server/rpc/b.h"),
        ("server/session/a.cc", "orrery/v1/service.grpc.pb.h"),
        ("server/world/bodies/a.cc", "server/session/b.h"),
        ("server/telemetry/a.cc", "server/session/b.h"),
        ("server/physics/solver/a.h", "server/world/b.h"),
        ("server/physics/solver/a.h", "server/physics/liquid/b.h"),
        ("server/physics/mpm/materials/a.h", "server/physics/liquid/b.h"),
        ("server/physics/math/a.h", "server/physics/geometry/b.h"),
        ("server/physics/mpm/a.h", "../liquid/b.h"),
        ("server/physics/mpm/a.h", "orrery/v1/mpm.pb.h"),
        ("server/physics/mpm/a.h", "google/protobuf/message.h"),
        ("server/physics/mpm/a.h", "grpcpp/grpcpp.h"),
        ("server/physics/mpm/a.h", "common/selection.h"),
        ("server/main.cc", "client/cpp/b.h"),
        ("common/a.h", "server/physics/solver/b.h"),
        ("common/text/a.h", "client/cpp/b.h"),
        ("client/cli/a.cc", "server/world/b.h"),
    ],
)
def test_a_wrong_include_would_be_found(source: str, header: str) -> None:
    assert not is_allowed(source, header)
