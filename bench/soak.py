"""Many clients call through `switchboard serve` while its backends are killed, stalled and restarted.

It prints one JSON object, and exits with 1 if a check fails. It stays on loopback, and reads Linux's /proc.
"""

import argparse
import asyncio
import contextlib
import json
import os
import random
import signal
import socket
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

BACKEND = [sys.executable, "-S", str(Path(__file__).with_name("soak_backend.py"))]
COMMANDS, REMOTES = ["stdio", "modern"], ["http", "sse"]
KINDS = COMMANDS + REMOTES
PATIENCE = 60  # seconds; a call with no answer by then has none
CALL_SECONDS = 1.0
SLACK = {"threads": 3, "descriptors": 12}  # a connection holds three, and a poll may have one open
STORE_DESCRIPTORS = 24  # its pools open connections as load asks for them, up to ten, with two each
REST_READINGS = 30
MODERN = "2026-07-28"
META = {"io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {}}
HEADERS = (
    "POST /mcp HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
    f"Accept: application/json, text/event-stream\r\nMCP-Protocol-Version: {MODERN}\r\n"
    "Mcp-Method: tools/call\r\nMcp-Name: invoke\r\n"
)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def live_processes() -> Iterator[tuple[int, int, list[str]]]:
    """Each one's id, its parent's, and its command line."""
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            state, parent = (folder / "stat").read_text().rpartition(")")[2].split()[:2]
            if state != "Z":
                yield (
                    int(folder.name),
                    int(parent),
                    (folder / "cmdline").read_text(errors="replace").split("\0"),
                )


class Client:
    """One connection, kept alive, so that a second answer to a call would be met by the next."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer

    async def read_body(self) -> bytes:
        head = (await self.reader.readuntil(b"\r\n\r\n")).lower()
        if b"transfer-encoding: chunked" not in head:
            return await self.reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        stream = b""
        while size := int(await self.reader.readline(), 16):
            stream += (await self.reader.readexactly(size + 2))[:-2]
        await self.reader.readline()
        (event,) = (line[5:] for line in stream.splitlines() if line.startswith(b"data:"))
        return event

    async def call(self, kind: str, number: int) -> str:
        """Gives the outcome."""
        arguments = {"tool_id": f"{kind}.repeat", "args": {"number": number}}
        params = {"name": "invoke", "arguments": arguments, "_meta": META}
        body = json.dumps({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params})
        self.writer.write(f"{HEADERS}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        try:
            async with asyncio.timeout(PATIENCE):
                response = json.loads(await self.read_body())
        except (OSError, EOFError, ValueError):
            return "unanswered"
        if response.get("id") != number or "result" not in response:
            return "wrong"
        text = response["result"]["content"][0]["text"]
        if not response["result"].get("isError"):
            return "done" if text == str(number) else "wrong"
        return "not_run" if "not run" in text else "unknown" if "outcome is unknown" in text else "wrong"


class Site:
    """The router and its backends."""

    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary, self.folder = binary, folder
        self.ports = {name: free_port() for name in ["router", *REMOTES]}
        self.processes: dict[str, asyncio.subprocess.Process] = {}
        servers: dict[str, dict[str, Any]] = {
            kind: {"command": BACKEND[0], "args": [*BACKEND[1:], kind, str(folder)]} for kind in COMMANDS
        }
        servers |= {kind: {"type": kind, "url": f"http://127.0.0.1:{self.ports[kind]}/"} for kind in REMOTES}
        entries = {kind: entry | {"callSeconds": CALL_SECONDS} for kind, entry in servers.items()}
        (folder / "config.json").write_text(json.dumps({"mcpServers": entries}))

    async def start_remote(self, kind: str) -> None:
        process = self.processes[kind] = await asyncio.create_subprocess_exec(
            *BACKEND, kind, self.folder, str(self.ports[kind]), stdout=asyncio.subprocess.PIPE
        )
        assert process.stdout and await process.stdout.readline(), f"the {kind} backend did not start"

    async def start_router(self) -> None:
        options = ["--config", f"{self.folder}/config.json", "--state-dir", f"{self.folder}/state"]
        self.processes["router"] = await asyncio.create_subprocess_exec(
            *(str(self.binary), "serve", "--listen", f"127.0.0.1:{self.ports['router']}", *options),
            env={"SWITCHBOARD_LOG": "warn", **os.environ, "no_proxy": "127.0.0.1"},
        )
        async with asyncio.timeout(PATIENCE):
            while True:
                with contextlib.suppress(ConnectionError):
                    return (await self.connect()).writer.close()
                await asyncio.sleep(0.05)

    async def connect(self) -> Client:
        return Client(*await asyncio.open_connection("127.0.0.1", self.ports["router"]))

    def send_signal(self, kind: str, number: signal.Signals) -> bool:
        """False if that backend is not running."""
        parent = self.processes["router"].pid if kind in COMMANDS else os.getpid()
        pids = [pid for pid, above, argv in live_processes() if above == parent and kind in argv]
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)
        return bool(pids)

    async def kill(self, kind: str) -> bool:
        """The router restarts a command, and we a remote."""
        killed = self.send_signal(kind, signal.SIGKILL)
        if kind in REMOTES:
            await self.processes[kind].wait()
            await self.start_remote(kind)
        return killed

    def usage(self) -> dict[str, float]:
        folder = Path(f"/proc/{self.processes['router'].pid}")
        pages = int((folder / "statm").read_text().split()[1])
        files = []
        for link in (folder / "fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                files.append(link.readlink().name)
        of_store = sum(name.startswith("switchboard.db") for name in files)
        return {
            "memory_mb": round(pages * os.sysconf("SC_PAGE_SIZE") / 2**20, 1),
            "threads": len(os.listdir(folder / "task")),
            "descriptors": len(files) - of_store,
            "store_descriptors": of_store,
        }

    async def end_router(self, number: signal.Signals) -> dict[str, int]:
        router = self.processes["router"]
        parents = {pid: parent for pid, parent, _ in live_processes()}
        family = {router.pid}
        while more := {pid for pid, parent in parents.items() if parent in family} - family:
            family |= more
        router.send_signal(number)
        status = await asyncio.wait_for(router.wait(), PATIENCE)
        deadline = time.monotonic() + 10
        while (left := family & {pid for pid, _, _ in live_processes()}) and time.monotonic() < deadline:
            await asyncio.sleep(0.1)
        return {"status": status, "children": len(family) - 1, "survivors": len(left)}

    async def close(self) -> None:
        for process in self.processes.values():
            if process.returncode is None:
                process.kill()
                await process.wait()


class Soak:
    def __init__(self, site: Site, seed: int) -> None:
        self.site = site
        self.random = random.Random(seed)
        self.outcomes: list[str] = []  # by call number
        self.faults: Counter[str] = Counter()

    async def call(self, client: Client, kind: str) -> str:
        number = len(self.outcomes)
        self.outcomes.append("unanswered")
        outcome = self.outcomes[number] = await client.call(kind, number)
        return outcome

    async def work(self, until: int) -> None:
        client = await self.site.connect()
        with contextlib.closing(client.writer):
            while len(self.outcomes) < until:
                if await self.call(client, self.random.choice(KINDS)) == "unanswered":
                    return

    async def disturb(self, until: int, faults: int) -> None:
        """Paced by calls, so that a slow machine meets as many faults as a fast one."""
        start = len(self.outcomes)
        for step in range(faults):
            while len(self.outcomes) < start + (until - start) * (step + 0.5) / faults:
                await asyncio.sleep(0.005)
            kind = self.random.choice(KINDS)
            if step % 4 != 1:
                self.faults["kills"] += await self.site.kill(kind)
            elif self.site.send_signal(kind, signal.SIGSTOP):
                self.faults["stalls"] += 1
                await asyncio.sleep(CALL_SECONDS * self.random.choice([0.3, 1.2]))
                self.site.send_signal(kind, signal.SIGCONT)

    async def reach_all(self) -> None:
        client = await self.site.connect()
        with contextlib.closing(client.writer):
            async with asyncio.timeout(PATIENCE):
                for kind in KINDS:
                    while await self.call(client, kind) != "done":
                        await asyncio.sleep(0.05)

    async def usage_at_rest(self) -> dict[str, float]:
        """With every backend freshly connected, so that readings compare."""
        for kind in KINDS:
            await self.site.kill(kind)
        await asyncio.sleep(1.1)  # after which the next call closes the connections that the round left idle
        await self.reach_all()
        # Backends are listed again in the background after a call. That passes and a leak does not, so each
        # figure is the least that is seen.
        readings = []
        for _ in range(REST_READINGS):
            await asyncio.sleep(0.1)
            readings.append(self.site.usage())
        return {name: min(reading[name] for reading in readings) for name in readings[0]}

    async def run_round(self, calls: int, clients: int, faults: int) -> dict[str, float]:
        until = len(self.outcomes) + calls
        disturbing = asyncio.create_task(self.disturb(until, faults))
        await asyncio.gather(*(self.work(until) for _ in range(clients)))
        await asyncio.wait_for(disturbing, PATIENCE)
        return await self.usage_at_rest()


def audit(outcomes: list[str], ledger: Path) -> dict[str, int]:
    runs = Counter(map(int, ledger.read_text().split()))
    return {
        "unanswered": outcomes.count("unanswered"),
        "wrong_answer": outcomes.count("wrong"),
        "run_twice": sum(count > 1 for count in runs.values()),
        "said_done_but_not_run": sum(
            outcome == "done" and n not in runs for n, outcome in enumerate(outcomes)
        ),
        "said_not_run_but_run": sum(outcomes[number] == "not_run" for number in runs),
    }


async def run(site: Site, options: argparse.Namespace) -> dict[str, Any]:
    soak = Soak(site, options.seed)
    began = time.monotonic()
    await asyncio.gather(*map(site.start_remote, REMOTES))
    await site.start_router()
    await soak.reach_all()
    calls = -(-options.calls // options.rounds)
    usages = [await soak.run_round(calls, options.clients, options.faults) for _ in range(options.rounds)]
    term = await site.end_router(signal.SIGTERM)
    await site.start_router()
    await soak.reach_all()
    kill = await site.end_router(signal.SIGKILL)

    violations = audit(soak.outcomes, site.folder / "ledger")
    warm = usages[: max(1, len(usages) // 3)]
    slack = {**SLACK, "memory_mb": options.memory_slack}
    checks = {name: not count for name, count in violations.items()}
    checks |= {f"flat_{name}": usages[-1][name] <= max(u[name] for u in warm) + slack[name] for name in slack}
    checks["bounded_store"] = all(usage["store_descriptors"] <= STORE_DESCRIPTORS for usage in usages)
    checks["after_term"] = term["status"] == 0 and term["children"] > 0 and not term["survivors"]
    checks["after_kill_9"] = kill["children"] > 0 and not kill["survivors"]
    return {
        "failed": [name for name, held in checks.items() if not held],
        "calls": len(soak.outcomes),
        "clients": options.clients,
        "seconds": round(time.monotonic() - began),
        "faults": soak.faults,
        "outcomes": Counter(soak.outcomes),
        "violations": violations,
        "at_rest": {name: [usage[name] for usage in usages] for name in slack},
        "after_term": term,
        "after_kill_9": kill,
    }


async def main() -> bool:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--binary", type=Path, default=Path(__file__).parents[1] / "build/switchboard")
    parser.add_argument("--calls", type=int, default=100_000, help="in all")
    parser.add_argument("--clients", type=int, default=200, help="at once")
    parser.add_argument("--rounds", type=int, default=10, help="usage is read after each")
    parser.add_argument("--faults", type=int, default=12, help="in each round")
    parser.add_argument("--memory-slack", type=float, default=32, help="MB of growth after the first rounds")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        site = Site(options.binary, Path(folder))
        try:
            report = await run(site, options)
        finally:
            await site.close()
    print(json.dumps(report))
    return not report["failed"]


if __name__ == "__main__":
    sys.exit(0 if asyncio.run(main()) else 1)
