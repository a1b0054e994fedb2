"""`backup`, `restore` and `store copy`, as an operator uses them."""

import contextlib
import re
import shutil
import sqlite3

import pytest
from harness import eventually, scripted_server, tool
from harness.postgres import Postgres


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


def new_token(sb, user):
    return sb.run("token", "create", "--user", user).stdout.strip()


def accepts(serving, token):
    return serving.http("POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "ping"}, token).status != 401


def offered(host):
    return host.find_ids("get the weather forecast for a city")


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_restore_while_serving(sb, postgres, engine):
    if engine == "postgres":
        postgres.reset()
        sb.store = postgres.url
    weather = scripted_server([tool("get_forecast", "Get the weather forecast for a city")])
    sb.run("mcp", "add", "weather", "--", weather["command"], *weather["args"])
    ana, bo = new_token(sb, "ana"), new_token(sb, "bo")
    serving = sb.serve()
    host = serving.host(ana)
    eventually(lambda: offered(host))

    sb.run("backup", "store.bak")
    sb.run("mcp", "remove", "weather")
    sb.run("token", "revoke", bo.split("_")[1])
    eventually(lambda: not offered(host))

    report = sb.json("restore", "store.bak")
    assert (report["live_tokens"], report["kept_revoked"]) == (1, 1)
    eventually(lambda: offered(host) == ["weather.get_forecast"])
    assert not accepts(serving, bo)
    assert not accepts(serving, None)


def test_restore_on_a_new_machine_needs_the_key(install):
    old, new = install("old"), install("new")
    new_token(old, "ana")
    written = old.json("backup", old.folder / "store.bak")

    assert "SWITCHBOARD_KEY_FILE" in new.run("restore", written["file"], status=1).stderr
    assert not new.state_dir.exists()

    new.env["SWITCHBOARD_KEY_FILE"] = str(shutil.copy(written["key_file"], new.folder))
    assert "Tokens that work now: 1." in new.run("restore", written["file"]).stdout


def test_copy_into_postgres(sb, postgres):
    postgres.reset()
    token = new_token(sb, "ana")
    assert sb.json("store copy", postgres.url)["live_tokens"] == 1
    assert "already holds" in sb.run("store", "copy", postgres.url, status=1).stderr

    (sb.state_dir / "switchboard.db").unlink()
    sb.store = postgres.url
    serving = sb.serve()
    assert accepts(serving, token)
    assert not accepts(serving, None)


def test_mistakes_are_named(sb):
    assert "there is no store here" in sb.run("backup", "store.bak", status=1).stderr
    assert not sb.state_dir.exists()
    assert "not a usable backup" in sb.run("restore", sb.config, status=1).stderr
    sb.run("backup", status=2)

    new_token(sb, "ana")
    assert "is not a backup" in sb.run("backup", sb.config, status=1).stderr
    assert "postgresql://" in sb.run("store", "copy", "other.db", status=1).stderr


def gauge(serving, name):
    return re.search(rf"^switchboard_{name} (\d)", serving.admin("GET", "/metrics").text, re.MULTILINE)[1]


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_a_lost_store_is_reported_until_dealt_with(sb, postgres, engine):
    if engine == "postgres":
        postgres.reset()
        sb.store = postgres.url
    serving = sb.serve()
    token, leaked = new_token(sb, "ana"), new_token(sb, "bo")
    sb.run("backup", "nightly")
    sb.run("token", "revoke", leaked)
    assert gauge(serving, "store_lost") == "0"

    if engine == "postgres":
        postgres.reset()
    else:
        (sb.state_dir / "switchboard.db").unlink()
    assert not accepts(serving, None)
    assert "store accept" in sb.run("token", "list").stderr
    assert "another store" in sb.run("backup", "nightly", status=1).stderr
    eventually(lambda: "the store was lost" in sb.log())
    assert gauge(serving, "store_lost") == "1"
    assert not accepts(serving, None) and not accepts(sb.serve(), None)

    sb.run("store", "accept")
    assert gauge(serving, "store_lost") == "0"
    assert not sb.run("token", "list").stderr
    sb.run("restore", "nightly")
    assert accepts(serving, token) and not accepts(serving, leaked)
    sb.run("backup", "nightly")


def test_a_locked_store_is_reported(sb):
    serving = sb.serve()
    with contextlib.closing(sqlite3.connect(sb.state_dir / "switchboard.db", timeout=30)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        assert (gauge(serving, "store_up"), gauge(serving, "store_writable")) == ("1", "0")
    eventually(lambda: gauge(serving, "store_writable") == "1")
