"""gRPC-Web, spoken by hand."""

import base64
import contextlib
import http.client
import importlib
import os
import random
import resource
import socket
import ssl
import struct
import subprocess
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from served import METHODS, SWING, Server, api, message
from waiting import DEADLINE, eventually

WEB = {"Content-Type": "application/grpc-web+proto"}
SERVICE = "/orrery.v1.SimulationService/"
errors = importlib.import_module("orrery.v1.status_details_pb2")


def serve(*flags):
    server = Server("--http", "127.0.0.1:0", *flags)
    server.web = server.process.stdout.readline().split("//")[1].strip()
    return server


def framed(data):
    return struct.pack(">BI", 0, len(data)) + data


def wrapped(name, /, **fields):
    return framed(message(METHODS[name].input_type.name, fields).SerializeToString())


def connect(server):
    return socket.create_connection(("127.0.0.1", int(server.web.split(":")[1])), DEADLINE)


def send(server, path, body=None, headers=WEB, method="POST"):
    connection = http.client.HTTPConnection(server.web, timeout=DEADLINE)
    connection.request(method, path, body, headers)
    return connection.getresponse()


def unframed(data):
    """The messages as bytes, and the trailers."""
    messages = []
    while data[0] == 0:
        end = 5 + int.from_bytes(data[1:5])
        messages.append(data[5:end])
        data = data[end:]
    return messages, dict(line.split(": ", 1) for line in data[5:].decode().split("\r\n")[:-1])


def unwrap(name, data):
    """The messages, the code and its text."""
    messages, trailers = unframed(data)
    answers = [getattr(api, METHODS[name].output_type.name).FromString(entry) for entry in messages]
    return answers, int(trailers["grpc-status"]), urllib.parse.unquote(trailers["grpc-message"])


def from_text(text):
    return b"".join(base64.b64decode(text[i : i + 4]) for i in range(0, len(text), 4))


def call(server, name, headers=(), /, body=None, **fields):
    return unwrap(
        name,
        send(
            server,
            SERVICE + name,
            wrapped(name, **fields) if body is None else body,
            {**WEB, **dict(headers)},
        ).read(),
    )


def test_calls_and_streams_meet_the_same_handlers():
    with serve() as server:
        session = call(server, "CreateSession", scene=SWING)[0][0].session.id
        answers, code, _ = call(server, "Run", session_id=session, steps=3)
        assert code == 0 and [answer.frame.step for answer in answers] == [0, 1, 2, 3]
        assert answers[-1].frame.hash == server.client().step(server.client().create(), 3).hash
        answers, code, _ = call(server, "Interact", body=3 * wrapped("Step", session_id=session, steps=1))
        assert code == 0 and [answer.frame.step for answer in answers] == [4, 5, 6]
        _, code, cause = call(server, "Step", session_id=session, arrays=["é%"])
        assert code == 3 and "é%" in cause
        assert call(server, "Watch", {"grpc-timeout": "50m"}, session_id=session)[1] == 4

        text = send(
            server,
            SERVICE + "GetSession",
            base64.b64encode(wrapped("GetSession", session_id=session)),
            {"Content-Type": "application/grpc-web-text"},
        ).read()
        assert unwrap("GetSession", from_text(text))[0][0].session.step == 6


def test_tokens_and_limits_hold_and_a_caller_that_leaves_frees_its_stream():
    Path("tokens").write_text("ann\nbob")
    with serve("--token-file", "tokens", "--max-streams", 1, "--max-message-size", "1KiB") as server:
        session, ann = server.client("ann").create(), {"Authorization": "Bearer ann"}
        for name in METHODS:
            assert {
                call(server, name, headers)[1] for headers in [{}, {"Authorization": "Bearer \xe9\t!"}]
            } == {16}, name
        assert call(server, "Step", {"Authorization": "Bearer bob"}, session_id=session)[1] == 5
        assert "--max-message-size" in call(server, "ReadScene", ann, name="x" * 100_000)[2]
        for name, fields in [("Watch", {}), ("Run", {"steps": 10**9})]:
            stream = send(server, SERVICE + name, wrapped(name, session_id=session, **fields), {**WEB, **ann})
            assert stream.read(1) == b"\0"
            assert "--max-streams" in call(server, "SaveSnapshot", ann, session_id=session)[2]
            stream.close()
            eventually(lambda: call(server, "SaveSnapshot", ann, session_id=session)[1] == 0)
        stalled = send(
            server, SERVICE + "Run", wrapped("Run", session_id=session, steps=10**9), {**WEB, **ann}
        )
        stalled.read(1)
        server.stop()


