"""1,024 robots under random controls with resets, from Python, here and in MuJoCo.

Usage: batches.py BIN [--ours] [NAME...]

The names are cart-pole, HalfCheetah, Ant, Humanoid, Go2, Go2-primitives, equations and envs; by default all.
With --ours, only Orrery runs, for five seconds each, so that a profiler can watch the server.

Each call takes one action of every copy, and returns all positions and velocities. A copy that has fallen, or
has had 100 actions, starts anew within that call. MuJoCo takes the model's own time step.
"""

import copy
import os
import sys
import tempfile
import time
import warnings
import xml.etree.ElementTree as ET
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import gymnasium
import mujoco
import numpy as np
from mujoco import rollout

ROOT = Path(__file__).resolve().parents[2]
os.environ["PATH"] = f"{sys.argv[1]}:{os.environ['PATH']}"
sys.path.append(str(ROOT / "client/python"))

import orrery  # noqa: E402

COPIES, ROUNDS, EPISODE, THREADS = 1024, 5, 100, len(os.sched_getaffinity(0))
IS_ALONE = "--ours" in sys.argv
ASSETS = Path(gymnasium.__file__).parent / "envs/mujoco/assets"
SHARE = Path(sys.prefix, "share")
EULER, IMPLICIT, RK4 = (
    getattr(mujoco.mjtIntegrator, f"mjINT_{name}") for name in ["EULER", "IMPLICITFAST", "RK4"]
)


@dataclass
class Robot:
    scene: dict
    compiled: mujoco.MjModel
    frame_skip: int  # MuJoCo's steps in one action.
    start: np.ndarray  # The positions about which an episode starts.
    noise: float  # How far its first positions and velocities are from those.
    control_range: np.ndarray  # [2, nu]
    has_fallen: Callable  # From the positions of all copies.

    def model(self, integrator=None, division=1):
        model = copy.copy(self.compiled)
        model.opt.timestep /= division
        if integrator is not None:
            model.opt.integrator = integrator
        return model

    def states(self, random, count):
        """Rows of qpos and qvel."""
        nq, nv = self.compiled.nq, self.compiled.nv
        states = random.uniform(-self.noise, self.noise, (count, nq + nv))
        states[:, :nq] += self.start
        if nq > nv:
            states[:, 3:7] /= np.linalg.norm(states[:, 3:7], axis=1, keepdims=True)
        return states


def from_gymnasium(file, frame_skip, noise, has_fallen, folder, is_clear):
    """A robot that `is_clear` has no contacts or limits, on which the engines differ by design."""
    tree = ET.parse(ASSETS / file)
    if is_clear:
        ET.SubElement(tree.find("option"), "flag", contact="disable", limit="disable")
    path = str(folder / file)
    tree.write(path)
    model = mujoco.MjModel.from_xml_path(path)
    model.opt.integrator = EULER
    scene = {"dt": frame_skip * model.opt.timestep, "rigid": {"sleep": False}, "robots": [{"file": path}]}
    return Robot(scene, model, frame_skip, model.qpos0, noise, model.actuator_ctrlrange.T, has_fallen)


def go2_file(has_meshes, folder):
    """Without its meshes, it has a ball for each foot and a box for its trunk."""
    tree = ET.parse(SHARE / "example-robot-data/robots/go2_description/urdf/go2.urdf")
    for link in tree.findall("link"):
        for part in link.findall("visual") + ([] if has_meshes else link.findall("collision")):
            link.remove(part)
        name = link.get("name")
        if not has_meshes and (name.endswith("_foot") or name == "base"):
            shape = '<box size="0.38 0.1 0.11"/>' if name == "base" else '<sphere radius="0.022"/>'
            link.append(ET.fromstring(f"<collision><geometry>{shape}</geometry></collision>"))
    for mesh in tree.iter("mesh"):
        mesh.set("filename", mesh.get("filename").replace("package:/", str(SHARE)))
    ET.SubElement(ET.SubElement(tree.getroot(), "mujoco"), "compiler", strippath="false")
    tree.write(folder / "go2.urdf")
    return str(folder / "go2.urdf")


