"""The audit log: what it holds, what it never holds, and that it loses nothing."""

import contextlib
import json
import re
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor

from harness import eventually, reference_server, scripted_server, tool
from harness.backends import json_lines
from harness.fake_http import FakeHttp
from harness.keyed import keyed_backend
from harness.postgres import Postgres
from harness.support import PATIENCE

KEY = "k3y-0f-the-backend"
TOOLS = [tool("look", "Look at a disk"), tool("wipe", "Wipe a disk", annotations={"destructiveHint": True})]


def records(sb, *filters):
    return [json.loads(line) for line in sb.run("audit", "--json", *filters).stdout.splitlines()]


def brief(found, *members):
    return [tuple(record.get(member) for member in members) for record in found]


def configure(sb, log=None, **sections):
    disks = scripted_server(TOOLS, **({"log": log} if log else {})) | {"env": {"API_KEY": KEY}}
    sb.configure({"disks": disks}, **sections)


def calls_in(log):
    return [message for message in json_lines(log) if message.get("method") == "tools/call"]


def test_calls_refusals_and_changes(sb):
    configure(sb, governance={"destructive": "deny"})
    ana = sb.json("token create", "--user", "ana")
    serving = sb.serve()
    host = serving.host(ana["token"])
    host.invoke("disks.look", {"path": "private-argument", "result": '{"content":[],"x":"private-result"}'})
    host.call("invoke_read", tool_id="disks.look", args={"error": '{"code":1,"message":"private-error"}'})
    host.invoke("disks.wipe", allow_destructive=True)
    host.invoke("disks.\x1b[2Jnone")
    host.find("private request")
    with FakeHttp(keyed_backend({KEY})) as remote:
        form = {"server_id": "crm", "url": f"{remote.url}/mcp", "auth_value": KEY}
        assert serving.admin("POST", "/admin/backends", form | {"auth_value": "wrong"}).status == 502
        assert serving.admin("POST", "/admin/backends", form).status == 201
        assert serving.admin("DELETE", "/admin/backends/crm").status == 200
    sb.run("token", "revoke", ana["token"])
    sb.run("user", "remove", "ana")

    calls = records(sb, "--actor", "ana", "--action", "call")
    assert brief(calls, "target", "outcome") == [
        ("disks.look", "ok"),
        ("disks.look", "tool_error"),
        ("disks.wipe", "withheld"),
        ("disks.\x1b[2Jnone", "unknown"),
    ]
    assert set(brief(calls, "actor_kind", "token_id", "address")) == {("user", ana["id"], "127.0.0.1")}
    assert calls[0]["duration_ms"] > 0 and "disks.wipe" in calls[2]["reason"]
    assert [call["details"] for call in calls[1:3]] == [
        {"via": "invoke_read"},
        {"via": "invoke", "allow_destructive": True},
    ]
    assert sorted(brief(records(sb, "--target", "crm"), "action", "outcome", "actor_kind")) == [
        ("backend.add", "failed", "admin"),
        ("backend.add", "ok", "admin"),
        ("backend.remove", "ok", "admin"),
    ]
    commands = [record for record in records(sb) if record["actor_kind"] == "command"]
    assert brief(commands, "action", "target") == [
        ("token.create", ana["id"]),
        ("token.revoke", ana["id"]),
        ("user.remove", "ana"),
    ]
    everything, table = json.dumps(records(sb)), sb.run("audit").stdout
    assert not re.search(f"private|{KEY}|{ana['token']}", everything + table)
    assert re.search(r"ana +call +withheld +disks.wipe", table) and "\x1b" not in table

    whole, pages, query = records(sb), [], "limit=3"
    while query:
        page = serving.admin("GET", f"/admin/audit?{query}").json()
        pages += page["records"]
        query = "next" in page and f"limit=3&before={page['next']}"
    assert pages == whole[::-1] and records(sb, "--last", "4") == whole[-4:]
    lines = serving.admin("GET", f"/admin/audit?after={whole[1]['seq']}&limit=2&format=jsonl")
    assert [json.loads(line) for line in lines.text.splitlines()] == whole[2:4]
    assert int(lines.headers["X-Next"]) == whole[3]["seq"]
    assert records(sb, "--since", "1h") == whole and records(sb, "--until", "2020-01-01") == []
    assert serving.http("GET", "/admin/audit").status == 401
    for bad in ("limit=0", "since=yesterday", "after=x", "format=csv"):
        refusal = serving.admin("GET", f"/admin/audit?{bad}")
        assert refusal.status == 400 and bad.split("=")[0] in refusal.text