def test_idle_connections_and_open_streams_take_no_thread_and_shut_nobody_out():
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    with serve("--max-streams", 100) as server, contextlib.ExitStack() as held:
        watch = wrapped("Watch", session_id=server.client().create())
        threads = server.status("Threads")
        for _ in range(100):
            assert held.enter_context(send(server, SERVICE + "Watch", watch)).read(1) == b"\0"
        idle = [held.enter_context(connect(server)) for _ in range(1500)]
        assert send(server, "/healthz", method="GET").read() == b"ok\n"
        assert call(server, "ListSessions")[1] == 0
        assert server.status("Threads") < threads + 20
        # The limit is 1,124 connections, so the oldest idle ones have gone. The streams have not.
        assert idle[0].recv(1) == b""
        assert b"\norrery_streams 100\n" in send(server, "/metrics", method="GET").read()


def test_it_serves_when_file_descriptors_run_out():
    with serve() as server, contextlib.ExitStack() as held:
        pid = server.process.pid
        hard_limit = resource.prlimit(pid, resource.RLIMIT_NOFILE)[1]
        enough_for_a_few = len(os.listdir(f"/proc/{pid}/fd")) + 20
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, hard_limit))
        early = held.enter_context(connect(server))
        early.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
        early.settimeout(0.3)
        with pytest.raises(TimeoutError):
            early.recv(1)
        early.settimeout(DEADLINE)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (enough_for_a_few, hard_limit))
        assert early.recv(12) == b"HTTP/1.1 200"
        for _ in range(100):
            held.enter_context(connect(server))
        assert send(server, "/healthz", method="GET").read() == b"ok\n"
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (hard_limit, hard_limit))


def test_health_and_reflection_need_no_token():
    Path("tokens").write_text("ann")
    with serve("--token-file", "tokens") as server:
        name, serving, unknown = SERVICE.strip("/").encode(), b"\x08\x01", b"\x0a\x01x"
        check = "/grpc.health.v1.Health/Check"
        assert unframed(send(server, check, framed(b"")).read())[0] == [serving]
        assert unframed(send(server, check, framed(unknown)).read())[1]["grpc-status"] == "5"
        list_services, file_containing_symbol = b"\x3a\x00", bytes([0x22, len(name)]) + name
        for version in ["v1", "v1alpha"]:
            path = f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo"
            body = framed(list_services) + framed(file_containing_symbol)
            (services, files), trailers = unframed(send(server, path, body).read())
            assert name in services and b"orrery/v1/service.proto" in files
            assert trailers["grpc-status"] == "0"


def test_accept_chooses_the_encoding_of_the_reply():
    binary, text = "application/grpc-web+proto", "application/grpc-web-text+proto"
    with serve() as server:
        for sent, accept, expected in [
            (binary, "application/grpc-web-text", text),
            (text, binary, binary),
            (text, "*/*", text),
            (binary, f"{text}, {binary}", binary),
            (binary, f"{binary};q=0.5, Application/gRPC-Web-Text; q=0.9", text),
            (text, f"{text};q=0, */*", binary),
        ]:
            body = wrapped("GetServerInfo")
            headers = {"Content-Type": sent, "Accept": accept}
            answer = send(
                server, SERVICE + "GetServerInfo", base64.b64encode(body) if sent == text else body, headers
            )
            assert answer.getheader("Content-Type") == expected, accept
            data = from_text(answer.read()) if expected == text else answer.read()
            assert unwrap("GetServerInfo", data)[0][0].web_url == f"http://{server.web}"


def test_errors_of_the_service_and_of_the_gateway_have_typed_reasons():
    with serve("--max-message-size", "1KiB") as server:
        for body, reason, limit in [
            (wrapped("Step", session_id="nobody"), errors.ERROR_REASON_NO_SESSION, errors.LIMIT_UNSPECIFIED),
            (b"\0\0", errors.ERROR_REASON_BAD_INPUT, errors.LIMIT_UNSPECIFIED),
            (
                wrapped("Step", session_id="x" * 2000),
                errors.ERROR_REASON_OVER_LIMIT,
                errors.LIMIT_MESSAGE_SIZE,
            ),
        ]:
            _, trailers = unframed(send(server, SERVICE + "Step", body).read())
            details = errors.StatusDetails.FromString(base64.b64decode(trailers["grpc-status-details-bin"]))
            info = errors.ErrorInfo.FromString(details.details[-1].value)
            assert (info.reason, info.limit) == (reason, limit)


