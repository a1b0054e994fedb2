"""Replicas behind a proxy: a small run of bench/replicas.py, and stopping one."""

import json
import signal
import subprocess
import sys

from harness.installation import SANITIZER_REPORT
from harness.support import BINARY, PATIENCE, ROOT
from harness.wire import Post, rpc


def test_only_calls_on_a_killed_replica_fail_and_all_that_ran_are_audited():
    sizes = ["--clients", "8", "--calls", "40", "--changes", "1"]
    command = [sys.executable, ROOT / "bench/replicas.py", "--binary", BINARY, *sizes]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and not SANITIZER_REPORT.search(done.stderr), done.stdout + done.stderr
    assert all(json.loads(done.stdout)["checks"].values())


def test_term_answers_every_connection_that_was_made(sb):
    """A proxy cannot resend a POST once it has connected, so a reset would be a failed call."""
    serving = sb.serve()
    serving.process.send_signal(signal.SIGSTOP)  # so that they wait in the kernel's queue
    queued = [Post(serving, rpc("ping")) for _ in range(100)]
    serving.process.terminate()
    serving.process.send_signal(signal.SIGCONT)
    assert [post.status() for post in queued] == [200] * len(queued)
    assert serving.process.wait(PATIENCE) == 0
