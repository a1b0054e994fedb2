"""Progress, cancellation, questions, resources and prompts, between a host and backends."""

import json
import signal

import pytest
from harness import eventually, reference_server
from harness.postgres import Postgres
from harness.support import PATIENCE
from harness.wire import (
    ELICITS,
    Post,
    Session,
    error_of,
    invocation,
    library_server,
    modern,
    modern_headers,
    received,
    rpc,
    text_of,
)

WORK = invocation("a.work") | {"_meta": {"progressToken": "mine"}}
HALF = {"progressToken": "mine", "progress": 0.5, "message": "half"}


@pytest.fixture
def log(sb):
    """Configures the legacy backend `a` and the modern `b`, and gives the log of the first."""
    a, b = sb.folder / "a.log", sb.folder / "b.log"
    private = {"mcpServers": {"c": library_server("c", sb.folder / "c.log")}}
    sb.configure({"a": library_server("a", a), "b": library_server("b", b, "modern")}, users={"ana": private})
    return a


def was_cancelled(log):
    (call,) = received(log, "tools/call")
    return [
        each for each in received(log, "notifications/cancelled") if each["params"]["requestId"] == call["id"]
    ]


def test_progress_and_cancellation_on_stdio(sb, log):
    host = sb.stdio()
    host.send(rpc("tools/call", WORK, "job"))
    assert host.incoming.get(timeout=PATIENCE)["params"] == HALF
    host.send(rpc("notifications/cancelled", {"requestId": "job"}, None))
    eventually(lambda: was_cancelled(log))
    assert host.request("ping")["result"] == {} and host.close() == 0 and host.incoming.empty()


def test_a_legacy_cancellation_reaches_the_call_through_another_replica(sb, log):
    session = Session(sb.serve())
    post = session.post(rpc("tools/call", WORK, 7))
    assert next(post)["params"] == HALF
    session.serving = sb.serve()
    assert session.post(rpc("notifications/cancelled", {"requestId": 7}, None)).status() == 202
    assert list(post) == []
    eventually(lambda: was_cancelled(log))


@pytest.mark.parametrize("params", [WORK, invocation("a.work")], ids=["streaming", "silent"])
def test_a_modern_host_cancels_by_hanging_up(sb, log, params):
    post = Post(sb.serve(), rpc("tools/call", modern(params)), modern_headers("tools/call", "invoke"))
    eventually(lambda: received(log, "tools/call"))
    post.close()
    eventually(lambda: was_cancelled(log))


@pytest.mark.parametrize("backend", ["a", "b"])
def test_a_backends_question_reaches_a_legacy_host(sb, log, backend):
    session = Session(sb.serve(), capabilities=ELICITS)
    post = session.post(rpc("tools/call", invocation(f"{backend}.ask")))
    question = next(post)
    assert question["params"]["message"] == "Which colour?"
    answer = {"action": "accept", "content": {"colour": "teal"}}
    assert session.post({"jsonrpc": "2.0", "id": question["id"], "result": answer}).status() == 202
    assert json.dumps(answer) in text_of(next(post)["result"])


def test_a_question_that_cannot_be_relayed_is_refused_at_once(sb, log):
    host = sb.stdio()
    assert "code" in json.loads(text_of(host.invoke("a.ask")))
    assert "code" in json.loads(text_of(host.request("tools/call", modern(invocation("a.ask")))["result"]))
    error_of(host.invoke("b.ask"))


TEAL = {"action": "accept", "content": {"colour": "teal"}}


def parked_call(host, tool_id="a.ask", args=None):
    """Makes a modern call that a legacy backend interrupts, and gives the params that resume it."""
    call = modern(invocation(tool_id, args), ELICITS)
    interim = host.request("tools/call", call)["result"]
    ((key, question),) = interim["inputRequests"].items()
    assert interim["resultType"] == "input_required" and question["params"]["message"] == "Which colour?"
    return call | {"requestState": interim["requestState"], "inputResponses": {key: TEAL}}


def test_a_legacy_backends_question_reaches_a_modern_host(sb, log):
    host = sb.stdio(initialize=False)
    resuming = parked_call(host)
    host.send(rpc("notifications/cancelled", {"requestId": 1}, None))  # of a request that is over
    assert json.loads(text_of(host.request("tools/call", resuming)["result"])) == TEAL
    assert "no longer waiting" in host.request("tools/call", resuming)["error"]["message"]
    assert len(received(log, "tools/call")) == 1
    parked_call(host)
    assert host.close() == 0 and host.incoming.empty()


def test_a_parked_call_is_resumed_on_any_replica_and_by_its_caller_alone(sb, log):
    ana, bo = (sb.run("token", "create", "--user", name).stdout.strip() for name in ("ana", "bo"))
    first, second = sb.serve(), sb.serve()
    resuming = parked_call(first.host(ana))
    headers = modern_headers("tools/call", "invoke") | {"Authorization": f"Bearer {bo}"}
    stolen = resuming | {"inputResponses": dict.fromkeys(resuming["inputResponses"], {"action": "decline"})}
    thief = Post(first, rpc("tools/call", stolen), headers)
    eventually(lambda: sb.query("SELECT 1 FROM parcels WHERE kind = 'mail'"))
    assert json.loads(text_of(second.host(ana).request("tools/call", resuming)["result"])) == TEAL
    assert len(received(log, "tools/call")) == 1
    first.process.send_signal(signal.SIGINT)
    assert "no longer waiting" in next(thief)["error"]["message"]
    assert first.process.wait(PATIENCE) == 0


def read(host, uri):
    response = host.request("resources/read", {"uri": uri})
    return (
        response["result"]["contents"][0]["text"].split()[0]
        if "result" in response
        else response["error"]["code"]
    )


