"""gRPC-Web, spoken by hand."""

import base64
import http.client
import random
import socket
import ssl
import struct
import subprocess
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from served import METHODS, SWING, Server, api, message
from waiting import DEADLINE, eventually

WEB = {"Content-Type": "application/grpc-web+proto"}
SERVICE = "/orrery.v1.SimulationService/"


def serve(*flags):
    server = Server("--http", "127.0.0.1:0", *flags)
    server.web = server.process.stdout.readline().split("//")[1].strip()
    return server


def wrapped(name, /, **fields):
    data = message(METHODS[name].input_type.name, fields).SerializeToString()
    return struct.pack(">BI", 0, len(data)) + data


def send(server, path, body=None, headers=WEB, method="POST"):
    connection = http.client.HTTPConnection(server.web, timeout=DEADLINE)
    connection.request(method, path, body, headers)
    return connection.getresponse()


def unwrap(name, data):
    """The messages, the code and its text."""
    answers = []
    while data[0] == 0:
        end = 5 + int.from_bytes(data[1:5])
        answers.append(getattr(api, METHODS[name].output_type.name).FromString(data[5:end]))
        data = data[end:]
    trailers = dict(line.split(": ", 1) for line in data[5:].decode().split("\r\n")[:-1])
    return answers, int(trailers["grpc-status"]), urllib.parse.unquote(trailers["grpc-message"])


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
        data = b"".join(base64.b64decode(text[i : i + 4]) for i in range(0, len(text), 4))
        assert unwrap("GetSession", data)[0][0].session.step == 6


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
            with socket.create_connection(
                ("127.0.0.1", int(server.web.split(":")[1])), DEADLINE
            ) as connection:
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
