"""MJCF files against MuJoCo: seeded random models, and those that Gymnasium ships."""

import itertools
import json
import struct
import xml.etree.ElementTree as ET
import zlib
from pathlib import Path

import numpy as np
import orrery
import pytest
from conftest import ROOT, need
from conftest import orrery as cli

pytestmark = pytest.mark.filterwarnings("ignore::orrery.SceneWarning")

mujoco = need("mujoco")
GYMNASIUM = sorted((Path(need("gymnasium").__file__).parent / "envs/mujoco/assets").glob("*.xml"))
SEEDS = range(12)
BALL = '<geom size="0.1"/>'
PENDULUM = f'<worldbody><body name="arm"><joint name="pin" range="-90 90"/>{BALL}</body></worldbody>'


def add(parent, tag, **attributes):
    """A name may end in an underscore, as `class_` must. Attributes that are None are left out."""
    texts = {k.rstrip("_"): " ".join(map(str, np.ravel(v))) for k, v in attributes.items() if v is not None}
    return ET.SubElement(parent, tag, texts)


def write(inner, name="model.xml"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(f"<mujoco>{inner}</mujoco>")
    return name


def in_world(inner):
    return f"<worldbody>\n{inner}</worldbody>"


class RandomModel:
    """Trees of bodies, written in the many ways that MJCF has. A smooth one has no contacts or limits."""

    def __init__(self, seed, is_smooth=False):
        self.random = np.random.default_rng(seed)
        self.is_smooth = is_smooth
        self.root = ET.Element("mujoco")
        self.bodies, self.scalars, self.geoms, self.jointed = [], [], [], []
        self.degree = self.pick(1, np.pi / 180)
        self.add_settings()
        world = add(self.root, "worldbody")
        add(world, "geom", name="floor", type="plane", size=[0, 0, 1], pos=[0, 0, -5], **self.surface())
        for _ in range(2):
            self.add_body(world, 0)
        self.add_contacts()
        self.add_drives()
        ET.ElementTree(self.root).write("model.xml")

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def between(self, low, high, count=None):
        return self.random.uniform(low, high, count)

    def maybe(self, value):
        return self.pick(value, None)

    def add_settings(self):
        add(
            self.root,
            "compiler",
            angle="degree" if self.degree == 1 else "radian",
            eulerseq=self.pick("xyz", "ZYX", "zXz"),
            settotalmass=self.maybe(20),
            inertiagrouprange=self.maybe([0, 3]),
            boundinertia=self.maybe(0.002),
            inertiafromgeom=self.pick("auto", "auto", "true"),
        )
        option = add(self.root, "option", timestep=0.0005, integrator="RK4", gravity=self.between(-6, 6, 3))
        contact = "disable" if self.is_smooth else None
        add(option, "flag", contact=contact, filterparent=self.pick(None, None, "disable"))
        main = add(self.root, "default")
        add(main, "geom", size=self.between(0.05, 0.15, 3), density=700)
        add(main, "position", kp=3)
        outer = add(main, "default", class_="outer")
        add(outer, "geom", size=0.08, friction=0.7)
        add(outer, "joint", damping=0.05)
        inner = add(outer, "default", class_="inner")
        add(inner, "geom", density=1500)
        add(inner, "joint", stiffness=0.5)
        inertia = self.pick("legacy", "exact", "convex", "shell")
        # MuJoCo refuses the signed volume of a mirrored list of vertices.
        stretch = self.pick(-1, 2) if inertia in ("legacy", "shell") else 2
        add(
            add(self.root, "asset"),
            "mesh",
            name="rock",
            vertex=self.between(-0.15, 0.15, 30),
            scale=[1, stretch, 0.8],
            refpos=self.between(-0.1, 0.1, 3),
            refquat=self.between(-1, 1, 4),
            inertia=inertia,
        )

    def pose(self):
        angles = self.between(-170, 170, 3) * self.degree
        orientation = self.pick(
            {},
            {"quat": self.between(-1, 1, 4)},
            {"euler": angles},
            {"axisangle": [*self.between(-1, 1, 3), angles[0]]},
            {"xyaxes": self.between(-1, 1, 6)},
            {"zaxis": self.between(-1, 1, 3)},
        )
        return {"pos": self.between(-0.3, 0.3, 3), **orientation}

    def surface(self):
        return {
            "contype": self.maybe(self.random.integers(4)),
            "conaffinity": self.maybe(self.random.integers(4)),
            "friction": self.pick(None, 0.3, 1.4),
            "condim": self.maybe(1),
            "priority": self.pick(None, None, 1),
        }

    def add_geom(self, body, group=None):
        kind = self.pick("sphere", "capsule", "cylinder", "box", "ellipsoid", "mesh")
        has_ends = kind not in ("sphere", "mesh") and self.pick(True, False)
        self.geoms.append(f"geom_{len(self.geoms)}")
        add(
            body,
            "geom",
            name=self.geoms[-1],
            type=kind,
            mesh="rock" if kind == "mesh" else None,
            class_=self.pick(None, "outer", "inner"),
            mass=self.maybe(self.between(1, 3)),
            group=group,
            **({"fromto": self.between(-0.2, 0.2, 6)} if has_ends else self.pose()),
            **self.surface(),
        )

    def add_joint(self, body, kind):
        name = f"{body.get('name')}_{len(body.findall('joint'))}"
        joint = {"name": name, "type": kind, "pos": self.between(-0.1, 0.1, 3)}
        if kind == "ball":
            joint["stiffness"] = 0  # Its spring is not quite MuJoCo's, and has a test of its own.
        else:
            self.scalars.append(name)
            unit = 50 * self.degree if kind == "hinge" else 0.2
            joint |= {
                "axis": self.between(-1, 1, 3),
                "ref": self.maybe(unit * self.between(-1, 1)),
                "springref": self.maybe(unit * self.between(-1, 1)),
                "armature": self.between(0.01, 0.1),
                "range": None if self.is_smooth else self.maybe([-2 * unit, 3 * unit]),
            }
        add(body, "joint", **joint)

    def add_body(self, parent, depth):
        if self.pick(True, False, False):
            parent = add(parent, "frame", childclass=self.maybe("inner"), **self.pose())
        name = f"link_{len(self.bodies)}"
        self.bodies.append(name)
        body = add(parent, "body", name=name, childclass=self.pick(None, None, "outer"), **self.pose())
        kinds = self.pick([], ["hinge"], ["slide"], ["ball"], ["slide", "hinge", "hinge"], ["slide", "ball"])
        if depth == 0 and self.pick(True, False):
            add(body, "freejoint")
        else:
            for kind in ["hinge"] if depth == 2 else kinds:
                self.add_joint(body, kind)
                self.jointed.append(name)
        self.add_geom(body)
        for _ in range(self.pick(0, 1, 2)):
            self.add_geom(body, self.pick(1, 3, 4))
        moments = self.pick(
            {},
            {"diaginertia": self.between(0.02, 0.04, 3), **self.pose()},
            {"fullinertia": [*self.between(0.03, 0.04, 3), *self.between(0, 0.003, 3)], "pos": [0, 0.1, 0]},
        )
        if moments:
            add(body, "inertial", mass=self.between(1, 3), **moments)
        add(body, "site", name=name, **self.pose())
        for _ in range(self.pick(1, 1, 2) if depth < 2 else 0):
            self.add_body(body, depth + 1)

    def two(self, names):
        return self.random.choice(names, 2, replace=False)

    def add_contacts(self):
        contact = add(self.root, "contact")
        first, second = self.two(self.bodies)
        add(contact, "exclude", body1=first, body2=second)
        add(contact, "pair", geom1=self.geoms[-1], geom2=self.pick("floor", self.geoms[0]), friction=[2, 2])

    def add_drives(self):
        tendon = add(add(self.root, "tendon"), "fixed", name="cable", stiffness=2, damping=0.1)
        for joint in self.two(self.scalars):
            add(tendon, "joint", joint=joint, coef=self.between(0.5, 1.5))
        actuators = add(self.root, "actuator")
        for axis in [{"tendon": "cable"}, *({"joint": joint} for joint in self.scalars)]:
            laws = [
                ("motor", {"ctrlrange": [-0.5, 0.7], "forcerange": self.maybe([-0.3, 0.6])}),
                ("position", self.pick({}, {"kv": 0.2}, {"dampratio": 0.7})),
                ("velocity", {"kv": 0.3}),
                ("general", {"gainprm": 2, "biastype": "affine", "biasprm": [0.3, -1.5, -0.1]}),
            ]
            for tag, law in (self.pick(*laws) for _ in range(self.pick(1, 2))):
                name = f"drive_{len(actuators)}"
                add(actuators, tag, name=name, gear=self.pick(None, 2, -0.7), **axis, **law)


class Pair:
    """One file in both engines."""

    def __init__(self, path="model.xml"):
        self.path = str(path)
        self.model = mujoco.MjModel.from_xml_path(self.path)
        self.data = mujoco.MjData(self.model)

    def pack(self, **settings):
        changes = [f"--set=robots[0].{key}={json.dumps(value)}" for key, value in settings.items()]
        return json.loads(cli("pack", self.path, *changes).stdout)

    def name_of(self, body):
        return self.model.body(body).name or f"body{body}"

    def shake(self, seed):
        random = np.random.default_rng(seed)
        mujoco.mj_integratePos(self.model, self.data.qpos, random.uniform(-0.3, 0.3, self.model.nv), 1)
        self.data.qvel = random.uniform(-0.5, 0.5, self.model.nv)
        self.data.ctrl = random.uniform(-1, 1, self.model.nu)
        mujoco.mj_forward(self.model, self.data)

    def start(self, client, dt=0.0005, refinement=1):
        """Gives ours MuJoCo's state. MuJoCo takes `refinement` steps for each of ours."""
        self.refinement = refinement
        self.model.opt.timestep = dt / refinement
        self.model.opt.integrator = mujoco.mjtIntegrator.mjINT_RK4
        self.session = client.create({"dt": dt, "rigid": {"sleep": False}, "robots": [{"file": self.path}]})
        self.session.step(0, [{"set_robot": {"qpos": list(self.data.qpos), "qvel": list(self.data.qvel)}}])

    def step(self, steps):
        """Steps under MuJoCo's controls. Gives our frame, and the largest error in radians or metres."""
        frame = self.session.step(steps, [{"drive_robot": {"controls": list(self.data.ctrl)}}])
        mujoco.mj_step(self.model, self.data, steps * self.refinement)
        mujoco.mj_forward(self.model, self.data)
        error = np.zeros(self.model.nv)
        qpos = np.array(frame["bodies"]["qpos"], float).ravel()
        mujoco.mj_differentiatePos(self.model, error, 1, qpos, self.data.qpos)
        return frame, np.abs(error).max()


def matrix_of(quaternion):
    matrix = np.zeros(9)
    mujoco.mju_quat2Mat(matrix, quaternion)
    return matrix.reshape(3, 3)


def rotation_of(message):
    rotation = message.get("rotation", {})
    quaternion = np.zeros(4)
    mujoco.mju_axisAngle2Quat(
        quaternion, np.array(rotation.get("axis", [1, 0, 0]), float), np.radians(rotation.get("degrees", 0))
    )
    return matrix_of(quaternion)


def by_name(messages):
    return {message["name"]: message for message in messages}


def check_poses(pair, scene):
    bodies = by_name(scene["bodies"])
    for i in range(1, pair.model.nbody):
        body = bodies[pair.name_of(i)]
        assert body["position"] == pytest.approx(pair.data.xpos[i], abs=1e-9)
        assert rotation_of(body).ravel() == pytest.approx(pair.data.xmat[i], abs=1e-9)


def check_masses(pair, scene):
    bodies = by_name(scene["bodies"])
    for i in range(1, pair.model.nbody):
        ours, theirs = bodies[pair.name_of(i)], pair.model.body(i)
        assert ours.get("fixed", False) == (theirs.weldid[0] == 0)
        if theirs.weldid[0] == 0 or theirs.mass[0] == 0:
            continue
        axes = matrix_of(theirs.iquat)
        tensor = (axes * theirs.inertia @ axes.T)[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
        # MuJoCo keeps meshes in single precision, and finds principal axes to about as many digits.
        assert ours["mass"] == pytest.approx(theirs.mass[0], rel=1e-6)
        assert ours["center_of_mass"] == pytest.approx(theirs.ipos, abs=1e-6)
        assert ours["inertia"] == pytest.approx(tensor, abs=1e-5 * tensor.max())


def our_contacts(pair, scene):
    """Applies the rules as the manual says. Gives the friction of each two geoms that can collide."""
    bodies = by_name(scene["bodies"])
    parts = {}
    for name, body in bodies.items():
        parts |= {part["name"]: name for part in body["shape"].get("compound", {}).get("parts", [])}
    geoms = {}
    for i in range(pair.model.ngeom):
        name = pair.model.geom(i).name or f"geom{i}"
        name += "_geom" if name in bodies else ""
        if name in parts:
            geoms[i] = ({name, parts[name]}, bodies[parts[name]])
        elif pair.model.geom_type[i] == mujoco.mjtGeom.mjGEOM_PLANE and "ground" in scene:
            geoms[i] = ({"the ground"}, {"name": "the ground", "fixed": True, **scene["ground"]})
    joined = [{joint["a"], joint.get("b")} for joint in scene.get("joints", [])]
    joined += [{name, body.get("attached_to")} for name, body in bodies.items()]
    found = {}
    for (i, (names_a, a)), (j, (names_b, b)) in itertools.combinations(geoms.items(), 2):
        state = {
            "collide": {a["name"], b["name"]} not in joined,
            "friction": np.sqrt(a["friction"] * b["friction"]),
        }
        for rule in scene.get("contact_rules", []):
            first, second = set(rule["a"]), {*rule.get("b", []), "the ground" if rule.get("ground") else ""}
            if (names_a & first and names_b & second) or (names_b & first and names_a & second):
                state |= rule
        if state["collide"] and a is not b and not (a.get("fixed") and b.get("fixed")):
            found[i, j] = state["friction"]
    return found


def their_contacts(pair):
    """Makes each geom a ball that reaches all others, so that only the filters keep any apart."""
    spec = mujoco.MjSpec.from_file(pair.path)
    spec.memory = 1 << 24
    for geom in spec.geoms:
        if geom.type != mujoco.mjtGeom.mjGEOM_PLANE:
            geom.type, geom.size, geom.meshname = mujoco.mjtGeom.mjGEOM_SPHERE, [100, 0, 0], ""
            geom.fromto[0] = np.nan
    model = spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)
    welds = model.body_weldid[model.geom_bodyid]
    return {
        tuple(sorted(contact.geom.tolist())): contact.friction[0] if contact.dim > 1 else 0
        for contact in data.contact
        if welds[contact.geom1] != welds[contact.geom2]
    }


def check_model(pair):
    scene = pair.pack()
    mujoco.mj_kinematics(pair.model, pair.data)
    check_poses(pair, scene)
    check_masses(pair, scene)
    assert our_contacts(pair, scene) == pytest.approx(their_contacts(pair))
    assert scene["dt"] == pair.model.opt.timestep
    assert scene["gravity"] == list(pair.model.opt.gravity)


@pytest.fixture
def client():
    with orrery.local(threads=1) as client:
        yield client


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_model_has_mujocos_poses_masses_and_contacts(seed):
    RandomModel(seed)
    check_model(Pair())


@pytest.mark.parametrize("path", GYMNASIUM, ids=lambda path: path.stem)
def test_gymnasiums_models_have_mujocos_poses_masses_and_contacts(path):
    check_model(Pair(path))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_keyframe_poses_the_bodies_and_sets_them_moving(seed):
    random = RandomModel(seed)
    pair = Pair()
    pair.shake(seed)
    data = pair.data
    add(add(random.root, "keyframe"), "key", name="go", qpos=data.qpos, qvel=data.qvel, ctrl=data.ctrl)
    ET.ElementTree(random.root).write("model.xml")
    scene = pair.pack(keyframe="go")
    check_poses(pair, scene)
    bodies = by_name(scene["bodies"])
    for i in range(1, pair.model.nbody):
        body, theirs = bodies[pair.name_of(i)], np.zeros(6)
        mujoco.mj_objectVelocity(pair.model, data, mujoco.mjtObj.mjOBJ_BODY, i, theirs, 0)
        ours = body.get("angular_velocity", [0] * 3) + body.get("velocity", [0] * 3)
        assert ours == pytest.approx(theirs, abs=1e-6)
    assert [control["initial"] for control in scene["articulations"][0]["controls"]] == list(data.ctrl)


def check_dynamics(pair, client):
    pair.start(client)
    ours = pair.session.step(0, arrays=["mass_matrix", "bias_force"])["bodies"]
    columns = np.zeros((pair.model.nv,) * 2)
    for column, unit in zip(columns, np.eye(pair.model.nv), strict=True):
        mujoco.mj_mulM(pair.model, pair.data, column, unit)
    assert ours["mass_matrix"].ravel() == pytest.approx(columns.ravel(), abs=1e-5 * columns.max())
    bias = pair.data.qfrc_bias
    assert ours["bias_force"].ravel() == pytest.approx(bias, abs=1e-5 * (1 + np.abs(bias).max()))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_model_has_mujocos_mass_matrix_and_bias_forces(client, seed):
    RandomModel(seed)
    pair = Pair()
    pair.shake(seed)
    check_dynamics(pair, client)


@pytest.mark.parametrize("path", GYMNASIUM, ids=lambda path: path.stem)
def test_gymnasiums_models_have_mujocos_mass_matrices_and_bias_forces(client, path):
    pair = Pair(path)
    pair.shake(1)
    check_dynamics(pair, client)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_model_moves_as_in_mujoco(client, seed):
    RandomModel(seed, is_smooth=True)
    pair = Pair()
    pair.shake(seed)
    pair.start(client)
    _, error = pair.step(1000)
    print(f"measured: {error:.2g} rad")
    assert error < 1e-3


@pytest.mark.parametrize("path", GYMNASIUM, ids=lambda path: path.stem)
def test_gymnasiums_models_run_under_random_controls(client, path):
    pair = Pair(path)
    session = client.create(path)
    random = np.random.default_rng(1)
    for _ in range(100):
        controls = random.uniform(*pair.model.actuator_ctrlrange.T)
        frame = session.step(5, [{"drive_robot": {"controls": list(controls)}}])
    limited = pair.model.jnt_limited.astype(bool)
    qpos = frame["bodies"]["qpos"][pair.model.jnt_qposadr[limited]]
    assert qpos == pytest.approx(np.clip(qpos, *pair.model.jnt_range[limited].T), abs=0.01)
    assert np.abs(frame["bodies"]["qvel"]).max() < 200


@pytest.mark.parametrize("path", GYMNASIUM, ids=lambda path: path.stem)
def test_gymnasiums_models_follow_mujocos_rk4_without_contacts_and_limits(client, path):
    """Ours takes the file's time step. MuJoCo takes a twentieth, so that its own error does not count."""
    tree = ET.parse(path)
    add(add(tree.getroot(), "option"), "flag", constraint="disable")
    tree.write("model.xml")
    errors = []
    for seed in range(3):
        pair, random = Pair(), np.random.default_rng(seed)
        dt = pair.model.opt.timestep
        pair.shake(seed)
        pair.start(client, dt, refinement=20)
        for _ in range(int(np.ceil(0.5 / dt))):
            pair.data.ctrl = random.uniform(*pair.model.actuator_ctrlrange.T)
            errors.append(pair.step(1)[1])
    print(f"measured: {path.stem}: {max(errors):.2g} rad")
    assert max(errors) < 1e-3


def test_the_swimmer_needs_its_drag(client):
    pair = Pair(next(path for path in GYMNASIUM if path.stem == "swimmer"))
    pair.shake(1)
    pair.model.opt.density = pair.model.opt.viscosity = 0
    pair.start(client, 0.01)
    assert pair.step(20)[1] > 0.01


@pytest.mark.parametrize("damping", [0, 0.05])
def test_the_spring_of_a_ball_joint_is_nearly_mujocos(client, damping):
    joint = f'<joint type="ball" stiffness="0.5" damping="{damping}"/>'
    pair = Pair(write(in_world(f'<body>{joint}<geom type="box" size="0.1 0.15 0.2"/></body>')))
    pair.data.qpos, pair.data.qvel = [np.cos(0.25), np.sin(0.25), 0, 0], [0, 1, 0]
    pair.start(client)
    assert pair.step(1000)[1] < 5e-4


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_sensors_and_sites_read_what_mujocos_do(client, seed):
    random = RandomModel(seed, is_smooth=True)
    sensors, site = add(random.root, "sensor"), random.jointed[-1]
    drive = add(random.root.find("actuator"), "position", name="servo", joint="extra", gear=3)
    add(random.root.find(f".//body[@name='{site}']"), "joint", name=drive.get("joint"), armature=0.1)
    for tag in ("accelerometer", "gyro", "velocimeter", "force", "torque"):
        add(sensors, tag, name=tag, site=site)
    for tag in ("pos", "quat", "linvel", "angvel", "xaxis", "yaxis", "zaxis"):
        add(sensors, f"frame{tag}", name=tag, objtype=random.pick("site", "xbody"), objname=site)
    for tag in ("jointpos", "jointvel", "jointactuatorfrc"):
        add(sensors, tag, name=tag, joint="extra")
    for tag in ("tendonpos", "tendonvel"):
        add(sensors, tag, name=tag, tendon="cable")
    for tag in ("actuatorpos", "actuatorvel", "actuatorfrc"):
        add(sensors, tag, name=tag, actuator="servo")
    ET.ElementTree(random.root).write("model.xml")
    pair = Pair()
    pair.shake(seed)
    pair.start(client, 0.0001)
    ours = pair.step(100)[0]["sensors"]
    for name in (sensor.get("name") for sensor in sensors):
        theirs = pair.data.sensor(name).data
        sign = np.sign(ours[name] @ theirs) if name == "quat" else 1
        assert sign * ours[name] == pytest.approx(theirs, rel=0.01, abs=0.01), name
    assert ours[site][:3] == pytest.approx(pair.data.site(site).xpos, abs=1e-4)


def test_touch_and_range_sensors_find_the_floor(client):
    write("""<worldbody><geom type="plane" size="1 1 1"/>
      <body pos="0 0 0.1"><freejoint/><geom size="0.1" mass="2"/>
        <site name="sole" pos="0 0 -0.1" size="0.02"/><site name="crown" pos="0 0 0.1" size="0.02"/>
        <site name="eye" pos="0.2 0 0.3" zaxis="0 0 -1"/></body></worldbody>
      <sensor><touch name="low" site="sole"/><touch name="high" site="crown"/>
        <rangefinder name="range" site="eye"/></sensor>""")
    ours = client.create("model.xml").step(200)["sensors"]
    readings = [ours[name][0] for name in ("low", "high", "range")]
    assert readings == pytest.approx([2 * 9.81, 0, 0.4], rel=0.01)


def test_bodies_slide_and_fall_as_their_filters_and_frictions_say(client):
    """Gravity is tilted, so a slab with the friction f gains 6 - 8 f m/s in a second."""
    slabs = {
        "greater": ('friction="0.5"', 0.5),
        "lesser": ('friction="0.1"', 0.3),
        "prior": ('friction="0.1" priority="1"', 0.1),
        "slippery": ('condim="1" priority="1"', 0),
        "paired": ('contype="0" conaffinity="0"', 0.6),
        "filtered": ('contype="2" conaffinity="2"', None),
        "excluded": ("", None),
    }
    bodies = "".join(
        f'<body name="{name}" pos="0 {i} 0.02"><freejoint/><geom name="{name}" {surface}/></body>'
        for i, (name, (surface, _)) in enumerate(slabs.items())
    )
    write(f"""<option gravity="6 0 -8"/><default><geom type="box" size="0.2 0.2 0.02"/></default>
      <worldbody><geom name="floor" type="plane" friction="0.3"/>{bodies}</worldbody>
      <contact><pair geom1="floor" geom2="paired" friction="0.6 0.6"/>
        <exclude body1="world" body2="excluded"/></contact>""")
    velocities = client.create("model.xml").step(500)["bodies"]["qvel"].reshape(-1, 6)[:, :3]
    for velocity, (_, friction) in zip(velocities, slabs.values(), strict=True):
        assert velocity == pytest.approx(
            [6, 0, -8] if friction is None else [6 - 8 * friction, 0, 0], abs=0.02
        )


def test_a_mesh_rests_on_a_height_field_and_a_mocap_body_can_be_moved(client):
    cube = " ".join(map(str, np.ravel(list(itertools.product([-0.1, 0.1], repeat=3)))))
    write(f"""<asset><mesh name="cube" vertex="{cube}"/>
        <hfield name="step" nrow="2" ncol="4" size="2 1 0.5 1" elevation="0 0 1 1 0 0 1 1"/></asset>
      <worldbody><body pos="1.3 0 0.7"><freejoint/><geom type="mesh" mesh="cube"/></body>
        <body name="hand" mocap="true" pos="0 0 3">{BALL}</body>
        <geom type="hfield" hfield="step"/></worldbody>""")
    frame = client.create("model.xml").step(300, [{"set_body": {"body": "hand", "position": [0, 1, 3]}}])
    assert frame["bodies"]["position"][:2].ravel() == pytest.approx([1.3, 0, 0.6, 0, 1, 3], abs=1e-3)


def test_a_servo_saturates_at_its_range_of_force(client):
    servo = '<position joint="pin" kp="50" kv="1" gear="2" forcerange="-0.01 0.01"/>'
    pair = Pair(write(f"{PENDULUM}<actuator>{servo}</actuator>"))
    pair.data.ctrl = 1
    pair.start(client)
    assert pair.step(1000)[1] < 1e-3
    assert 0.1 < pair.data.qpos[0] < 0.2


EQUALITIES = {
    "connect": '<connect body1="b" body2="c" anchor="0.3 0 0"/>',
    "weld": '<weld body1="b" body2="loose"/>',
    "joints": '<joint joint1="b" joint2="c" polycoef="0 -0.5"/>',
    "two_leaders": '<joint joint1="b" joint2="c"/><joint joint1="b" joint2="a" polycoef="0 2"/>',
    "locked": '<joint joint1="b"/>',
    "tendon": '<tendon tendon1="cable"/>',
}


@pytest.mark.parametrize("kind", EQUALITIES)
def test_an_equality_holds_as_a_stiff_one_does_in_mujoco(client, kind):
    write(f"""<option><flag contact="disable"/></option>
      <default><joint axis="0 1 0" damping="0.05"/><geom type="capsule" size="0.03" fromto="0 0 0 0.3 0 0"/>
        <equality solref="0.0005 1" solimp="0.9999 0.9999"/></default>
      <worldbody>
        <body name="a" euler="0 60 0"><joint name="a"/><geom/>
          <body name="b" pos="0.3 0 0" euler="0 -60 0"><joint name="b" ref="20"/><geom/></body></body>
        <body name="c" pos="0.4 0 0" euler="0 70 0"><joint name="c" ref="-10"/><geom/></body>
        <body name="loose" pos="0.3 0.1 0"><freejoint/><geom/></body></worldbody>
      <tendon><fixed name="cable"><joint joint="b" coef="1"/><joint joint="c" coef="2"/></fixed></tendon>
      <equality>{EQUALITIES[kind]}</equality>""")
    pair = Pair()
    pair.start(client, 0.0002)
    assert pair.step(1500)[1] < 2e-3


def test_a_spatial_tendon_between_two_sites_is_a_spring(client):
    write(f"""<worldbody><site name="hook" pos="0.1 0 1"/>
      <body><freejoint/>{BALL}<site name="eye" pos="0 0.05 0.1"/></body></worldbody>
      <tendon><spatial stiffness="200" damping="3"><site site="hook"/><site site="eye"/></spatial>
      </tendon>""")
    pair = Pair()
    pair.start(client, 0.0001)
    assert pair.step(2000)[1] < 2e-3


@pytest.mark.parametrize("holder", ["joint", "tendon"])
def test_limits_and_friction_loss_hold_as_stiff_ones_do_in_mujoco(client, holder):
    stiff = 'solref{0}="0.0005 1" solimp{0}="0.9999 0.9999"'
    held = f'range="-0.2 0.6" frictionloss="0.3" {stiff.format("limit")} {stiff.format("friction")}'
    write(f"""<compiler angle="radian"/><default><{holder} {held}/></default>
      <worldbody><body><joint name="pin" axis="0 1 0"/><geom size="0.05" pos="0.3 0 0"/></body></worldbody>
      <tendon><fixed><joint joint="pin" coef="2"/></fixed></tendon>""")
    pair = Pair()
    pair.start(client, 0.0002)
    assert pair.step(500)[1] < 1e-3
    assert pair.data.qpos[0] < 0.2
    assert pair.step(4500)[1] < 1e-3
    assert pair.data.qpos[0] == pytest.approx(0.6 if holder == "joint" else 0.3, abs=1e-3)


def test_the_example_loads_with_no_warning_and_moves_as_in_mujoco(client):
    pair = Pair(ROOT / "examples/robots/pendulum_cart.xml")
    assert cli("check", pair.path).stderr == ""
    mujoco.mj_resetDataKeyframe(pair.model, pair.data, 0)
    pair.start(client, 0.002)
    assert pair.step(250)[1] < 1e-3


def test_a_servo_inherits_its_joints_range():
    pair = Pair(write(f'{PENDULUM}<actuator><position joint="pin" inheritrange="0.8"/></actuator>'))
    control = pair.pack()["articulations"][0]["controls"][0]
    assert [control["min"], control["max"]] == pytest.approx(pair.model.actuator_ctrlrange[0])


def test_the_compiler_bounds_and_balances_inertias_and_fits_geoms_to_meshes():
    vertices = " ".join(map(str, np.random.default_rng(1).uniform(-1, 1, (20, 3)).ravel() * ([1, 2, 4] * 20)))
    fitted = "".join(
        f'<body><joint/><geom type="{kind}" mesh="rock" fitscale="0.9"/></body>'
        for kind in ("sphere", "capsule", "cylinder", "box", "ellipsoid")
    )
    pair = Pair(
        write(f"""<compiler boundmass="0.5" boundinertia="0.01" balanceinertia="true"/>
          <asset><mesh name="rock" vertex="{vertices}"/></asset>
          <worldbody>{fitted}<body pos="1 2 3"><joint/></body>
            <body><joint/><inertial pos="0 0 0" mass="0.1" diaginertia="1 2 9"/></body></worldbody>""")
    )
    check_masses(pair, pair.pack())


def png_of(pixels):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = struct.pack(">4sIIBBBBB", b"IHDR", *pixels.shape[::-1], 8, 0, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + rows) + chunk(b"IEND")


@pytest.mark.parametrize(
    "source", ['file="hills.png"', 'file="hills.bin"', 'nrow="3" ncol="4" elevation="{}"']
)
def test_a_height_field_has_mujocos_heights(source):
    pixels = np.random.default_rng(1).integers(20, 200, (3, 4), np.uint8)
    Path("hills.png").write_bytes(png_of(pixels))
    Path("hills.bin").write_bytes(struct.pack("<ii", 3, 4) + pixels.astype("<f4").tobytes())
    source = source.format(" ".join(map(str, pixels.ravel())))
    pair = Pair(
        write(f"""<asset><hfield name="hills" size="2 3 0.5 1" {source}/></asset>
          <worldbody><geom type="hfield" hfield="hills"/></worldbody>""")
    )
    field = pair.pack()["bodies"][0]["shape"]["compound"]["parts"][0]["shape"]["heightfield"]
    assert (field["size"], list(map(int, field["counts"]))) == ([4, 6], [4, 3])
    assert field["heights"] == pytest.approx(0.5 * pair.model.hfield_data, abs=1e-6)
    cli("check", "model.xml")


def test_includes_and_concave_meshes_are_found_listed_and_weighed():
    outline = [(0, 0), (3, 0), (3, 1), (1, 1), (1, 3), (0, 3)]
    lines = [f"v {x} {y} {z}" for z in (0, 1) for x, y in outline]
    for i in range(1, 7):
        after = i % 6 + 1
        lines += [f"f {i} {after} {after + 6}", f"f {i} {after + 6} {i + 6}"]
    lines += [face for i in range(2, 6) for face in (f"f 1 {i + 1} {i}", f"f 7 {i + 6} {i + 7}")]
    write('<body><freejoint/><geom type="mesh" mesh="ell" material="red"/></body>', "parts/body.xml")
    Path("parts/ell.obj").write_text("\n".join(lines))
    for method in ("legacy", "exact", "convex"):
        pair = Pair(
            write(f"""<compiler assetdir="parts"/>
              <asset><mesh file="ell.obj" inertia="{method}"/><material name="red" rgba="1 0 0 1"/></asset>
              <worldbody><include file="parts/body.xml"/></worldbody>""")
        )
        check_masses(pair, pair.pack())
    body = pair.pack()["bodies"][0]
    assert len(body["shape"]["compound"]["parts"][0]["shape"]["hull"]["vertices"]) == 3 * 10
    assert body["visual"]["compound"]["parts"][0]["color"] == [1, 0, 0]
    assert "visual" not in pair.pack(visuals=False)["bodies"][0]
    listed = cli("pack", "--list-files", "model.xml").stdout.split()
    assert {"parts/body.xml", "parts/ell.obj"} <= set(listed)


WALKER = f"""<option timestep="0.004" density="2"/>
  <worldbody><geom type="plane" size="1 1 1" friction="0.6"/>
    <body name="base" pos="0 0 1"><freejoint/>{BALL}<site name="top"/>
      <body name="leg" pos="0.3 0 0"><joint name="hip" range="-90 90"/>{BALL}
        <body name="foot" pos="0.3 0 0">{BALL}</body></body>
      <body name="tail" pos="-0.3 0 0"><joint name="wag"/>{BALL}</body></body></worldbody>
  <tendon><fixed name="cable"><joint joint="hip" coef="1"/></fixed></tendon>
  <equality><joint joint1="wag" joint2="hip" polycoef="0 2"/></equality>
  <actuator><motor name="push" joint="hip" gear="5" ctrlrange="-2 2"/></actuator>
  <keyframe><key name="home" qpos="1 0 2 1 0 0 0 0.1 0.2" qvel="1 0 0 0 0 0 0 0" ctrl="0.5"/></keyframe>"""


def test_two_named_robots_share_a_scene_that_keeps_its_own_settings(client):
    turned = {"position": [0, 5, 0], "rotation": {"axis": [0, 0, 1], "degrees": 90}}
    robots = [{"name": "a", "file": write(WALKER)}, {"name": "b", "file": "model.xml", **turned}]
    Path("two.json").write_text(json.dumps({"dt": 0.01, "robots": robots}))
    scene = json.loads(cli("pack", "two.json").stdout)
    assert (scene["dt"], scene["ground"]["friction"], scene["rigid"]["medium"]["density"]) == (0.01, 0.6, 2)
    session = client.create("two.json")
    frame = session.step(0, [{"set_robot": {"robot": "b", "keyframe": "home"}}])
    half = np.sqrt(0.5)
    assert frame["bodies"]["qpos"][9:] == pytest.approx([0, 6, 2, half, 0, 0, half, 0.1, 0.2], abs=1e-6)
    assert frame["bodies"]["qvel"][8:11] == pytest.approx([0, 1, 0], abs=1e-6)
    assert frame["sensors"]["b/top"][:3] == pytest.approx([0, 6, 2], abs=1e-6)


def test_the_scene_overrides_the_file():
    pair = Pair(write(WALKER))
    scene = pair.pack(
        fixed_base=True,
        self_collision=False,
        start_degrees={"hip": 30},
        joints={"*": {"actuator": {"stiffness": 40}}},
        links={"foot": {"friction": 0.1, "mass": 3}},
    )
    bodies, joints = by_name(scene["bodies"]), by_name(scene["joints"])
    assert (bodies["base"]["fixed"], bodies["foot"]["mass"]) == (True, 3)
    assert our_contacts(pair, scene) == pytest.approx({(0, 2): 1, (0, 3): 0.1, (0, 4): 1})
    assert joints["hip"]["hinge"]["actuator"] == {"stiffness": 40, "max_effort": 10}
    assert joints["wag"]["hinge"]["start_degrees"] == pytest.approx(60)
    robot = scene["articulations"][0]
    target = {"name": "push", "joint": "hip", "sets": "target", "initial": pytest.approx(np.radians(30))}
    assert robot["controls"] == [target]
    assert (robot["keyframes"][0]["qpos"], robot["keyframes"][0]["controls"]) == ([0.1, 0.2], [0.1])
    freed = Pair(write(PENDULUM.replace("<body", "<body><body", 1).replace("</body>", "</body></body>")))
    assert freed.pack(fixed_base=False)["articulations"][0]["coordinates"][0] == {"body": "body1"}


def test_what_is_left_out_is_named_with_the_physics_first():
    write('\n\n<body gravcomp="1"><joint/><geom size="1" solref="0.1 1" margin="0.1"/></body>', "more.xml")
    write(f"""<visual/>{PENDULUM}
      <worldbody><light/><include file="more.xml"/><flexcomp/></worldbody>
      <actuator><muscle joint="pin"/><motor name="second" joint="pin"/></actuator>
      <sensor><clock/></sensor>""")
    result = cli("pack", "model.xml")
    *physical, cosmetic = result.stderr.splitlines()
    expected = ["<muscle>", "gravcomp of <body>", "solref, solimp", "<flexcomp>"]
    assert all(name in line for name, line in zip(expected, physical, strict=True))
    assert physical[1].endswith("(line 3 of more.xml)")
    assert cosmetic.endswith("<visual> (line 1), <light> (line 2), <clock> (line 4)")
    controls = json.loads(result.stdout)["articulations"][0]["controls"]
    assert [control["gain"] for control in controls] == [0, 1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_file_from_windows_or_a_pipe_reads_the_same(encoding):
    plain = cli("pack", "-", input=Path(write(WALKER)).read_text()).stdout
    Path("saved.mjcf").write_text(Path("model.xml").read_text(), encoding, newline="\r\n")
    assert cli("pack", "saved.mjcf").stdout == plain


MISTAKES = {
    'pos has "0,5", which is not a number': in_world('<body pos="0,5 0 0"/>'),
    'mass has "1e999", which is not a number': in_world('<geom size="1" mass="1e999"/>'),
    "is past the limit of 10000 bodies": in_world("<body/>" * 10_001),
    "is past the limit of 20000 geoms": in_world(f"<body>{BALL * 20_001}</body>"),
    "is past the limit of 20000 elements in <sensor>": f"\n<sensor>{'<clock/>' * 20_001}</sensor>",
    "is past the limit of 500000 elements": in_world("<light/>" * 500_000),
    "has 2000000000 rows": '\n<asset><hfield name="h" nrow="2000000000" ncol="9" size="1 1 1 1"/></asset>'
    + in_world('<geom type="hfield" hfield="h"/>'),
    "<composite> on line 2 is not supported": in_world("<composite/>")
    + '<contact><exclude body1="B_first" body2="B_last"/></contact>',
    "pos needs 3 numbers, not 2": in_world('<body pos="1 2"/>'),
    'size has "nan", which is not a number': in_world('<geom size="nan"/>'),
    "size needs 2 numbers above 0 for a capsule": in_world('<geom type="capsule" size="1"/>'),
    "type must be one of": in_world('<geom type="cube"/>'),
    'no default class is called "mian". Did you mean "main"?': in_world('<geom class="mian"/>'),
    'another body is called "a"': in_world('<body name="a"/><body name="a"/>'),
    "may have only one of quat": in_world('<body quat="1 0 0 0" euler="0 0 0"/>'),
    "axis gives an axis of no length": in_world(f'<body><joint axis="0 0 0"/>{BALL}</body>'),
    "neither it nor any body in it has mass": in_world("<body><joint/></body>"),
    "must be a child of the world": in_world(f"<body><body><freejoint/>{BALL}</body></body>"),
    "is nested more than 1000 deep": in_world("<body>" * 50_000 + "</body>" * 50_000),
    "is cut short, or is not XML": in_world("<body>"),
    "may be included only once": '\n<include file="model.xml"/>',
    "gone.xml: cannot be read": '\n<include file="gone.xml"/>',
    "gone.stl: cannot be read": '\n<asset><mesh file="gone.stl"/></asset>'
    + in_world('<geom type="mesh" mesh="gone"/>'),
    "has no convex hull": '\n<asset><mesh name="flat" vertex="0 0 0 1 0 0 0 1 0 1 1 0"/></asset>'
    + in_world('<geom type="mesh" mesh="flat"/>'),
    'no joint is called "pen"': f'{PENDULUM}\n<actuator><motor joint="pen"/></actuator>',
    "qpos has 2 numbers, but the model has only 1": f'{PENDULUM}\n<keyframe><key qpos="1 2"/></keyframe>',
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_is_refused_with_its_line(cause):
    message = cli("pack", write(MISTAKES[cause]), code=2).stderr
    assert cause in message
    assert "line 2" in message


def test_a_mistake_in_an_included_file_names_that_file():
    write('\n\n<include file="a.xml"/>', "b.xml")
    write('<include file="b.xml"/>', "a.xml")
    message = cli("pack", write('<include file="a.xml"/>'), code=2).stderr
    assert 'model.xml: line 3 of b.xml: <include>: "a.xml" is included already' in message


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("hold=true", 'joints: {"*": {actuator:'),
        ("keyframe=hone", 'Did you mean "home"?'),
        ("start_degrees={hip: 100}", "must be within its limits"),
        ("links={toe: {mass: 1}}", 'no link is called "toe"'),
    ],
)
def test_a_setting_that_does_not_fit_the_file_is_refused(setting, cause):
    assert cause in cli("pack", write(WALKER), f"--set=robots[0].{setting}", code=2).stderr
