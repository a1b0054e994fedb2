"""Search from many HTTP clients at once, each on a loopback connection; count errors and processor use."""

import argparse
import asyncio
import json
import os
import resource
import statistics
import time
from pathlib import Path

from driving import UNGATED, Json, installation, read_cases, read_servers, running, serving

MODERN = "2026-07-28"
META = {"io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {}}
PATIENCE_SECONDS = 120


def encode(case: Json, number: int, port: int) -> bytes:
    arguments = {"request": case["request"], "steps": case.get("steps", []), **UNGATED}
    params = {"name": "find_tools", "arguments": arguments, "_meta": META}
    body = json.dumps({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}).encode()
    head = (
        f"POST /mcp HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nContent-Type: application/json\r\n"
        f"Accept: application/json, text/event-stream\r\nMCP-Protocol-Version: {MODERN}\r\n"
        f"Mcp-Method: tools/call\r\nMcp-Name: find_tools\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    return head.encode() + body


async def client(port: int, cases: list[Json], numbers: range, waits: list[float]) -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    for number in numbers:
        start = time.perf_counter()
        writer.write(encode(cases[number % len(cases)], number, port))
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        if b"content-length:" in head:
            reply = json.loads(await reader.readexactly(int(head.split(b"content-length:")[1].split()[0])))
        else:  # a long wait turns the reply into an event stream, which ends with its connection
            reply = json.loads((await reader.read()).rpartition(b"\ndata: ")[2])
            writer.close()
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
        waits.append((time.perf_counter() - start) * 1e3)
        assert reply["id"] == number and "tools" in reply["result"]["structuredContent"], reply
    writer.close()


async def failures(port: int, cases: list[Json], clients: int, each: int, waits: list[float]) -> list[str]:
    runs = [client(port, cases, range(i * each, (i + 1) * each), waits) for i in range(clients)]
    ended = await asyncio.gather(
        *(asyncio.wait_for(run, PATIENCE_SECONDS) for run in runs), return_exceptions=True
    )
    return [repr(outcome) for outcome in ended if outcome]


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--clients", type=int, default=1000)
    parser.add_argument("--each", type=int, default=5, help="searches for each client")
    options = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    waits: list[float] = []
    with installation(read_servers(options.suite)) as ours:
        with running(ours.argv("stdio")) as host:
            host.wait_until_indexed()
        cases = read_cases(options.suite / "cases.jsonl")
        with serving(ours) as (port, pid):
            start, used = time.perf_counter(), processor_seconds(pid)
            failed = asyncio.run(failures(port, cases, options.clients, options.each, waits))
            seconds, used = time.perf_counter() - start, processor_seconds(pid) - used
    figures = {
        "clients": options.clients,
        "errors": len(failed),
        "first_error": failed[0] if failed else None,
        "searches_per_second": round(options.clients * options.each / seconds),
        "p50_ms": round(statistics.median(waits)),
        "p99_ms": round(statistics.quantiles(waits, n=100)[98]),
        "cores_busy": round(used / seconds, 2),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
