"""Kept results: tokens against a direct connection, cost by size, and the cost to a plain relay.

docs/measurements.md has the figures.
"""

import argparse
import contextlib
import json
import os
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from driving import CHARS_PER_TOKEN, UNGATED, Host, Json, installation, interleaved_p50, running
from tasks import long_results
from tasks.office import SALES_COLUMNS, Office, furnish, log_text, sales
from tasks.task import Call

ALL_SALES = "SELECT * FROM till_sales_2025"
SIZES_MB = 1, 5, 25, 50
# The reference servers send a text twice, and their own time would drown ours.
FILE_SERVER = """
import json, sys
tools = [{"name": "read", "description": "Read a file", "inputSchema": {"type": "object"}}]
for request in map(json.loads, sys.stdin):
    result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "tools": tools}
    if request["method"] == "tools/call":
        args = request["params"]["arguments"]
        text = open(args["path"]).read() if "path" in args else str(len(args["text"]))
        result = {"content": [{"type": "text", "text": text}]}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""
FILES = {"s": {"command": sys.executable, "args": ["-S", "-c", FILE_SERVER]}}


class Meter:
    """Counts what a model would write and read."""

    def __init__(self) -> None:
        self.chars = 0

    def call(self, host: Host, tool: str, **arguments: object) -> str:
        text = "\n".join(block["text"] for block in host.call(tool, **arguments)["content"])
        self.chars += len(tool + json.dumps(arguments, ensure_ascii=False) + text)
        return text


def total_query(call: Call) -> str:
    rows = long_results.keep(call, "shop-db.read_query", query=ALL_SALES)
    return call("query_result", handle=rows, sql=long_results.TOTALS_SQL)


def routed(
    router: Host, office: Office, meter: Meter, tool_id: str, /, keep: object = False, **args: object
) -> str:
    filled = json.loads(office.fill(json.dumps(args)))
    return meter.call(router, "invoke", tool_id=tool_id, args=filled, keep=keep, **UNGATED)


def token_shares() -> Json:
    with installation() as ours, contextlib.ExitStack() as stack:
        office = furnish(ours.folder / "office")
        entries = office.servers(long_results.SERVERS)
        ours.configure(entries)
        router = stack.enter_context(running(ours.argv("stdio")))
        files, backup, database = (
            stack.enter_context(running([entry["command"], *entry["args"]])) for entry in entries.values()
        )
        router.wait_until_indexed()

        def read(name: str, meter: Meter) -> str:
            return meter.call(files, "read_text_file", path=str(office.work / name))

        def copy(meter: Meter) -> str:
            path = str(office.root / "backup/direct.md")
            return meter.call(backup, "write_file", path=path, content=read("handbook.md", meter))

        log, totals, copying = long_results.TASKS
        figures = {}
        for name, task, solve, steps, directly in (
            ("log", log, log.solve, ["files: read a text file"], partial(read, "logs/shop.log")),
            (
                "query",
                totals,
                total_query,
                ["shop-db: run a SELECT query"],
                lambda meter: meter.call(database, "read_query", query=ALL_SALES),
            ),
            (
                "export",
                totals,
                totals.solve,
                ["files: read a text file"],
                partial(read, "exports/sales-2025.csv"),
            ),
            ("copy", copying, copying.solve, ["files: read a text file", "backup: write a file"], copy),
        ):
            direct, kept = Meter(), Meter()
            directly(direct)
            request = "Total the till sales by region" if name == "query" else office.fill(task.request)
            kept.call(router, "find_tools", request=request, steps=steps)
            assert task.check(office, solve(partial(routed, router, office, kept))), name
            figures[name] = {
                "direct": direct.chars // CHARS_PER_TOKEN,
                "kept": kept.chars // CHARS_PER_TOKEN,
                "share": round(kept.chars / direct.chars, 4),
            }
    return figures


def peak_mb(pid: int | str) -> float:
    try:
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    except (OSError, IndexError):  # it has just ended
        return 0


def children(pid: int) -> set[str]:
    found: set[str] = set()
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            found.update(listing.read_text().split())
    return found


def processor_ms(pid: int) -> float:
    """Of the process, and of its children that have ended, which are the queries."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) * 1000 / os.sysconf("SC_CLK_TCK")


