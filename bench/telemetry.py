"""usage: telemetry.py SUITE

Time searches and calls over stdio with recording off, on, and on while another process holds the store's
write lock. A second router with recording off shows how far two equal runs differ.
"""

import contextlib
import json
import sqlite3
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from driving import UNGATED, Host, Json, installation, interleaved_p50, read_cases, read_servers, running

ROUNDS = 2000


@contextlib.contextmanager
def router(servers: list[Json], tool_id: str, recording: bool) -> Iterator[tuple[Host, Path]]:
    with installation() as ours:
        ours.configure(ours.stand_ins(servers), switchboard={"telemetry": recording, "learning": False})
        with running(ours.argv("stdio")) as host:
            host.wait_until_indexed()
            host.call("invoke", tool_id=tool_id, **UNGATED)
            yield host, next((ours.folder / "state").glob("*.db"))


def compare(hosts: dict[str, Host], action: Callable[[Host, int], object]) -> Json:
    def bound(host: Host) -> Callable[[int], object]:
        return lambda turn: action(host, turn)

    p50 = interleaved_p50({name: bound(host) for name, host in hosts.items()}, ROUNDS)
    return {"p50_ms": p50, "against_off": {name: round(p50[name] / p50["off"], 3) for name in hosts}}


def count_searches(database: Path) -> int:
    with contextlib.closing(sqlite3.connect(database)) as reader:
        return int(reader.execute("SELECT COUNT(*) FROM telemetry_searches").fetchone()[0])


def main() -> None:
    suite = Path(sys.argv[1])
    servers, cases = read_servers(suite), read_cases(suite / "cases.jsonl")
    tool_id = next(
        f"{server['id']}.{tool['name']}"
        for server in servers
        for tool in server["tools"]
        if not tool["inputSchema"].get("required")
    )
    recording = {"off": False, "on": True, "locked": True, "off_again": False}
    with contextlib.ExitStack() as stack:
        routers = {name: stack.enter_context(router(servers, tool_id, on)) for name, on in recording.items()}
        hosts = {name: host for name, (host, _) in routers.items()}
        holder = stack.enter_context(contextlib.closing(sqlite3.connect(routers["locked"][1], timeout=60)))
        holder.execute("BEGIN IMMEDIATE")
        report = {
            "search": compare(hosts, lambda host, turn: host.find(cases[turn % len(cases)])),
            "invoke": compare(hosts, lambda host, _: host.call("invoke", tool_id=tool_id, **UNGATED)),
            "searches_recorded": {name: count_searches(database) for name, (_, database) in routers.items()},
        }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
