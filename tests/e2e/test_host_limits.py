"""Limits, slow clients, and shutting down."""

import contextlib
import json
import resource
import select
import signal
import subprocess
import time

import pytest
from harness import eventually, scripted_server, tool
from harness.support import BINARY, PATIENCE
from harness.wire import Post, connect, error_of, invocation, modern, modern_headers, received, rpc

MB = 1 << 20
PING = json.dumps(rpc("ping")).encode()
bulky = pytest.mark.skipif("build-thread" in BINARY, reason="takes minutes under ThreadSanitizer")


def head(*headers):
    return "\r\n".join(
        ["POST /mcp HTTP/1.1", "Host: localhost", "Content-Type: application/json", *headers, "", ""]
    ).encode()


@pytest.fixture
def log(sb):
    sb.configure({"s": scripted_server([tool("echo", "Repeat the message")], log=sb.folder / "backend.log")})
    return sb.folder / "backend.log"


@bulky
def test_an_oversized_line_fails_alone(sb):
    host = sb.stdio()
    refusal = host.request("ping", '{"x":"' + "x" * 64 * MB + '"}')
    assert "limit of 64 MB" in refusal["error"]["message"] and host.request("ping")["result"] == {}


def test_an_oversized_body_is_refused_before_it_is_sent(sb):
    serving = sb.serve()
    with connect(serving) as client:
        client.sendall(head(f"Content-Length: {1 << 40}"))
        assert b"HTTP/1.1 413" in client.recv(1000)
    with connect(serving) as client:
        client.sendall(head("Transfer-Encoding: chunked") + (b"100000\r\n" + b" " * MB + b"\r\n") * 65)
        assert b"HTTP/1.1 413" in client.recv(1000)
    assert serving.http("POST", "/mcp", b" " * 65 * MB).status == 413
    assert serving.http("POST", "/mcp", PING).status == 200


@bulky
def test_bodies_together_are_held_under_a_cap(sb):
    serving = sb.serve()
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(connect(serving)) for _ in range(5)]
        for client in clients:
            client.sendall(head(f"Content-Length: {60 * MB}") + b" " * 55 * MB)
        (refused, *_), _, _ = select.select(clients, [], [], PATIENCE)
        assert b"HTTP/1.1 503" in refused.recv(1000)
        assert serving.http("POST", "/mcp", PING).status == 200


@pytest.mark.parametrize(
    "start", [b"", b"POST /mcp HTTP/1.1\r\nX: ", head("Content-Length: 100000")], ids=range(3)
)
def test_a_client_that_trickles_is_dropped(sb, start):
    with connect(sb.serve("--client-timeout", "0.2")) as client, pytest.raises(ConnectionError):
        client.sendall(start)
        for _ in range(PATIENCE * 20):
            client.sendall(b"x")
            time.sleep(0.05)


def test_a_slow_call_is_no_slow_client(sb, log):
    assert not sb.serve("--client-timeout", "0.5").host().invoke("s.echo", {"sleep": 1}).get("isError")


@bulky
def test_two_thousand_connections_are_served_at_once(sb):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 8192), most))
    serving = sb.serve()
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(connect(serving)) for _ in range(2050)]
        for client in clients:
            client.sendall(head(f"Content-Length: {len(PING)}") + PING)
        assert all(client.recv(1000).startswith(b"HTTP/1.1 200") for client in clients)


def test_calls_past_the_limit_are_refused_and_not_run(sb, log):
    host = sb.stdio(revision="2025-03-26")
    waiting = rpc("tools/call", invocation("s.echo", {"sleep": 600}))
    for batch in range(32):
        host.send([waiting | {"id": f"{batch}-{n}"} for n in range(64)])
    assert "limit of 2048 requests" in host.request("tools/call", invocation("s.echo"))["error"]["message"]
    for number in range(64):
        host.send(rpc("notifications/cancelled", {"requestId": f"0-{number}"}, None))
    eventually(lambda: "result" in host.request("ping"))
    host.process.kill()
    host.process.wait()


def test_requests_before_the_end_of_input_are_answered(sb, log):
    sb.run("invoke", "s.echo")
    lines = [json.dumps(rpc("tools/call", invocation("s.echo", {"sleep": 0.1}), n)) + "\n" for n in range(5)]
    answers = [json.loads(line) for line in sb.run("stdio", stdin="".join(lines)).stdout.splitlines()]
    assert sorted(each["id"] for each in answers if not each["result"].get("isError")) == list(range(5))


@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGINT])
def test_a_call_that_outlasts_the_drain_is_told_so(sb, log, ending):
    host = sb.configure(
        json.loads(sb.config.read_text())["mcpServers"], switchboard={"drain_seconds": 0.1}
    ).stdio()
    number = host.begin("tools/call", invocation("s.echo", {"sleep": 600}))
    eventually(lambda: received(log, "tools/call"))
    host.process.send_signal(ending) if ending else host.process.stdin.close()
    assert "outcome is unknown" in error_of(json.loads(host.reply_text(number))["result"])
    assert host.process.wait(PATIENCE) == 0


def test_a_host_that_stops_reading_cannot_keep_us(sb):
    process = sb.configure(switchboard={"drain_seconds": 0}).spawn("stdio")
    process.stdin.write((json.dumps(rpc("tools/list")) + "\n").encode() * 100)
    process.stdin.close()
    assert process.wait(PATIENCE) == 0


def refuses_connections(serving):
    try:
        connect(serving).close()
    except ConnectionError:
        return True
    return False


def test_serve_drains_on_term_and_gives_up_on_a_second(sb, log):
    serving = sb.serve()
    brief, endless = (
        Post(
            serving,
            rpc("tools/call", modern(invocation("s.echo", {"sleep": seconds}))),
            modern_headers("tools/call", "invoke"),
        )
        for seconds in (0.7, 600)
    )
    eventually(lambda: len(received(log, "tools/call")) == 2)
    serving.process.terminate()
    eventually(lambda: refuses_connections(serving))
    assert not next(brief)["result"].get("isError")
    assert serving.stop() == 0
    assert "outcome is unknown" in error_of(next(endless)["result"])


def test_a_bad_address_is_named(sb):
    taken = sb.serve().url.removeprefix("http://")
    assert f"cannot listen on {taken}" in sb.run("serve", "--listen", taken, status=1).stderr
    assert "not an address" in sb.run("serve", "--listen", "localhost:99999", status=2).stderr


def test_a_closed_standard_input_reads_as_an_empty_one(sb):
    argv = ["sh", "-c", 'exec "$@" <&-', "sh", *sb.argv("stdio")]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, env=sb.env) as router:
        assert router.stdout.read(1) == b""
    assert router.returncode == 0