def go2(has_meshes, folder, is_clear):
    """Its actuators get targets within 0.3 rad of standing, at 50 Hz. It does not collide with itself."""
    stiffness, damping, armature = 60, 2, 0.01
    pose, path = np.tile([0, 0.9, -1.8], 4), go2_file(has_meshes, folder)
    drive = {"armature": armature, "actuator": {"stiffness": stiffness, "damping": damping}}
    robot = {"file": path, "fixed_base": False, "joints": {"*": drive}, "links": {"*": {"friction": 1}}}
    scene = {"dt": 0.02, "rigid": {"sleep": False}, "robots": [robot | {"position": [0, 0, 0.5]}]}
    spec = mujoco.MjSpec.from_file(path)
    spec.option.integrator = IMPLICIT
    for joint in spec.joints:
        joint.armature = armature
        actuator = spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        actuator.set_to_position(stiffness, kv=damping)
    spec.body("base").add_freejoint()
    for geom in spec.geoms:
        geom.conaffinity = 0
    if not is_clear:
        scene["ground"] = {"friction": 1}
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
    start = np.concatenate([[0, 0, 0.31, 1, 0, 0, 0], pose])
    targets = np.array([pose - 0.3, pose + 0.3])
    # A spec is compiled only once, since that fuses its welded links and changes what a second time gives.
    return Robot(scene, spec.compile(), 10, start, 0.01, targets, lambda qpos: qpos[:, 2] < 0.15)


def outside(column, low, high):
    return lambda qpos: (qpos[:, column] < low) | (qpos[:, column] > high)


ROBOTS = {
    "cart-pole": lambda *rest: from_gymnasium("inverted_pendulum.xml", 2, 0.01, outside(1, -0.2, 0.2), *rest),
    "HalfCheetah": lambda *rest: from_gymnasium("half_cheetah.xml", 5, 0.1, outside(1, -9, 9), *rest),
    "Ant": lambda *rest: from_gymnasium("ant.xml", 5, 0.1, outside(2, 0.2, 1), *rest),
    "Humanoid": lambda *rest: from_gymnasium("humanoid.xml", 5, 0.01, outside(2, 1, 2), *rest),
    "Go2": lambda *rest: go2(True, *rest),
    "Go2-primitives": lambda *rest: go2(False, *rest),
}


# An engine is a function. It puts the copies `restarts` in the states `starts`, takes an action in all
# copies, and gives their positions and velocities.


def in_orrery(batch):
    nq = len(batch.robot_layout().qpos_names)

    def step(controls, restarts, starts):
        state = {"qpos": orrery.each(starts[:, :nq]), "qvel": orrery.each(starts[:, nq:])}
        commands = [{"set_robot": state}, {"drive_robot": {"controls": orrery.each(controls[restarts])}}]
        frames = batch.drive(controls, own={"indices": restarts, "commands": commands})
        for error in frames.errors.values():
            raise error
        return frames["bodies"]["qpos"], frames["bodies"]["qvel"]

    return step


def in_rollout(model, steps, copies):
    pool, data = rollout.Rollout(nthread=THREADS), [mujoco.MjData(model) for _ in range(THREADS)]
    models, state = [model] * copies, np.zeros((copies, 1 + model.nq + model.nv))
    out = np.empty((copies, steps, state.shape[1]))

    def step(controls, restarts, starts):
        state[restarts, 1:] = starts
        held = np.repeat(controls[:, None], steps, 1)
        pool.rollout(models, data, state, held, skip_checks=True, nstep=steps, state=out)
        state[:] = out[:, -1]
        return state[:, 1 : 1 + model.nq], state[:, 1 + model.nq :]

    return step


def in_plain_loop(model, steps, copies):
    """Each copy has its own MjData, so it keeps its warm start. mj_step releases Python's lock."""
    worlds = [mujoco.MjData(model) for _ in range(copies)]
    views = [(data, data.ctrl, data.qpos, data.qvel) for data in worlds]
    qpos, qvel = np.empty((copies, model.nq)), np.empty((copies, model.nv))
    pool = ThreadPoolExecutor(THREADS)

    def step_share(first, controls):
        for index in range(first, copies, THREADS):
            data, control, positions, velocities = views[index]
            control[:] = controls[index]
            mujoco.mj_step(model, data, steps)
            qpos[index], qvel[index] = positions, velocities

    def step(controls, restarts, starts):
        for index, start in zip(restarts, starts, strict=True):
            views[index][2][:], views[index][3][:] = start[: model.nq], start[model.nq :]
        list(pool.map(step_share, range(THREADS), [controls] * THREADS))
        return qpos, qvel

    return step


