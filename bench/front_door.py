#!/usr/bin/env python3
"""Replays the teams of tests/suite/front-door through the local classifier, and prints each folder's totals.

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
    folders = [SUITE / "development", SUITE / "held-out"]
    parser.add_argument("folders", nargs="*", type=Path, default=folders, help="each holds some teams")
    parser.add_argument("--binary", type=Path, default=ROOT / "build/switchboard")
    parser.add_argument("--json", action="store_true", help="print the counts of all the teams together")
    options = parser.parse_args()
    totals = {
        folder.name: sum((measure(options.binary, team) for team in folder.glob("*/")), Counter[str]())
        for folder in options.folders
    }
    if options.json:
        counts = sum(totals.values(), Counter[str]())
        print(json.dumps({key: counts[key] for column in COLUMNS for key in (column, f"of {column}")}))
        return
    print("| |", " | ".join(totals), "|\n|" + " --- |" * (1 + len(totals)))
    for column, title in COLUMNS.items():
        print(f"| {title} |", " | ".join(f"{c[column]} of {c[f'of {column}']}" for c in totals.values()), "|")


if __name__ == "__main__":
    main()
