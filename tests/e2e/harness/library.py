"""A stdio backend with resources and prompts, whose tools report progress and ask questions.

Its arguments are its name, which it puts in what it returns, and a file that gets each line received. With a
third, "modern", it speaks that era. The tool `work` reports progress and then waits to be cancelled. While a
file named like the log but ending in `.stall` exists, lists of prompts go unanswered.
"""

import json
import os
import sys

NAME, LOG = sys.argv[1:3]
MODERN = sys.argv[3:] == ["modern"]
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
CAPABILITIES = {"tools": {}, "resources": {}, "prompts": {}}
QUESTION = {"message": "Which colour?", "requestedSchema": {"type": "object", "properties": {}}}
TOOLS = {"link": True, "work": True, "ask": True, "ask_and_erase": False}
URIS = ["test://static-text", "test://static-binary", f"{NAME}://own"]
TEMPLATES = ["test://template/{id}/data", f"shelf://{NAME}/{{book}}"]
PROMPTS = {"greet.warmly": None}
if NAME == "conformance":  # the names that the official suite asks for
    PROMPTS = {
        "test_simple_prompt": None,
        "test_prompt_with_arguments": None,
        "test_prompt_with_image": {"type": "image", "mimeType": "image/png", "data": PIXEL},
        "test_prompt_with_embedded_resource": {"type": "resource", "resource": {"uri": URIS[0], "text": "a"}},
    }
asking = {}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(value):
    return {"type": "text", "text": value}


def call(number, params):
    name = params["name"]
    if name == "link":
        uris = params["arguments"].get("uris", ["made://just-now"])
        return {"content": [{"type": "resource_link", "uri": uri, "name": "new"} for uri in uris]}
    if name == "work":
        token = params["_meta"]["progressToken"]
        send(
            method="notifications/progress",
            params={"progressToken": token, "progress": 0.5, "message": "half"},
        )
    elif not MODERN:
        asking[f"q{number}"] = number
        send(id=f"q{number}", method="elicitation/create", params=QUESTION)
    elif "inputResponses" in params:
        return {"content": [text(json.dumps([params["requestState"], params["inputResponses"]]))]}
    else:
        requests = {"colour": {"method": "elicitation/create", "params": {"mode": "form", **QUESTION}}}
        return {"resultType": "input_required", "inputRequests": requests, "requestState": "mine"}
    return None


def read(uri):
    if uri == "test://static-binary":
        return {"contents": [{"uri": uri, "mimeType": "image/png", "blob": PIXEL}]}
    if uri in URIS or uri.startswith(("made:", "shelf:", "test://template/")):
        return {"contents": [{"uri": uri, "mimeType": "text/plain", "text": f"{NAME} has {uri}"}]}
    raise FileNotFoundError


def describe(name, read_only):
    hints = {"readOnlyHint": read_only, "destructiveHint": not read_only}
    return {
        "name": name,
        "description": f"The {name} tool",
        "inputSchema": {"type": "object"},
        "annotations": hints,
    }


def answer(number, method, params):
    """None leaves the request unanswered, for now."""
    match method:
        case "server/discover" if MODERN:
            return {"supportedVersions": ["2026-07-28"], "capabilities": CAPABILITIES}
        case "initialize":
            info = {"name": NAME, "version": "1"}
            return {"protocolVersion": "2025-11-25", "capabilities": CAPABILITIES, "serverInfo": info}
        case "tools/list":
            return {"tools": [describe(*item) for item in TOOLS.items()]}
        case "tools/call":
            return call(number, params)
        case "resources/list":  # one a page, and the last cursor comes round for ever
            page = int(params.get("cursor", 0))
            item = {"uri": URIS[page], "name": "item", "description": "An item"}
            return {"resources": [item], "nextCursor": str(min(page + 1, len(URIS) - 1))}
        case "resources/templates/list":
            return {"resourceTemplates": [{"uriTemplate": each, "name": "items"} for each in TEMPLATES]}
        case "resources/read":
            return read(params["uri"])
        case "prompts/list":
            prompts = [{"name": name, "description": "A prompt"} for name in PROMPTS]
            return None if os.path.exists(LOG + ".stall") else {"prompts": prompts}
        case "prompts/get":
            words = [NAME, params["name"], *params.get("arguments", {}).values()]
            content = PROMPTS[params["name"]] or text(" ".join(words))
            return {"messages": [{"role": "user", "content": content}]}
    raise NotImplementedError


for line in sys.stdin:
    with open(LOG, "a", encoding="utf-8") as log:
        log.write(line)
    message = json.loads(line)
    if "method" not in message:
        outcome = json.dumps(message.get("result") or message["error"])
        send(id=asking.pop(message["id"]), result={"content": [text(outcome)]})
    elif "id" in message:
        try:
            result = answer(message["id"], message["method"], message.get("params") or {})
        except FileNotFoundError:
            send(id=message["id"], error={"code": -32002, "message": "Resource not found"})
        except NotImplementedError:
            send(id=message["id"], error={"code": -32601, "message": "Method not found"})
        else:
            if result is not None:
                send(id=message["id"], result={"resultType": "complete", **result} if MODERN else result)
