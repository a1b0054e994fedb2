"""Serves recorded tools over stdio. Its argument is a JSON file that holds one server of a catalog."""

import json
import sys

with open(sys.argv[1], encoding="utf-8") as file:
    server = json.load(file)

results = {
    "initialize": {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": server.get("serverInfo") or {"name": server["id"], "version": "1"},
        "instructions": server.get("instructions") or "",
    },
    "tools/list": {"tools": server["tools"]},
    "tools/call": {"content": []},
}
for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        result = results.get(request["method"])
        body = {"result": result} if result else {"error": {"code": -32601, "message": "Method not found"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}), flush=True)