def cost(router: Host, action: Callable[[], object], rounds: int) -> Json:
    pid = router.process.pid
    backends, peaks, done = children(pid), [0.0], threading.Event()

    def watch() -> None:
        while not done.wait(0.003):
            for child in children(pid) - backends:
                with contextlib.suppress(OSError):
                    if (
                        b"--query-process" in Path(f"/proc/{child}/cmdline").read_bytes()
                    ):  # else not yet itself
                        peaks.append(peak_mb(child))

    Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets the peak
    resident, spent, start = router.resident_mb(), processor_ms(pid), time.perf_counter()
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    for _ in range(rounds):
        action()
    done.set()
    return {
        "ms": round((time.perf_counter() - start) * 1000 / rounds),
        "processor_ms": round((processor_ms(pid) - spent) / rounds),
        "router_mb": round(peak_mb(pid) - resident),
        "query_mb": round(max(peaks)),
    }


def costs_at(megabytes: int) -> Json:
    with installation() as ours:
        lines = log_text(8000)
        rows = json.dumps([dict(zip(SALES_COLUMNS, row, strict=True)) for row in sales(1000)])[1:-1]
        size = megabytes << 20
        texts = {
            "log": lines * (size // len(lines) + 1),
            "rows": f"[{','.join([rows] * (size // len(rows)))}]",
        }
        texts["log"] = texts["log"][:size]
        for name, text in texts.items():
            (ours.folder / name).write_text(text)
        ours.configure(FILES)
        with running(ours.argv("stdio")) as router:
            router.wait_until_indexed()
            handles: dict[str, str] = {}

            def keep(name: str) -> None:
                kept = router.call(
                    "invoke", tool_id="s.read", args={"path": str(ours.folder / name)}, keep=True, **UNGATED
                )
                handles[name] = kept["structuredContent"]["handle"]

            def query(name: str, **args: str) -> None:
                router.call("invoke_read", tool_id="query_result", args={"handle": handles[name], **args})

            def pass_on() -> None:
                told = router.call(
                    "invoke", tool_id="s.read", args={"text": {"$result": handles["log"]}}, **UNGATED
                )
                assert told["content"][0]["text"] == str(size)

            actions: dict[str, Callable[[], object]] = {
                "keep_log": partial(keep, "log"),
                "keep_rows": partial(keep, "rows"),
                "grep": partial(query, "log", grep="ERROR"),
                "group_by": partial(query, "rows", sql=long_results.TOTALS_SQL),
                "pass_on": pass_on,
            }
            return {name: cost(router, action, max(1, 10 // megabytes)) for name, action in actions.items()}


def relay_against(other: str) -> Json:
    with installation() as ours, installation() as theirs:
        for installed in ours, theirs:
            installed.configure(FILES)
        with running(ours.argv("stdio")) as this, running([other, *theirs.argv("stdio")[1:]]) as that:
            this.wait_until_indexed()
            that.wait_until_indexed()
            path = ours.folder / "log"

            def read(host: Host, _: int) -> Json:
                return host.call("invoke", tool_id="s.read", args={"path": str(path)}, **UNGATED)

            figures = {}
            for lines, rounds in (1, 10_000), (16_000, 500):
                path.write_text(log_text(lines))
                hosts = {"this": this, "that": that}
                before = {name: processor_ms(host.process.pid) for name, host in hosts.items()}
                p50 = interleaved_p50({name: partial(read, host) for name, host in hosts.items()}, rounds, 5)
                spent = {name: processor_ms(host.process.pid) - before[name] for name, host in hosts.items()}
                figures[f"{path.stat().st_size} bytes"] = {
                    "p50": round(p50["this"] / p50["that"], 2),
                    "processor": round(spent["this"] / spent["that"], 2),
                }
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--against", metavar="BINARY", help="only time a plain relay, as a ratio to another build's"
    )
    if other := parser.parse_args().against:
        print(json.dumps({"relay_against": relay_against(other)}))
        return
    print(json.dumps({"tokens": token_shares()}), flush=True)
    for megabytes in SIZES_MB:
        print(json.dumps({"mb": megabytes, **costs_at(megabytes)}), flush=True)


if __name__ == "__main__":
    main()
