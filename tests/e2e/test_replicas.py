"""A small run of bench/replicas.py."""

import json
import subprocess
import sys

from harness.installation import SANITIZER_REPORT
from harness.support import BINARY, ROOT


def test_only_calls_on_a_killed_replica_fail():
    sizes = ["--clients", "8", "--calls", "40", "--changes", "1"]
    command = [sys.executable, ROOT / "bench/replicas.py", "--binary", BINARY, *sizes]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and not SANITIZER_REPORT.search(done.stderr), done.stdout + done.stderr
    assert all(json.loads(done.stdout)["checks"].values())
