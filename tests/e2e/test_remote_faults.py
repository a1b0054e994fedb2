"""Faults of backends that are URLs: sessions, broken replies, redirects, proxies and certificates."""

import json

import pytest
from harness import eventually, tool
from harness.backends import fail, invocation, succeed, works
from harness.fake_http import FakeHttp, Reply
from harness.oauth import answer_mcp
from harness.tls import REMOTE_NAME, Proxy, secure, use_proxy

TOOLS = [tool("act", "Act", read_only=False)]
STREAM = {"Content-Type": "text/event-stream"}


class Sessions(FakeHttp):
    """`on_call` maps a call's message to its text or Reply. `calls` counts those that got that far."""

    def __init__(self):
        super().__init__(self.route)
        self.session, self.stale = "one", Reply(status=404)
        self.on_call = lambda _: "done"
        self.calls = 0
        self.forgetful = False

    def route(self, request):
        if not request.body:
            return Reply(status=405)
        message = request.json()
        if message["method"] != "initialize" and request.headers["Mcp-Session-Id"] != self.session:
            return self.stale if request.headers["Mcp-Session-Id"] else Reply(status=400)
        self.calls += message["method"] == "tools/call"
        reply = answer_mcp(message, TOOLS, lambda _: self.on_call(message))
        reply.headers = reply.headers | {"Mcp-Session-Id": self.session}
        self.session += "+" * self.forgetful
        return reply


@pytest.fixture
def backend():
    with Sessions() as server:
        yield server


@pytest.fixture
def host(sb, backend):
    return (
        sb.configure({"it": {"url": backend.url, "headers": {"X-Key": "hunter2-hunter2"}}})
        .stdio()
        .wait_indexed()
    )


def test_a_forgotten_session_is_opened_again_and_the_call_runs_once(host, backend):
    refusals = [
        Reply(status=404),
        Reply(status=400),
        Reply({"jsonrpc": "2.0", "id": None, "error": {"code": -32603, "message": "Gone"}}, 404),
        Reply({"jsonrpc": "2.0", "id": None, "error": {"code": -32602, "message": "Bad session id"}}, 400),
        Reply(b"Unauthorized: Session not found", 401),
    ]
    for calls, refusal in enumerate(refusals, 1):
        backend.session, backend.stale = f"after-{calls}", refusal
        assert succeed(host, "it.act") == "done"
        assert backend.calls == calls


def test_a_backend_that_forgets_every_session_gets_the_call_twice_at_most(host, backend):
    backend.session, backend.forgetful = "another", True
    assert "not run" in fail(host, "it.act")
    assert sum(b"tools/call" in request.body for request in backend.requests) == 2


def test_a_call_that_may_have_run_is_never_resent(host, backend):
    faults = [
        Reply(status=None),
        Reply(status=500),
        Reply(status=503),
        Reply(b'{"jsonrpc":"2.0","id":1,"result":{}}', cut=9),
        Reply(b": alive\n\n", headers=STREAM),
        Reply(b"<html>Sign in to the Wi-Fi</html>"),
    ]
    for calls, fault in enumerate(faults, 1):
        backend.on_call = lambda _, fault=fault: fault
        assert "outcome is unknown" in fail(host, "it.act")
        assert backend.calls == calls
    backend.on_call = lambda _: "done"
    succeed(host, "it.act")


def test_a_reply_on_an_untidy_stream_that_stays_open_arrives(host, backend):
    def stream(message):
        result = json.dumps({"content": [{"type": "text", "text": "done"}]})
        events = "\ufeff: hi\r\rdata:\r\n\r\nevent: other\ndata: x\n\n"
        events += f'data:{{"id":{message["id"]},\r\ndata: "result":{result}}}\n\n'
        return Reply(events.encode(), headers=STREAM | {"Content-Length": 10**6}, hang=True)

    backend.on_call = stream
    assert succeed(host, "it.act") == "done"


def test_trace_context_also_travels_as_headers_where_it_fits_one(host, backend):
    meta = {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01", "tracestate": "a=1\r\nX-Other: 1"}
    assert not host.request("tools/call", invocation("it.act", {}, _meta=meta))["result"].get("isError")
    (headers,) = (request.headers for request in backend.requests if b"tools/call" in request.body)
    assert headers["traceparent"].startswith(f"00-{'a' * 32}-")
    assert "tracestate" not in headers and "X-Other" not in headers


def test_a_refusal_does_not_show_our_headers(sb, host, backend):
    backend.on_call = lambda _: Reply(b"bad key hunter2-hunter2", 403)
    assert "bad key ***" in fail(host, "it.act")


def test_redirects_are_followed_only_within_the_origin(sb, backend):
    def route(request):
        places = {"/mcp": "/mcp/", "/away": backend.url}
        if request.path in places:
            return Reply(status=307, headers={"Location": places[request.path]})
        return answer_mcp(request.json(), TOOLS, lambda _: "done") if request.body else Reply(status=405)

    with FakeHttp(route) as mover:
        host = (
            sb.configure({name: {"url": f"{mover.url}/{name}"} for name in ("mcp", "away")})
            .stdio()
            .wait_indexed()
        )
        assert succeed(host, "mcp.act") == "done"
        assert "moved" in fail(host, "away.act")
    assert not backend.requests


def test_an_sse_endpoint_on_another_origin_is_refused(sb, backend):
    event = f"event: endpoint\ndata: {backend.url}/message\n\n".encode()
    with FakeHttp(lambda _: Reply(event, headers=STREAM)) as old:
        host = sb.configure({"it": {"type": "sse", "url": old.url}}).stdio().wait_indexed()
        assert "another origin" in fail(host, "it.act")
    assert not backend.requests


def test_proxy_and_certificate_variables_are_honoured(sb, backend, tmp_path):
    certificate = secure(backend, tmp_path)
    direct = {"url": f"https://127.0.0.1:{backend.server_port}/mcp"}
    with Proxy(backend.server_port) as proxy:
        use_proxy(sb.env, proxy)
        assert "certificate" in fail(sb.configure({"direct": direct}).stdio().wait_indexed(), "direct.act")

        sb.env["SSL_CERT_FILE"] = certificate
        host = sb.configure({"direct": direct, "far": {"url": f"https://{REMOTE_NAME}/mcp"}}).stdio()
        eventually(lambda: works(host, "direct.act") and works(host, "far.act"))
        assert set(proxy.targets) == {f"{REMOTE_NAME}:443"}


@pytest.mark.parametrize("exempt", [{}, {"NO_PROXY": "intranet.test"}])
def test_a_loopback_url_never_goes_through_a_proxy(sb, backend, exempt):
    names = ["127.0.0.1", "127.1", "LOCALHOST", "app.localhost", "[::ffff:127.0.0.1]"]
    with FakeHttp(lambda _: Reply(status=502)) as proxy:
        use_proxy(sb.env, proxy, http_proxy=proxy.url, ALL_PROXY=proxy.url, **exempt)
        servers = {f"s{i}": {"url": f"http://{name}:{backend.server_port}"} for i, name in enumerate(names)}
        assert succeed(sb.configure(servers).stdio().wait_indexed(), "s0.act") == "done"
        assert not [request.path for request in proxy.requests]
