"""A small run of bench/soak.py."""

import json
import subprocess
import sys
from pathlib import Path

from harness.installation import SANITIZER_REPORT
from harness.support import BINARY, ROOT


def test_calls_survive_backends_that_are_killed_and_stalled():
    sizes = ["--calls", "2000", "--clients", "40", "--rounds", "2", "--faults", "4"]
    sanitized = b"san_init" in Path(BINARY).read_bytes()  # sanitizers hold on to freed memory
    command = [sys.executable, ROOT / "bench/soak.py", "--binary", BINARY, *sizes]
    # At rest, fragmentation leaves the same run anywhere from 59 to 83 MB. Smaller leaks are ASan's to find.
    done = subprocess.run(
        [*command, "--memory-slack", "400" if sanitized else "32"], capture_output=True, text=True
    )
    assert done.returncode == 0 and not SANITIZER_REPORT.search(done.stderr), done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert report["faults"]["kills"] and report["outcomes"]["done"] < report["calls"]
