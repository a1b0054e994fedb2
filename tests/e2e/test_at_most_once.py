"""A call is sent again only on proof that it was not dispatched, whatever the HTTP status suggests."""

import json
import queue
import shlex
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness import tool
from harness.backends import fail, succeed
from harness.fake_http import FakeHttp, Reply
from harness.oauth import BROWSER, Protected, answer_mcp

TOOLS = [tool("act", "Act", read_only=False)]


def error_of(message, code, text, **more):
    return {"jsonrpc": "2.0", "id": message["id"], "error": {"code": code, "message": text, **more}}


class Backend(FakeHttp):
    """`runs` counts the calls that were dispatched. `on_stale` answers an unknown session."""

    def __init__(self):
        super().__init__(self.route)
        self.session, self.runs = "one", 0
        self.on_call = lambda _: "done"
        self.on_stale = lambda _: Reply(status=404)

    def route(self, request):
        if not request.body:
            return Reply(status=405)
        message = request.json()
        if message["method"] != "initialize" and request.headers["Mcp-Session-Id"] != self.session:
            return self.on_stale(message) if request.headers["Mcp-Session-Id"] else Reply(status=400)
        self.runs += message["method"] == "tools/call"
        reply = answer_mcp(message, TOOLS, lambda _: self.on_call(message))
        reply.headers = reply.headers | {"Mcp-Session-Id": self.session}
        return reply


@pytest.fixture
def backend():
    with Backend() as server:
        yield server


@pytest.fixture
def host(sb, backend):
    return sb.configure({"it": {"url": backend.url}}).stdio().wait_indexed()


def test_an_error_of_the_call_itself_is_relayed_under_any_status(host, backend):
    words = "charged, but the checkout session expired"
    cases = [(status, -32000) for status in (307, 400, 401, 403, 404, 405, 409, 410, 429, 500, 503)]
    for runs, (status, code) in enumerate([*cases, (200, -32022), (400, -32022), (404, -32001)], 1):
        backend.on_call = lambda m, s=status, c=code: Reply(error_of(m, c, words), s, {"Location": "/"})
        text = fail(host, "it.act")
        assert words in text and "not run" not in text, (status, text)
        assert backend.runs == runs
    assert sum(b'"initialize"' in request.body for request in backend.requests) == 1


def test_a_refusal_that_other_requests_do_not_get_is_no_lost_session(host, backend):
    lost = error_of({"id": None}, -32001, "Session not found")
    replies = [Reply(status=404), Reply(b"no such session", 400), Reply(lost, 404), Reply(status=303)]
    for runs, reply in enumerate(replies, 1):
        backend.on_call = lambda _, reply=reply: reply
        assert "not run" not in fail(host, "it.act")
        assert backend.runs == runs


def test_a_lost_session_is_mended_even_when_its_refusal_names_the_call(host, backend):
    backend.on_stale = lambda m: Reply(error_of(m, -32000, "Bad Request: No valid session ID provided"), 400)
    backend.session = "two"
    assert succeed(host, "it.act") == "done"
    assert backend.runs == 1


def test_a_call_that_ends_its_own_session_is_not_repeated(host, backend):
    def act(message):
        backend.session = "two"
        return Reply(error_of(message, -32000, "posted, and then signed out"), 404)

    backend.on_call = act
    text = fail(host, "it.act")
    assert "posted, and then signed out" in text and "outcome is unknown" in text
    backend.on_call = lambda _: "done"
    succeed(host, "it.act")
    assert backend.runs == 2


def test_a_tool_that_passes_on_a_401_is_not_repeated_with_a_new_token(sb):
    with Protected() as lake:
        sb.env["BROWSER"] = shlex.join(BROWSER)
        sb.configure({"lake": lake.entry}).run("mcp", "login", "lake")
        host = sb.stdio().wait_indexed()
        runs, real = [], lake.mcp

        def mcp(request):
            if b"post_note" not in request.body:
                return real(request)
            runs.append(request)
            answer = error_of(request.json(), -32000, "posted, but the mirror refused our token")
            return Reply(answer, 401, {"WWW-Authenticate": 'Bearer error="invalid_token"'})

        lake.mcp = mcp
        assert "the mirror refused" in fail(host, "lake.post_note")
        assert len(runs) == 1


class OldTransport(BaseHTTPRequestHandler):
    """HTTP+SSE. Each call runs, and its POST is then answered with 404."""

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(b"event: endpoint\ndata: /post\n\n")
        while event := self.server.events.get():
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_call = message["method"] == "tools/call"
        self.server.runs += is_call
        if not is_call and "id" in message:
            self.server.events.put(answer_mcp(message, TOOLS, None).body)
        self.send_response(404 if is_call else 202)
        self.end_headers()

    def log_message(self, *_):
        pass


def test_the_old_transport_needs_the_same_proof(sb):
    with ThreadingHTTPServer(("127.0.0.1", 0), OldTransport) as old:
        old.events, old.runs = queue.Queue(), 0
        threading.Thread(target=old.serve_forever, args=(0.01,), daemon=True).start()
        try:
            host = sb.configure({"it": {"type": "sse", "url": f"http://127.0.0.1:{old.server_port}"}}).stdio()
            assert "outcome is unknown" in fail(host.wait_indexed(), "it.act")
            assert old.runs == 1
        finally:
            old.events.put(None)
            old.shutdown()
