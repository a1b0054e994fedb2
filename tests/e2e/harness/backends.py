"""Real backends over HTTP, and ways to look at processes and results."""

import json
import socket
import subprocess
import sys
from pathlib import Path

from harness.hosts import UNGATED
from harness.support import NODE, eventually, free_port, reference_server

HERE = Path(__file__).parent
LOOPBACK_NODE = [NODE, "--require", str(HERE / "loopback.cjs")]
MODERN_STDIO = {"command": NODE, "args": [str(HERE / "modern.mjs")]}


def faulty_server(**options):
    """The entry for faulty.py, which documents the options."""
    return {
        "command": sys.executable,
        "args": ["-S", str(HERE / "faulty.py"), json.dumps(options, default=str)],
    }


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class NodeBackend:
    """`kind` is "modern", or a transport of the everything server. Use it in a `with`."""

    def __init__(self, kind, port=None):
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}/{'sse' if kind == 'sse' else 'mcp'}"
        self.args = MODERN_STDIO["args"] if kind == "modern" else reference_server("everything", kind)["args"]
        self.process = None

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen([*LOOPBACK_NODE, *self.args], env={"PORT": str(self.port)}, **quiet)
        eventually(lambda: accepts(self.port))
        return self

    def stop(self, *_):
        self.process.kill()
        self.process.wait()

    __enter__ = start
    __exit__ = stop


def text_of(result):
    return "\n".join(block["text"] for block in result["content"] if block["type"] == "text")


def succeed(host, tool_id, **args):
    result = host.invoke(tool_id, args, **UNGATED)
    assert not result.get("isError"), result
    return text_of(result)


def fail(host, tool_id, **args):
    result = host.invoke(tool_id, args, **UNGATED)
    assert result.get("isError"), result
    return text_of(result)


def works(host, tool_id, **args):
    return not host.invoke(tool_id, args, **UNGATED).get("isError")


def pid_of(host, server):
    """Of a faulty server's process."""
    return json.loads(succeed(host, f"{server}.act"))["pid"]


def invocation(tool_id, args, **more):
    """The params of a `tools/call` of `invoke`."""
    return {"name": "invoke", "arguments": {"tool_id": tool_id, "args": args, **UNGATED}, **more}


def json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def process_table():
    """Each live process's id, to its parent's."""
    rows = subprocess.run(
        ["ps", "-A", "-o", "pid=,ppid=,stat="], capture_output=True, text=True, check=True
    ).stdout
    return {
        int(pid): int(parent) for pid, parent, state in map(str.split, rows.splitlines()) if state[0] != "Z"
    }


def descendants(pid):
    table = process_table()
    found = {pid}
    while more := {child for child, parent in table.items() if parent in found} - found:
        found |= more
    return found - {pid}


def all_gone(pids):
    return not set(pids) & set(process_table())
