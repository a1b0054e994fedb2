"""Learning from use, through hosts and the `learning` commands."""

import contextlib
import sqlite3

from harness import eventually, scripted_server, tool
from harness.postgres import Postgres
from harness.wire import Session

# The router prefers the tool that says what the request says. These people mean the other one.
REQUEST = "get the weather forecast for Oslo"
USUAL = "desk.get_forecast"
WANTED = "desk.marine_outlook"
SERVERS = {
    "desk": scripted_server(
        [
            tool("get_forecast", "Get the weather forecast for a city"),
            tool("marine_outlook", "Wind and wave outlook for a harbour"),
            tool("list_invoices", "List the unpaid invoices of a company"),
        ]
    )
}


def correct(host, times=6, calling=None):
    for _ in range(times):
        host.find(REQUEST)
        assert not (calling or host).invoke(WANTED).get("isError")


def answers(host, tool_id):
    return eventually(lambda: host.find_ids(REQUEST) == [tool_id])


def found(sb, *options):
    answer = sb.json("find", REQUEST, "--explain", *options)
    return [offered["tool_id"] for offered in answer["tools"]]


def teach(sb, *options, times=6):
    host = sb.stdio(*options).wait_indexed()
    correct(host, times)
    host.process.stdin.close()
    assert host.process.wait() == 0


def test_advice_waits_for_proof_and_stays_with_its_tenant(sb):
    sb.configure(SERVERS)
    teach(sb, "--user", "ana", times=2)
    assert sb.json("learning show")[0]["state"] == "on trial"
    assert found(sb, "--user", "ana") == [USUAL]

    running = sb.stdio("--user", "ana").wait_indexed()
    teach(sb, "--user", "ana", times=4)
    answers(running, WANTED)
    assert running.find_ids("list the unpaid invoices") == ["desk.list_invoices"]
    assert running.find_ids("book me a flight to Rome") == []
    assert found(sb, "--user", "ana") == [WANTED]
    assert found(sb, "--user", "bo") == found(sb) == [USUAL]

    (ana,) = sb.json("learning show")
    assert (ana["user"], ana["state"], ana["served"], ana["with_text"]) == ("ana", "applied", 6, 0)
    assert ana["latest"][0] == {"tool_id": WANTED, "rejected": [USUAL]}
    assert "keep_requests" in sb.run("learning", "export", "out", "--user", "ana", status=1).stderr
    assert not any(b"Oslo" in path.read_bytes() for path in sb.state_dir.glob("*.db*"))

    sb.run("learning", "reset")
    assert sb.json("learning show")
    sb.run("user", "remove", "ana")
    answers(running, USUAL)
    assert sb.json("learning show") == []


def test_governance_and_the_switch_outrank_advice(sb):
    sb.configure(SERVERS)
    teach(sb)
    assert found(sb) == [WANTED]

    sb.configure(SERVERS, governance={"tools": {WANTED: {"hidden": True}}})
    assert "marine" not in sb.run("find", REQUEST, "--explain").stdout
    sb.configure(SERVERS, governance={"tools": {WANTED: {"pii": True}}})
    assert [(hit["tool_id"], hit["needs"]) for hit in sb.json("find", REQUEST)["tools"]] == [
        (WANTED, ["allow_pii"])
    ]
    sb.configure(SERVERS, governance={"tools": {WANTED: {"pii": True}}, "pii": "deny"})
    withheld = sb.json("find", REQUEST)
    assert withheld["tools"] == []
    assert "operator denies" in withheld["note"]
    sb.configure(SERVERS, governance={"tools": {USUAL: {"pii": True}}, "pii": "deny"})
    assert "operator denies" in sb.json("find", REQUEST)["note"]

    sb.configure(SERVERS, switchboard={"learning": False})
    teach(sb)
    assert found(sb) == [USUAL]
    assert [(tenant["state"], tenant["served"]) for tenant in sb.json("learning show")] == [("off", 6)]


def test_kept_text_is_exported_and_outlives_the_encoder(sb):
    sb.configure(SERVERS)
    teach(sb)
    sb.run("find", "what do they owe us", "--step", "desk: list unpaid invoices")
    sb.run("invoke", "desk.list_invoices")
    assert "desk: list unpaid invoices -> desk.list_invoices" in sb.run("learning", "show").stdout

    sb.run("learning", "export", "out")
    suite = ["out/catalog.json", "out/cases.jsonl"]
    assert [sb.json("eval", *suite)[key] for key in ("cases", "strict")] == [1, 1]
    assert sb.json("eval", *suite, "--bare")["cases"] == 7

    sb.query("UPDATE learning_examples SET encoder = 'older', vector = zeroblob(384)")
    sb.query("UPDATE learning_examples SET request = NULL WHERE is_step")
    assert found(sb) == [WANTED]
    assert sb.json("learning show")[0]["usable"] == 6

    sb.run("learning", "reset", "--all", "--user", "ana", status=2)
    sb.run("learning", "reset", "--all")
    assert found(sb) == [USUAL]


def test_sessions_do_not_label_each_other_and_a_locked_store_only_delays_learning(sb):
    serving = sb.configure(SERVERS).serve()
    one, other = (Session(serving).wait_indexed() for _ in range(2))
    (path,) = sb.state_dir.glob("*.db")
    one.invoke(USUAL)  # starts the backend, which writes its status
    with contextlib.closing(sqlite3.connect(path, timeout=60)) as database:
        database.execute("BEGIN IMMEDIATE")
        correct(one, times=2, calling=Session(serving))
        other.find("list the unpaid invoices")
        other.invoke("desk.list_invoices")
        eventually(lambda: "learning is held up" in sb.log())
    rows = "SELECT request, tool_id FROM learning_examples WHERE request != 'list files'"
    assert eventually(lambda: sb.query(rows)) == [("list the unpaid invoices", "desk.list_invoices")]


def test_replicas_share_a_conversation_and_what_it_teaches(sb):
    with Postgres() as postgres:
        sb.store = postgres.url
        sb.configure(SERVERS)
        token = sb.run("token", "create", "--user", "ana").stdout.strip()
        replicas = [sb.serve(), sb.serve()]
        searching, calling = (replica.host(token).wait_indexed() for replica in replicas)
        correct(searching, calling=calling)
        answers(searching, WANTED)
        answers(calling, WANTED)
        sb.run("learning", "reset", "--user", "ana")
        answers(calling, USUAL)
        assert [replica.stop() for replica in replicas] == [0, 0]


def test_a_tool_that_hosts_call_first_becomes_a_prerequisite(sb):
    def reasons():
        return {each["tool_id"]: each["why"] for each in host.find(REQUEST).get("alternatives", [])}

    host = sb.configure(SERVERS).stdio().wait_indexed()
    habit = f"usually called before {USUAL}"
    assert habit not in reasons().values()
    for _ in range(3):
        host.find("list the unpaid invoices")
        host.invoke("desk.list_invoices")
        host.find(REQUEST)
        host.invoke(USUAL)
    eventually(lambda: reasons().get("desk.list_invoices") == habit)
    assert host.find_ids(REQUEST) == [USUAL]
