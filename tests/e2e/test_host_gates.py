"""Governance as a caller meets it: flags, denial, and consent in both eras."""

import json
import os
import pty
import subprocess

import pytest
from harness import scripted_server, tool
from harness.support import PATIENCE
from harness.wire import (
    ELICITS,
    Session,
    error_of,
    invocation,
    library_server,
    modern,
    received,
    rpc,
    text_of,
)

TOOLS = [
    tool("wipe", "Delete every file on the disk", annotations={"destructiveHint": True}),
    tool("people", "List the employees' contact records"),
    tool("note", "Add a note", read_only=False),
    tool("secret", "Show the hidden thing"),
]
WIPE = invocation("s.wipe", {"disk": "sda"}, allow_destructive=True)
ACCEPT = {"action": "accept", "content": {}}


@pytest.fixture
def governed(sb):
    """Configures the gates, and gives a function that lists the calls that have reached the backend."""
    log = sb.folder / "backend.log"

    def configure(**gates):
        tools = {"s.people": {"pii": True}, "s.secret": {"hidden": True}}
        sb.configure({"s": scripted_server(TOOLS, log=log)}, governance={"tools": tools, **gates})
        return lambda: [call["params"]["name"] for call in received(log, "tools/call")]

    return configure


def test_flags_guard_invoke_and_not_search(sb, governed):
    calls = governed()
    host = sb.stdio().wait_indexed()
    assert "allow_destructive" in error_of(host.invoke("s.wipe", {"allow_destructive": True}, allow_pii=True))
    assert "allow_pii" in error_of(host.call("invoke_read", tool_id="s.people"))
    for name in "wipe", "note":
        assert "not read-only" in error_of(
            host.call("invoke_read", tool_id=f"s.{name}", allow_destructive=True)
        )
    assert "no tool" in error_of(host.invoke("s.secret"))
    assert "s.secret" not in error_of(host.invoke("s.secrett")).replace("s.secrett", "")
    assert host.find_ids(TOOLS[0]["description"]) == ["s.wipe"]
    assert calls() == []
    host.invoke("s.wipe", allow_destructive=True)
    host.call("invoke_read", tool_id="s.people", allow_pii=True)
    assert calls() == ["wipe", "people"]


def test_no_flag_overrides_deny_and_allow_needs_none(sb, governed):
    calls = governed(destructive="deny", pii="allow")
    host = sb.stdio()
    assert "operator denies" in error_of(host.invoke("s.wipe", allow_destructive=True))
    host.invoke("s.people")
    assert calls() == ["people"]


def test_ask_refuses_where_nobody_can_be_asked(sb, governed):
    calls = governed(destructive="ask")
    host = sb.stdio(capabilities={"elicitation": {"url": {}}})
    for params in WIPE, modern(WIPE):
        assert "cannot ask" in error_of(host.request("tools/call", params)["result"])
    assert "cannot ask" in sb.run("invoke", "s.wipe", "--allow-destructive", status=1).stderr
    assert calls() == []


def test_ask_in_the_legacy_era(sb, governed):
    calls = governed(destructive="ask")
    host = sb.stdio(capabilities=ELICITS)
    answers = [{"result": {"action": "decline"}}, {"result": {"action": "cancel"}}, {"error": {"code": 1}}]
    for answer in [*answers, {"result": ACCEPT}]:
        assert calls() == []
        number = host.begin("tools/call", WIPE)
        question = host.incoming.get(timeout=PATIENCE)
        assert "s.wipe" in question["params"]["message"] and "sda" in question["params"]["message"]
        host.send({"jsonrpc": "2.0", "id": question["id"], **answer})
        assert json.loads(host.reply_text(number))["result"].get("isError", False) == (answer in answers)
    assert calls() == ["wipe"]


def test_only_its_own_session_answers_a_question_through_any_replica(sb, governed):
    calls = governed(destructive="ask")
    first, second = sb.serve(), sb.serve()
    session = Session(first, capabilities=ELICITS)
    post = session.post(rpc("tools/call", WIPE))
    answer = {"jsonrpc": "2.0", "id": next(post)["id"]}
    assert Session(first).post(answer | {"result": {"action": "decline"}}).status() == 202
    session.serving = second
    assert session.post(answer | {"result": ACCEPT}).status() == 202
    assert not next(post)["result"].get("isError") and calls() == ["wipe"]


def test_ask_in_the_modern_era(sb, governed):
    calls = governed(destructive="ask")
    host, replica, other_user = sb.stdio(), sb.stdio(), sb.stdio("--user", "bo")

    def call(on, params=WIPE, **retry):
        return on.request("tools/call", modern(params | retry, ELICITS))["result"]

    asked = call(host)
    (key,) = asked["inputRequests"]
    retry = {"requestState": asked["requestState"], "inputResponses": {key: ACCEPT}}
    assert call(host, inputResponses={key: ACCEPT})["resultType"] == "input_required"
    assert "another call" in error_of(
        call(host, invocation("s.wipe", {"disk": "sdb"}, allow_destructive=True), **retry)
    )
    assert "another call" in error_of(call(other_user, **retry))
    assert "another call" in error_of(call(host, **retry | {"requestState": "A" + asked["requestState"][1:]}))
    declined = {"requestState": call(host)["requestState"], "inputResponses": {key: {"action": "decline"}}}
    assert "declined" in error_of(call(host, **declined))
    assert "used before" in error_of(call(host, **declined | {"inputResponses": {key: ACCEPT}}))
    assert calls() == []
    assert "requestState" not in text_of(call(replica, **retry))
    assert "used before" in error_of(call(host, **retry))
    assert calls() == ["wipe"]


def test_consent_lasts_through_the_backends_own_questions(sb):
    sb.configure(
        {"lib": library_server("lib", sb.folder / "log", "modern")}, governance={"destructive": "ask"}
    )
    host = sb.stdio()
    params = invocation("lib.ask_and_erase", allow_destructive=True)
    asked = []
    while (result := host.request("tools/call", modern(params, ELICITS))["result"]).get("inputRequests"):
        asked += result["inputRequests"]
        params |= {"requestState": result["requestState"], "inputResponses": {asked[-1]: ACCEPT}}
        assert len(asked) <= 2
    assert asked == ["consent", "colour"] and json.loads(text_of(result)) == ["mine", {"colour": ACCEPT}]
    assert "used before" in error_of(host.request("tools/call", modern(params, ELICITS))["result"])


@pytest.mark.parametrize(("typed", "made"), [(b"y\n", ["wipe"]), (b"\n", [])])
def test_ask_on_a_terminal(sb, governed, typed, made):
    calls = governed(destructive="ask")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    argv = sb.argv("invoke", "s.wipe", "--allow-destructive")
    done = subprocess.run(argv, stdin=terminal, capture_output=True, env=sb.env, timeout=PATIENCE)
    os.close(keyboard)
    os.close(terminal)
    assert b"Allow s.wipe?" in done.stderr and calls() == made and done.returncode == (not made)
