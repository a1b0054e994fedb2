"""Secrets change while calls go on: a backend's key, a `${file:}`, and the sealing key."""

import contextlib
import json
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ROOT, eventually, scripted_server, tool
from harness.backends import succeed
from harness.fake_http import FakeHttp
from harness.keyed import keyed_backend
from harness.postgres import Postgres
from harness.wire import Session

KEYS = [f"key-number-{number}" for number in range(8)]


@pytest.fixture
def crm():
    with FakeHttp(keyed_backend(set(KEYS), "X-Key")) as server:
        server.form = {
            "server_id": "crm",
            "url": f"{server.url}/mcp",
            "auth_header": "X-Key",
            "auth_value": KEYS[0],
        }
        yield server


@contextlib.contextmanager
def unbroken_calls(*hosts):
    """Fails if a call or a search fails before the block ends."""
    done = threading.Event()

    def keep_calling(host, sleep):
        while not done.is_set():
            assert succeed(host, "crm.whoami", sleep=sleep) in KEYS
            assert not sleep or host.find_ids("say which account is in use") == ["crm.whoami"]

    with ThreadPoolExecutor(8) as pool:
        callers = [pool.submit(keep_calling, host, sleep) for host in hosts for sleep in (0, 0.05)]
        try:
            yield
        finally:
            done.set()
        for caller in callers:
            caller.result()


def test_a_key_is_changed_in_place(sb, crm):
    first, second = sb.serve(), sb.serve()
    assert first.admin("POST", "/admin/backends", crm.form).status == 201
    here, there = first.host(), second.host()
    eventually(lambda: there.find_ids("say which account is in use"))
    with unbroken_calls(here, there):
        for number, key in enumerate(KEYS[1:]):
            body = (crm.form if number % 2 else {}) | {"auth_value": key}
            changed = first.admin("PUT", "/admin/backends/crm", body)
            assert (changed.status, succeed(here, "crm.whoami")) == (200, key) and key not in changed.text
            eventually(lambda key=key: succeed(there, "crm.whoami") == key)
        refused = first.admin("PUT", "/admin/backends/crm", {"auth_value": "mistyped"})
        assert refused.status == 502 and "was not changed" in refused.text
    assert succeed(here, "crm.whoami") == KEYS[-1]
    changes = first.admin("GET", "/admin/audit?action=backend.change&outcome=ok").json()["records"]
    assert len(changes) == len(KEYS) - 1

    with FakeHttp(keyed_backend({None})) as elsewhere:
        first.admin("PUT", "/admin/backends/crm", {"url": f"{elsewhere.url}/mcp"})
        assert elsewhere.requests and not any(request.headers["X-Key"] for request in elsewhere.requests)


def test_what_a_change_may_not_do(sb, crm):
    sb.configure({"filed": scripted_server([tool("a", "A tool")])})
    sb.env["ROUTERS_OWN"] = KEYS[1]
    sb.run("mcp", "add", "crm", crm.form["url"], "--header", f"X-Key: {KEYS[0]}")
    serving = sb.serve()
    for name, body, status in [
        ("none", {"auth_value": "x"}, 404),
        ("filed", {"auth_value": "x"}, 409),
        ("crm", {}, 400),
        ("crm", {"auth_value": ""}, 400),
        ("crm", {"server_id": "other", "auth_value": "x"}, 400),
        ("crm", {"auth_value": "a\r\nX-More: b"}, 400),
        ("crm", {"auth_value": "${ROUTERS_OWN}"}, 400),
        ("crm", {"headers": {"x-key": "${ROUTERS_OWN}"}}, 400),
        ("crm", {"url": crm.form["url"] + "?${ROUTERS_OWN}"}, 409),
        ("crm", {"env": {"A": "b"}}, 403),
        ("crm", {"agents": ["no such preset"]}, 400),
        ("crm", {"headers": {"x-key": KEYS[2]}}, 200),
    ]:
        assert serving.admin("PUT", f"/admin/backends/{name}", body).status == status, body
    assert succeed(serving.host(), "crm.whoami") == KEYS[2]


def test_the_sealing_key_is_rotated_under_running_replicas(install, crm):
    a, b = install("a"), install("b")
    with Postgres() as postgres:
        a.store = b.store = postgres.url
        token = a.json("token create", "--user", "ana")["token"]
        b.state_dir.mkdir()
        shutil.copy(a.state_dir / "sealing.key", b.state_dir)
        first, second = a.serve(), b.serve()
        assert first.admin("POST", "/admin/backends", crm.form).status == 201
        eventually(lambda: second.host(token).find_ids("say which account is in use"))
        run = second.http("POST", "/route", {"request": "who am I?"}, token).json()["run_token"]
        session = Session(second, token=token)

        with unbroken_calls(first.host(token), second.host(token)):
            shutil.copy(a.json("key rotate", "--prepare")["next_key_file"], b.state_dir)
            assert a.json("key rotate")["resealed"] >= 1
            eventually(lambda: second.host(run).post("ping").status == 401)
            assert second.admin("PUT", "/admin/backends/crm", {"auth_value": KEYS[1]}).status == 200
        assert "result" in session.request("ping")
        assert first.stop() == second.stop() == 0

        assert (a.state_dir / "sealing.key").read_text() == (b.state_dir / "sealing.key").read_text()
        (retired,) = b.state_dir.glob("sealing.key.*")
        retired.unlink()
        assert KEYS[1] in json.dumps(b.json("invoke", "crm.whoami"))


def test_a_store_of_format_1_is_rotated_and_restored_whole(sb):
    """With a kept result in it, which outlasts both, though no backup holds it."""
    released = ROOT / "tests/fixtures/store/format-1.db"
    sb.state_dir.mkdir()
    shutil.copy(released, sb.state_dir / "switchboard.db")
    (sb.state_dir / "sealing.key").write_text(bytes(range(32)).hex())
    (sb.state_dir / "sealing.key").chmod(0o600)

    def originals():
        """Each entry is read, and so unsealed."""
        backends = [sb.json("mcp list", *who)["backends"] for who in ([], ["--user", "ana"])]
        known = [
            (each["server_id"], each["target"])
            for each in backends[0] + backends[1]
            if each["server_id"] != "notebook"
        ]
        return known, sb.json("token list")

    before = originals()
    assert {name for name, _ in before[0]} == {"lake", "notes"}
    sb.configure({"notebook": scripted_server([tool("read", "Read a note")])})
    kept = sb.json("invoke", "notebook.read", '{"note": "a needle"}', "--keep")["structuredContent"]
    query = json.dumps({"handle": kept["handle"], "grep": "needle"})

    sb.run("key", "rotate")
    (retired,) = sb.state_dir.glob("sealing.key.retired-*")
    aside = retired.rename(sb.folder / "aside")
    assert originals() == before and "a needle" in sb.run("invoke", "query_result", query).stdout
    sb.run("backup", "now.bak")
    with contextlib.closing(sqlite3.connect(sb.folder / "now.bak")) as backup:
        assert backup.execute("SELECT name FROM parcels WHERE kind = 'result'").fetchall() == []
    assert sb.query("SELECT name FROM parcels WHERE kind = 'result'")

    shutil.copy(released, sb.folder / "released.bak")
    assert "sealing key" in sb.run("restore", "released.bak", status=1).stderr
    aside.rename(retired)
    sb.run("restore", "released.bak")
    retired.unlink()
    assert originals() == before and "a needle" in sb.run("invoke", "query_result", query).stdout
    actions = [json.loads(line)["action"] for line in sb.run("audit", "--json").stdout.splitlines()]
    assert actions == ["key.rotate", "store.restore"]
