"""A stdio backend that wants things of its client. With the argument `modern` it speaks only that era.

Its tool `ask` sends the request `method` and answers with the response. Without one, it answers with the
capabilities that it was told of.
"""

import json
import sys

MODERN = sys.argv[1:] == ["modern"]
TOOL = {"name": "ask", "description": "Ask the client", "inputSchema": {"type": "object"}}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def say(number, value):
    send(id=number, result={"content": [{"type": "text", "text": json.dumps(value)}]})


def call(number, params, told):
    method = params["arguments"].get("method")
    if not method:
        say(number, params.get("_meta", {}).get("io.modelcontextprotocol/clientCapabilities", told))
    elif not MODERN:
        send(id=f"for {number}", method=method, params={})
    elif "inputResponses" in params:
        say(number, {"result": params["inputResponses"]["q"]})
    else:
        send(id=number, result={"resultType": "input_required", "inputRequests": {"q": {"method": method}}})


def main():
    told, greeting = None, {"capabilities": {"tools": {}}}
    for message in map(json.loads, sys.stdin):
        method, number, params = message.get("method"), message.get("id"), message.get("params")
        if not method:
            say(int(number.removeprefix("for ")), message)
        elif method == "initialize":
            told = params["capabilities"]
            send(id=number, result={"protocolVersion": "2025-11-25", **greeting})
        elif method == "server/discover" and MODERN:
            send(id=number, result={"supportedVersions": ["2026-07-28"], **greeting})
        elif method == "tools/list":
            send(id=number, result={"tools": [TOOL | {"annotations": {"readOnlyHint": True}}]})
        elif method == "tools/call":
            call(number, params, told)
        elif number is not None:
            send(id=number, error={"code": -32601, "message": "no such method"})


main()
