"""The client that the conformance suite runs: Switchboard with the suite's mock as its one backend.

It acts as a person and their host would. It calls the tools, answers questions, and runs `mcp login` when
told to.
"""

import json
import os
import shlex
import sys
import tempfile
from pathlib import Path
from queue import Empty

sys.path[0] = str(Path(__file__).parents[1])

from harness import Installation  # noqa: E402
from harness.backends import invocation, text_of  # noqa: E402
from harness.oauth import BROWSER  # noqa: E402

SCENARIO = os.environ["MCP_CONFORMANCE_SCENARIO"]
CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
MAX_SIGN_INS = 10  # above the suite's limit, so that it is the router that stops asking
ARGUMENTS = {"add_numbers": {"a": 2, "b": 3}, "valid_tool": {"region": "west"}}


def entry(url):
    oauth = {"clientId": CONTEXT.get("client_id"), "clientSecret": CONTEXT.get("client_secret")}
    if SCENARIO == "auth/basic-cimd":
        oauth["clientMetadataUrl"] = "https://conformance-test.local/client-metadata.json"
    return {"url": url, "oauth": {name: value for name, value in oauth.items() if value}}


def call(host, name, args):
    """A host fills in a form's defaults, so this one does."""
    number = host.begin("tools/call", invocation(f"mock.{name}", args))
    while host._replies[number].empty():
        try:
            question = host.incoming.get(timeout=0.02)
        except Empty:
            continue
        if question.get("method") == "elicitation/create":
            fields = question["params"]["requestedSchema"]["properties"]
            content = {key: field.get("default", True) for key, field in fields.items()}
            host.send(
                {"jsonrpc": "2.0", "id": question["id"], "result": {"action": "accept", "content": content}}
            )
    return json.loads(host.reply_text(number))["result"]


def planned_calls(sb, host):
    if "toolCalls" in CONTEXT:
        return [(planned["name"], planned["arguments"]) for planned in CONTEXT["toolCalls"]]
    if SCENARIO == "json-schema-ref-no-deref":  # its mock lists a tool, but takes no calls
        assert host.find("mock.lookup_user", allow_pii=True)["tools"]
        return []
    if SCENARIO == "json-schema-2020-12-preservation":
        found = host.find("mock.json_schema_2020_12_tool", allow_pii=True)["tools"][0]
        return [("json_schema_echo", {"schema": found["inputSchema"]})]
    listed = [
        tool["name"] for (tools,) in sb.query("SELECT tools FROM listings") for tool in json.loads(tools)
    ]
    locked = not listed and SCENARIO.startswith("auth/")  # any call then says how to sign in
    return [(name, ARGUMENTS.get(name, {})) for name in (["any"] if locked else listed)]


def use(sb):
    """Gives the texts of the calls that failed."""
    host = sb.stdio(capabilities={"elicitation": {}}).wait_indexed()
    results = [call(host, name, args) for name, args in planned_calls(sb, host)]
    if SCENARIO == "http-standard-headers":
        for resource in host.request("resources/list")["result"]["resources"]:
            host.request("resources/read", {"uri": resource["uri"]})
        for prompt in host.request("prompts/list")["result"]["prompts"]:
            host.request("prompts/get", {"name": prompt["name"]})
    host.close()
    return " ".join(text_of(result) for result in results if result.get("isError"))


def main(sb):
    sb.configure({"mock": entry(sys.argv[-1])})
    sb.env["BROWSER"] = shlex.join(BROWSER)
    for _ in range(MAX_SIGN_INS):
        failures = use(sb)
        if "mcp login" not in failures:
            break
        sb.run("mcp", "login", "mock")
    return failures or None


with tempfile.TemporaryDirectory() as folder:
    installation = Installation(folder)
    try:
        sys.exit(main(installation))
    finally:
        installation.close()
