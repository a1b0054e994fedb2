"""A floor under search on the held-out suite. tests/suite/README.md says how it may be used."""

from pathlib import Path

import pytest
from harness import ROOT
from harness.support import BINARY

SUITE = ROOT / "tests/suite"


@pytest.mark.skipif(b"san_init" in Path(BINARY).read_bytes(), reason="a sanitizer changes no figure")
def test_search_keeps_its_accuracy_on_servers_that_it_has_never_seen(sb):
    assert (SUITE / "catalog.json").exists(), "run `scripts/install-deps test`, which lists the servers"
    report = sb.json("eval", SUITE / "catalog.json", SUITE / "cases.jsonl")
    assert report["degraded"] == 0
    assert report["enough"] >= 0.95
    assert report["strict"] >= 0.78
    assert report["refused"] <= 0.08
    assert report["by_kind"]["near_miss"] >= 0.68
    assert report["tokens"] <= 825
