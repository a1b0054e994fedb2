"""Time a suite's first indexing and a warm start, and read memory after 1,000 searches."""

import argparse
import json
import statistics
import subprocess
import time
from pathlib import Path

from driving import BINARY, installation, read_cases, read_servers, running


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    suite = parser.parse_args().suite
    cases = read_cases(suite / "cases.jsonl")

    with installation(read_servers(suite)) as ours:
        start = time.perf_counter()
        with running(ours.argv("stdio")) as host:
            host.wait_until_indexed()
            first_index = time.perf_counter() - start
            for turn in range(1000):
                host.find(cases[turn % len(cases)])
            resident = host.resident_mb()
        warm_starts = []
        for _ in range(9):
            start = time.perf_counter()
            with running(ours.argv("stdio")) as host:
                answer = host.find(cases[0])
                warm_starts.append((time.perf_counter() - start) * 1e3)
            assert answer["tools"] and not answer.get("indexing") and not answer.get("degraded"), answer

    evaluated = json.loads(
        subprocess.check_output([BINARY, "eval", "--json", suite / "catalog.json", suite / "cases.jsonl"])
    )
    figures = {
        "first_index_s": round(first_index, 2),
        "warm_start_ms": round(statistics.median(warm_starts)),
        "retrieval_p50_ms": evaluated["retrieval_p50_ms"],
        "resident_mb": resident,
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
