"""1,024 cart-poles from Python: a batch, single calls, and MuJoCo's rollout. Usage: batches.py BIN"""

import os
import runpy
import sys
import time
from pathlib import Path

import mujoco
import numpy as np
from mujoco import rollout

ROOT = Path(__file__).resolve().parents[2]
os.environ["PATH"] = f"{sys.argv[1]}:{os.environ['PATH']}"
sys.path.append(str(ROOT / "client/python"))

import orrery  # noqa: E402

COPIES, STEPS, ROUNDS = 1024, 40, 7
EXAMPLE = runpy.run_path(ROOT / "examples/clients/cart_pole.py")
GAINS, START = EXAMPLE["GAINS"], np.random.default_rng(0).uniform(-0.1, 0.1, (COPIES, 4))

# The cart and the pole of cart_pole.yaml.
MJCF = """<mujoco><option timestep="{dt}" integrator="{method}"><flag contact="disable"/></option>
<worldbody>
<body><joint name="rail" type="slide" axis="1 0 0"/><geom type="box" size=".2 .1 .075" mass="1"/>
<body><joint axis="0 1 0"/><geom type="box" pos="0 0 .5" size=".02 .02 .5" mass=".1"/></body></body>
</worldbody>
<actuator><motor joint="rail"/></actuator></mujoco>"""

ENERGY = "1.1 * p_dot^2 / 2 + 0.05 * p_dot * a_dot * cos(a) + 0.0333467 * a_dot^2 / 2 - 0.4905 * cos(a)"
EQUATIONS = {
    "dt": 0.02,
    "equations": [
        {
            "name": "s",
            "parameters": {"f": 0},
            "coordinates": [{"name": "p", "initial": "0", "force": "f"}, {"name": "a", "initial": "0"}],
            "lagrangian": ENERGY,
            "integrator": {"method": "rk4"},
        }
    ],
}
NAMES = ["p", "a", "p_dot", "a_dot"]


def bodies(client):
    """Each contender is a function from forces to observations, and starts at START."""
    batch = client.create(EXAMPLE["SCENE"]).fork_many(COPIES)
    pose = {
        "joints": ["rail", "pivot"],
        "positions": orrery.each(START[:, :2]),
        "speeds": orrery.each(START[:, 2:]),
    }
    batch.step(0, {"set_joints": pose})
    return lambda forces: EXAMPLE["observe"](
        batch.step(1, EXAMPLE["push"](orrery.each(forces)), EXAMPLE["TASK"]["arrays"])
    )


def assign(name, values):
    return {"set": {"group": "s", "name": name, "values": values}}


def equations(client):
    batch = client.create(EQUATIONS).fork_many(COPIES)
    batch.step(0, [assign(name, orrery.each(values)) for name, values in zip(NAMES, START.T, strict=True)])

    def step(forces):
        arrays = batch.step(1, assign("f", orrery.each(forces)), NAMES)["s"]
        return np.hstack([arrays[name] for name in NAMES])

    return step


def theirs(method, substeps):
    model = mujoco.MjModel.from_xml_string(MJCF.format(dt=0.02 / substeps, method=method))
    threads = os.cpu_count()
    pool, data = rollout.Rollout(nthread=threads), [mujoco.MjData(model) for _ in range(threads)]
    models, state = [model] * COPIES, np.hstack([np.zeros((COPIES, 1)), START])
    out = np.empty((COPIES, substeps, 5))

    def step(forces):
        control = np.ascontiguousarray(np.repeat(forces[:, None, None], substeps, 1))
        pool.rollout(models, data, state, control, skip_checks=True, nstep=substeps, state=out)
        state[:] = out[:, -1]
        return state[:, 1:].copy()

    return step


def timed(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


with orrery.local() as client:
    contenders = {
        "StepMany, bodies": bodies(client),
        "StepMany, equations (RK4)": equations(client),
        "MuJoCo, Euler": theirs("Euler", 1),
        "MuJoCo, Euler, 2 substeps": theirs("Euler", 2),
        "MuJoCo, Euler, 5 substeps": theirs("Euler", 5),
        "MuJoCo, RK4": theirs("RK4", 1),
    }
    states = dict.fromkeys(contenders, START)

    def balance(name, steps=STEPS):
        for _ in range(steps):
            states[name] = contenders[name](states[name] @ GAINS)

    for name in contenders:
        balance(name, 10)
    errors = {name: np.abs(state - states["MuJoCo, RK4"]).max() for name, state in states.items()}
    lone = EXAMPLE["make"](client=client)
    lone.reset()
    vector = EXAMPLE["make_many"](COPIES, client=client, max_steps=None)
    vector.action_space.seed(0)
    observations = [vector.reset(seed=0)[0]]

    def single():
        for _ in range(COPIES):
            lone.session.step(1, EXAMPLE["push"](0.0), EXAMPLE["TASK"]["arrays"])["bodies"]

    def balance_vector():
        for _ in range(STEPS):
            observations[0] = vector.step(EXAMPLE["balance"](observations[0]))[0]

    calls = {"single calls, bodies": (single, 1), "VectorEnv, bodies": (balance_vector, STEPS)}
    calls |= {name: (lambda name=name: balance(name), STEPS) for name in contenders}
    rounds = [
        {name: COPIES * steps / timed(call) for name, (call, steps) in calls.items()} for _ in range(ROUNDS)
    ]
    rates = {name: max(entry[name] for entry in rounds) for name in calls}
    rates["VectorEnv, random actions"] = (
        100 * COPIES / timed(lambda: [vector.step(vector.action_space.sample()) for _ in range(100)])
    )
    vector.close()
    print(f"{COPIES} cart-poles on {os.cpu_count()} threads, with MuJoCo {mujoco.__version__}")
    for name, rate in rates.items():
        error = f"  {errors[name]:.0e} from RK4 after 10 steps" if name in errors else ""
        print(f"  {name:30} {rate:9,.0f} steps/s {rate / rates['single calls, bodies']:6.1f}x{error}")