class Episodes:
    """Drives one engine with random controls, and restarts its copies."""

    def __init__(self, robot, engine, states, ages):
        self.robot, self.engine, self.ages = robot, engine, ages.copy()
        self.random = np.random.default_rng(1)
        self.controls = self.random.uniform(*robot.control_range, (31, COPIES, robot.control_range.shape[1]))
        self.starts = robot.states(self.random, 2 * COPIES)
        self.calls = self.restarts = 0
        self.state = engine(self.controls[-1], np.arange(COPIES), states)

    def step(self):
        restarts = np.flatnonzero(self.robot.has_fallen(self.state[0]) | (self.ages >= EPISODE))
        self.ages[restarts] = 0
        starts = self.starts[self.restarts % COPIES :][: len(restarts)]
        self.state = self.engine(self.controls[self.calls % len(self.controls)], restarts, starts)
        self.ages += 1
        self.calls += 1
        self.restarts += len(restarts)


def seconds_a_call(call, seconds):
    """The mean over so long, and over at least two calls."""
    start, count = time.perf_counter(), 0
    while count < 2 or time.perf_counter() - start < seconds:
        call()
        count += 1
    return (time.perf_counter() - start) / count


def best_in_turn(calls):
    seconds = 1 if IS_ALONE else 0.2
    rounds = [{name: seconds_a_call(call, seconds) for name, call in calls.items()} for _ in range(ROUNDS)]
    return {name: min(entry[name] for entry in rounds) for name in calls}


def errors_clear_of_contacts(client, robot):
    """The largest error of qpos in 0.5 s under a tenth of the controls, against RK4 at 1/20 of the step."""
    copies, skip, random = 4, robot.frame_skip, np.random.default_rng(2)
    with client.create(robot.scene) as first, first.fork_many(copies) as batch:
        engines = {
            "Orrery": in_orrery(batch),
            "MuJoCo": in_rollout(robot.model(), skip, copies),
            "reference": in_rollout(robot.model(RK4, 20), 20 * skip, copies),
        }
        restarts, starts = np.arange(copies), robot.states(random, copies)
        middle, errors = robot.control_range.mean(axis=0), dict.fromkeys(engines, 0.0)
        for _ in range(round(0.5 / robot.scene["dt"])):
            controls = middle + 0.1 * (random.uniform(*robot.control_range, (copies, len(middle))) - middle)
            qpos = {name: engine(controls, restarts, starts)[0] for name, engine in engines.items()}
            errors = {name: max(errors[name], np.abs(qpos[name] - qpos["reference"]).max()) for name in qpos}
            restarts, starts = restarts[:0], starts[:0]
    return errors


def compare_robot(client, name, folder):
    errors = {} if IS_ALONE else errors_clear_of_contacts(client, ROBOTS[name](folder, True))
    robot, random = ROBOTS[name](folder, False), np.random.default_rng(0)
    with client.create(robot.scene) as first, first.fork_many(COPIES) as batch:
        # All engines are timed from the states of a batch that has been going for a while.
        ours = Episodes(robot, in_orrery(batch), robot.states(random, COPIES), np.arange(COPIES) % EPISODE)
        for _ in range(25):
            ours.step()
        runs = {"Orrery": ours}
        if not IS_ALONE:
            for label, make in [("MuJoCo, rollout", in_rollout), ("MuJoCo, plain loop", in_plain_loop)]:
                engine = make(robot.model(), robot.frame_skip, COPIES)
                runs[label] = Episodes(robot, engine, np.hstack(ours.state), ours.ages)
        ours.calls = ours.restarts = 0
        times = best_in_turn({label: run.step for label, run in runs.items()})
    print(f"{name}: actions of {robot.scene['dt']:.3g} s")
    for label, run in runs.items():
        error = f", error {errors[label.split(',')[0]]:.0e}" if errors else ""
        report(label, times[label], f"{run.restarts / run.calls:4.0f} resets a call{error}")
    report_ratio(times)


def report(label, seconds, remark=""):
    print(
        f"  {label:22} {1000 * seconds:8.2f} ms a call {COPIES / seconds:11,.0f} actions/s  {remark}",
        flush=True,
    )


def report_ratio(times):
    theirs = [seconds for label, seconds in times.items() if label != "Orrery"]
    if theirs:
        print(f"  {min(theirs) / times['Orrery']:.2f}x the faster of MuJoCo's", flush=True)


