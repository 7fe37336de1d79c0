"""How long a tenant's one-ball Step waits beside another tenant's largest legal calls."""

import contextlib
import itertools
import json
import math
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
from served import METHODS, Server, api, message

Fields = dict[str, Any]

AIM = 0.1  # s
BALL = {"bodies": [{"name": "ball", "shape": {"sphere": {"radius": 0.1}}}]}
BOX = {"min": [0, 0, 0], "max": [1, 1, 1]}
FOR_EVER = 10**9  # steps
PATIENCE = 60  # s, for a call whose answer the next call needs


def ring(rings: int, minor: float = 0.3) -> Fields:
    """A concave mesh of 4 rings² triangles."""
    sides = 2 * rings
    vertices, triangles = [], []
    for i in range(rings):
        radius = 1 + minor * math.cos(math.tau * i / rings)
        height = minor * math.sin(math.tau * i / rings)
        for j in range(sides):
            angle = math.tau * j / sides
            vertices += [radius * math.cos(angle), radius * math.sin(angle), height]
            a, b = i * sides, (i + 1) % rings * sides
            k = (j + 1) % sides
            triangles += [a + j, a + k, b + k, a + j, b + k, b + j]
    return {"vertices": vertices, "triangles": triangles}


def concave_bodies() -> list[Fields]:
    return [{"shape": {"mesh": ring(12, 0.2 + i / 200)}, "position": [3 * i, 0, 5]} for i in range(30)]


def balls(counts: list[int], pitch: float, radius: float, **fields: Any) -> Fields:
    repeat = {"counts": counts, "pitch": [pitch] * 3}
    return {"shape": {"sphere": {"radius": radius}}, "repeat": repeat, **fields}


def cloth(points: int, height: float = 1) -> Fields:
    return {"rectangle": {"origin": [0, 0, height], "u": [1, 0, 0], "v": [0, 1, 0], "points": [points] * 2}}


