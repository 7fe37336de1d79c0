"""No command writes over what it reads, and no failure spoils a file that was there."""

import json
import os
import re
import resource
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mesh_files
import numpy as np
import orrery as package
import pytest
from conftest import ROOT, SCENE, orrery
from waiting import DEADLINE, eventually

SWING = {"equations": [{"name": "s", "coordinates": [{"name": "x", "initial": "1", "force": "-x"}]}]}

ROBOT = """<robot name="r"><link name="base">
  <collision><geometry><mesh filename="package://parts/hull.ply"/></geometry></collision>
  <visual><geometry><mesh filename="look.ply"/></geometry></visual>
</link></robot>"""

FORMATS = [f"a.{ending}" for ending in "jsonl csv svg gif png ply pvd usda npz".split()]
FORMATS += ["f%d.png", "f%d.ply"]


def contents():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(*arguments, cause="would overwrite", **options):
    before = contents()
    assert cause in orrery(*arguments, code=2, **options).stderr
    assert contents() == before


def disk_of(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.fixture
def assets(server):
    """A scene with a mesh of its own and a robot, beside some liquid and an equation."""
    Path("robot/parts").mkdir(parents=True)
    Path("robot/r.urdf").write_text(ROBOT)
    for name in ["rock3.ply", "other.ply", "robot/parts/hull.ply", "robot/look.ply"]:
        mesh_files.save(name, mesh_files.ply())
    more = {"bodies": [{"shape": {"mesh": {"file": "rock3.ply"}}}], "robots": [{"file": "robot/r.urdf"}]}
    Path("full.json").write_text(json.dumps(json.loads(SCENE) | SWING | more))


def test_the_scene_is_known_by_any_path_or_link():
    Path("here").symlink_to(".")
    Path("soft").symlink_to("scene.json")
    Path("hard").hardlink_to("scene.json")
    for name in ["scene.json", Path("scene.json").resolve(), "here/soft", "hard", "new/../hard"]:
        assert_refused("run", "scene.json", "--save", name)
    assert_refused("run", "soft", "--save", "scene.json")
    assert not Path("new").exists()
    with Path("scene.json").open() as file:
        assert_refused("run", "-", "--save", "hard", stdin=file)
    with Path("scene.json").open("a") as file:
        assert subprocess.run(["orrery", "run", "scene.json", "--jsonl"], stdout=file).returncode == 2
    assert Path("scene.json").read_text() == SCENE


def test_a_snapshot_is_an_input_too():
    orrery("run", "scene.json", "--save", "a.snapshot")
    assert_refused("run", "a.snapshot", "--save", "a.snapshot")


@pytest.mark.parametrize(
    ("command", "written"),
    [
        (["run", "full.json", "--save", "x"], "x"),
        (["run", "full.json", "--out", "x.csv"], "x.csv"),
        (["run", "full.json", "--out", "x%03d.png"], "x012.png"),
        (["run", "full.json", "--out", "x.pvd"], "x_files/0_water_00003.vtp"),
        (["compare", "full.json"], "compare.html"),
        (["sweep", "full.json", "--vary", "dt=1", "--out", "x.csv"], "x.csv"),
        (["sweep", "full.json", "--vary", "dt=1", "--out", "x.csv"], "x.csv.progress"),
    ],
)
def test_no_name_that_a_command_writes_may_lead_to_a_file_of_its_scene(assets, command, written):
    link = Path(written)
    link.parent.mkdir(exist_ok=True)
    for name in ["full.json", "rock3.ply", "robot/r.urdf", "robot/parts/hull.ply", "robot/look.ply"]:
        link.hardlink_to(name)
        assert_refused(*command)
        link.unlink()


def test_meshes_count_as_overrides_and_cases_name_them(assets):
    field = "bodies[0].shape.mesh.file"
    for name in ["rock3.ply", "rock%d.ply"]:
        assert_refused("run", "full.json", "--out", name)
    assert_refused("run", "full.json", "--set", f"{field}=other.ply", "--out", "other.ply")
    Path("x.csv").symlink_to("other.ply")
    assert_refused(
        "sweep", "full.json", "--vary", f"{field}=rock3.ply,other.ply", "--vary", "dt=1,2", "--out", "x.csv"
    )


@pytest.mark.parametrize("flag", ["--token-file", "--tls-ca"])
def test_credentials_are_inputs(server, flag):
    Path("secret.csv").write_text("token")
    for command in [["save", "id"], ["step", "id", "--save"], ["step", "id", "-o"], ["watch", "id", "-o"]]:
        assert_refused(*command, "secret.csv", flag, "secret.csv")


def test_two_outputs_may_not_be_one_file():
    Path("here").symlink_to(".")
    Path("ahead.jsonl").symlink_to("new.csv")
    Path("old.csv").write_text("old")
    Path("twin.csv").hardlink_to("old.csv")
    for first, flag, second in [
        ("new.csv", "--out", "here/new.csv"),
        ("new.csv", "--out", "ahead.jsonl"),
        ("old.csv", "--save", "twin.csv"),
        ("f%02d.png", "--out", "f07.png"),
        ("f%04d.png", "--out", "here/f%d.png"),
        ("a.pvd", "--out", "a.PVD"),
        ("a.pvd", "--save", "a_files/0_water_00001.vtp"),
    ]:
        assert_refused("run", "scene.json", "--out", first, flag, second, cause="one file twice")
    assert_refused("compare", "scene.json", "-o", "a.svg", "-o", "here/a.svg", cause="one file twice")


def test_names_that_only_look_alike_are_written():
    Path("scene.json").rename("f1.png")
    orrery("run", "f1.png", "--steps", 1, "--size", 64, "-o", "f%02d.png", "-o", "f.png", "-o", "g%d.png")
    assert sorted(contents()) == ["f.png", "f00.png", "f01.png", "f1.png", "g0.png", "g1.png"]


@pytest.mark.parametrize("name", [*FORMATS, "a.snapshot"])
def test_a_full_disk_leaves_the_earlier_files_and_nothing_else(server, name):
    command = ["run", "scene.json", "--size", 200, "--save" if name == "a.snapshot" else "--out", name]
    orrery(*command, "--set", "gravity=[1,0,-5]", "--steps", 8)
    before = contents()
    largest = max(len(data) for path, data in before.items() if path != "scene.json")
    for room in [0, largest // 2]:
        assert "cannot write" in orrery(*command, code=2, preexec_fn=disk_of(room)).stderr
        assert contents() == before


def test_a_collection_keeps_its_earlier_frames_until_all_new_ones_are_written():
    Path("swing.json").write_text(json.dumps(SWING))
    orrery("run", "swing.json", "--steps", 5, "--out", "a.pvd")
    before = contents()
    # Each frame fits, and the collection does not.
    command = ["run", "swing.json", "--set", "dt=0.1", "--out", "a.pvd"]
    assert "a.pvd" in orrery(*command, "--steps", 100, code=2, preexec_fn=disk_of(4000)).stderr
    assert contents() == before and len(os.listdir("a_files")) == 6
    orrery(*command, "--steps", 2)
    assert sorted(os.listdir("a_files")) == re.findall(r'file="a_files/(.*?)"', Path("a.pvd").read_text())
    assert Path("a_files/0_s_00002.vtp").read_bytes() != before["a_files/0_s_00002.vtp"]


def test_a_run_that_one_output_cuts_short_replaces_no_other():
    Path("a.csv").write_text("old")
    orrery("run", "scene.json", "-o", "a.csv", "-o", "b.jsonl", code=2, preexec_fn=disk_of(50_000))
    assert Path("a.csv").read_text() == "old"


@pytest.mark.parametrize("name", FORMATS)
def test_a_full_disk_leaves_no_broken_new_file(server, name):
    orrery("run", "scene.json", "--size", 200, "--out", name, code=2, preexec_fn=disk_of(50))
    assert list(contents()) == ["scene.json"]


def test_a_full_disk_leaves_the_earlier_page_and_table_and_the_sweep_goes_on_later():
    Path("swing.json").write_text(json.dumps(SWING))
    for name in ["compare.html", "a.csv", "a.svg"]:
        Path(name).write_text("old")
    orrery("compare", "swing.json", code=2, preexec_fn=disk_of(1000))
    sweep = ["sweep", "swing.json", "--vary", "dt=0.01,0.02,0.03", "--jobs", 1]
    both = [*sweep, "--plot", "time", "-o", "a.svg", "-o", "a.csv"]
    assert "a.svg.progress" in orrery(*both, code=2, preexec_fn=disk_of(400)).stderr
    assert Path("a.csv").read_text() == "old"
    assert "wrote a.svg" not in orrery(*both, code=2, preexec_fn=disk_of(1200)).stderr
    assert Path("compare.html").read_text() == Path("a.svg").read_text() == "old"
    assert "after 3 finished cases" in orrery(*both).stderr
    assert Path("a.csv").read_text() == orrery(*sweep).stdout


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_earlier_file_stays_while_a_run_goes_on(how):
    flags = [flag for name in FORMATS[:-2] for flag in ["--out", name]]
    orrery("run", "scene.json", "--steps", 0, "--size", 64, *flags)
    before = contents()
    with subprocess.Popen(["orrery", "run", "scene.json", "--steps", "1e9", "--size", "64", *flags]) as run:
        try:
            eventually(lambda: Path("a.csv.part").exists() and Path("a.csv.part").read_text().count("\n") > 3)
        finally:
            run.send_signal(how)
        run.wait(DEADLINE)
    changed = {name for name, data in before.items() if Path(name).read_bytes() != data}
    if how == signal.SIGKILL:
        assert not changed
    else:
        assert changed == set(FORMATS[:-2]) and not list(Path().rglob("*part*"))
        count = len(np.load("a.npz")["step"])
        assert count == len(os.listdir("a_files")) == Path("a.csv").read_text().count("\n") - 1


def test_a_failed_simulation_gives_its_frames_and_leaves_the_earlier_snapshot():
    scene = {"dt": 0.1, "equations": [{"variables": [{"name": "u", "initial": "1", "rate": "2 * u^2"}]}]}
    for name in ["a.csv", "a.npz", "a.snapshot"]:
        Path(name).write_text("old")
    orrery("run", "-", "-o", "a.csv", "-o", "a.npz", "--save", "a.snapshot", input=json.dumps(scene), code=3)
    assert len(np.load("a.npz")["step"]) == Path("a.csv").read_text().count("\n") - 1 > 3
    assert Path("a.snapshot").read_text() == "old"


def test_a_replaced_file_keeps_its_links_and_its_mode():
    Path("real.csv").touch(0o640)
    Path("real.csv.part").write_text("not ours")
    Path("a.csv").symlink_to("real.csv")
    Path("a.npz").symlink_to("ahead.npz")
    orrery("run", "scene.json", "--out", "a.csv", "--out", "a.npz")
    assert Path("a.csv").is_symlink() and Path("real.csv").read_text().startswith("step,")
    assert stat.S_IMODE(Path("real.csv").stat().st_mode) == 0o640
    assert Path("real.csv.part").read_text() == "not ours"
    assert len(np.load("ahead.npz")["step"]) == 7


def test_pipes_and_descriptors_are_written_directly():
    os.mkfifo("pipe.csv")
    Path("out.csv").symlink_to("/dev/stdout")
    with subprocess.Popen(["cat", "pipe.csv"], stdout=subprocess.PIPE, text=True) as reader:
        printed = orrery("run", "scene.json", "-o", "pipe.csv", "-o", "out.csv").stdout
        assert reader.stdout.read() == printed and printed.count("\n") == 8
    with Path("redirected").open("w+") as file:
        subprocess.run(["orrery", "run", "scene.json", "-o", "out.csv"], stdout=file, check=True)
        assert file.read() == printed
    saved = subprocess.check_output(["orrery", "run", "scene.json", "--save", "/dev/stdout"])
    assert saved.startswith(b"\x89ORRERY")


def calls_on_files(*command):
    """Each sync, rename and removal in this folder, with the last name in it."""
    # LeakSanitizer cannot run under a tracer.
    variables = os.environ | {"PYTHONPATH": str(ROOT / "client/python"), "LSAN_OPTIONS": "detect_leaks=0"}
    tracer = ["strace", "-y", "-o", "trace", "-e", "trace=/^(fsync|rename|unlink)"]
    subprocess.run([*tracer, *command], check=True, env=variables)
    calls = []
    for call, arguments in re.findall(
        r"^(fsync|rename|unlink)\w*\((.*)\) += 0", Path("trace").read_text(), re.M
    ):
        path = Path(re.findall(r'["<](.*?)[">]', arguments)[-1]).absolute()
        if path.is_relative_to(Path.cwd()):
            calls.append((call, "draft" if path.suffix == ".part" else str(path.relative_to(Path.cwd()))))
    return calls


def test_a_sweep_syncs_its_table_before_its_journal_goes():
    calls = calls_on_files("orrery", "sweep", "scene.json", "--vary", "dt=0.01", "--out", "a.csv")
    assert calls == [("fsync", "draft"), ("rename", "a.csv"), ("fsync", "."), ("unlink", "a.csv.progress")]


def test_python_syncs_a_file_and_the_folders_that_lead_to_it():
    script = "import orrery; orrery.local().create('scene.json').snapshot('new/a')"
    calls = calls_on_files(sys.executable, "-B", "-c", script)
    assert calls == [("fsync", "."), ("fsync", "draft"), ("rename", "new/a"), ("fsync", "new")]


def test_python_writes_no_snapshot_over_a_scene_or_its_files():
    mesh_files.save("rock.ply", mesh_files.ply())
    Path("rock.json").write_text(json.dumps({"bodies": [{"shape": {"mesh": {"file": "rock.ply"}}}]}))
    Path("hard").hardlink_to("rock.json")
    Path("soft").symlink_to("rock.ply")
    before = contents()
    with package.local() as client, client.create("rock.json") as session:
        for name in ["rock.json", "hard", "soft"]:
            with pytest.raises(package.InvalidInput, match="would overwrite"):
                session.snapshot(name)
        assert contents() == before

        Path("a.snapshot").touch(0o600)
        session.snapshot("a.snapshot")
        client.restore("a.snapshot").snapshot("a.snapshot")
        assert stat.S_IMODE(Path("a.snapshot").stat().st_mode) == 0o600

        os.mkfifo("pipe")
        with ThreadPoolExecutor() as pool:
            saved = pool.submit(session.snapshot, "pipe")
            assert subprocess.check_output(["cat", "pipe"], timeout=DEADLINE) == saved.result()
        assert Path("pipe").is_fifo()


@pytest.mark.filterwarnings("ignore::orrery.SceneWarning")
@pytest.mark.parametrize("scene", ["part.json", "robot/r.urdf"])
def test_the_buffer_of_a_gltf_mesh_is_an_input_too(server, scene):
    mesh_files.save("robot/part.gltf", mesh_files.gltf("the%20part.bin"))
    buffer = mesh_files.save("robot/the part.bin", mesh_files.gltf_buffer())
    Path("part.json").write_text(json.dumps({"bodies": [{"shape": {"mesh": {"file": "robot/part.gltf"}}}]}))
    Path("robot/r.urdf").write_text(ROBOT.replace("package://parts/hull.ply", "part.gltf"))
    assert buffer in orrery("pack", "--list-files", scene).stdout.splitlines()
    assert_refused("run", scene, "--save", buffer)
    with package.connect() as client, client.create(scene) as session:
        for name in [buffer, scene]:
            with pytest.raises(package.InvalidInput, match="would overwrite"):
                session.snapshot(name)
