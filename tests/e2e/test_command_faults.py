"""Faults of backends that are commands: what they print, how they list, and how they end."""

import contextlib
import json
import os
import resource
import signal
import sys
import threading

import pytest
from harness import Installation, eventually, scripted_server, tool
from harness.backends import (
    all_gone,
    descendants,
    fail,
    faulty_server,
    invocation,
    json_lines,
    pid_of,
    succeed,
    text_of,
    works,
)

NEEDS_PROC = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's /proc")
QUIRKS = {
    "banner": {"noise": "Server ready\n"},
    "banner-on-the-same-line": {"noise": "Loading..."},
    "json-log": {"noise": '{"level":"info","id":1,"msg":"up"}\n[1,2]\n42\n\n'},
    "binary": {"noise": "\xff\xfe\x00\x1b[2J\n"},
    "bom-and-crlf": {"noise": "\xef\xbb\xbf", "ending": "\r\n"},
    "stray-reply": {"noise": '{"jsonrpc":"2.0","id":99999,"result":{}}\n'},
    "exits-on-probe": {"probe": "exit"},
    "modern": {"modern": 0},
    "modern-and-slow": {"modern": 3.1},
    "ignores-the-probe": {"probe": "ignore"},
    "oldest": {"revision": "2024-11-05"},
}
PAGES = {
    "paged": {"first": [["a"], ""], "": [[], "2"], "2": [["a", "b"], None]},
    "repeats": {"first": [["a"], "x"], "x": [["b"], "x"]},
    "circles": {"first": [["a"], "x"], "x": [["b"], "y"], "y": [["a"], "x"]},
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    servers = {name: faulty_server(**options) for name, options in QUIRKS.items()}
    servers |= {name: faulty_server(pages=pages) for name, pages in PAGES.items()}
    servers |= {
        "endless": faulty_server(pages="endless"),
        "plain": faulty_server() | {"env": {"OWN": "mine"}},
        "hasty": faulty_server() | {"callSeconds": 0.7, "maxCallSeconds": 1.5},
        "future": faulty_server(revision="2099-01-01"),
        "unlistable": scripted_server([tool("act", "Act", deep=json.loads("[" * 300 + "]" * 300))]),
        "missing": {"command": "no-such-uvx"},
        "crashes": faulty_server(needs="/no/such/file") | {"env": {"API_KEY": "hunter2-hunter2"}},
    }
    with contextlib.closing(Installation(tmp_path_factory.mktemp("faults"))) as installation:
        yield installation.configure(servers)


@pytest.fixture(scope="module")
def host(site):
    return site.stdio().wait_indexed()


@pytest.mark.parametrize("server", [*QUIRKS, "endless"])
def test_a_quirk_does_no_harm(host, server):
    assert succeed(host, f"{server}.act", size=3) == "xxx"


def test_skipped_output_is_logged(site, host):
    assert "banner: skipped output that is not JSON-RPC: Server ready" in site.log()
    assert "\x1b" not in site.log()


def test_pages_are_followed_and_each_tool_is_kept_once(site, host):
    listings = [
        [t["name"] for t in json.loads(tools)] for (tools,) in site.query("SELECT tools FROM listings")
    ]
    assert listings.count(["a", "b"]) == len(PAGES)


def test_a_flood_on_standard_error_is_drained(host):
    assert succeed(host, "plain.act", stderr="no newline ", times=100_000, size=1) == "x"


def test_only_the_call_whose_reply_is_past_the_limit_fails(host):
    before = pid_of(host, "plain")
    other = host.begin("tools/call", invocation("plain.act", {"size": 5 << 20}))
    assert "limit of 64 MB" in fail(host, "plain.act", size=65 << 20)
    assert len(text_of(json.loads(host.reply_text(other))["result"])) == 5 << 20
    assert pid_of(host, "plain") == before


@pytest.mark.parametrize(
    "raw",
    [
        '{"jsonrpc":"2.0","id":ID,"result":{"content":undefined}}',
        '{"jsonrpc":"2.0","id":ID}',
        '{"jsonrpc":"2.0","result":' + "[" * 5000 + "]" * 5000 + ',"id":ID}',
    ],
    ids=["not-json", "empty", "deep"],
)
def test_an_unreadable_reply_fails_its_call_at_once(host, raw):
    assert "cannot be read" in fail(host, "plain.act", raw=raw)


@pytest.mark.parametrize(
    "form", ['{"jsonrpc":"2.0","id":"ID","result":R}', '[{"id":ID,"error":null,"result":R}]']
)
def test_a_loosely_formed_reply_is_understood(host, form):
    assert (
        succeed(host, "plain.act", raw=form.replace("R", '{"content":[{"type":"text","text":"ok"}]}')) == "ok"
    )


@pytest.mark.parametrize(
    "line",
    [
        '{"level":"info","id":ID,"result":{"cached":true}}',
        '{"id":ID,"error":"retrying"}',
        'DEBUG sending {"jsonrpc":"2.0","id":ID,"result":{"conte...',
        '{"jsonrpc":"2.0","id":"ID-audit","result":{}}',
        '{"jsonrpc":"2.0","id":ID.5,"result":{}}',
    ],
)
def test_a_line_that_resembles_the_reply_is_not_taken_for_it(host, line):
    reply = '{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":"ok"}]}}'
    assert succeed(host, "plain.act", raw=f"{line}\n{reply}") == "ok"


def test_what_is_not_relayed_is_refused_at_once(host):
    for method in "sampling/createMessage", "roots/list":
        assert json.loads(succeed(host, "plain.act", ask=method))["error"]["code"] == -32601
    assert json.loads(succeed(host, "plain.act", ask="ping"))["result"] == {}


def test_progress_renews_the_timeout_up_to_a_cap(host):
    before = pid_of(host, "hasty")
    plans = [{"steps": 18}, {"steps": 9000}, {"sleep": 600}]
    numbers = [host.begin("tools/call", invocation("hasty.act", plan)) for plan in plans]
    renewed, capped, silent = (json.loads(host.reply_text(number))["result"] for number in numbers)
    assert not renewed.get("isError")
    assert "no reply for 1.5 s" in text_of(capped)
    assert "no reply for 0.7 s" in text_of(silent) and "outcome is unknown" in text_of(silent)
    assert pid_of(host, "hasty") == before


def test_a_backend_gets_its_own_variables_and_none_of_our_secrets(site, host):
    env = json.loads(succeed(host, "plain.act"))["env"]
    assert (env["OWN"], env["PATH"]) == ("mine", site.env["PATH"])
    assert "ROUTER_ADMIN_TOKEN" not in env


def test_a_failed_start_is_explained(site, host):
    assert "'no-such-uvx' was not found in PATH=/" in fail(host, "missing.act")
    assert "its reply cannot be read" in fail(host, "unlistable.act")
    assert "unknown MCP revision (2099-01-01)" in fail(host, "future.act")
    assert "status 1; it last wrote: cannot reach the database with ***" in fail(host, "crashes.act")
    listing = site.run("mcp", "list", "--json").stdout
    assert "cannot reach the database" in listing and "hunter2" not in listing + site.log()


def test_a_command_is_found_and_run_as_a_shell_would(sb):
    entry, programs = faulty_server(), sb.folder / "project/bin"
    programs.mkdir(parents=True)
    for name, mode in ("script", 0o700), ("locked", 0o600):
        (programs / name).write_text(f'exec "{entry["command"]}" "$@"\n')  # with no "#!"
        (programs / name).chmod(mode)
    local = entry | {"cwd": str(programs.parent), "env": {"PATH": "/nowhere::bin"}}
    lost = entry | {"cwd": str(sb.folder / "gone")}
    host = sb.configure(
        {name: local | {"command": name} for name in ("script", "locked")} | {"lost": lost}
    ).stdio()
    succeed(host, "script.act")
    assert "cannot run locked: Permission denied" in fail(host, "locked.act")
    assert "gone, is not a folder" in fail(host, "lost.act")


def test_slow_starters_give_up_their_turn(sb):
    slow = {f"slow{i}": {"command": "sleep", "args": [str(600 + i)]} for i in range(8)}
    host = sb.configure(slow | {"plain": faulty_server()}).stdio()
    eventually(lambda: works(host, "plain.act"))
    assert len(descendants(host.process.pid)) > len(slow)  # they are still starting


def test_a_call_that_a_deaf_backend_never_read_is_known_not_to_have_run(sb):
    host = sb.configure({"it": faulty_server() | {"callSeconds": 0.5}}).stdio()
    eventually(lambda: works(host, "it.act", deaf=600))
    assert "outcome is unknown" in fail(host, "it.act", padding="x" * (2 << 20))
    assert "not run" in fail(host, "it.act")


def test_a_timeout_is_passed_on_as_a_cancellation_and_never_resent(sb, tmp_path):
    log = tmp_path / "log"
    host = sb.configure({"it": scripted_server([tool("act", "Act")], log=log) | {"callSeconds": 0.3}}).stdio()
    fail(host.wait_indexed(), "it.act", sleep=600)
    (notice,) = eventually(
        lambda: [m for m in json_lines(log) if m.get("method") == "notifications/cancelled"]
    )
    (call,) = [m for m in json_lines(log) if m.get("method") == "tools/call"]
    assert notice["params"]["requestId"] == call["id"]


def test_new_tools_replace_the_old_on_a_notice_and_on_reconnecting(sb, tmp_path):
    tools = tmp_path / "tools.json"
    tools.write_text(json.dumps([tool("a", "First")]))
    entry = scripted_server(tools)
    host = sb.configure({"it": entry}).stdio().wait_indexed()
    succeed(host, "it.a")
    sb.configure(
        {"it": entry | {"callSeconds": 99}, "marker": faulty_server()}
    )  # an edit that restarts nothing
    eventually(lambda: works(host, "marker.act"))
    tools.write_text(json.dumps([tool("b", "Second")]))
    works(host, "it.a", notify="notifications/tools/list_changed")
    eventually(lambda: works(host, "it.b"))
    assert not works(host, "it.a")

    tools.write_text(json.dumps([tool("c", "Third")]))
    works(host, "it.b", exit=True)
    works(host, "it.b")  # connects again
    eventually(lambda: works(host, "it.c"))
    assert not works(host, "it.b")


@pytest.mark.parametrize("ending", ["input", signal.SIGTERM, signal.SIGKILL])
def test_no_child_outlives_the_router(sb, ending):
    host = sb.configure(
        {"it": faulty_server(orphan=True, stubborn=True), "starting": {"command": "sleep", "args": ["600"]}}
    ).stdio()
    pid = pid_of(host, "it")
    family = descendants(host.process.pid)
    assert pid in family and descendants(pid)
    if ending == "input":
        host.process.stdin.close()
    else:
        host.process.send_signal(ending)
    host.process.wait()
    eventually(lambda: all_gone(family))


@pytest.mark.parametrize("hidden", [False, pytest.param(True, marks=NEEDS_PROC, id="hidden")])
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_daemon_ends_with_its_backend_unless_it_is_kept(sb, tmp_path, ending, hidden):
    servers = {
        "it": faulty_server(daemon=tmp_path / "ended", hidden=hidden),
        "keeper": faulty_server(daemon=tmp_path / "kept") | {"keepDaemons": True},
    }
    host = sb.configure(servers).stdio()
    assert works(host, "it.act") and works(host, "keeper.act")
    ended, kept = ([*map(int, (tmp_path / name).read_text().split())] for name in ("ended", "kept"))
    assert not all_gone(ended[-1:])
    family = descendants(host.process.pid)
    host.process.send_signal(ending)
    host.process.wait()
    eventually(lambda: all_gone([*ended, *family]))
    for pid in kept:
        assert not all_gone([pid])
        os.kill(pid, signal.SIGKILL)


def test_find_waits_only_so_long_for_a_server_that_it_can_do_without(sb):
    notes = scripted_server([tool("read_note", "Read a note")])
    sb.configure({"notes": notes, "slow": {"command": "sleep", "args": ["600"]}})
    done = sb.run("find", "--json", "--wait", "0.3", "read_note")
    answer = json.loads(done.stdout)
    assert answer["indexing"] and [hit["tool_id"] for hit in answer["tools"]] == ["notes.read_note"]
    assert "still starting: slow" in done.stderr


def test_a_grandchild_neither_hides_nor_outlives_its_backends_death(sb):
    host = sb.configure({"it": faulty_server(orphan=True)}).stdio().wait_indexed()
    pid = pid_of(host, "it")
    grandchildren = descendants(pid)
    waiting = host.begin("tools/call", invocation("it.act", {"steps": 9000}, _meta={"progressToken": 1}))
    host.incoming.get(timeout=60)
    os.kill(pid, signal.SIGKILL)
    assert "killed by signal 9" in host.reply_text(waiting)
    eventually(lambda: all_gone(grandchildren))
    assert pid_of(host, "it") != pid


def test_a_server_behind_a_launcher_has_time_to_clean_up(sb, tmp_path):
    inner = f"trap 'sleep 0.1; touch {tmp_path}/clean; exit' TERM; touch {tmp_path}/up; sleep 600 & wait"
    host = sb.configure({"it": {"command": "sh", "args": ["-c", 'sh -c "$0"; true', inner]}}).stdio()
    eventually((tmp_path / "up").exists)
    host.close()
    assert (tmp_path / "clean").exists()


def test_removal_ends_a_start_that_is_under_way(sb):
    host = sb.configure({"it": {"command": "sleep", "args": ["600"]}}).stdio()
    eventually(lambda: descendants(host.process.pid))
    sb.configure()
    eventually(lambda: not descendants(host.process.pid))


def test_each_user_has_their_own_process_up_to_a_cap_and_until_idle(sb):
    servers = {"own": faulty_server(), "common": faulty_server() | {"shared": True}}
    tokens = [sb.run("token", "create", "--user", user).stdout.strip() for user in ("ana", "bo", "cy")]
    sb.configure(servers, switchboard={"max_user_processes": 2})
    serving = sb.serve()
    ana, bo, cy = (serving.host(token).wait_indexed() for token in tokens)
    pids = [pid_of(ana, "own"), pid_of(bo, "own")]
    assert pids[0] != pids[1] and pid_of(ana, "own") == pids[0]
    common = pid_of(ana, "common")
    assert pid_of(cy, "common") == common

    third = pid_of(cy, "own")  # bo's has been idle longest
    eventually(lambda: all_gone(pids[1:]))
    assert pid_of(ana, "own") == pids[0]

    sb.configure(servers, switchboard={"max_user_processes": 2, "user_idle_seconds": 0.2})
    eventually(lambda: all_gone([*pids, third]))
    succeed(cy, "own.act")
    assert pid_of(cy, "common") == common


def test_a_busy_process_never_gives_way(sb, tmp_path):
    tokens = [sb.run("token", "create", "--user", user).stdout.strip() for user in ("ana", "bo")]
    log = tmp_path / "log"
    sb.configure(
        {"it": scripted_server([tool("act", "Act")], log=log)}, switchboard={"max_user_processes": 1}
    )
    serving = sb.serve()
    ana, bo = (serving.host(token).wait_indexed() for token in tokens)
    eventually(lambda: not descendants(serving.process.pid))  # the one that was started to be listed
    busy = threading.Thread(target=works, args=(ana, "it.act"), kwargs={"sleep": 600}, daemon=True)
    busy.start()
    eventually(lambda: any(message.get("method") == "tools/call" for message in json_lines(log)))
    assert "max_user_processes" in fail(bo, "it.act")
    os.killpg(os.getpgid(min(descendants(serving.process.pid))), signal.SIGKILL)
    busy.join()
    succeed(bo, "it.act")


@pytest.mark.skipif(sys.platform != "linux", reason="it changes another process's limit")
@NEEDS_PROC
def test_running_out_of_descriptors_fails_one_start_and_leaks_nothing(sb):
    host = sb.configure({"it": faulty_server()}).stdio().wait_indexed()
    pid = host.process.pid
    eventually(lambda: not descendants(pid))
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    in_use = len(os.listdir(f"/proc/{pid}/fd"))
    # Each fails at a later step of the start. That needs nine, and the last process may still hold four.
    for spare in 0, 2, 4:
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (in_use + spare, limits[1]))
        assert "not run" in fail(host, "it.act")
        eventually(lambda: not descendants(pid))
    resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
    succeed(host, "it.act")
