"""`switchboard mcp import`, and the rules that hosts keep outside their entries."""

import json
import shlex
from pathlib import Path

import pytest
from harness import eventually, scripted_server, tool
from harness.backends import fail, works
from harness.listed import WEATHER, ListedHttp, offers

SECRET = "s3cret-in-a-host-file"


@pytest.fixture
def home(sb, tmp_path):
    sb.env.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))  # where the models are
    for name in (
        "CLAUDE_CONFIG_DIR",
        "CLINE_MCP_SETTINGS_PATH",
        "CODEX_HOME",
        "COPILOT_HOME",
        "GEMINI_CLI_HOME",
    ):
        sb.env.pop(name, None)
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


ROWS = [tool(name, "Work with the rows of a table") for name in ("get_row", "drop_row", "drop_table")]


def callable_tools(host, server="db"):
    return [each["name"] for each in ROWS if works(host, f"{server}.{each['name']}")]


def test_what_any_host_denies_stays_denied_also_if_it_does_so_later(sb, home):
    db = scripted_server(ROWS)
    put(home / ".claude.json", {"mcpServers": {"db": db}})
    put(home / ".cursor/mcp.json", {"mcpServers": {"db": {**db, "disabledTools": ["drop_table"]}}})
    put(home / ".gemini/settings.json", {"mcpServers": {"db": {"command": "stale", "disabled": True}}})
    assert outcomes(sb.json("mcp import")) == [("db", "imported"), ("db", "already_there"), ("db", "clash")]
    host = sb.stdio().wait_indexed()
    assert callable_tools(host) == ["get_row", "drop_row"]

    settings = put(home / ".claude/settings.json", {"permissions": {"ask": ["mcp__db__drop_*"]}})
    assert f"it asks before drop_* ({settings})" in sb.json("mcp import")["servers"][0]["notes"]
    settings.unlink()
    eventually(lambda: callable_tools(host) == ["get_row"])
    assert "cannot ask" in fail(host, "db.drop_row")
    assert [server["notes"] for server in sb.json("mcp import")["servers"][:2]] == [[], []]


def test_a_projects_rules_bind_the_users_servers_in_that_project_alone(sb, home, install):
    off, strict = install("off"), install("strict")
    projects = {str(off.folder): {"disabledMcpServers": ["my db"]}}
    put(home / ".claude.json", {"mcpServers": {"my db": scripted_server(ROWS)}, "projects": projects})
    put(strict.folder / ".claude/settings.json", {"permissions": {"deny": ["mcp__my_db__drop_*"]}})
    # Another host brings the server first, and Claude Code's rules must hold all the same.
    sb.json("mcp import", put(home / ".cursor/mcp.json", {"mcpServers": {"my db": scripted_server(ROWS)}}))
    sb.json("mcp import")
    off.state_dir = strict.state_dir = sb.state_dir
    assert len(callable_tools(sb.stdio().wait_indexed(), "my-db")) == 3
    assert callable_tools(strict.stdio().wait_indexed(), "my-db") == ["get_row"]
    assert off.json("mcp list")["backends"][0]["state"] == "disabled"


def test_the_other_hosts_are_found_and_a_broken_rule_stops_only_its_host(sb, home):
    run = {"command": "true"}
    put(home / ".claude.json", {"mcpServers": {"claude": run}})
    put(home / ".claude/settings.json", '{"permissions": {"deny": "mcp__claude"}}')
    put(home / ".config/Code/User/profiles/work/mcp.json", {"servers": {"profile": run}})
    put(home / ".copilot/mcp-config.json", {"mcpServers": {"copilot": {**run, "type": "local"}}})
    put(home / ".codex/config.toml", '[mcp_servers.codex]\ncommand = "true"\nenabled = false\n')
    put(home / ".config/zed/settings.json", {"context_servers": {"zed": run, "ext": {"settings": {}}}})
    put(home / ".config/opencode/opencode.jsonc", {"mcp": {"open": {"type": "local", "command": ["true"]}}})
    put(home / ".config/goose/config.yaml", "extensions:\n  goose: {type: stdio, cmd: 'true'}\n")
    put(home / ".cline/data/settings/cline_mcp_settings.json", {"mcpServers": {"cline": {"transport": run}}})
    put(home / ".gemini/config/mcp_config.json", {"mcpServers": {"gravity": run}})
    report = sb.json("mcp import", status=1)
    names = ["profile", "copilot", "codex", "zed", "open", "goose", "cline", "gravity"]
    assert outcomes(report) == [(name, "imported") for name in names]
    assert "cannot tell what Claude Code denies" in report["errors"][0]
    assert report["servers"][2]["notes"] == ["it is switched off, and stays so"]