def test_a_preflight_allows_the_headers_that_it_asks_for():
    with serve("--allow-origin", "http://friend.example") as server:
        wanted = "content-type,orrery-max-reply-bytes,traceparent"
        headers = {"Origin": "http://friend.example", "Access-Control-Request-Headers": wanted}
        answer = send(server, SERVICE + "Step", None, headers, "OPTIONS")
        assert answer.getheader("Access-Control-Allow-Headers") == wanted


def test_it_stops_cleanly_while_calls_keep_coming():
    def pester(server, codes):
        try:
            while True:
                codes.append(call(server, "GetServerInfo")[1])
        except (OSError, IndexError, http.client.HTTPException):
            return

    for _ in range(15):
        codes = []
        with serve() as server, ThreadPoolExecutor() as pool:
            for _ in range(4):
                pool.submit(pester, server, codes)
            eventually(lambda codes=codes: len(codes) > 20)
            server.stop()
        assert set(codes) <= {0, 1, 14}


def test_pages_of_other_origins_cannot_drive_it():
    with serve("--allow-origin", "HTTP://Friend.example/") as server:
        create, port = wrapped("CreateSession", scene=SWING), server.web.split(":")[1]
        rebound = {"Host": f"foe.example:{port}", "Origin": f"http://foe.example:{port}"}
        for headers in [
            {"Origin": "http://foe.example"},
            {"Origin": "null"},
            {"Origin": "http://127.0.0.1:1"},
            rebound,
        ]:
            for method in ["POST", "OPTIONS"]:
                answer = send(server, SERVICE + "CreateSession", create, {**WEB, **headers}, method)
                assert (answer.status, answer.getheader("Access-Control-Allow-Origin")) == (403, None)
        # A form needs no permission, and its body may be a request of its own.
        inner = f"POST {SERVICE}CreateSession HTTP/1.1\r\nContent-Type: application/grpc-web\r\n"
        inner += f"Content-Length: {len(create)}\r\n\r\n"
        assert send(server, "/", inner.encode() + create, {"Content-Type": "text/plain"}).status == 415
        for origin in ["http://friend.example", f"http://{server.web}"]:
            assert call(server, "CreateSession", {"Origin": origin}, scene=SWING)[1] == 0
        answer = send(server, SERVICE + "Step", None, {"Origin": "http://friend.example"}, "OPTIONS")
        assert answer.getheader("Access-Control-Allow-Origin") == "http://friend.example"
        assert len(server.client().ids()) == 2


def test_bad_requests_get_errors_and_harm_nothing():
    chance = random.Random(3)
    with serve() as server:
        for body in [b"", b"\0\0", b"\1\0\0\0\0", b"\0\xff\xff\xff\xff", b"\0\0\0\0\1\xff"]:
            assert call(server, "Step", body=body)[1] != 0
        assert unwrap("Step", send(server, SERVICE + "Nothing", wrapped("Step")).read())[1] == 12
        assert send(server, "/../../../etc/passwd", method="GET").status == 404
        good = f"POST {SERVICE}Step HTTP/1.1\r\nContent-Type: application/grpc-web\r\n".encode()
        good += b"Range: bytes=9-99999999\r\nContent-Length: 5\r\n\r\n\0\0\0\0\0"
        for request in [
            b"GET / HTTP/1.1\r\n" + b"a: b\r\n" * 20_000,
            *(
                bytes(chance.randrange(256) if chance.random() < 0.02 else byte for byte in good)
                for _ in range(200)
            ),
        ]:
            with connect(server) as connection:
                connection.sendall(request)
                connection.shutdown(socket.SHUT_WR)
                connection.recv(100)
        assert call(server, "ListSessions")[1] == 0


def test_it_speaks_tls():
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=x"
    request += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split()], check=True, capture_output=True)
    with serve("--tls-cert", "cert.pem", "--tls-key", "key.pem") as server:
        connection = http.client.HTTPSConnection(
            server.web, context=ssl.create_default_context(cafile="cert.pem")
        )
        for _ in range(2):
            connection.request("POST", SERVICE + "GetServerInfo", wrapped("GetServerInfo"), WEB)
            assert (
                unwrap("GetServerInfo", connection.getresponse().read())[0][0].web_url
                == f"https://{server.web}"
            )
