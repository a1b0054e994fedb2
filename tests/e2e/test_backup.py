"""`backup`, `restore` and `store copy`, as an operator uses them."""

import shutil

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
