"""The official suite's client scenarios, with Switchboard as the client. CONFORMANCE=all runs every one."""

import os
import re
import shlex
import subprocess
import sys

import pytest
from harness import ROOT
from harness.backends import HERE, LOOPBACK_NODE
from harness.support import PATIENCE

SUITE = [*LOOPBACK_NODE, str(ROOT / "node_modules/@modelcontextprotocol/conformance/dist/index.js")]
DRIVER = shlex.join([sys.executable, str(HERE / "conformance_driver.py")])
QUICK = [
    ("tools_call", "2025-11-25"),
    ("http-custom-headers", "2026-07-28"),
    ("auth/scope-step-up", "2026-07-28"),
]
NO_PERSON = "an extension for signing in with no person; give such a token in `headers`"
NO_DPOP = "an extension; Switchboard sends Bearer tokens only"
NO_SKILLS = "the skills extension, which is a host's to load and verify"
NOT_APPLICABLE = {
    "auth/client-credentials-jwt": NO_PERSON,
    "auth/client-credentials-basic": NO_PERSON,
    "auth/wif-jwt-bearer": NO_PERSON,
    "auth/enterprise-managed-authorization": "an extension that needs the host's own single sign-on token",
    "auth/dpop": NO_DPOP,
    "auth/dpop-nonce": NO_DPOP,
    "sep-2640-client-no-prefetch": NO_SKILLS,
    "sep-2640-client-verify-digest": NO_SKILLS,
    "sep-2640-client-verify-size": NO_SKILLS,
    "sep-2640-client-verify-frontmatter": NO_SKILLS,
}


def every_scenario():
    listed = subprocess.run([*SUITE, "list", "--client"], capture_output=True, text=True, check=True).stdout
    return [
        (name, revision)
        for name, revisions in re.findall(r"- (\S+) \[(.*)\]", listed)
        for revision in revisions.split(",")
        if name not in NOT_APPLICABLE
    ]


@pytest.mark.parametrize(
    ("name", "revision"), every_scenario() if os.environ.get("CONFORMANCE") == "all" else QUICK
)
def test_scenario(tmp_path, name, revision):
    options = ["--scenario", name, "--spec-version", revision, "--timeout", str(PATIENCE * 1000)]
    done = subprocess.run(
        [*SUITE, "client", "--command", DRIVER, *options], capture_output=True, text=True, cwd=tmp_path
    )
    report = done.stdout + done.stderr
    assert done.returncode == 0, report
    assert re.search(r"Passed: [1-9]\d*/\d+, 0 failed, 0 warnings", report), report
