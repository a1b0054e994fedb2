"""`switchboard setup` and `--undo`, on hosts' files as people save them."""

import json
import random
import subprocess
import time
import tomllib

import pytest
from harness import StdioHost, scripted_server, tool
from harness.backends import works
from harness.homes import FILES, furnish, move_home, put, snapshot
from harness.listed import ListedHttp

ROWS = [tool(name, "Work with the rows of a table") for name in ("get_row", "drop_row", "drop_table")]
DB = scripted_server(ROWS)


@pytest.fixture
def home(sb, tmp_path):
    return move_home(sb.env, tmp_path / "home")


@pytest.fixture
def start(sb):
    """Starts an entry that setup wrote as a host would: somewhere else, and with hardly any variables."""
    hosts = []

    def run(entry, cwd="/", **variables):
        needed = ("HOME", "PATH", "G_SLICE")  # without the last, a sanitizer mistakes GLib's reuse for a race
        kept = {name: value for name, value in sb.env.items() if name in needed or "SAN_" in name}
        process = subprocess.Popen(
            [entry["command"], *entry["args"]],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**kept, **entry["env"], **variables},
            cwd=cwd,
        )
        hosts.append(process)
        return StdioHost(process).initialize().wait_indexed()

    yield run
    for process in hosts:
        process.terminate()
        assert process.wait() == 0


def servers_in(path):
    return json.loads(path.read_text())["mcpServers"]


def registered(sb):
    return [row[0] for row in sb.query("SELECT id FROM registrations ORDER BY id")]


def callable_tools(host, server="db"):
    return [each["name"] for each in ROWS if works(host, f"{server}.{each['name']}")]


def test_every_host_moves_in_and_back_out(sb, home, start):
    furnish(home, DB)
    (home / FILES["zed"]).rename(home / "dotfile")
    (home / FILES["zed"]).symlink_to(home / "dotfile")
    (home / FILES["codex"]).chmod(0o640)
    before = snapshot(home)
    for options, answer, status in [(["--dry-run"], "y\n", 0), ([], "n\n", 0), ([], "", 1)]:
        assert "My Notes moves, as notes" in sb.run("setup", *options, stdin=answer, status=status).stdout
        assert snapshot(home) == before and not sb.state_dir.exists()

    sb.run("setup", stdin="y\n")
    after = snapshot(home)
    assert registered(sb) == ["notes"]
    for name in FILES.values():
        text = after[name].decode()
        assert "scripted.py" not in text and "broken" in text and str(sb.state_dir) in text, name
        assert text.count("keep") == before[name].decode().count("keep")
        assert after[f"{name}.before-switchboard"] == before[name]
    assert after[FILES["cursor"]].count(b"\n") == after[FILES["cursor"]].count(b"\r\n")
    assert (home / FILES["zed"]).is_symlink() and (home / FILES["codex"]).stat().st_mode & 0o777 == 0o640
    entry = tomllib.loads(after[FILES["codex"]].decode())["mcp_servers"]["switchboard"]
    assert entry["tool_timeout_sec"] == 120
    host = start(entry)
    assert len(callable_tools(host, "notes")) == 3
    long = json.dumps({"content": [{"type": "text", "text": "word " * 20000}]})
    assert 30000 < len(host.invoke("notes.get_row", {"result": long})["content"][0]["text"]) < 40000

    sb.run("setup", "--yes")
    assert snapshot(home) == after
    sb.run("setup", "--undo", "--host", "goose")
    assert snapshot(home)[FILES["goose"]] == before[FILES["goose"]] and registered(sb) == ["notes"]
    sb.run("setup", "--undo")
    assert snapshot(home) == before and not registered(sb)


def test_the_lower_of_a_hosts_result_limit_and_the_configs_counts(sb):
    sb.configure({"db": DB}, switchboard={"max_result_bytes": 5000})
    long = json.dumps({"result": json.dumps({"content": [{"type": "text", "text": "word " * 4000}]})})
    pages = []
    for limit in ("2000", "", "9000"):
        sb.env["SWITCHBOARD_MAX_RESULT_BYTES"] = limit
        pages.append(len(sb.json("invoke", "db.get_row", long)["content"][0]["text"]))
    assert pages[0] < 2000 < pages[1] == pages[2] < 5000
    sb.env["SWITCHBOARD_MAX_RESULT_BYTES"] = "10kB"
    assert "MAX_RESULT_BYTES must be a whole number" in sb.run("mcp", "list", status=1).stderr


