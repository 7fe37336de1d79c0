"""What the journal costs, and what is left of it after a power cut."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from crashes import assign, create
from served import ROOT, Server, api, message


def cart_pole_calls(server, copies):
    """A Step and a StepMany with a command each, serialised beforehand so that the client adds little."""
    client = server.client()
    session = create(server, ROOT / "examples/cart_pole.yaml")
    batch = list(client.ForkSession(session_id=session, copies=copies).session_ids)
    fields = {
        "steps": 1,
        "arrays": ["joint_position", "joint_speed"],
        "commands": [{"drive_joint": {"joint": "rail", "effort": 0.1}}],
    }
    varied = [{"field": "drive_joint.effort", "values": list(np.linspace(-0.1, 0.1, copies))}]

    def call(name, **more):
        request = message(f"{name}Request", {**fields, **more}).SerializeToString()
        stub = client.channel.unary_unary(f"/orrery.v1.SimulationService/{name}")
        return lambda: stub(request)

    many = call("StepMany", session_ids=batch, varied=varied)
    assert not api.StepManyResponse.FromString(many()).errors
    return call("Step", session_id=session), many


def cost(copies=1024, rounds=30):
    """The servers take turns, and each figure is the median of the rounds' ratios, checkpoints included."""
    with contextlib.ExitStack() as stack:
        kept, synced = (stack.enter_context(tempfile.TemporaryDirectory()) for _ in range(2))
        flags = [(), ("--data-dir", kept), ("--data-dir", synced, "--sync-replies")]
        calls = [cart_pole_calls(stack.enter_context(Server(*own)), copies) for own in flags]
        for kind, (name, count, aim) in enumerate([("Step", 1000, 20), (f"StepMany of {copies:,}", 30, 10)]):
            seconds = np.zeros((rounds, len(flags)))
            for turn, server in np.ndindex(seconds.shape):
                start = time.perf_counter()
                for _ in range(count):
                    calls[server][kind]()
                seconds[turn, server] = (time.perf_counter() - start) / count
            _, journal, syncing = np.median(seconds / seconds[:, :1], axis=0) - 1
            print(
                f"  a cart-pole's {name}, {1e6 * np.median(seconds[:, 0]):,.0f} µs: "
                f"the journal adds {journal:.1%} (aim: {aim}%), and with --sync-replies {syncing:.0%}"
            )


@contextlib.contextmanager
def mounted(image):
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["mount", "-o", "loop", image, folder], check=True)
        try:
            yield folder
        finally:
            subprocess.run(["umount", folder], check=True)


def power_cuts(count=5):
    """A copy of a mounted disk's image has only what has been written through to it, as after a power cut."""
    if os.geteuid() != 0 or not Path("/dev/loop-control").exists():
        print("  skipped: it needs root, and loop devices")
        return
    for flags, aim in [((), 1), (("--sync-replies",), 0)]:
        lost = []
        for cut in range(count):
            with tempfile.TemporaryDirectory() as folder:
                image, copy = Path(folder, "disk"), Path(folder, "copy")
                subprocess.run(["mkfs.ext4", "-q", image, "64M"], check=True, stdout=subprocess.DEVNULL)
                with mounted(image) as disk, Server("--data-dir", f"{disk}/data", *flags) as server:
                    client, shown = server.client(), []
                    session, end = client.create(), time.monotonic() + 1.2 + 0.07 * cut
                    while time.monotonic() < end:
                        frame = client.step(session, commands=[assign("s", "k", [len(shown) % 7])])
                        shown.append((time.monotonic(), frame.hash))
                    server.stop(signal.SIGKILL)
                    shutil.copyfile(image, copy)
                with mounted(copy) as disk, Server("--data-dir", f"{disk}/data") as server:
                    frame = server.client().step(session, 0)
                    assert frame.step > 0 and frame.hash == shown[frame.step - 1][1]
                    lost.append(shown[-1][0] - shown[frame.step - 1][0])
        assert aim > 0 or max(lost) == 0
        print(f"  {count} power cuts {' '.join(flags)}: at most the last {max(lost):.2f} s lost (aim: {aim})")
