"""Replies that would be too large for a stock channel, and requests that are too large for one message."""

import queue
from pathlib import Path

import grpc
import pytest
from conftest import frames, orrery
from served import SWING, Code, Server, api, message
from waiting import DEADLINE, eventually

HEADER = "orrery-max-reply-bytes"
PREFIX = "/orrery.v1.SimulationService/"
BALL = {"shape": {"sphere": {"radius": 0.1}}}
SHEET = {"origin": [0, 0, 1], "u": [5, 0, 0], "v": [0, 5, 0], "points": [520, 520]}
CLOTH = {"dt": 1e-4, "cloths": [{"name": "sheet", "rectangle": SHEET}]}

# Each body has a name of 200 bytes, so the layout and the scene both take over 4 MiB.
CROWD = {
    "bodies": [{**BALL, "name": f"{i:x>200}", "position": [i % 150, i // 150, 0]} for i in range(22_000)]
}

_errors = api.orrery_dot_v1_dot_status__details__pb2


def limit_of(call):
    """The name of the limit for which it is refused."""
    with pytest.raises(grpc.RpcError) as caught:
        call()
    assert caught.value.code() == Code.RESOURCE_EXHAUSTED, caught.value.details()
    details = _errors.StatusDetails.FromString(
        dict(caught.value.trailing_metadata())["grpc-status-details-bin"]
    )
    return _errors.Limit.Name(_errors.ErrorInfo.FromString(details.details[-1].value).limit)


def code_of(call):
    with pytest.raises(grpc.RpcError) as caught:
        call()
    return caught.value.code()


def start_parts(client, parts):
    call = client.channel.stream_stream(
        PREFIX + "CallInParts", api.CallInPartsRequest.SerializeToString, api.CallInPartsResponse.FromString
    )
    return call(parts, DEADLINE, client.metadata)


def cut(name, data, size):
    return (
        api.CallInPartsRequest(method=name, data=data[i : i + size]) for i in range(0, len(data) + 1, size)
    )


def in_parts(client, name, size=1 << 20, **fields):
    replies = start_parts(client, cut(name, message(f"{name}Request", fields).SerializeToString(), size))
    return getattr(api, f"{name}Response").FromString(b"".join(reply.data for reply in replies))


def test_a_large_cloth_works_on_a_stock_channel():
    with Server() as server:
        client = server.client()
        session = client.CreateSession(scene=CLOTH).session
        layouts = [
            session.layout,
            client.get(session.id).layout,
            client.ForkSession(session_id=session.id).session.layout,
            client.ResetSession(session_id=session.id).session.layout,
            client.restore(client.save(session.id)).layout,
            next(client.Watch(session_id=session.id)).layout,
        ]
        parts = list(client.Run(session_id=session.id, steps=0, arrays=["position"]))
        assert (
            sum(len(part.frame.groups["sheet"].arrays["position"].data) for part in parts) == 520 * 520 * 12
        )

        whole = in_parts(client, "GetSession", session_id=session.id).session.layout
        assert (len(whole.groups[0].mesh.triangles), whole.abridged) == (6 * 519 * 519, False)
        with grpc.insecure_channel(
            server.address, [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
        ) as channel:
            get = channel.unary_unary(PREFIX + "GetSession", None, api.GetSessionResponse.FromString)
            request = api.GetSessionRequest(session_id=session.id).SerializeToString()
            assert get(request, DEADLINE, [(HEADER, "100000000")]).session.layout == whole
            for bad in ["lots", "1000"]:
                assert (
                    code_of(lambda bad=bad: get(request, DEADLINE, [(HEADER, bad)])) == Code.INVALID_ARGUMENT
                )

        whole.abridged = True
        whole.groups[0].mesh.ClearField("triangles")
        assert all(layout == whole for layout in [*layouts, parts[0].layout])


def test_a_step_that_has_changed_something_succeeds_and_a_read_that_cannot_fit_says_so():
    with Server() as server:
        client = server.client()
        session = client.create(CROWD)
        rays = [{"origin": [i % 150, i // 150, 5], "direction": [0, 0, -1]} for i in range(20_000)]
        added = {"add_body": {**BALL, "position": [-9, 0, 0]}}

        reply = client.Step(session_id=session, commands=[added], rays=rays[:9], arrays=["id"])
        assert (reply.layout.abridged, reply.frame.more, reply.hits[8].body) == (True, False, f"{8:x>200}")
        assert list(reply.frame.groups["bodies"].arrays["id"].shape) == [22_001]

        [reply] = client.Interact([{"session_id": session, "commands": [added], "rays": rays}])
        assert (reply.layout.version, reply.frame.more) == (3, True)
        assert [hit.id for hit in reply.hits] == list(range(20_000))

        assert limit_of(lambda: client.Step(session_id=session, rays=rays)) == "LIMIT_REPLY_SIZE"
        assert limit_of(lambda: client.GetScene(session_id=session)) == "LIMIT_REPLY_SIZE"
        assert len(in_parts(client, "GetScene", session_id=session).scene.bodies) == 22_000


def test_thousands_of_arrays_with_long_names_are_streamed():
    variables = [{"name": f"{i:x>60}", "initial": "0", "rate": "0"} for i in range(500)]
    systems = [{"name": f"{i:s>200}", "variables": variables} for i in range(64)]
    for system in systems:
        system["parameters"] = {f"{i:p>60}": 1 for i in range(10)}
        system["observe"] = {f"{i:o>60}": "1" for i in range(500)}
    with Server() as server:
        client = server.client()
        session = client.CreateSession(scene={"equations": systems}).session
        assert session.layout.abridged
        parts = list(client.Run(session_id=session.id, steps=0))
        whole = in_parts(client, "GetSession", session_id=session.id).session.layout
    got = [
        (name, key)
        for part in parts
        for name, group in part.frame.groups.items()
        for key in [*group.arrays, *group.diagnostics]
    ]
    listed = [(group.name, entry.name) for group in whole.groups for entry in group.diagnostics]
    listed += [
        (group.name, array.name) for group in whole.groups for array in group.arrays if array.sent_by_default
    ]
    assert sorted(got) == sorted(listed)


def test_a_batch_of_errors_fits():
    with Server() as server:
        client = server.client()
        session = client.create()
        reply = client.StepMany(session_ids=[session, *(f"{i:032}" for i in range(40_000))], steps=1)
        assert (reply.steps[0], len(reply.errors)) == (1, 40_000)
        assert {error.code for error in reply.errors.values()} == {Code.NOT_FOUND.value[0]}


def test_a_call_in_parts_is_checked_and_counted():
    Path("tokens").write_text("a\nb\n")
    flags = ["--max-message-size", "1MiB", "--max-upload-size", "8MiB", "--max-tenant-streams", 1]
    with Server("--token-file", "tokens", "--max-tenant-memory", "10MiB", *flags) as server:
        client = server.client("a")

        def send(size, who=client):
            return in_parts(who, "ValidateScene", 500_000, scene={"name": "x" * size})

        assert in_parts(client, "CreateSession", 7, scene=SWING).session.id == client.ids()[0]
        assert in_parts(client, "GetServerInfo").tenant == client.GetServerInfo().tenant
        assert send(7 << 20).errors[0].path == "name"
        assert limit_of(lambda: client.ValidateScene(scene={"name": "x" * (2 << 20)})) == "LIMIT_MESSAGE_SIZE"
        assert limit_of(lambda: send(9 << 20)) == "LIMIT_UPLOAD_SIZE"
        assert code_of(lambda: send(9 << 20, server.client())) == Code.UNAUTHENTICATED
        for parts in [
            [],
            cut("Run", b"", 9),
            cut("GetSession", b"\xff" * 9, 9),
            cut("Step", b"\xff" * 99_999, 9999),
        ]:
            assert (
                code_of(lambda parts=parts: list(start_parts(client, iter(parts)))) == Code.INVALID_ARGUMENT
            )

        held = client.GetServerInfo().memory_bytes
        waiting = queue.Queue()
        for part in cut("ValidateScene", bytes(7 << 20), 500_000):
            waiting.put(part)
        call = start_parts(client, iter(waiting.get, None))
        eventually(lambda: client.GetServerInfo().memory_bytes == held + (7 << 20))
        assert code_of(lambda: send(1)) == Code.RESOURCE_EXHAUSTED
        send(1, server.client("b"))
        call.cancel()
        waiting.put(None)
        eventually(lambda: client.GetServerInfo().memory_bytes == held)


def test_the_first_half_of_a_request_is_never_carried_out():
    with Server() as server:
        client = server.client()
        session = client.create()
        held = client.GetServerInfo().memory_bytes
        for _ in range(20):
            waiting = queue.Queue()
            waiting.put(
                next(
                    cut("DeleteSession", api.DeleteSessionRequest(session_id=session).SerializeToString(), 99)
                )
            )
            call = start_parts(client, iter(waiting.get, None))
            eventually(lambda: client.GetServerInfo().memory_bytes > held)
            call.cancel()
            waiting.put(None)
            eventually(lambda: client.GetServerInfo().memory_bytes <= held)
            assert client.ids() == [session]


def test_a_session_whose_reply_is_cut_off_is_deleted():
    # With so small a window, the server cannot send the reply ahead of its reader.
    options = [("grpc.http2.bdp_probe", 0), ("grpc.enable_http_proxy", 0)]
    with Server() as server, grpc.insecure_channel(server.address, options) as channel:
        client, slow = server.client(), server.client()
        slow.channel = channel
        request = message("CreateSessionRequest", {"scene": CROWD}).SerializeToString()
        call = start_parts(slow, cut("CreateSession", request, 1 << 20))
        next(call)
        assert len(client.ids()) == 1
        call.cancel()
        eventually(lambda: client.ids() == [])


def test_a_request_that_swells_when_it_is_parsed_counts_against_memory():
    def empty_bodies(count):
        return api.ValidateSceneRequest(scene={"bodies": [{}]}).SerializeToString() * count

    with Server("--max-memory", "100MiB") as server:
        validate = server.client().channel.unary_unary(PREFIX + "ValidateScene")
        assert code_of(lambda: validate(empty_bodies(3_000_000), DEADLINE)) == Code.RESOURCE_EXHAUSTED
        assert server.status("VmHWM") < 200 << 10


def test_the_cli_sends_a_mesh_that_is_over_the_limit():
    corners = "".join(f"v {x} {y} 0\n" for y in range(40) for x in range(40))
    cells = [40 * y + x + 1 for y in range(39) for x in range(39)]
    Path("floor.obj").write_text(corners + "".join(f"f {i} {i + 1} {i + 41} {i + 40}\n" for i in cells))
    Path("floor.yaml").write_text(
        "steps: 4\nbodies: [{fixed: true, shape: {mesh: {file: floor.obj}}},"
        " {shape: {sphere: {radius: 0.5}}, position: [9, 9, 0.5]}]"
    )
    expected = frames("run", "floor.yaml")[-1]["hash"]
    with Server("--max-message-size", "8KiB") as server:
        there = ["--server", server.address]
        orrery("run", "floor.yaml", "--steps", 2, "--save", "floor.snapshot", *there)
        copy = orrery(
            "fork", orrery("create", "floor.snapshot", *there).stdout.strip(), *there
        ).stdout.strip()
        assert frames("step", copy, "--steps", 2, *there)[-1]["hash"] == expected
    with Server("--max-message-size", "8KiB", "--max-upload-size", "16KiB") as server:
        assert "--max-upload-size" in orrery("run", "floor.yaml", "--server", server.address, code=2).stderr