def test_a_link_is_read_from_the_backend_that_gave_it_on_any_replica(sb, log):
    host, replica = sb.stdio().wait_indexed(), sb.serve().host()
    assert read(replica, "made://just-now") == -32602
    for backend in "b", "a":
        assert host.invoke(f"{backend}.link")["content"][0]["uri"] == "made://just-now"
        assert read(replica, "made://just-now") == backend


def test_replicas_on_postgresql_share_links_consent_and_cancellations(sb, log):
    sb.configure(
        {"a": library_server("a", log), "b": library_server("b", log, "modern")},
        governance={"destructive": "ask"},
    )
    with Postgres() as database:
        sb.store = database.url
        first, second = sb.serve(), sb.serve()
        second.host().wait_indexed()
        session = Session(first)
        post = session.post(rpc("tools/call", WORK, 7))
        assert next(post)["params"] == HALF
        session.serving = second
        session.post(rpc("notifications/cancelled", {"requestId": 7}, None)).status()
        assert list(post) == []

        for backend in "a", "b":
            first.host().invoke(f"{backend}.link")
            assert read(second.host(), "made://just-now") == backend

        call = modern(invocation("b.ask_and_erase", allow_destructive=True), ELICITS)
        call["requestState"] = first.host().request("tools/call", call)["result"]["requestState"]
        call["inputResponses"] = {"consent": {"action": "accept"}}
        assert "colour" in second.host().request("tools/call", call)["result"]["inputRequests"]
        assert "used before" in error_of(first.host().request("tools/call", call)["result"])
        assert first.stop() == second.stop() == 0


def test_resources_and_prompts_keep_to_the_scope(sb, log):
    ana, host = sb.stdio("--user", "ana").wait_indexed(), sb.stdio().wait_indexed()
    uris = [each["uri"] for each in host.request("resources/list")["result"]["resources"]]
    shared = ["test://static-text", "test://static-binary"]
    assert uris == [*shared, "a://own", *(f"switchboard:b:{uri}" for uri in shared), "b://own"]
    assert len(host.request("resources/templates/list")["result"]["resourceTemplates"]) == 4
    assert [read(host, uri) for uri in ("b://own", "shelf://b/x", "a://other", "c://own")] == [
        "b",
        "b",
        -32002,
        -32002,
    ]
    assert read(ana, "c://own") == read(ana, "switchboard:c:c://own") == "c"
    assert read(host, "switchboard:c:c://own") == -32002
    assert not [each for each in received(log, "resources/read") if each["params"]["uri"] != "a://other"]

    names = [each["name"] for each in host.request("prompts/list")["result"]["prompts"]]
    assert names == ["a.greet.warmly", "b.greet.warmly"]
    message = {"role": "user", "content": {"type": "text", "text": "b greet.warmly"}}
    assert host.request("prompts/get", {"name": names[1]})["result"] == {"messages": [message]}
    for unseen_or_ambiguous in "c.greet.warmly", "greet.warmly":
        assert host.request("prompts/get", {"name": unseen_or_ambiguous})["error"]["code"] == -32602
    completing = {"ref": {"type": "ref/prompt", "name": names[0]}, "argument": {"name": "x", "value": ""}}
    assert host.request("completion/complete", completing)["result"] == {"completion": {"values": []}}


def test_resources_of_one_name_are_all_readable(sb, log):
    host = sb.stdio().wait_indexed()

    def readers():
        listed = [each["uri"] for each in host.request("resources/list")["result"]["resources"]]
        return [read(host, uri) for uri in listed if uri.endswith("static-text")]

    assert readers() == ["a", "b"]
    host.invoke("b.link", {"uris": ["test://static-text"]})
    assert read(host, "test://static-text") == "b" and readers() == ["a", "b"]
    alias = "switchboard:b:test://template/7/data"
    (content,) = host.request("resources/read", {"uri": alias})["result"]["contents"]
    assert (content["uri"], content["text"]) == (alias, "b has test://template/7/data")


def test_listing_starts_no_stopped_backend_and_outlasts_a_stalled_one(sb, log):
    first = sb.stdio().wait_indexed()
    prompts = first.request("prompts/list")["result"]
    assert len(prompts["prompts"]) == 2
    starts = len(received(log, "initialize"))
    assert sb.stdio().request("prompts/list")["result"] == prompts
    assert len(received(log, "initialize")) == starts
    log.with_suffix(".log.stall").touch()
    assert first.request("prompts/list")["result"] == prompts


def test_completions_of_the_reference_server(sb):
    host = sb.configure({"e": reference_server("everything", "stdio")}).stdio()
    ref = {"type": "ref/prompt", "name": "e.completable-prompt"}
    result = host.request(
        "completion/complete", {"ref": ref, "argument": {"name": "department", "value": "E"}}
    )
    assert result["result"]["completion"]["values"] == ["Engineering"]


def test_hosts_hear_when_prompts_appear(sb):
    host, serving = sb.stdio(), sb.serve()
    assert host.request("prompts/list")["result"] == {"prompts": []}
    wanted = {"notifications": {"toolsListChanged": True, "promptsListChanged": True}}
    listen = Post(
        serving, rpc("subscriptions/listen", modern(wanted), "sub"), modern_headers("subscriptions/listen")
    )
    tag = {"_meta": {"io.modelcontextprotocol/subscriptionId": "sub"}}
    assert next(listen)["params"] == wanted | tag
    sb.configure({"a": library_server("a", sb.folder / "a.log")})
    assert next(listen) == rpc("notifications/prompts/list_changed", tag, None)
    assert host.incoming.get(timeout=PATIENCE)["method"] == "notifications/prompts/list_changed"
    assert serving.stop() == 0
    assert list(listen)[-1]["result"] == {"resultType": "complete"} | tag
