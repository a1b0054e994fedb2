"""Measures the text classifier on a catalog with its annotations removed, and lists tools that would be held.

Labels are lines of a tool's id, its effect (read, write or destructive) and "pii" or "-". They are
model-labelled. A catalog with no labelled tool is only checked for holds.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
Verdict = dict[str, Any]


def review(catalog: dict[str, Any]) -> list[Verdict]:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(catalog, file)
        file.flush()
        output = subprocess.check_output([ROOT / "build/bin/review_catalog", file.name])
    return [json.loads(line) for line in output.splitlines()]


def show(title: str, verdicts: list[Verdict], trait: str, wanted: bool, verbose: bool) -> None:
    print(f"{title}: {sum(verdict[trait] for verdict in verdicts)} of {len(verdicts)}")
    for verdict in verdicts:
        if verbose and verdict[trait] != wanted:
            print(f"    wrong: {verdict['id']}")


def measure(verdicts: list[Verdict], labels: dict[str, list[str]], verbose: bool) -> None:
    def having(*wanted: str) -> list[Verdict]:
        return [verdict for verdict in verdicts if set(wanted) & set(labels.get(verdict["id"], []))]

    show(
        "writing tools that look read-only", having("write", "destructive"), "looks_read_only", False, verbose
    )
    show("destructive tools gated", having("destructive"), "destructive", True, verbose)
    show("reading tools gated", having("read"), "destructive", False, verbose)
    show("other writing tools gated", having("write"), "destructive", False, verbose)
    show("reading tools that look read-only", having("read"), "looks_read_only", True, verbose)
    show("personal-data tools gated", having("pii"), "pii", True, verbose)
    show("other tools gated as personal data", having("-"), "pii", False, verbose)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalog", type=Path)
    parser.add_argument("--labels", type=Path, default=ROOT / "bench/governance_labels.tsv")
    parser.add_argument("--verbose", action="store_true", help="name each mistake")
    options = parser.parse_args()
    catalog = json.loads(options.catalog.read_text(encoding="utf-8"))

    verdicts = review(catalog)
    withheld = [verdict for verdict in verdicts if "withheld" in verdict]
    print(f"held or set aside: {len(withheld)} of {len(verdicts)}")
    for verdict in withheld:
        print(f"    {verdict['id']}: {verdict['withheld']}")

    rows = [line.split("\t") for line in options.labels.read_text(encoding="utf-8").splitlines()]
    labels = {row[0]: row[1:] for row in rows}
    if sum(verdict["id"] in labels for verdict in verdicts) * 2 > len(verdicts):
        for server in catalog["servers"]:
            for tool in server["tools"]:
                tool.pop("annotations", None)
        measure(review(catalog), labels, options.verbose)


if __name__ == "__main__":
    main()
