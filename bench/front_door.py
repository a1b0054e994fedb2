#!/usr/bin/env python3
"""Replays each team of tests/suite/front-door through the local classifier, and prints a row of totals.

It prints no request, so that a team which has not been read stays unread.
"""

import argparse
import json
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SUITE = ROOT / "tests/suite/front-door"
COLUMNS = {
    "replay": "Default table",
    "named": "Named sources that are right",
    "credited": "Data questions credited",
    "beside": "The same requests, with the added presets",
    "examples": "Added presets, five examples",
    "descriptions": "Added presets, description alone",
    "strays": "Reading requests sent to a writer",
}


def replay(binary: Path, team: Path, cases: str, config: dict[str, Any]) -> Any:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(config, file)
        file.flush()
        command: list[str | Path] = [
            binary,
            "eval",
            team / "sources.json",
            team / cases,
            "--config",
            file.name,
            "--json",
        ]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["local"]


def measure(binary: Path, team: Path) -> Counter[str]:
    """Each column's count, and under "of COLUMN" what it is out of."""
    taught = json.loads((team / "config.json").read_text(encoding="utf-8"))
    rows = taught["routing"]["presets"]
    bare = [
        row if isinstance(row, str) else {k: v for k, v in row.items() if k != "examples"} for row in rows
    ]
    plain, beside = replay(binary, team, "cases.jsonl", {}), replay(binary, team, "cases.jsonl", taught)
    examples, descriptions = (
        replay(binary, team, "preset-cases.jsonl", config)
        for config in (taught, {"routing": {"presets": bare}})
    )
    runs = {"replay": plain, "credited": plain["kinds"]["data"], "beside": beside}
    runs |= {"examples": examples["kinds"]["added"], "descriptions": descriptions["kinds"]["added"]}
    counts = Counter({"named": plain["sources_named_rightly"], "of named": plain["sources_named"]})
    for column, run in runs.items():
        counts.update({column: run["passed"], f"of {column}": run["cases"]})
    writers = {"coding", "ship"} | {
        row["name"] for row in rows if isinstance(row, dict) and row["credential"] == "write"
    }
    counts["strays"] = sum(run["readers_sent_to_writers"] for run in (plain, beside, examples, descriptions))
    for cases in ("cases.jsonl", "preset-cases.jsonl"):
        lines = (team / cases).read_text(encoding="utf-8").splitlines()
        counts["of strays"] += 2 * sum(json.loads(line)["preset"] not in writers for line in lines)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "teams", nargs="*", default=sorted(path.name for path in SUITE.iterdir() if path.is_dir())
    )
    parser.add_argument("--binary", type=Path, default=ROOT / "build/switchboard")
    parser.add_argument("--json", action="store_true", help="print the counts of all the teams together")
    options = parser.parse_args()
    teams = {team: measure(options.binary, SUITE / team) for team in options.teams}
    teams["all"] = sum(teams.values(), Counter())
    if options.json:
        print(json.dumps({key: teams["all"][key] for column in COLUMNS for key in (column, f"of {column}")}))
        return
    print("| |", " | ".join(teams), "|\n|" + " --- |" * (1 + len(teams)))
    for column, title in COLUMNS.items():
        print(f"| {title} |", " | ".join(f"{c[column]} of {c[f'of {column}']}" for c in teams.values()), "|")


if __name__ == "__main__":
    main()