def test_stdio_records_only_if_told_to_and_arguments_lose_their_secrets(sb):
    configure(sb)
    sb.run("invoke", "disks.look")
    assert records(sb) == []

    servers = json.loads(sb.config.read_text())["mcpServers"] | {"all": reference_server("everything")}
    sb.configure(
        servers, switchboard={"audit": True, "audit_arguments": True}, governance={"destructive": "ask"}
    )
    host = sb.stdio("--user", "ana", capabilities={"elicitation": {}})
    deep = json.loads("[" * 100 + "]" * 100)
    args = {
        "key": "OPS-7",
        "in": [{"Password": 1234}],
        "db": "pg://u:hunter2@h/d",
        "say": f"a {KEY}",
        "deep": deep,
    }
    host.invoke("disks.look", args | {"big": "x" * 9000})
    for action in ("decline", "accept"):
        arguments = {"tool_id": "disks.wipe", "args": {}, "allow_destructive": True}
        number = host.begin("tools/call", {"name": "invoke", "arguments": arguments})
        while (question := host.incoming.get(timeout=PATIENCE)).get("method") != "elicitation/create":
            pass
        host.send({"jsonrpc": "2.0", "id": question["id"], "result": {"action": action}})
        host.reply_text(number)
    uri = eventually(lambda: host.request("resources/list")["result"]["resources"])[0]["uri"]
    assert "result" in host.request("resources/read", {"uri": uri})

    first, *rest = records(sb, "--actor", "ana")
    assert first["arguments"] | {"deep": None} == {
        "key": "OPS-7",
        "in": [{"Password": "***"}],
        "db": "pg://***@h/d",
        "say": "a ***",
        "deep": None,
        "big": "[9002 bytes]",
    }
    assert brief(rest, "action", "outcome") == [
        ("consent", "declined"),
        ("call", "withheld"),
        ("consent", "granted"),
        ("call", "ok"),
        ("resource.read", "ok"),
    ]

    sb.configure({"disks": servers["disks"] | {"env": {}}}, switchboard={"audit": False})
    eventually(lambda: records(sb, "--action", "backend.remove"))
    assert brief(records(sb, "--last", "3"), "action", "target") == [
        ("config.reload", None),
        ("backend.change", "disks"),
        ("backend.remove", "all"),
    ]


def test_records_outlast_an_outage_and_a_kill(sb):
    log = sb.folder / "received"
    configure(sb, log)
    with Postgres() as postgres, ThreadPoolExecutor() as pool:
        sb.store = postgres.url
        serving = sb.serve()
        host = serving.host().wait_indexed()
        host.invoke("disks.look")
        postgres.stop()
        assert not any(host.invoke("disks.look").get("isError") for _ in range(20))
        eventually(lambda: "switchboard_audit_held_up 1" in serving.admin("GET", "/metrics").text)
        pool.submit(host.invoke, "disks.look", {"sleep": 5})
        eventually(lambda: len(calls_in(log)) == 22)
        serving.process.kill()
        postgres.start()

        again = sb.serve()
        eventually(lambda: not list(sb.state_dir.glob("audit*/*")))
        assert [record["outcome"] for record in records(sb, "--action", "call")] == ["ok"] * 21 + ["started"]
        assert again.stop() == 0


def test_a_router_that_stops_waits_for_its_turn_to_store_its_records(sb):
    configure(sb)
    serving = sb.serve()
    host = serving.host().wait_indexed()
    with contextlib.closing(sqlite3.connect(sb.state_dir / "switchboard.db", timeout=30)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        host.invoke("disks.look")
        eventually(lambda: "audit records are waiting" in sb.log())
        serving.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            serving.process.wait(2)
    assert serving.process.wait(PATIENCE) == 0
    assert sb.query("SELECT outcome FROM audit_log WHERE action = 'call'") == [("ok",)]


def test_a_call_that_cannot_be_recorded_is_not_made(sb):
    log = sb.folder / "received"
    configure(sb, log, switchboard={"audit_retention_days": 1})
    sb.run("token", "list")
    sb.query("INSERT INTO audit_log (id, seq, at, action, outcome) VALUES ('expired', 1, 1, 'call', 'ok')")
    (sb.state_dir / "audit").write_text("in the way of the journal")
    host = sb.serve().host().wait_indexed()
    assert not host.invoke("disks.look").get("isError")
    eventually(lambda: len(records(sb, "--action", "call")) == 1)

    with contextlib.closing(sqlite3.connect(sb.state_dir / "switchboard.db", timeout=30)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        assert "audit log" in host.invoke("disks.look")["content"][0]["text"]
    assert len(calls_in(log)) == 1
