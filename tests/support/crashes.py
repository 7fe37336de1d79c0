"""Kills a server at random moments under mixed calls, and compares its frames with an uninterrupted run."""

import random
import signal
import subprocess
import tempfile
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from served import BIN, ROOT, SCENES, Code, Server

BALL = {"sphere": {"radius": 0.02}}


def assign(group, name, values, **more):
    return {"set": {"group": group, "name": name, "values": values, **more}}


def push(body, size, chance):
    kind = chance.choice(["impulse", "force"])
    return {"push_body": {"body": body, kind: [size * chance.uniform(-1, 1), 0, 0]}}


# A random command for each scene. Most add up, so one that is lost or doubled changes every later hash.
COMMANDS = {
    "bodies": lambda c: c.choice(
        [
            push("ball", 1, c),
            {"add_body": {"shape": BALL, "position": [c.uniform(4, 9), c.uniform(-5, 5), 1]}},
        ]
    ),
    "equations": lambda c: assign("lorenz", "s", [c.uniform(8, 12)]),
    "flip": lambda c: assign("water", "emitter_speed", [c.uniform(0.3, 0.8)]),
    "liquids": lambda c: assign("water", "emitter_speed", [c.uniform(0.3, 0.8)]),
    "point_masses": lambda c: {
        "push": {"group": "crane", "point": 2, "impulse": [c.uniform(-0.2, 0.2), 0, 0]}
    },
    "soft": lambda c: assign("rope", "velocity", [0, c.uniform(-0.3, 0.3), 0], copy=5),
    "together": lambda c: push("raft", 0.005, c),
}


def create(server, path):
    command = [BIN / "orrery", "create", path, "--server", server.address]
    return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()


class Driver:
    """Makes random calls to one session. A call that is cut off is made again, as a careful caller would."""

    def __init__(self, server, path, seed):
        self.path, self.seed, self.chance = path, seed, random.Random(seed)
        self.session, self.kept = create(server, path), create(server, path)
        server.client().step(self.kept, 3)
        self.step, self.keep = 0, 0
        self.shown = []  # For each call: the step and the hash of every frame that it has shown.
        self.call = None

    def choose(self):
        chance = self.chance
        kinds = ["step"] * 6 + ["run", "play", "keep", "reset"]
        kind = "reset" if self.step > 40 else chance.choice(kinds)
        count = chance.randint(0, 2) if self.path.stem in COMMANDS else 0
        self.shown.append({})
        return {
            "kind": kind,
            "steps": chance.randint(0 if kind == "step" else 1, 4),
            "commands": [COMMANDS[self.path.stem](chance) for _ in range(count)],
            "source": chance.choice(["", self.kept]),
            "id": str(uuid.uuid4()),
        }

    def see(self, frame):
        assert not frame.recovery_warning, frame.recovery_warning
        assert self.shown[-1].setdefault(frame.step, frame.hash) == frame.hash

    def check_return(self, client):
        session = client.get(self.session)
        assert not session.recovery_warning and not session.failure, session
        kind = self.call and self.call["kind"]
        if kind != "reset":
            assert session.step >= max([self.step, *self.shown[-1]] if self.call else [self.step]), self.path
        if kind != "keep":
            assert session.keep_seconds == self.keep

    def act(self, client):
        self.call = call = self.call or self.choose()
        session, end = self.session, self.step + call["steps"]
        if call["kind"] == "step":
            self.see(client.step(session, call["steps"], commands=call["commands"], request_id=call["id"]))
        elif call["kind"] == "run":
            left = end - client.step(session, 0).step
            for part in client.Run(session_id=session, steps=left, arrays=["none"]):
                self.see(part.frame)
        elif call["kind"] == "play":
            if "is_accepted" not in call:
                left = end - client.Pause(session_id=session).session.step
                client.Play(session_id=session, steps=left, speed=0)
                call["is_accepted"] = True
            for part in client.Watch(session_id=session, arrays=["none"]):
                self.see(part.frame)
                if part.frame.step == end:
                    break
            client.Pause(session_id=session)
        elif call["kind"] == "keep":
            self.keep, end = (
                client.KeepSession(session_id=session, keep_seconds=end).session.keep_seconds,
                self.step,
            )
        else:
            client.ResetSession(session_id=session, from_session_id=call["source"], request_id=call["id"])
            end = 3 if call["source"] else 0
        frame = client.step(session, 0)
        assert frame.step == end, (self.path, call)
        self.see(frame)
        self.step, self.call = end, None

    def compare(self, server):
        """Makes the same calls to a server that is never killed. A Run shows every step of each Play."""
        twin, client = Driver(server, self.path, self.seed), server.client()
        for shown in self.shown:
            twin.call = twin.choose()
            if twin.call["kind"] == "play":
                twin.call["kind"] = "run"
            twin.act(client)
            assert shown.items() <= twin.shown[-1].items(), self.path


