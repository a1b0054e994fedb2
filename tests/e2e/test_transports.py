"""Real servers behind the router, on every transport and in both eras."""

import json

import pytest
from harness import eventually, reference_server
from harness.backends import MODERN_STDIO, NodeBackend, fail, invocation, succeed, text_of, works
from harness.installation import Installation

LEGACY = ["stdio", "http", "sse"]
MODERN = ["modern-stdio", "modern-http"]
ASKABLE = {"elicitation": {}}
MODERN_ASKABLE = {"io.modelcontextprotocol/clientCapabilities": ASKABLE}


@pytest.fixture(scope="module")
def router(tmp_path_factory):
    with NodeBackend("streamableHttp") as http, NodeBackend("sse") as sse, NodeBackend("modern") as modern:
        installation = Installation(tmp_path_factory.mktemp("transports"))
        yield installation.configure(
            {
                "stdio": reference_server("everything", "stdio"),
                "http": {"url": http.url},
                "sse": {"url": sse.url},  # with no "type", so that it has to be detected
                "modern-stdio": MODERN_STDIO | {"era": "modern"},  # a slow start could settle on legacy
                "modern-http": {"url": modern.url},
            }
        )
        installation.close()


@pytest.fixture(scope="module")
def host(router):
    return router.stdio(capabilities=ASKABLE).wait_indexed()


@pytest.fixture(scope="module")
def modern_host(router, host):
    return router.serve().host().wait_indexed()


def next_message(host, method):
    while (message := host.incoming.get(timeout=60)).get("method") != method:
        continue
    return message


def question_of(server):
    return f"{server}.greet" if server in MODERN else f"{server}.trigger-elicitation-request"


@pytest.mark.parametrize("server", LEGACY)
def test_a_legacy_backend_serves_hosts_of_both_eras(host, modern_host, server):
    for caller in host, modern_host:
        assert succeed(caller, f"{server}.echo", message="é\n世界") == "Echo: é\n世界"


@pytest.mark.parametrize("server", MODERN)
def test_a_modern_backend_serves_hosts_of_both_eras(host, modern_host, server):
    for caller in host, modern_host:
        assert succeed(caller, f"{server}.era") == "modern"
        # Over HTTP the SDK refuses this call unless its header matches.
        assert succeed(caller, f"{server}.region", region=" 世界") == " 世界"


@pytest.mark.parametrize("server", LEGACY + MODERN)
def test_progress_reaches_the_host_under_its_own_token(host, server):
    tool, args = (
        ("count", {"to": 3})
        if server in MODERN
        else ("trigger-long-running-operation", {"duration": 0.06, "steps": 3})
    )
    response = host.request(
        "tools/call", invocation(f"{server}.{tool}", args, _meta={"progressToken": server})
    )
    assert not response["result"].get("isError")
    notices = [next_message(host, "notifications/progress")["params"] for _ in range(3)]
    assert [(notice["progressToken"], notice["progress"]) for notice in notices] == [
        (server, n) for n in (1, 2, 3)
    ]


@pytest.mark.parametrize("server", MODERN)
def test_cancellation_reaches_a_modern_backend(router, host, server):
    own = router.stdio()
    number = own.begin("tools/call", invocation(f"{server}.count", {"to": 9000}, _meta={"progressToken": 1}))
    next_message(own, "notifications/progress")
    own.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": number}})
    eventually(lambda: succeed(own, f"{server}.cancelled") == "1")


@pytest.mark.parametrize("server", LEGACY + MODERN)
def test_a_question_reaches_a_legacy_host(host, server):
    number = host.begin("tools/call", invocation(question_of(server), {}))
    question = next_message(host, "elicitation/create")
    host.send(
        {"jsonrpc": "2.0", "id": question["id"], "result": {"action": "accept", "content": {"name": "Zoë"}}}
    )
    assert "Zoë" in text_of(json.loads(host.reply_text(number))["result"])


@pytest.mark.parametrize("server", MODERN)
def test_a_question_reaches_a_modern_host(modern_host, server):
    params = invocation(question_of(server), {}, _meta=MODERN_ASKABLE)
    interim = modern_host.request("tools/call", params)["result"]
    assert interim["resultType"] == "input_required"
    (key,) = interim["inputRequests"]
    params["inputResponses"] = {key: {"action": "accept", "content": {"name": "Zoë"}}}
    params |= {name: interim[name] for name in interim.keys() & {"requestState"}}
    assert text_of(modern_host.request("tools/call", params)["result"]) == "hello Zoë"


@pytest.mark.parametrize("server", LEGACY + MODERN)
def test_a_question_to_a_host_that_cannot_be_asked_is_refused_at_once(modern_host, server):
    text = fail(modern_host, question_of(server)).lower()
    assert "cannot be asked" in text or "capabilit" in text


@pytest.mark.parametrize("server", MODERN)
def test_a_modern_backend_announces_new_tools(host, server):
    succeed(host, f"{server}.grow")
    eventually(lambda: works(host, f"{server}.late"))


@pytest.mark.parametrize("kind", ["streamableHttp", "sse"])
def test_a_restarted_backend_serves_the_next_call(sb, kind):
    with NodeBackend(kind) as backend:
        host = sb.configure({"it": {"url": backend.url}}).stdio().wait_indexed()
        succeed(host, "it.echo", message="before")
        backend.stop()
        backend.start()
        assert succeed(host, "it.echo", message="after") == "Echo: after"


def test_a_backend_may_be_replaced_by_one_of_the_other_era(sb):
    with NodeBackend("modern") as first:
        host = sb.configure({"it": {"url": first.url}}).stdio().wait_indexed()
        assert succeed(host, "it.era") == "modern"
    with NodeBackend("streamableHttp", first.port):
        assert "HTTP 400" not in fail(host, "it.era")
        eventually(lambda: works(host, "it.echo", message="x"))
