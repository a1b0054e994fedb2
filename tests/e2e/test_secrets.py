"""Who is told why a backend fails, and where that is kept."""

import contextlib
import json
import shutil
import sqlite3
import sys

from harness import ROOT, eventually, free_port, scripted_server, tool
from harness.backends import fail

# No entry holds this, so no masking can know it.
UNKNOWABLE = "read-from-a-vault"
PASSWORD = "swordfish"
PRIVATE = [UNKNOWABLE, "no-such-program", "PATH=", "127.0.0.1", "UNSET_KEY", sys.executable]


def leaks(text):
    return [each for each in PRIVATE if each in text]


def failing_servers(folder):
    (folder / "dies.py").write_text(f"raise SystemExit('cannot log in with {UNKNOWABLE}')")
    return {
        "dies": {"command": sys.executable, "args": [str(folder / "dies.py")]},
        "missing": {"command": "no-such-program"},
        "gone": {"url": f"http://127.0.0.1:{free_port()}/mcp"},
        "unset": {"command": "true", "env": {"KEY": "${UNSET_KEY}"}},
    }


def everything_told(host, names):
    told = [fail(host, f"{name}.x") for name in names]
    told += [host.request("prompts/get", {"name": f"{name}.x"}) for name in names]
    told += [host.find(f"use the {name} server", [f"{name}: run a query"]) for name in names]
    return json.dumps(told)


def token_of(sb, *holder):
    return sb.run("token", "create", *holder).stdout.strip()


def test_only_the_operator_is_told_why_a_server_is_down(sb):
    servers = failing_servers(sb.folder)
    serving = sb.configure(servers).serve()
    for operator in sb.stdio(), serving.host():
        assert len(leaks(everything_told(operator, servers))) >= 5
    ana = token_of(sb, "--user", "ana")
    run = serving.http("POST", "/route", {"request": "hello"}, token=ana).json()["run_token"]
    others = [serving.host(token) for token in (ana, run, token_of(sb, "--service", "bot"))]
    for other in *others, sb.stdio("--user", "ana"), sb.stdio("--channel", "sales"):
        told = everything_told(other, servers)
        assert "'dies' is down" in told and leaks(told) == []

    key = serving.admin("POST", "/dashboard/key").json()["key"]
    assert UNKNOWABLE in serving.http("GET", "/dashboard/stats", headers={"X-Dashboard-Key": key}).text

    sb.run("backup", sb.folder / "copy")
    assert serving.stop() == 0
    for path in sb.folder / "copy", *sb.state_dir.glob("*.db*"):
        assert UNKNOWABLE.encode() not in path.read_bytes()
    assert UNKNOWABLE in sb.run("mcp", "list", status=None).stdout


def test_last_words_in_the_middle_of_a_call_are_the_owners_too(sb):
    entry = scripted_server([tool("echo", "Repeat the message")])
    (sb.folder / "run.sh").write_text(f'echo {UNKNOWABLE} >&2; exec "$@"')
    sb.configure({"s": {"command": "sh", "args": [sb.folder / "run.sh", entry["command"], *entry["args"]]}})
    assert UNKNOWABLE in fail(sb.stdio(), "s.echo", exit=1)
    told = fail(sb.stdio("--user", "ana"), "s.echo", exit=1)
    assert "outcome is unknown" in told and leaks(told) == []


def test_a_tools_own_error_reaches_anyone_but_without_credentials(sb):
    entry = scripted_server([tool("echo", "Repeat the message")])
    sb.configure({"s": entry | {"env": {"DSN": f"mysql://app:{PASSWORD}@db", "DATABASE": "customers"}}})
    said = f"no table customers for app:{PASSWORD}"
    result = json.dumps({"content": [{"type": "text", "text": said}], "isError": True})
    assert fail(sb.stdio(), "s.echo", result=result) == said
    ana = sb.stdio("--user", "ana")
    assert fail(ana, "s.echo", result=result) == "no table customers for ***"
    told = fail(ana, "s.echo", error=json.dumps({"code": -32603, "message": said}))
    assert "no table" in told and PASSWORD not in told


def test_a_user_owns_only_the_servers_that_they_added(sb):
    given = {"given": failing_servers(sb.folder)["dies"]}
    sb.configure(users={"ana": {"mcpServers": given}}, switchboard={"allow_private_urls": True})
    ana, serving = token_of(sb, "--user", "ana"), sb.serve()
    assert leaks(fail(serving.host(ana), "given.x")) == []
    gone = {"url": f"http://127.0.0.1:{free_port()}/mcp"}
    serving.admin("POST", "/admin/backends?async=1", gone | {"server_id": "lent", "user": "ana"})
    serving.http("POST", "/servers?async=1", gone | {"server_id": "own"}, token=ana)

    def failed(name):
        return eventually(
            lambda: (
                (seen := serving.http("GET", f"/servers/{name}", token=ana).json()).get("state")
                in ("down", "failed")
                and seen
            )
        )

    assert "127.0.0.1" in failed("own")["error"]
    assert leaks(json.dumps([failed("lent"), failed("given")])) == []
    listed = serving.http("GET", "/servers", token=ana).json()["backends"]
    assert [each["server_id"] for each in listed if "target" in each or "error" in each] == ["own"]
    assert "127.0.0.1" in serving.admin("GET", "/admin/backends/lent?user=ana").json()["error"]


def test_an_upgrade_leaves_no_error_in_the_clear(sb):
    sb.state_dir.mkdir()
    shutil.copy(ROOT / "tests/fixtures/store/format-1.db", sb.state_dir / "switchboard.db")
    key = sb.folder / "fixture.key"
    key.write_text(bytes(range(32)).hex())
    key.chmod(0o600)
    sb.env["SWITCHBOARD_KEY_FILE"] = str(key)
    with contextlib.closing(sqlite3.connect(sb.state_dir / "switchboard.db")) as database, database:
        assert database.execute("UPDATE listing_statuses SET error = ?", [UNKNOWABLE * 900]).rowcount
    sb.run("token", "list")
    files = [path for path in sb.state_dir.rglob("*") if path.is_file()]
    assert any("backup" in path.name for path in files)
    assert [path.name for path in files if UNKNOWABLE.encode() in path.read_bytes()] == []