class BatchDriver:
    """The same for StepMany, with commands that vary and resets."""

    def __init__(self, server, seed):
        self.seed, self.chance = seed, random.Random(seed)
        self.kept = create(server, ROOT / "examples/cart_pole.yaml")
        server.client().step(self.kept, 2)
        self.sessions = list(server.client().ForkSession(session_id=self.kept, copies=6).session_ids)
        self.shown, self.call = [], None

    def check_return(self, client):
        assert not any(client.get(session).recovery_warning for session in self.sessions)

    def act(self, client):
        chance = self.chance
        self.call = self.call or {
            "steps": chance.randint(0, 3),
            "commands": [{"push_body": {"body": "cart"}}],
            "varied": [
                {"field": "push_body.impulse", "values": [chance.uniform(-0.1, 0.1) for _ in range(18)]}
            ],
            "own": [{"index": chance.randrange(6), "reset": chance.random() < 0.5}],
            "reset_from": chance.choice(["", self.kept]),
            "request_id": str(uuid.uuid4()),
        }
        answer = client.StepMany(session_ids=self.sessions, summaries=True, **self.call)
        assert not answer.errors, answer.errors
        self.shown.append({index: frame.hash for index, frame in enumerate(answer.summaries)})
        self.call = None

    def compare(self, server):
        twin, client = BatchDriver(server, self.seed), server.client()
        for _ in self.shown:
            twin.act(client)
        assert twin.shown == self.shown


def drive(driver, client, killed):
    try:
        while True:
            driver.act(client)
    except grpc.RpcError as error:
        assert killed.is_set() and error.code() in (Code.UNAVAILABLE, Code.CANCELLED), error


def kill_repeatedly(count, seed):
    """Returns counts of what has happened."""
    chance, counts = random.Random(seed), Counter()
    with tempfile.TemporaryDirectory() as folder, Server("--data-dir", folder) as server:
        drivers = [Driver(server, path, chance.random()) for path in sorted(SCENES.glob("*.yaml"))]
        drivers.append(BatchDriver(server, chance.random()))
        client = server.client()
        ids = client.ids()
        for kill in range(count):
            killed = threading.Event()
            with ThreadPoolExecutor(len(drivers)) as pool:
                running = [pool.submit(drive, driver, client, killed) for driver in drivers]
                time.sleep(chance.uniform(0, 0.12))
                # Some kills wait for a checkpoint that is half written.
                end = time.monotonic() + 0.03
                while kill % 3 == 1 and time.monotonic() < end and not any(Path(folder).glob("*.part")):
                    time.sleep(0)
                killed.set()
                server.stop(signal.SIGKILL)
                for future in running:
                    future.result()
            client.channel.close()
            counts["in mid-checkpoint"] += any(Path(folder).glob("*.part"))
            interval = chance.choice(["10ms", "60s"])
            synced = ["--sync-replies"] if chance.random() < 0.1 else []
            server.start("--data-dir", folder, "--checkpoint-interval", interval, *synced)
            client = server.client()
            listed = client.ListSessions().sessions
            assert [session.id for session in listed] == ids
            counts["replays"] += sum(session.checkpoint_step != session.recovered_step for session in listed)
            for driver in drivers:
                driver.check_return(client)
        for driver in drivers:
            driver.act(client)
        for event in ["checkpoint_unreadable", "checkpoint_failed", "journal_damaged", "session_differs"]:
            assert not server.log(event)
    with Server() as steady, ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda driver: driver.compare(steady), drivers))
    counts["calls"] = sum(len(driver.shown) for driver in drivers)
    counts["hashes"] = sum(len(shown) for driver in drivers for shown in driver.shown)
    return counts
