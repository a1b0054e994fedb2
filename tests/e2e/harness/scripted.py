"""A small legacy stdio backend, for catalogs and results that no reference server has.

Its one argument is JSON. `tools` is a list, or the path of a file that is read for each listing. `log` is a
file that gets each line received. `instructions` and `info` (its serverInfo) are sent in the handshake, after
`start_delay` seconds. `page` is the text of any resource, though none is listed.

A call is answered with the line that it arrived as, unless its arguments say otherwise: `sleep` (seconds),
`result` or `error` (JSON text to send), `exit` (die instead), `notify` (a method to send first),
`tools` (what this process lists from now on).
"""

import json
import os
import sys
import threading
import time

options = json.loads(sys.argv[1])
writing = threading.Lock()


def send(line):
    with writing:
        sys.stdout.buffer.write(line.encode() + b"\n")
        sys.stdout.buffer.flush()


def reply(request, member, text):
    send(f'{{"jsonrpc":"2.0","{member}":{text},"id":{json.dumps(request["id"])}}}')


def call(request, line):
    args = request["params"].get("arguments") or {}
    time.sleep(args.get("sleep", 0))
    if args.get("exit"):
        os._exit(1)
    if "tools" in args:
        options["tools"] = args["tools"]
    if "notify" in args:
        send(json.dumps({"jsonrpc": "2.0", "method": args["notify"]}))
    echo = json.dumps({"content": [{"type": "text", "text": line}]})
    member = "error" if "error" in args else "result"
    reply(request, member, args.get(member, echo))


def list_tools():
    if isinstance(options["tools"], list):
        return json.dumps(options["tools"])
    with open(options["tools"], encoding="utf-8") as file:
        return file.read().replace("\n", " ")


def greet(request):
    time.sleep(options.get("start_delay", 0))
    greeting = {
        "protocolVersion": request["params"]["protocolVersion"],
        "capabilities": {"tools": {"listChanged": True}},
        "serverInfo": options.get("info", {"name": "scripted", "version": "1"}),
    }
    if "instructions" in options:
        greeting["instructions"] = options["instructions"]
    return json.dumps(greeting)


for raw in sys.stdin.buffer:
    if "log" in options:
        with open(options["log"], "ab") as log:
            log.write(raw)
    message = json.loads(raw)
    method = message.get("method")
    if "id" not in message or not method:
        continue
    if method == "initialize":
        reply(message, "result", greet(message))
    elif method == "tools/list":
        reply(message, "result", f'{{"tools":{list_tools()}}}')
    elif method == "tools/call":
        threading.Thread(target=call, args=(message, raw.decode().strip()), daemon=True).start()
    elif method == "resources/read" and "page" in options:
        contents = [{"uri": message["params"]["uri"], "text": options["page"]}]
        reply(message, "result", json.dumps({"contents": contents}))
    else:
        reply(message, "error", '{"code":-32601,"message":"Method not found"}')
