"""Hosts that stop reading, a locked store, and a system that runs out of threads or descriptors."""

import contextlib
import json
import os
import resource
import socket
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest
from harness import eventually, scripted_server, tool
from harness.backends import faulty_server, invocation, succeed, text_of, works
from harness.hosts import StdioHost
from harness.support import BINARY, PATIENCE
from harness.wire import connect, library_server, received, rpc

MB = 1 << 20
unsanitized = pytest.mark.skipif(
    Path(BINARY).parent.name != "build", reason="a sanitizer has its own needs of memory and descriptors"
)


def stalled_reader(serving, size, accept):
    """A connection on which a reply of that size has begun, and which reads no more."""
    client = connect(serving)
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    body = json.dumps(rpc("tools/call", invocation("s.act", {"size": size})))
    client.sendall(
        f"POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nAccept: {accept}\r\n"
        f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
    )
    assert client.recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 200"
    return client


def status(process, name):
    return int(Path(f"/proc/{process.pid}/status").read_text().split(f"{name}:")[1].split()[0])


def sockets(process):
    count = 0
    for each in Path(f"/proc/{process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += os.readlink(each).startswith("socket:")
    return count


@pytest.mark.parametrize("accept", ["application/json", "text/event-stream"])
def test_an_unread_reply_times_out_whatever_its_size(sb, accept):
    serving = sb.configure({"s": faulty_server()}).serve("--client-timeout", "0.5")
    idle = sockets(serving.process)
    with stalled_reader(serving, 8 * MB, accept):  # at 64 KB/s that would take longer than PATIENCE
        eventually(lambda: sockets(serving.process) == idle)


@unsanitized
def test_unread_replies_are_held_under_the_budget_and_give_way(sb):
    serving = sb.configure({"s": faulty_server()}).serve("--client-timeout", "600")
    succeed(serving.host(), "s.act")
    before = status(serving.process, "VmRSS")
    with contextlib.ExitStack() as stack:
        for _ in range(16):
            stack.enter_context(stalled_reader(serving, 30 * MB, "application/json"))
        assert status(serving.process, "VmRSS") - before < 350 * 1024
        assert len(succeed(serving.host(), "s.act", size=100_000)) == 100_000
        large = invocation("s.act", {"size": 30 * MB})
        eventually(lambda: "result" in serving.host().request("tools/call", large))


def send_calls(process, count, size):
    for number in range(count):
        process.stdin.write(
            json.dumps(rpc("tools/call", invocation("s.act", {"size": size}), number)).encode() + b"\n"
        )
    process.stdin.flush()


def read_replies(process, count):
    """Each reply's length of text, or its error."""
    replies = [json.loads(process.stdout.readline()) for _ in range(count)]
    assert sorted(each["id"] for each in replies) == list(range(count))
    return [each["error"]["message"] if "error" in each else len(text_of(each["result"])) for each in replies]


@unsanitized
def test_a_stdio_host_that_stops_reading_is_held_to_the_budget(sb):
    process = sb.configure({"s": faulty_server()}).spawn("stdio")
    send_calls(process, 12, 30 * MB)
    eventually(lambda: sb.log().count("a reply was dropped") == 4)
    replies = read_replies(process, 12)
    assert replies.count(30 * MB) == 8
    assert all("has run" in each and "limit on memory" in each for each in replies if each != 30 * MB)


def test_replies_that_a_stdio_host_leaves_unread_time_out(sb):
    process = sb.configure({"s": faulty_server()}).spawn("stdio", "--client-timeout", "0.3")
    send_calls(process, 3, MB)
    eventually(lambda: sb.log().count("a reply was dropped") == 2)
    whole, *dropped = read_replies(process, 3)
    assert whole == MB and all("has run" in each and "did not read it" in each for each in dropped)
    assert works(StdioHost(process), "s.act", size=1000)


def test_requests_may_come_from_a_file(sb):
    requests = sb.folder / "requests"
    requests.write_text("".join(json.dumps(rpc("ping", {"pad": "x" * 999}, n)) + "\n" for n in range(200)))
    with requests.open() as file:
        done = subprocess.run(
            sb.argv("stdio"), stdin=file, capture_output=True, env=sb.env, timeout=PATIENCE, check=True
        )
    assert sorted(json.loads(line)["id"] for line in done.stdout.splitlines()) == list(range(200))


@contextlib.contextmanager
def lowered(process, which, limit):
    before = resource.prlimit(process.pid, which)
    resource.prlimit(process.pid, which, (limit, before[1]))
    try:
        yield
    finally:
        resource.prlimit(process.pid, which, before)


@unsanitized
def test_with_no_thread_to_be_had_a_request_is_refused_and_the_host_is_still_heard(sb):
    log = sb.folder / "backend.log"
    sb.env["MALLOC_ARENA_MAX"] = "1"
    host = sb.configure({"s": scripted_server([tool("echo", "Repeat the message")], log=log)}).stdio()
    succeed(host.wait_indexed(), "s.echo")
    # Room for a few stacks, and no more.
    with lowered(host.process, resource.RLIMIT_AS, status(host.process, "VmSize") * 1024 + 8 * MB):
        host.send(
            "\n".join(
                json.dumps(rpc("tools/call", invocation("s.echo", {"sleep": 600}), f"n{n}"))
                for n in range(100)
            )
        )
        assert "run out of threads" in host.incoming.get(timeout=PATIENCE)["error"]["message"]
        for number in range(100):
            host.send(rpc("notifications/cancelled", {"requestId": f"n{number}"}, None))
        eventually(lambda: received(log, "notifications/cancelled"))
    eventually(lambda: "result" in host.request("ping"))


@unsanitized
def test_serve_outlives_running_out_of_descriptors(sb):
    serving = sb.configure({"s": faulty_server()}).serve()
    serving.host().wait_indexed()
    with lowered(serving.process, resource.RLIMIT_NOFILE, 40), contextlib.ExitStack() as stack:
        for _ in range(60):
            stack.enter_context(connect(serving))
        eventually(lambda: len(os.listdir(f"/proc/{serving.process.pid}/fd")) >= 40)
        time.sleep(0.5)  # for the background threads to meet the shortage
    eventually(lambda: works(serving.host(), "s.act"))


def reader_of(host, uri):
    response = host.request("resources/read", {"uri": uri})
    return response["result"]["contents"][0]["text"].split()[0] if "result" in response else None


def libraries(sb, **more):
    return {name: library_server(name, sb.folder / f"{name}.log") for name in "ab"} | more


def test_links_and_pages_need_no_turn_at_a_locked_store(sb):
    sb.configure(libraries(sb, s=faulty_server()), switchboard={"max_result_bytes": 1000})
    host, replica = sb.stdio().wait_indexed(), sb.stdio().wait_indexed()
    with contextlib.closing(sqlite3.connect(sb.state_dir / "switchboard.db", timeout=PATIENCE)) as database:
        database.execute("BEGIN IMMEDIATE")
        host.invoke("b.link")
        assert reader_of(host, "made://just-now") == "b"
        note = host.invoke("s.act", {"size": 2000})["content"][-1]["text"]
        onward = json.loads(note[note.index("{") : -1])
        assert "Page 2" in text_of(host.call("invoke_read", **onward))
    eventually(lambda: "Page 2" in text_of(replica.call("invoke_read", **onward)))
    assert reader_of(replica, "made://just-now") == "b"


def test_a_users_oldest_links_give_way(sb):
    host = sb.configure(libraries(sb)).stdio().wait_indexed()
    sb.stdio("--user", "ana").invoke("a.link")
    for turn in range(3):
        host.invoke("b.link", {"uris": [f"made://{turn}/{n}" for n in range(4000)]})
    eventually(lambda: reader_of(host, "made://0/0") is None and reader_of(host, "made://2/0") == "b")
    count = "SELECT user_id, count(*) FROM parcels WHERE kind = 'link' GROUP BY 1 ORDER BY 1"
    eventually(lambda: sb.query(count) == [("", 8000), ("ana", 1)])