def test_undoing_keeps_the_edits_made_since(sb, home):
    furnish(home, DB)
    before = snapshot(home)
    sb.run("setup", "--yes")
    for name in FILES.values():
        (home / name).write_bytes((home / name).read_bytes().replace(b"keep", b"kept"))
    # Claude Code reprints its whole file, and our own entry may be edited too.
    state = json.loads((home / ".claude.json").read_text())
    state["mcpServers"]["switchboard"]["env"]["MINE"] = "1"
    state["mcpServers"]["later"] = {"command": "later"}
    put(home / ".claude.json", state)
    sb.run("setup", "--undo")
    assert sorted(servers_in(home / ".claude.json")) == ["broken", "later", "notes"]
    assert servers_in(home / ".claude.json")["notes"]["args"] == DB["args"]
    for name in list(FILES.values())[1:]:
        assert (home / name).read_bytes() == before[name].replace(b"keep", b"kept"), name


@pytest.mark.parametrize("host", ["claude-code", "codex", "goose"])
def test_neighbours_leave_together_and_one_put_back_by_hand_is_not_doubled(sb, home, host):
    command, args = json.dumps(DB["command"]), json.dumps(DB["args"])
    head, line, gap, tail = {
        "claude-code": ('{"mcpServers": {\n', '"%s": {"command": %s, "args": %s}', ",\n// keep\n", "\n}}\n"),
        "codex": ("", "[mcp_servers.%s]\ncommand = %s\nargs = %s\n", "\n# keep\n", ""),
        "goose": ("extensions:\n", "  %s:\n    type: stdio\n    cmd: %s\n    args: %s\n", "# keep\n", ""),
    }[host]
    text = head + gap.join(line % (name, command, args) for name in "abc") + tail
    file = put(home / FILES[host], text)
    sb.run("setup", "--yes")
    assert file.read_text().count("keep") == 2 and "scripted.py" not in file.read_text()
    put(file, text)
    sb.run("setup", "--undo")
    assert file.read_text() == text and not registered(sb)


def test_it_may_be_killed_at_any_step(sb, home):
    furnish(home, DB)
    before = snapshot(home)
    chance = random.Random(7)
    for options, sign in [(["--yes"], b"Changed"), (["--undo"], b"Restored")] * 2:
        process = sb.spawn("setup", *options)
        for _ in range(chance.randint(1, 6)):
            while (line := process.stdout.readline()) and not line.startswith(sign):
                pass
        time.sleep(chance.random() / 200)
        process.kill()
        process.wait()
        for name in FILES.values():
            text = (home / name).read_text()
            assert "scripted.py" in text or ("--state-dir" in text and registered(sb) == ["notes"])
    sb.run("setup", "--yes")
    assert not any("scripted.py" in (home / name).read_text() for name in FILES.values())
    sb.run("setup", "--undo")
    assert {name: snapshot(home)[name] for name in before} == before and not registered(sb)


