"""A legacy stdio backend that misbehaves in the ways that real ones do.

Its one argument is JSON, and picks how it starts and lists:
  noise    text to print before every message          ending  what ends a line
  probe    "exit" or "ignore" a request before `initialize`
  pages    a cursor (or "first") to [tool names, next cursor]; "endless" for ever-new cursors
  resources  the same, for a list of resources          held    give those only once this file exists
  notices  answer each notification with an error of this code, and a null id
  orphan   start a grandchild that ignores TERM         stubborn  ignore TERM and the end of input
  daemon   a file that gets the id of a process that leaves its parent and session
  hidden   that process clears its environment too
  needs    exit at once unless this file exists         starts  a file that gets a line at each start
  modern   refuse `initialize`, and start after this many seconds
The arguments of a call pick what that call does; see `call`.
"""

import itertools
import json
import os
import signal
import subprocess
import sys
import threading
import time

options = json.loads(sys.argv[1])
writing = threading.Lock()
answers = {}
cursors = itertools.count()


def write(data):
    with writing:
        sys.stdout.buffer.write(
            options.get("noise", "").encode("latin-1") + data + options.get("ending", "\n").encode()
        )
        sys.stdout.buffer.flush()


def send(**message):
    write(json.dumps({"jsonrpc": "2.0", **message}).encode())


def ask(method):
    answers[method] = arrived = threading.Event()
    send(id=method, method=method, params={})
    arrived.wait()
    return arrived.answer


def call(number, args, token):
    sys.stderr.write(args.get("stderr", "") * args.get("times", 1))
    sys.stderr.flush()
    for step in range(args.get("steps", 0)):
        time.sleep(0.05)
        send(method="notifications/progress", params={"progressToken": token, "progress": step})
    time.sleep(args.get("sleep", 0))
    if "raw" in args:
        return write(args["raw"].replace("ID", str(number)).encode("latin-1"))
    if "ask" in args:
        text = json.dumps(ask(args["ask"]))
    else:
        text = (
            "x" * args["size"]
            if "size" in args
            else json.dumps({"pid": os.getpid(), "env": dict(os.environ)})
        )
    send(result={"content": [{"type": "text", "text": text}]}, id=number)


def page(cursor):
    pages = options.get("pages", {"first": [["act"], None]})
    names, following = (["act"], str(next(cursors))) if pages == "endless" else pages[cursor]
    tools = [{"name": name, "description": f"Do {name}", "inputSchema": {"type": "object"}} for name in names]
    return {"tools": tools, "nextCursor": following}


if "starts" in options:
    with open(options["starts"], "a") as starts:
        starts.write(f"{time.monotonic()}\n")
if not os.path.exists(options.get("needs", "/")):
    sys.exit(f"cannot reach the database with {os.environ.get('API_KEY')}")
if options.get("orphan"):
    subprocess.Popen(["sh", "-c", "trap '' TERM; sleep 600"])
if "daemon" in options:
    script = "trap '' TERM; sleep 120 <&- >&- 2>&- & echo $! >> \"$0\""
    env = {} if options.get("hidden") else None
    subprocess.run(["sh", "-c", script, options["daemon"]], env=env, start_new_session=True, check=True)
if options.get("stubborn"):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)

time.sleep(options.get("modern", 0))
greeted = False
for line in sys.stdin.buffer:
    message = json.loads(line)
    method, params = message.get("method"), message.get("params", {})
    if not method:
        answers[message["id"]].answer = message
        answers[message["id"]].set()
    elif method == "server/discover" and "modern" in options:
        send(id=message["id"], result={"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}})
    elif method == "initialize" and "modern" not in options:
        greeted = True
        version = options.get("revision", params["protocolVersion"])
        capabilities = {"tools": {}} | ({"resources": {}} if "resources" in options else {})
        send(id=message["id"], result={"protocolVersion": version, "capabilities": capabilities})
    elif not greeted and options.get("probe") == "exit":
        sys.exit(1)
    elif method == "tools/list":
        send(id=message["id"], result=page(params.get("cursor", "first")))
    elif method == "resources/list" and params.get("cursor", "first") in options["resources"]:
        while not os.path.exists(options.get("held", os.devnull)):
            time.sleep(0.02)
        names, following = options["resources"][params.get("cursor", "first")]
        items = [{"uri": f"it:///{name}", "name": name} for name in names]
        send(id=message["id"], result={"resources": items, "nextCursor": following})
    elif method == "tools/call":
        work = (message["id"], params["arguments"], params["_meta"]["progressToken"])
        threading.Thread(target=call, args=work, daemon=True).start()
        time.sleep(params["arguments"].get("deaf", 0))
    elif "id" not in message and "notices" in options:
        time.sleep(0.1)  # so that the next request is on its way
        send(id=None, error={"code": options["notices"], "message": "'id'"})
    elif "id" in message and (greeted or options.get("probe") != "ignore"):
        send(id=message["id"], error={"code": -32601, "message": "Method not found"})
time.sleep(600 if options.get("stubborn") else 0)
