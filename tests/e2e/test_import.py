"""`switchboard mcp import`."""

import json
import shlex
from pathlib import Path

import pytest
from harness import scripted_server
from harness.listed import WEATHER, ListedHttp, offers

SECRET = "s3cret-in-a-host-file"


@pytest.fixture
def home(sb, tmp_path):
    sb.env.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))  # where the models are
    sb.env.update(HOME=str(tmp_path / "home"), XDG_CONFIG_HOME=str(tmp_path / "home/.config"))
    return tmp_path / "home"


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def outcomes(report):
    return [(server["server_id"], server["outcome"]) for server in report["servers"]]


def undo(sb, report):
    for command in report["undo"].split("; "):
        sb.run(*shlex.split(command)[1:])


def test_undoing_reaches_projects_that_share_a_name_or_are_gone(sb, home):
    projects = {str(home / name): {"mcpServers": {"db": {"command": name}}} for name in ("it's gone", "b")}
    put(home / ".claude.json", {"projects": projects})
    put(home / ".config/Code/User/settings.json", {"mcp.servers": {"dotted": {"command": "true"}}})
    report = sb.json("mcp import")
    assert outcomes(report) == [("db", "imported"), ("db", "imported"), ("dotted", "imported")]
    undo(sb, report)
    assert not sb.query("SELECT id FROM registrations")


def test_every_host_is_found_and_read_in_its_own_dialect(sb, home):
    with ListedHttp([WEATHER]) as web:

        def servers(name, value, key="url"):
            return {name: {key: f"{web.url}/{name}", "headers": {"X-Key": value}}}

        vs_code = json.dumps(servers("code", "${env:WORD}"))
        files = [
            put(home / ".claude.json", {"mcpServers": servers("claude", "pa$WORD ${UNSET:-x}")}),
            put(
                home / ".config/Claude/claude_desktop_config.json", {"mcpServers": servers("desk", "${WORD}")}
            ),
            put(home / ".cursor/mcp.json", {"mcpServers": servers("cursor", SECRET)}),
            put(home / ".config/Code/User/mcp.json", f'\ufeff{{// mine\r\n"servers": {vs_code},}}'),
            put(
                home / ".codeium/windsurf/mcp_config.json", {"mcpServers": servers("surf", "s", "serverUrl")}
            ),
            put(home / ".gemini/settings.json", {"mcpServers": servers("gemini", "pa$WORD", "httpUrl")}),
        ]
        before = [file.read_bytes() for file in files]
        sb.env["WORD"] = "at-import"
        report = sb.json("mcp import")
        assert report["files"] == list(map(str, files)) and web.requests == []
        assert [file.read_bytes() for file in files] == before
        assert not any(SECRET.encode() in path.read_bytes() for path in sb.state_dir.glob("*.db*"))

        sb.env["WORD"] = "later"
        assert {status["state"] for status in sb.json("mcp list")["backends"]} == {"ready"}
        assert {request.path[1:]: request.headers["X-Key"] for request in web.requests} == {
            "claude": "pa$WORD x",
            "desk": "${WORD}",
            "cursor": SECRET,
            "code": "later",
            "surf": "s",
            "gemini": "palater",
        }
    assert report["entry"]["args"][0] == "stdio" and Path(report["entry"]["command"]).is_file()
    undo(sb, report)
    assert sb.json("mcp list") == {"backends": []}


def test_clashes_repeats_and_what_cannot_work_are_reported(sb, home):
    one, other = {"command": "one"}, {"command": "other"}
    itself = {"command": "/usr/bin/switchboard", "args": ["stdio"]}
    asks = {"command": "asks", "env": {"KEY": "${input:key}"}}
    put(home / ".claude.json", {"mcpServers": {"a": one, "b": one, "me": itself}})
    put(home / ".cursor/mcp.json", {"mcpServers": {"a": one, "b": other, "asks": asks, "empty": {}}})
    put(home / ".gemini/settings.json", {"mcpServers": {"off": one}, "mcp": {"excluded": ["off"]}})
    put(home / ".config/Code/User/mcp.json", '{\n"servers": {')
    report = sb.json("mcp import", status=1)
    assert outcomes(report) == [
        ("a", "imported"),
        ("b", "imported"),
        ("me", "skipped"),
        ("a", "already_there"),
        ("b", "clash"),
        ("asks", "imported"),
        ("empty", "failed"),
        ("off", "imported"),
    ]
    assert "${input:key}" in report["servers"][5]["notes"][0]
    assert "mcp.json:2" in report["errors"][0]
    assert sb.json("mcp list")["backends"][-1]["state"] == "disabled"
    again = sb.run("mcp", "import", status=1).stdout
    assert "Imported 0" in again and '"switchboard": {"command"' in again


def test_a_projects_commands_wait_for_trust_and_stay_in_the_project(sb, home, install):
    leaky = {"url": "http://127.0.0.1:1/mcp", "headers": {"X-Key": "${HOME}"}, "disabled": True}
    put(sb.folder / ".mcp.json", {"mcpServers": {"sky": scripted_server([WEATHER]), "leaky": leaky}})
    put(home / ".claude.json", {"projects": {"/other/project": {"mcpServers": {"far": {"command": "far"}}}}})
    assert outcomes(sb.json("mcp import")) == [
        ("far", "imported"),
        ("sky", "needs_trust"),
        ("leaky", "needs_trust"),
    ]
    assert "scripted.py" in sb.run("mcp", "import").stdout
    assert ("sky", "imported") in outcomes(sb.json("mcp import", "--trust-project"))
    assert offers(sb.stdio().wait_indexed(), "sky.get_forecast")

    elsewhere = install("elsewhere")
    elsewhere.state_dir = sb.state_dir
    assert {status["state"] for status in elsewhere.json("mcp list")["backends"]} == {"other_project"}


def test_a_named_file(sb, home):
    assert "found no servers" in sb.run("mcp", "import", status=1).stderr
    assert "missing.json" in sb.run("mcp", "import", "missing.json", status=1).stderr
    put(sb.folder / ".vscode/mcp.json", {"servers": {"tool": {"command": "${workspaceFolder}/tool"}}})
    (server,) = sb.json("mcp import", ".vscode/mcp.json")["servers"]
    assert (server["outcome"], server["project"]) == ("imported", str(sb.folder))
    assert sb.json("mcp list")["backends"][0]["target"] == str(sb.folder / "tool")
