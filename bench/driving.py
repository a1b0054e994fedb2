"""What the benchmarks share: a lean stdio host, suites, and a scratch installation."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
BINARY = os.environ.get("SWITCHBOARD_BINARY", str(ROOT / "build/switchboard"))
RIVAL = [sys.executable, str(ROOT / "bench/rival.py")]
CHARS_PER_TOKEN = 4
UNGATED = {"allow_destructive": True, "allow_pii": True}

Json = dict[str, Any]


class Host:
    """One request at a time, with as little work of its own as Python allows."""

    def __init__(self, argv: Sequence[str]) -> None:
        self.process = subprocess.Popen(
            argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        self.last_id = 0
        client = {"name": "bench", "version": "1"}
        self.request(
            "initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
        )
        self.send({"method": "notifications/initialized"})

    def send(self, message: Json) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def request(self, method: str, params: Json) -> Json:
        assert self.process.stdout
        self.last_id += 1
        self.send({"id": self.last_id, "method": method, "params": params})
        for line in self.process.stdout:
            message = json.loads(line)
            if message.get("id") == self.last_id and "method" not in message:
                if "error" in message or message["result"].get("isError"):
                    raise RuntimeError(line[:1000])
                return message["result"]
        raise RuntimeError(f"{self.process.args!r} closed its output")

    def call(self, tool: str, **arguments: object) -> Json:
        return self.request("tools/call", {"name": tool, "arguments": arguments})

    def search(self, case: Json, bare: bool = False) -> Json:
        steps = {} if bare or "steps" not in case else {"steps": case["steps"]}
        return self.call("find_tools", request=case["request"], **steps)

    def find(self, case: Json, bare: bool = False) -> Json:
        return self.search(case, bare)["structuredContent"]

    def wait_until_indexed(self, pause: float = 0.2) -> None:
        while self.find({"request": "list files"}).get("indexing"):
            time.sleep(pause)

    def resident_mb(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return round(int(status.split("VmRSS:")[1].split()[0]) / 1024, 1)

    def private_mb(self) -> float:
        """What it shares with no other process."""
        lines = Path(f"/proc/{self.process.pid}/smaps_rollup").read_text().splitlines()
        return round(sum(int(line.split()[1]) for line in lines if line.startswith("Private_")) / 1024, 1)

    def close(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        self.process.wait(60)


def running(argv: Sequence[str]) -> contextlib.closing[Host]:
    return contextlib.closing(Host(argv))


def read_cases(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def read_servers(suite: Path) -> list[Json]:
    return json.loads((suite / "catalog.json").read_text(encoding="utf-8"))["servers"]


@dataclass
class Installation:
    folder: Path
    binary: str = BINARY

    def configure(self, entries: Json, **sections: object) -> None:
        (self.folder / "config.json").write_text(json.dumps({"mcpServers": entries, **sections}))

    def stand_ins(self, servers: Sequence[Json]) -> Json:
        """Config entries that serve a catalog's recorded tools."""
        entries = {}
        for server in servers:
            path = self.folder / f"server-{server['id']}.json"
            path.write_text(json.dumps(server))
            entries[server["id"]] = {
                "command": sys.executable,
                "args": ["-S", str(ROOT / "bench/stand_in.py"), str(path)],
            }
        return entries

    def argv(self, *words: str) -> list[str]:
        return [
            self.binary,
            *words,
            "--config",
            str(self.folder / "config.json"),
            "--state-dir",
            str(self.folder / "state"),
        ]


@contextlib.contextmanager
def installation(servers: Sequence[Json] = (), binary: str = BINARY) -> Iterator[Installation]:
    with tempfile.TemporaryDirectory() as folder:
        made = Installation(Path(folder), binary)
        made.configure(made.stand_ins(servers))
        yield made


class Served(NamedTuple):
    port: int
    pid: int


@contextlib.contextmanager
def serving(ours: Installation, **variables: str) -> Iterator[Served]:
    argv = ours.argv("serve", "--listen", "127.0.0.1:0")
    with subprocess.Popen(argv, env=os.environ | variables, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            port = next(int(line.rsplit(":", 1)[1]) for line in server.stderr if "listening on" in line)
            threading.Thread(target=server.stderr.read, daemon=True).start()  # a full pipe would block it
            yield Served(port, server.pid)
        finally:
            server.terminate()


def searching(host: Host, cases: list[Json]) -> Callable[[int], object]:
    return lambda turn: host.find(cases[turn % len(cases)])


def interleaved_p50(
    actions: dict[str, Callable[[int], object]], rounds: int, block: int = 25
) -> dict[str, float]:
    """Each action's median time. They take turns, a block at a time, so that drift hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in actions}
    for first in range(0, rounds, block):
        for name, action in actions.items():
            for turn in range(first, first + block):
                start = time.perf_counter()
                action(turn)
                times[name].append((time.perf_counter() - start) * 1e3)
    return {name: round(statistics.median(values), 3) for name, values in times.items()}