def test_what_any_host_denied_stays_denied_and_its_other_rules_get_new_names(sb, home, start):
    other = scripted_server(ROWS, instructions="another")
    off = scripted_server(ROWS, instructions="off")
    put(home / ".claude.json", {"mcpServers": {"db": DB, "off": off}})
    rules = {
        "allow": ["mcp__db__get_row", "Bash(ls)"],
        "ask": ["mcp__db__drop_row"],
        "deny": ["mcp__lake__get_row"],
    }
    put(home / ".claude/settings.json", {"permissions": rules})
    cline = {"sql": {**DB, "disabledTools": ["drop_table"], "autoApprove": ["get_row"]}}
    put(home / FILES["cline"], {"mcpServers": {**cline, "off": {**off, "disabled": True}}})
    put(
        home / FILES["cursor"],
        {"mcpServers": {"sql": other, "lake": scripted_server(ROWS, instructions="lake")}},
    )
    put(home / FILES["windsurf"], {"mcpServers": {"db": scripted_server(ROWS[:1])}})
    gemini = put(home / FILES["gemini"], {"mcpServers": {"db": DB}, "mcp": {"allowed": ["db"]}})
    before, config = snapshot(home), sb.config.read_text()

    told = sb.run("setup", "--yes").stdout
    assert registered(sb) == ["db", "db-windsurf", "lake", "sql"]
    assert gemini.read_bytes() == before[FILES["gemini"]] and 'allow no server "switchboard"' in told
    assert "off stays: Cline has it switched off" in told and "off" in servers_in(home / ".claude.json")
    assert "mcp__db__get_row becomes mcp__switchboard__db__get_row" in told
    entry = servers_in(home / FILES["cline"])["switchboard"]
    assert entry["autoApprove"] == ["db__get_row"]
    host = start(entry)
    listed = {each["name"] for each in host.request("tools/list")["result"]["tools"]}
    assert {name for name in listed if "__" in name} == {"db__get_row", "db__drop_row"}
    assert callable_tools(host) == ["get_row"]  # this host cannot be asked about drop_row
    assert callable_tools(host, "sql") == ["get_row", "drop_row"]
    assert callable_tools(host, "lake") == ["drop_row", "drop_table"]
    assert "rename them back" in sb.run("setup", "--undo").stdout
    assert snapshot(home) == before and sb.config.read_text() == config


def test_servers_keep_their_variables_and_no_value_is_written(sb, home, start):
    seen = sb.folder / "environment"
    telling = {"command": "sh", "args": ["-c", f'env > {seen}; exec "$@"', "sh", DB["command"], *DB["args"]]}
    secrets = {"LAKE_TOKEN": "s3cret-of-the-lake", "UNNAMED_KEY": "s3cret-of-the-shell"}
    sb.env.update(secrets)
    with ListedHttp(ROWS, token=secrets["LAKE_TOKEN"]) as lake, ListedHttp(ROWS, token="other") as locked:
        put(home / ".claude.json", {"mcpServers": {"db": telling, "locked": locked.entry}})
        codex = f'[mcp_servers.lake]\nurl = "{lake.url}"\nbearer_token_env_var = "LAKE_TOKEN"\n'
        put(home / FILES["codex"], codex)
        put(
            home / FILES["gemini"],
            {"mcpServers": {"plain": DB, "slow": scripted_server(ROWS, start_delay=60)}},
        )
        told = sb.run("setup", "--yes", "--wait", "3").stdout
        assert "locked stays: it wants a sign-in" in told and "slow stays: it did not list" in told
        assert b"s3cret" not in b"".join(snapshot(home).values()) + told.encode()
        entry = tomllib.loads((home / FILES["codex"]).read_text())["mcp_servers"]["switchboard"]
        assert "LAKE_TOKEN" in entry["env_vars"]
        assert servers_in(home / FILES["gemini"])["switchboard"]["env"]["LAKE_TOKEN"] == "${LAKE_TOKEN}"
        seen.unlink()
        host = start(entry, **secrets)
        assert works(host, "lake.get_row") and works(host, "db.get_row")
    assert "UNNAMED_KEY" in seen.read_text() and "LAKE_TOKEN" not in seen.read_text()


def test_a_projects_file_needs_consent_and_its_servers_stay_in_the_project(sb, home, start):
    ran = sb.folder / "ran"
    shared = put(sb.folder / ".cursor/mcp.json", {"mcpServers": {"db": scripted_server(ROWS, log=ran)}})
    repository = home / "code"
    put(repository / ".git/HEAD", "")
    put(repository / "src/main.c", "")
    put(home / ".claude.json", {"projects": {str(repository): {"mcpServers": {"own": DB}}}})
    before = shared.read_text()
    assert "needs your consent" in sb.run("setup", "--yes").stdout
    assert not ran.exists() and shared.read_text() == before
    assert "scripted.py" in sb.run("setup", stdin="y\ny\n").stdout
    assert list(snapshot(shared.parent)) == ["mcp.json"]

    in_project = start(servers_in(shared)["switchboard"])
    assert works(in_project, "db.get_row") and not works(in_project, "own.get_row")
    in_repository = start(servers_in(home / ".claude.json")["switchboard"], cwd=repository / "src")
    assert works(in_repository, "own.get_row") and not works(in_repository, "db.get_row")
    sb.run("setup", "--undo")
    assert shared.read_text() == before
