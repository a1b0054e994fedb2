"""Checks that each folder of src/ includes only from the rows below its own in docs/architecture.md."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def read_rows() -> dict[str, int]:
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    cells = re.findall(r"^\| (`\w+/`[^|]*)\|", page, re.MULTILINE)
    return {folder: row for row, cell in enumerate(cells) for folder in re.findall(r"`(\w+)/`", cell)}


def faults(path: Path, rows: dict[str, int]) -> list[str]:
    own = path.relative_to(ROOT / "src").parts[0]
    if own not in rows:
        return [f"{path}: {own}/ is in no row"]
    included = re.findall(r'^#include "([^/"]+)/', path.read_text(encoding="utf-8"), re.MULTILINE)
    return [
        f"{path}: {own}/ may not include {other}/"
        for other in included
        if other != own and rows.get(other, -1) <= rows[own]
    ]


def main() -> None:
    rows = read_rows()
    found = [fault for path in sorted((ROOT / "src").rglob("*.[ch]")) for fault in faults(path, rows)]
    sys.exit("\n".join(found) or None)


if __name__ == "__main__":
    main()