# One cart and pole, as MJCF and as a Lagrangian, with the gains of a controller that balances it.
CART_POLE = """<mujoco><option timestep="0.02" integrator="RK4"><flag contact="disable"/></option><worldbody>
<body><joint name="rail" type="slide" axis="1 0 0"/><geom type="box" size=".2 .1 .075" mass="1"/>
<body><joint axis="0 1 0"/><geom type="box" pos="0 0 .5" size=".02 .02 .5" mass=".1"/></body></body>
</worldbody><actuator><motor joint="rail"/></actuator></mujoco>"""
ENERGY = "1.1 * p_dot^2 / 2 + 0.05 * p_dot * a_dot * cos(a) + 0.0333467 * a_dot^2 / 2 - 0.4905 * cos(a)"
SYSTEM = {
    "name": "s",
    "parameters": {"f": 0},
    "coordinates": [{"name": "p", "initial": "0", "force": "f"}, {"name": "a", "initial": "0"}],
    "lagrangian": ENERGY,
    "integrator": {"method": "rk4"},
}
NAMES, GAINS = ["p", "a", "p_dot", "a_dot"], np.array([[1], [32], [2.3], [8.2]])


def as_equations(batch):
    """Its copies restart all together, or not at all."""

    def assign(name, values):
        return {"set": {"group": "s", "name": name, "values": orrery.each(values)}}

    def step(forces, restarts, starts):
        commands = [assign(*pair) for pair in zip(NAMES, starts.T, strict=True)] if len(restarts) else []
        arrays = batch.step(1, [*commands, assign("f", forces)], NAMES)["s"]
        return [arrays[name] for name in NAMES]

    return step


def compare_equations(client):
    starts, everyone = np.random.default_rng(0).uniform(-0.1, 0.1, (COPIES, 4)), np.arange(COPIES)
    with client.create({"dt": 0.02, "equations": [SYSTEM]}) as first, first.fork_many(COPIES) as batch:
        engines = {"Orrery": as_equations(batch)}
        if not IS_ALONE:
            engines["MuJoCo, rollout, RK4"] = in_rollout(mujoco.MjModel.from_xml_string(CART_POLE), 1, COPIES)
        states = {name: np.hstack(step(starts @ GAINS, everyone, starts)) for name, step in engines.items()}

        def balance(name):
            states[name] = np.hstack(engines[name](states[name] @ GAINS, everyone[:0], starts[:0]))

        for name in list(engines) * 9:
            balance(name)
        difference = np.ptp(list(states.values()), axis=0).max()
        times = best_in_turn({name: lambda name=name: balance(name) for name in engines})
    print("equations: a cart-pole under a controller, in RK4 steps of 0.02 s")
    for name, seconds in times.items():
        report(name, seconds, "" if name == "Orrery" else f"{difference:.0e} from ours after 10 steps")
    report_ratio(times)


def time_environment(client, name):
    env = gymnasium.make_vec(f"orrery.envs:orrery/{name}-v5", COPIES, client=client)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(31)]
    env.reset(seed=0)

    def step():
        actions.append(actions.pop(0))
        env.step(actions[0])

    for _ in range(25):
        step()
    seconds = min(seconds_a_call(step, 0.1) for _ in range(ROUNDS))
    own_start = time.process_time()
    for _ in range(10):
        step()
    report(name, seconds, f"{100 * (time.process_time() - own_start):.2f} ms of it in the client")
    env.close()


def time_environments(client):
    print("envs: the ready vector environments, with their observations and rewards")
    for name in ["InvertedPendulum", "Hopper", "Walker2d", "HalfCheetah", "Ant", "Humanoid"]:
        time_environment(client, name)


def main():
    others = {"equations": compare_equations, "envs": time_environments}
    names = [name for name in sys.argv[2:] if name != "--ours"] or [*ROBOTS, *others]
    if unknown := set(names) - {*ROBOTS, *others}:
        sys.exit(f"nothing is called {', '.join(unknown)}. There are {', '.join([*ROBOTS, *others])}")
    warnings.simplefilter("ignore", orrery.SceneWarning)
    print(f"{COPIES} copies on {THREADS} threads, with MuJoCo {mujoco.__version__}")
    with orrery.local(threads=THREADS) as client, tempfile.TemporaryDirectory() as folder:
        for name in names:
            if name in others:
                others[name](client)
            else:
                compare_robot(client, name, Path(folder))


if __name__ == "__main__":
    main()
