"""The official suite's server scenarios. Every check passes, or is listed here with its reason."""

import json
import subprocess
from fnmatch import fnmatch

import pytest
from harness import NODE, ROOT
from harness.support import PATIENCE
from harness.wire import library_server

SUITE = ROOT / "node_modules/@modelcontextprotocol/conformance/dist/index.js"
OWN_TOOL = "needs a fixture tool in tools/list, which holds the four meta-tools alone"
# A scenario, or scenario:check.
CANNOT_APPLY = {
    "tools-call-*": OWN_TOOL,
    "elicitation-sep*": OWN_TOOL,
    "json-schema-2020-12": OWN_TOOL,
    "http-custom-header-server-validation": OWN_TOOL,
    "input-required-result-*": OWN_TOOL,
    "server-stateless:*-server-rejects-undeclared-capability": OWN_TOOL,
    "server-stateless:*-missing-capability-http-400": OWN_TOOL,
    "server-stateless:*-no-independent-requests-on-stream": OWN_TOOL,
    "server-stateless:*-no-log-without-loglevel": OWN_TOOL,
    "server-stateless:*-list-changed-on-subscription": OWN_TOOL,
    "logging-set-level": "logging is not declared",
    "resources-*subscribe": "subscriptions to single resources are not declared",
}
SHARED = [
    "tools-list",
    "completion-complete",
    "resources-list",
    "resources-read-text",
    "resources-read-binary",
    "resources-templates-read",
    "prompts-list",
    "prompts-get-simple",
    "prompts-get-with-args",
    "prompts-get-embedded-resource",
    "prompts-get-with-image",
]
LEGACY = [*SHARED, "server-session-lifecycle", "server-initialize", "ping"]
STREAMS = ["dns-rebinding-protection", "server-sse-multiple-streams"]
# The suite has no server scenario for 2024-11-05.
MUST_RUN = {
    "2025-03-26": ["server-session-lifecycle"],
    "2025-06-18": LEGACY,
    "2025-11-25": [*LEGACY, *STREAMS],
    "2026-07-28": [
        *SHARED,
        *STREAMS,
        "server-stateless",
        "caching",
        "http-header-validation",
        "sep-2164-resource-not-found",
    ],
}


def is_excused(scenario, check):
    return any(
        fnmatch(name, pattern) for pattern in CANNOT_APPLY for name in (scenario, f"{scenario}:{check}")
    )


@pytest.mark.parametrize("revision", MUST_RUN)
def test_server_scenarios(sb, revision):
    serving = sb.configure({"lib": library_server("conformance", sb.folder / "log")}).serve()
    serving.host().wait_indexed()
    options = [
        "--url",
        f"{serving.url}/mcp",
        "--suite",
        "all",
        "--spec-version",
        revision,
        "-o",
        sb.folder / "out",
    ]
    subprocess.run([NODE, SUITE, "server", *options], capture_output=True, timeout=PATIENCE)
    passed, failed = set(), []
    for report in (sb.folder / "out").glob("*/checks.json"):
        scenario = report.parent.name.removeprefix("server-")[: -len("-2026-01-01T00-00-00-000Z")]
        for check in json.loads(report.read_text()):
            if check["status"] == "SUCCESS":
                passed.add(scenario)
            elif check["status"] in ("FAILURE", "WARNING") and not is_excused(scenario, check["id"]):
                failed.append((scenario, check["id"], check.get("errorMessage")))
    assert failed == [] and passed >= set(MUST_RUN[revision])