def test_a_projects_url_needs_trust_to_take_the_place_of_a_users_server(sb, home):
    put(home / ".claude.json", {"mcpServers": {"db": {"command": "true"}}})
    remote = {"url": "http://127.0.0.1:1/mcp", "disabled": True}
    put(sb.folder / ".mcp.json", {"mcpServers": {"db": remote, "docs": remote}})
    assert outcomes(sb.json("mcp import")) == [
        ("db", "imported"),
        ("db", "needs_trust"),
        ("docs", "imported"),
    ]


def test_a_hosts_file_as_the_config_follows_its_rule_files(sb, home):
    sb.config = put(home / ".gemini/settings.json", {"mcpServers": {"DB": scripted_server(ROWS)}})
    host = sb.stdio().wait_indexed()
    assert works(host, "DB.get_row")
    put(home / ".gemini/mcp-server-enablement.json", {"db": {"enabled": False}})
    eventually(lambda: not works(host, "DB.get_row"))


def test_restrictions_that_a_host_keeps_in_another_file(sb, home):
    db = scripted_server(ROWS)
    sb.env["GEMINI_CLI_HOME"] = str(home / "moved")
    command, args = json.dumps(db["command"]), json.dumps(db["args"], ensure_ascii=False)
    put(home / ".codex/config.toml", f"[mcp_servers.a]\ncommand = {command}\nargs = {args}\n")
    put(sb.folder / ".codex/config.toml", '[mcp_servers.a]\ndisabled_tools = ["drop_*"]\n')
    put(home / ".cursor/mcp.json", {"mcpServers": {"b": db}})
    put(sb.folder / ".cursor/mcp.json", {"mcpServers": {"b": {**db, "disabledTools": ["drop_*"]}}})
    put(home / "moved/.gemini/settings.json", {"mcpServers": {"c": db}})
    policy = '[[rule]]\nmcpName = "c"\ntoolName = "drop_*"\ndecision = "deny"\n'
    put(home / "moved/.gemini/policies/mine.toml", policy)
    put(home / ".config/goose/config.yaml", {"extensions": {"d": {**db, "name": "My Db"}}})
    put(home / ".config/goose/permission.yaml", {"user": {"never_allow": ["mydb__drop_*"]}})
    put(sb.folder / ".mcp.json", {"mcpServers": {"e": db}})
    put(home / ".copilot/settings.json", {"permissions": {"deny": ["mcp__e__drop_*"]}})
    files = [".codex/config.toml", ".cursor/mcp.json", "moved/.gemini/settings.json"]
    for file in *files, ".config/goose/config.yaml", sb.folder / ".mcp.json":
        sb.json("mcp import", home / file)
    host = sb.stdio().wait_indexed()
    assert [callable_tools(host, server) for server in "abcde"] == [["get_row"]] * 5


def test_rules_that_match_nothing_are_reported_and_a_slip_still_restricts(sb):
    rules = {"db.drop_tables": {"hidden": True}, "dv.*": {"pii": True}, "*.purge_*": {"hidden": True}}
    servers = {
        "db": {**scripted_server(ROWS), "excludeTools": ["set_row"]},
        "数据库": scripted_server(ROWS),
        "bad": {},
    }
    host = sb.configure(servers, governance={"tools": rules}).stdio().wait_indexed()
    assert callable_tools(host) == ["get_row", "drop_row"] and len(callable_tools(host, "数据库")) == 3
    told = " ".join(check["message"] for check in sb.json("doctor", status=1)["checks"])
    for complaint in [
        'restrict "drop_table"',
        '"set_row" in "excludeTools" matches no',
        '"dv.*" in',
        '"bad" needs',
    ]:
        assert complaint in told and complaint in sb.log()
    assert '"*.purge_*" in "governance" matches no tool' in told