def fine_hulls(vertices: int) -> Fields:
    angles = [2 * math.tau * i / vertices for i in range(vertices // 2)]
    drum = [x for angle in angles for z in (0, 0.5) for x in (math.cos(angle), math.sin(angle), z)]
    body = {"shape": {"hull": {"vertices": drum}}, "repeat": {"counts": [1, 1, 20], "pitch": [0, 0, 0.5]}}
    return {"ground": {}, "bodies": [body]}


def lagrangian(n: int = 70) -> Fields:
    own = " + ".join(f"q{i}_dot^2 * (2 + cos(q{i} * q{(i + 1) % n}))" for i in range(n))
    shared = " + ".join(f"q{i}_dot * sin(q{i})" for i in range(n))
    coordinates = [{"name": f"q{i}", "initial": "0.1", "velocity": "1"} for i in range(n)]
    return {"equations": [{"coordinates": coordinates, "lagrangian": f"{own} + ({shared})^2", "copies": 64}]}


def dense_system(n: int = 500) -> Fields:
    variables = [{"name": f"u{i}", "initial": "1", "rate": f"u{(i + 1) % n} - 2 * u{i}^3"} for i in range(n)]
    return {"equations": [{"variables": variables, "integrator": {"method": "radau5"}, "copies": 8}]}


def lattice(side: int, links: str, method: str) -> Fields:
    """A cube of point masses, whose factors fill in."""
    places = [[i % side, i // side % side, i // side**2] for i in range(side**3)]
    pairs = [(i, i + side**axis) for i, at in enumerate(places) for axis in range(3) if at[axis] + 1 < side]
    more = {"stiffness": 1e4} if links == "springs" else {}
    group = {
        "points": [{"position": at, "fixed": i == 0} for i, at in enumerate(places)],
        links: [{"a": a, "b": b, **more} for a, b in pairs],
        "integrator": {"method": method},
    }
    return {"point_masses": [group]}


def under_bodies(matter: Fields) -> Fields:
    """Each particle of a shallow layer touches 300 bodies."""
    lids = balls([300, 1, 1], 1e-7, 1000, position=[0.5, 0.5, 1000.021], collision_mask=2, density=1e-3)
    return {"domain": BOX, "gravity": [0, 0, 0], "bodies": [{**lids, "kinematic": True}], **matter}


def layer(height: float) -> list[Fields]:
    return [{"box": {"min": [0, 0, 0], "max": [1, 1, height]}}]


def sand(cell_size: float, height: float) -> Fields:
    return {"mpm": {"cell_size": cell_size, "materials": [{"sand": {}, "fill": layer(height)}]}}


def smoke() -> Fields:
    formula = "+".join(f"sin({i} * x + y)" for i in range(40))
    stirrer = {"shape": {"box": {"size": [0.8, 0.8, 0.02]}}, "position": [0.5] * 3, "kinematic": True}
    fluid = {"cells": [128] * 3, "initial_smoke": formula, "tracers": [{"count": 1_000_000}]}
    return {"domain": BOX, "grid_fluid": fluid, "bodies": [{**stirrer, "angular_velocity": [1, 0, 0]}]}


# Each is created, stepped and deleted.
SCENES: dict[str, Callable[[], Fields]] = {
    "a fixed mesh of 360,000 triangles in water": lambda: {
        "domain": {"min": [-2, -2, -1], "max": [2, 2, 1]},
        "bodies": [{"fixed": True, "shape": {"mesh": ring(300)}}],
        "liquids": [{"spacing": 0.05, "fill": [{"box": {"min": [-2, -2, -1], "max": [2, 2, 0]}}]}],
    },
    "a pile of 100,000 balls": lambda: {
        "ground": {"height": -0.1},
        "bodies": [balls([100, 100, 10], 0.2, 0.1)],
    },
    "20 hulls of 2,000 vertices": lambda: fine_hulls(2000),
    "a cloth of 640,000 points": lambda: {"ground": {}, "cloths": [{**cloth(800), "wind": [1, 0, 0]}]},
    "30 cloths in one place": lambda: {"cloths": [cloth(20, 1 + 1e-5 * i) for i in range(30)]},
    "a soft body of 230,000 points": lambda: {"soft_bodies": [{"spacing": 1 / 60, "fill": layer(1)}]},
    "a Lagrangian of 70 coordinates": lagrangian,
    "500 implicit equations": dense_system,
    "4,096 point masses on implicit springs": lambda: lattice(16, "springs", "implicit_euler"),
    "4,096 point masses on rods": lambda: lattice(16, "rods", "verlet"),
    "2,000,000 particles of liquid": lambda: {
        "domain": BOX,
        "liquids": [{"spacing": 0.005, "fill": layer(0.25)}],
    },
    "liquid under 300 bodies": lambda: under_bodies({"liquids": [{"spacing": 0.02, "fill": layer(0.02)}]}),
    "1,000,000 particles of sand": lambda: {"domain": BOX, **sand(0.01, 0.125)},
    "sand under 300 bodies": lambda: under_bodies(sand(0.04, 0.02)),
    "a stirred grid of 128³ cells": smoke,
}


def encoded(method: str, **fields: Any) -> bytes:
    return bytes(message(METHODS[method].input_type.name, fields).SerializeToString())


class Arena:
    """A server on which one tenant makes a call once for each core, while another tenant is timed."""

    def __init__(self, server: Server, cores: int) -> None:
        self.server, self.cores = server, cores
        self.hostile = server.client("hostile")
        self.modest = server.client("modest")
        self.ball = self.modest.create(BALL)
        self.worst_wait, self.worst_stop = (0.0, ""), (0.0, "")

    def start(self, method: str, request: bytes | list[bytes]) -> Any:
        """Requests and replies stay encoded, so that this process has nothing to do but to time the ball."""
        path, channel = f"/orrery.v1.SimulationService/{method}", self.hostile.channel
        if isinstance(request, list):
            return channel.stream_unary(path).future(iter(request), metadata=self.hostile.metadata)
        return channel.unary_unary(path).future(request, metadata=self.hostile.metadata)

    def longest_wait(self, is_over: Callable[[], bool]) -> float:
        longest = 0.0
        while True:
            start = time.perf_counter()
            self.modest.step(self.ball)
            longest = max(longest, time.perf_counter() - start)
            if is_over():
                return longest
            time.sleep(0.005)

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.server.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def wait_for_rest(self) -> tuple[float, float]:
        """The ball's longest wait until the server has been all but idle for 0.1 s, and when that began."""
        start = quiet_since = time.perf_counter()
        used = self.cpu_seconds()

        def is_at_rest() -> bool:
            nonlocal quiet_since, used
            assert time.perf_counter() - start < PATIENCE, "the server goes on working"
            if self.cpu_seconds() - used > 0.025:
                quiet_since, used = time.perf_counter(), self.cpu_seconds()
            return time.perf_counter() - quiet_since > 0.1

        return self.longest_wait(is_at_rest), quiet_since - start

    def race(self, name: str, method: str, requests: list[Any], seconds: float = PATIENCE) -> list[Any]:
        """Returns the replies of the calls that end within `seconds`. The others are cancelled."""
        calls = [self.start(method, request) for request in requests]
        end = time.perf_counter() + seconds
        wait = self.longest_wait(lambda: all(call.done() for call in calls) or time.perf_counter() > end)
        ended = [call for call in calls if not call.cancel()]
        later_wait, stop = self.wait_for_rest()
        self.note(f"{method}: {name}", max(wait, later_wait), stop if len(ended) < len(calls) else None)
        kind = getattr(api, METHODS[method].output_type.name)
        return [kind.FromString(call.result()) for call in ended]

    def note(self, name: str, wait: float, stop: float | None) -> None:
        self.worst_wait = max(self.worst_wait, (wait, name))
        self.worst_stop = max(self.worst_stop, (stop or 0, name))
        stopped = "" if stop is None else f", stopped in {1000 * stop:.0f} ms"
        print(f"    {'!' if wait > AIM else ' '}{1000 * wait:5.0f} ms  {name}{stopped}", flush=True)

    def repeat(self, name: str, method: str, seconds: float = PATIENCE, **fields: Any) -> list[Any]:
        return self.race(name, method, [encoded(method, **fields)] * self.cores, seconds)

    def on_each(
        self, name: str, method: str, sessions: list[str], seconds: float = PATIENCE, **fields: Any
    ) -> list[Any]:
        # A message that follows another is merged into it.
        shared = encoded(method, **fields)
        return self.race(name, method, [shared + encoded(method, session_id=s) for s in sessions], seconds)

    @contextlib.contextmanager
    def sessions(self, name: str, scene: Fields) -> Iterator[list[str]]:
        yield [reply.session.id for reply in self.repeat(name, "CreateSession", scene=scene)]
        self.on_each(name, "DeleteSession", self.hostile.ids())

    def stream(
        self, name: str, method: str, sessions: list[str], seconds: float = PATIENCE, **fields: Any
    ) -> list[list[bytes]]:
        """Reads a stream of each session for at most `seconds`. Returns the first messages of each."""
        path, channel = f"/orrery.v1.SimulationService/{method}", self.hostile.channel

        def receive(session: str) -> list[bytes]:
            request = encoded(method, session_id=session, **fields)
            if method == "Interact":
                call = channel.stream_stream(path)(iter([request] * 1000), seconds, self.hostile.metadata)
            else:
                call = channel.unary_stream(path)(request, seconds, self.hostile.metadata)
            messages: list[bytes] = []
            try:
                messages.extend(itertools.islice(call, 1000))
            except grpc.RpcError as error:
                assert error.code() == grpc.StatusCode.DEADLINE_EXCEEDED, error
            call.cancel()
            return messages

        with ThreadPoolExecutor(len(sessions)) as pool:
            streams = [pool.submit(receive, session) for session in sessions]
            wait = self.longest_wait(lambda: all(stream.done() for stream in streams))
        self.note(f"{method}: {name}", wait, None)
        return [stream.result() for stream in streams]


def restoring(snapshot: list[bytes]) -> list[bytes]:
    """The requests of a RestoreSnapshot, from the replies of a SaveSnapshot."""
    parts = (api.SaveSnapshotResponse.FromString(reply).data for reply in snapshot)
    return [api.RestoreSnapshotRequest(data=part).SerializeToString() for part in parts]


def plan_scenes(arena: Arena) -> None:
    for method in ("ValidateScene", "CreateSession"):
        arena.repeat("30 concave meshes", method, 0.7, scene={"bodies": concave_bodies()})
    fine = {"bodies": [{"shape": {"mesh": ring(300)}}]}
    arena.repeat("a concave mesh of 360,000 triangles", "ValidateScene", 2, scene=fine)
    arena.repeat("a hull of 20,000 vertices", "ValidateScene", 1, scene=fine_hulls(20_000))
    copies = {"bodies": [balls([100, 100, 100], 1, 0.1)]}
    arena.repeat("1,000,000 balls", "ValidateScene", 1, scene=copies)
    text = json.dumps({"point_masses": [{"points": [{"position": [i, 0, 0]} for i in range(390_000)]}]})
    for name in ("scene.json", "scene.yaml"):
        request = api.ReadSceneRequest(text=text.encode(), name=name).SerializeToString()
        arena.race(f"10 MB of {name}", "ReadScene", [request] * arena.cores, 2)


def step_scenes(arena: Arena) -> None:
    for name, scene in SCENES.items():
        with arena.sessions(name, scene()) as sessions:
            arena.on_each(name, "Step", sessions, 1, steps=FOR_EVER)


def use_a_large_session(arena: Arena) -> None:
    name = "100,000 balls"
    scene = {"ground": {"height": -0.1}, "bodies": [balls([100, 100, 10], 0.3, 0.1, name="ball")]}
    with arena.sessions(name, scene) as sessions:
        pushes = [{"push_body": {"body": f"ball[{i}]", "impulse": [0, 0, 1]}} for i in range(100_000)]
        arena.on_each("100,000 commands", "Step", sessions, commands=pushes, steps=1)
        rays = [{"origin": [-1, 0.1, 0.1], "direction": [1, 0.9, i / 1e6]} for i in range(20_000)]
        arena.on_each("20,000 rays", "Step", sessions, rays=rays)
        arena.on_each(name, "GetSession", sessions)
        arena.on_each(name, "GetScene", sessions)
        snapshots = arena.stream(name, "SaveSnapshot", sessions)
        arena.race(name, "RestoreSnapshot", [restoring(snapshot) for snapshot in snapshots])
        arena.on_each(name, "ForkSession", sessions)
        arena.on_each(name, "ResetSession", sessions)
        arena.stream(name, "Run", sessions, 1, steps=FOR_EVER)
        arena.stream(name, "Interact", sessions, 1, steps=1)
        arena.wait_for_rest()
        for session in sessions:
            arena.hostile.Play(session_id=session, speed=0)
        arena.stream(f"{name} that play", "Watch", sessions, 1)
        arena.on_each(name, "Pause", sessions)


def use_small_sessions(arena: Arena) -> None:
    with arena.sessions("one ball", BALL) as sessions:
        additions = [{"add_body": body} for body in concave_bodies()[:4]]
        arena.on_each("4 concave meshes to add", "Step", sessions, 0.5, commands=additions)
    original = arena.hostile.create(BALL)
    forks = arena.repeat("2,000 copies", "ForkSession", session_id=original, copies=2000)
    batches = [encoded("StepMany", session_ids=list(fork.session_ids), steps=10_000) for fork in forks]
    arena.race("2,000 sessions", "StepMany", batches, 1)


def hostile() -> None:
    with tempfile.NamedTemporaryFile("w") as tokens:
        print("hostile\nmodest", file=tokens, flush=True)
        for cores in (1, 2):
            print(f"  the longest wait beside {cores} of each call, on --threads {cores}:")
            with Server("--token-file", tokens.name, "--threads", cores, "--max-memory", "6GiB") as server:
                arena = Arena(server, cores)
                for part in (plan_scenes, step_scenes, use_a_large_session, use_small_sessions):
                    part(arena)
            wait, name = arena.worst_wait
            print(f"  the worst wait: {1000 * wait:.0f} ms (aim: {1000 * AIM:.0f}), beside {name}")
            stop, name = arena.worst_stop
            print(f"  the slowest to stop when cancelled: {1000 * stop:.0f} ms, {name}")
