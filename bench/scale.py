"""Index a small suite, a large one, and the large one many times over; time the same searches on each."""

import argparse
import contextlib
import json
import time
from pathlib import Path

from driving import Host, Json, installation, interleaved_p50, read_cases, read_servers, running, searching

SETTLE_SECONDS = 5  # for the catalog-wide pass that follows indexing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("small", type=Path)
    parser.add_argument("large", type=Path)
    parser.add_argument("--copies", type=int, default=10)
    options = parser.parse_args()
    cases = read_cases(options.small / "cases.jsonl")
    large = read_servers(options.large)
    # A server's id is part of its tools' text, so no copy can reuse another's vectors.
    copies = [
        {**server, "id": f"{server['id'][:60]}-{copy}"} for copy in range(options.copies) for server in large
    ]

    figures: dict[str, Json] = {}
    hosts: dict[str, Host] = {}
    with contextlib.ExitStack() as stack:
        for servers in (read_servers(options.small), large, copies):
            size = str(sum(len(server["tools"]) for server in servers))
            ours = stack.enter_context(installation(servers))
            start = time.perf_counter()
            hosts[size] = stack.enter_context(running(ours.argv("stdio")))
            hosts[size].wait_until_indexed()
            figures[size] = {"first_index_s": round(time.perf_counter() - start, 1)}
            time.sleep(SETTLE_SECONDS)
        p50 = interleaved_p50({size: searching(host, cases) for size, host in hosts.items()}, rounds=300)
        smallest = next(iter(p50.values()))
        for size, host in hosts.items():
            figures[size] |= {
                "resident_mb": host.resident_mb(),
                "search_p50_ms": p50[size],
                "against_small": round(p50[size] / smallest, 2),
            }
    print(json.dumps({"by_tools": figures}))


if __name__ == "__main__":
    main()
