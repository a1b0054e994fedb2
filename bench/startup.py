"""Time a suite's first indexing, a warm start and a search, and read the memory of a second process.

Other builds, such as the last release, are measured in turn with this one."""

import argparse
import contextlib
import json
import shutil
import statistics
import time
from pathlib import Path

from driving import (
    BINARY,
    Installation,
    Json,
    installation,
    interleaved_p50,
    read_cases,
    read_servers,
    running,
    searching,
)


def first_index_s(installed: Installation) -> float:
    shutil.rmtree(installed.folder / "state", ignore_errors=True)
    start = time.perf_counter()
    with running(installed.argv("stdio")) as host:
        host.wait_until_indexed(pause=0.05)
        return time.perf_counter() - start


def warm_start_ms(installed: Installation, case: Json) -> float:
    start = time.perf_counter()
    with running(installed.argv("stdio")) as host:
        answer = host.find(case)
        assert not answer.get("indexing") and not answer.get("degraded"), answer
        return (time.perf_counter() - start) * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("builds", nargs="*", help="other builds' binaries")
    options = parser.parse_args()
    cases, servers = read_cases(options.suite / "cases.jsonl"), read_servers(options.suite)

    with contextlib.ExitStack() as stack:
        builds = {
            each: stack.enter_context(installation(servers, each)) for each in [BINARY, *options.builds]
        }
        indexings = [{name: first_index_s(each) for name, each in builds.items()} for _ in range(5)]
        figures = {
            name: {"first_index_s": round(statistics.median(each[name] for each in indexings), 2)}
            for name in builds
        }
        starts = [{name: warm_start_ms(each, cases[0]) for name, each in builds.items()} for _ in range(9)]
        for each in builds.values():  # a first process, with which the second shares what it can
            stack.enter_context(running(each.argv("stdio"))).find(cases[0])
        hosts = {name: stack.enter_context(running(each.argv("stdio"))) for name, each in builds.items()}
        time.sleep(10)  # each backend is started once, to verify its stored listing
        p50 = interleaved_p50({name: searching(host, cases) for name, host in hosts.items()}, len(cases))
        for name, host in hosts.items():
            figures[name] |= {
                "warm_start_ms": round(statistics.median(start[name] for start in starts)),
                "search_p50_ms": p50[name],
                "resident_mb": host.resident_mb(),
                "private_mb": host.private_mb(),
            }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
