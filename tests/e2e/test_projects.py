"""Projects that share a store never see or learn from each other's requests."""

import json
import subprocess

import pytest
from harness import eventually, scripted_server, tool
from harness.postgres import Postgres
from harness.support import BINARY

REQUEST = "get the weather forecast for Oslo"
USUAL, WANTED = "desk.get_forecast", "desk.marine_outlook"
DESK = scripted_server(
    [
        tool("get_forecast", "Get the weather forecast for a city"),
        tool("marine_outlook", "Wind and wave outlook for a harbour"),
    ]
)


def teach(host):
    for _ in range(6):
        host.find(REQUEST)
        host.invoke(WANTED)
    host.find("knit a secret merger plan")
    eventually(lambda: host.find_ids(REQUEST) == [WANTED])


def stats(serving):
    return json.dumps(serving.admin("GET", "/admin/stats").json())


def test_each_config_is_a_project(install):
    a, b = install("a").configure({"desk": DESK}), install("b").configure({"desk": DESK})
    b.state_dir = a.state_dir
    serving = a.serve()
    teach(serving.host().wait_indexed())
    assert "merger" in stats(serving)

    other = b.serve()
    assert other.host().wait_indexed().find_ids(REQUEST) == [USUAL]
    assert "merger" not in stats(other)
    assert b.json("learning show") == []
    b.run("learning", "export", "out", status=1)
    b.run("learning", "reset")

    # The config decides, wherever the command is run.
    b.config = a.config
    assert b.json("learning show")[0]["state"] == "applied"


def test_folders_split_the_users_own_config(sb):
    home = sb.folder / "home"
    for folder in (".config/switchboard", "one/.git", "one/src", "two/.git", "own", "plain", "other"):
        (home / folder).mkdir(parents=True)
    (home / ".config/switchboard/config.json").write_text(json.dumps({"mcpServers": {"desk": DESK}}))
    cache = sb.env.get("XDG_CACHE_HOME") or sb.env["HOME"] + "/.cache"
    env = {**sb.env, "HOME": str(home), "XDG_CONFIG_HOME": str(home / ".config"), "XDG_CACHE_HOME": cache}

    def run(folder, *args, tail=()):
        argv = [BINARY, *args, "--state-dir", sb.state_dir, *tail]
        return subprocess.run(
            argv, cwd=home / folder, env=env, check=True, capture_output=True, text=True
        ).stdout

    def learn(folder, city):
        run(folder, "find", f"get the weather forecast for {city}")
        run(folder, "invoke", USUAL)

    def seen(folder):
        shown = run(folder, "learning", "show")
        return [city for city in ("Oslo", "Lima", "Rome") if city in shown]

    run("own", "mcp", "add", "extra", "--project", "--no-check", tail=["--", "true"])
    learn("one/src", "Oslo")
    learn("own", "Lima")
    learn("plain", "Rome")
    assert [seen(folder) for folder in ("one", "own", "plain")] == [["Oslo"], ["Lima"], ["Rome"]]
    assert [seen(folder) for folder in ("two", "other", ".")] == [[], [], []]


@pytest.mark.parametrize("same_servers", [True, False])
def test_replicas_are_known_by_their_servers(install, same_servers):
    with Postgres() as postgres:
        a = install("a").configure({"desk": DESK})
        b = install("b").configure({"desk": DESK if same_servers else {**DESK, "env": {"DB": "b"}}})
        a.store = b.store = postgres.url
        b.env["SWITCHBOARD_KEY_FILE"] = str(a.state_dir / "sealing.key")
        first, second = a.serve(), b.serve()
        first.host().wait_indexed().find("knit a secret merger plan")
        assert "merger" in stats(first)
        assert ("merger" in stats(second)) == same_servers
        assert first.stop() == second.stop() == 0
