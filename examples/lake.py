"""A toy data source for docs/front-door.md: an MCP server on standard input and output, with one tool."""

import json
import sys
from typing import Any

INSTRUCTIONS = "Engineering data: the pull requests that our teams opened and merged, by week."
TOOL = {
    "name": "count_pull_requests",
    "description": "Count the pull requests that were opened and merged in the last week.",
    "inputSchema": {"type": "object", "properties": {}},
    "annotations": {"readOnlyHint": True},
}
RESULTS: dict[str, Any] = {
    "initialize": {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "lake", "version": "1"},
        "instructions": INSTRUCTIONS,
    },
    "ping": {},
    "tools/list": {"tools": [TOOL]},
    "tools/call": {"content": [{"type": "text", "text": "41 opened, 37 merged"}]},
}
UNKNOWN = {"code": -32601, "message": "Method not found"}

for message in map(json.loads, sys.stdin):
    if "id" in message:
        method = message.get("method")
        outcome = {"result": RESULTS[method]} if method in RESULTS else {"error": UNKNOWN}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **outcome}), flush=True)
