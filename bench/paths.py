"""Time every command, route and meta-tool on an installation of the usual size, and on one ten times that.

The larger has ten times the servers, tokens and past calls. Each row has both times, and their ratio.
bench/moving_in.py times `setup` and `mcp import`, and bench/results.py long results.
"""

import argparse
import contextlib
import http.client
import json
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from driving import Host, Installation, Json, installation, read_cases, read_servers, running, serving

CALLS, TOKENS, ROUNDS = 300, 5, 5  # of the usual size; and the times of which the median is taken
ADMIN_TOKEN = "bench-admin-token-0123456789abcdef"
QUESTION = "how many pull requests did we merge last week?"
Action = Callable[[], object]


def command(ours: Installation, *words: str) -> str:
    group = 2 if words[0] in ("mcp", "token", "learning", "key", "user") else 1
    argv = [*ours.argv(*words[:group]), *words[group:]]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0 or words[0] == "doctor", (words, done.stderr)  # it also fails on findings
    return done.stdout


def command_actions(ours: Installation, tool_id: str, entry: Json) -> dict[str, Action]:
    """Those that undo each other are timed together."""
    server, backup = tool_id.partition(".")[0], ours.folder / "backup"

    def in_turn(*commands: tuple[str, ...]) -> Action:
        return lambda: [command(ours, *words) for words in commands]

    def fresh_path(*words: str) -> Action:
        return lambda: command(ours, *words, str(ours.folder / f"out-{time.monotonic_ns()}"))

    command(ours, "backup", str(backup))
    alone = [
        "mcp list",
        "mcp tools",
        "mcp approve --dry-run",
        "doctor",
        "learning show",
        "token list",
        "audit",
    ]
    return {name: in_turn(tuple(name.split())) for name in [*alone, "key rotate"]} | {
        "find": in_turn(("find", "list open pull requests")),
        "invoke": in_turn(("invoke", tool_id, "{}")),
        "route": in_turn(("route", "--user", "ana", QUESTION)),
        "mcp add, remove": in_turn(
            ("mcp", "add", "extra", "--", entry["command"], *entry["args"]), ("mcp", "remove", "extra")
        ),
        "mcp disable, enable": in_turn(("mcp", "disable", server), ("mcp", "enable", server)),
        "token create, user remove": in_turn(("token", "create", "--user", "bo"), ("user", "remove", "bo")),
        "learning export": fresh_path("learning", "export"),
        "backup": fresh_path("backup"),
        "restore": in_turn(("restore", str(backup))),
    }


def tool_actions(host: Host, tool_id: str, case: Json) -> dict[str, Action]:
    lists = ["tools/list", "resources/list", "prompts/list"]
    return {method: partial(host.request, method, {}) for method in lists} | {
        "find_tools": partial(host.search, case),
        "find_tools, bare": partial(host.search, case, bare=True),
        "find_tools, a listing": partial(host.call, "find_tools", request="what tools do you have?"),
        "find_tools, nothing fits": partial(host.call, "find_tools", request="book me a hot air balloon"),
        "find_more_tools": partial(host.call, "find_more_tools", request=case["request"]),
        "invoke_read": partial(host.call, "invoke_read", tool_id=tool_id, args={}),
    }


def fetch(port: int, headers: dict[str, str], method: str, path: str, body: Json | None = None) -> bytes:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request(method, path, json.dumps(body) if body else None, headers)
        reply = connection.getresponse()
        data = reply.read()
        assert reply.status < 300, (path, data)
        return data


def route_actions(port: int, token: str, tool_id: str, case: Json) -> dict[str, Action]:
    as_json = {"Content-Type": "application/json"}
    admin, user = as_json | {"X-Admin-Token": ADMIN_TOKEN}, as_json | {"Authorization": f"Bearer {token}"}
    page = as_json | {"X-Dashboard-Key": json.loads(fetch(port, admin, "POST", "/dashboard/key"))["key"]}
    own = f"backends/{tool_id.partition('.')[0]}"
    views = ["session", "stats", "activity", "backends", "tools", f"tool?id={tool_id}", "held", "catalog"]
    gets = [
        *((admin, f"/admin/{path}") for path in ("backends", own, "quality", "stats", "audit")),
        *((page, f"/dashboard/{view}") for view in views),
        (admin, "/healthz"),
        (admin, "/metrics"),
        (user, "/servers"),
    ]
    search = {"name": "find_tools", "arguments": {"request": case["request"], "steps": case["steps"]}}
    posts: list[tuple[dict[str, str], str, Json]] = [
        (user, "/route", {"user": "ana", "request": QUESTION}),
        (user, "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": search}),
        (page, "/dashboard/try", {"request": case["request"]}),
    ]
    return {f"GET {path}": partial(fetch, port, headers, "GET", path) for headers, path in gets} | {
        f"POST {path}": partial(fetch, port, headers, "POST", path, body) for headers, path, body in posts
    }


def median_ms(action: Action) -> float:
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        action()
        times.append((time.perf_counter() - start) * 1e3)
    return round(statistics.median(times), 2)


def measure(suite: Path, scale: int) -> dict[str, float]:
    cases, servers = read_cases(suite / "cases.jsonl"), read_servers(suite)
    # After a call, a search that finds nothing waits for the backend to be listed again.
    cases = [case for case in cases if case.get("required")]
    probe = {"id": "probe", "tools": [{"name": "get_status", "annotations": {"readOnlyHint": True}}]}
    copies = [{**server, "id": f"{server['id']}-{copy}"} for copy in range(scale) for server in servers]
    tool_id, actions = "probe.get_status", dict[str, Action]()
    with installation([probe, *copies]) as ours, contextlib.ExitStack() as stack:
        host = stack.enter_context(running(ours.argv("stdio")))
        host.wait_until_indexed()
        for turn in range(CALLS * scale):
            host.search(cases[turn % len(cases)])
            host.call("invoke", tool_id=tool_id, args={})
        tokens = [command(ours, "token", "create", "--user", "ana") for _ in range(TOKENS * scale)]
        port = stack.enter_context(serving(ours, ROUTER_ADMIN_TOKEN=ADMIN_TOKEN)).port
        time.sleep(2 + scale)  # it starts each backend once, to verify the stored listing
        actions |= tool_actions(host, tool_id, cases[0])
        actions |= route_actions(port, tokens[0].strip(), tool_id, cases[0])
        times = {name: median_ms(action) for name, action in actions.items()}
        stack.close()
        commands = command_actions(ours, tool_id, ours.stand_ins([probe])["probe"])
        return times | {name: median_ms(action) for name, action in commands.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    suite = parser.parse_args().suite
    usual, large = measure(suite, 1), measure(suite, 10)
    print(json.dumps({name: [ms, large[name], round(large[name] / ms, 1)] for name, ms in usual.items()}))


if __name__ == "__main__":
    main()
