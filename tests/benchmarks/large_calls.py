"""One tenant's small Steps, alone and beside another's largest calls. Usage: large_calls.py BIN_FOLDER"""

import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from multiprocessing.synchronize import Event
from pathlib import Path
from typing import Any

os.environ["ORRERY_BUILD_DIR"] = str(Path(sys.argv[1]).parent)
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

import grpc  # noqa: E402
from served import Client, Server, api  # noqa: E402

ROUNDS = 3
REQUEST_BYTES = 16 << 20
LARGEST_REPLY = 2**31 - 1


def filled(head: Any, piece: Any) -> bytes:
    """Messages that follow each other are one message."""
    first, more = head.SerializeToString(), piece.SerializeToString()
    return bytes(first + more * ((REQUEST_BYTES - len(first)) // len(more)))


def copies(client: Client, count: int) -> str:
    system = {"name": "s", "copies": count, "variables": [{"name": "x", "initial": "0", "rate": "0"}]}
    return str(client.create({"equations": [system]}))


def empty_bodies(client: Client) -> tuple[str, bytes]:
    request = api.ValidateSceneRequest
    return "ValidateScene", filled(request(), request(scene={"bodies": [{}] * 1000}))


def empty_commands(client: Client) -> tuple[str, bytes]:
    return "Step", filled(api.StepRequest(session_id=client.create()), api.StepRequest(commands=[{}]))


def unknown_sessions(client: Client) -> tuple[str, bytes]:
    return "StepMany", api.StepManyRequest(
        session_ids=[f"{i:032}" for i in range(100_000)]
    ).SerializeToString()


def large_frame(client: Client) -> tuple[str, bytes]:
    request = api.StepRequest(session_id=copies(client, 10**7), arrays=["x"], max_reply_bytes=LARGEST_REPLY)
    return "Step", request.SerializeToString()


def large_batch(client: Client) -> tuple[str, bytes]:
    ids = client.ForkSession(session_id=copies(client, 200_000), copies=200).session_ids
    request = api.StepManyRequest(session_ids=ids, arrays=["x"], max_reply_bytes=LARGEST_REPLY)
    return "StepMany", request.SerializeToString()


def long_list(client: Client) -> tuple[str, bytes]:
    client.ForkSession(session_id=client.create(), copies=9000)
    return "ListSessions", b""


CALLS = {
    "16 MiB of empty bodies": empty_bodies,
    "16 MiB of empty commands": empty_commands,
    "a batch of 100,000 errors": unknown_sessions,
    "a frame of 80 MB": large_frame,
    "a batch's reply of 320 MB": large_batch,
    "a list of 9,000 sessions": long_list,
}


def call_repeatedly(address: str, name: str, is_calling: Event) -> None:
    method, request = CALLS[name](Client(address, "large"))
    options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
    call = grpc.insecure_channel(address, options).unary_unary(f"/orrery.v1.SimulationService/{method}")
    metadata = [("authorization", "Bearer large"), ("orrery-max-reply-bytes", str(LARGEST_REPLY))]
    is_calling.set()
    for _ in range(ROUNDS):
        call.future(request, None, metadata).exception()


def milliseconds_of_step(client: Client, session: str) -> float:
    start = time.perf_counter()
    client.step(session)
    return 1e3 * (time.perf_counter() - start)


def main() -> None:
    processes = multiprocessing.get_context("spawn")
    print("A small Step beside another tenant's call, ms    median  longest")
    with tempfile.NamedTemporaryFile("w") as tokens:
        print("small\nlarge", file=tokens, flush=True)
        for name in CALLS:
            with Server("--token-file", tokens.name, "--threads", 2, "--max-memory", "6GiB") as server:
                client = server.client("small")
                session = client.create()
                is_calling = processes.Event()
                other = processes.Process(target=call_repeatedly, args=(server.address, name, is_calling))
                other.start()
                while other.is_alive() and not is_calling.wait(0.1):
                    pass
                times = []
                while other.is_alive():
                    times.append(milliseconds_of_step(client, session))
                    time.sleep(0.002)
                server.stop(9)
            print(f"  {name:45}{statistics.median(times):8.1f} {max(times):8.1f}", flush=True)


if __name__ == "__main__":
    main()
