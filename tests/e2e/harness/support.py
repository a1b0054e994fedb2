"""Paths, waiting, and config entries for backends."""

import json
import os
import socket
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BINARY = str(Path(os.environ.get("SWITCHBOARD_BINARY", ROOT / "build/switchboard")).resolve())
NODE = str(ROOT / ".deps/node/bin/node")
PATIENCE = 90  # seconds; a bound on hangs, never a measure of speed


def eventually(check, seconds=PATIENCE):
    """Polls until `check` gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.03)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def reference_server(name, *args, **env):
    """The entry for an official server: filesystem, memory or everything."""
    script = ROOT / f"node_modules/@modelcontextprotocol/server-{name}/dist/index.js"
    return {
        "command": NODE,
        "args": [str(script), *map(str, args)],
        "env": {k: str(v) for k, v in env.items()},
    }


def tool(name, description, read_only=True, **more):
    """A tool's definition. `read_only=None` leaves its annotations out."""
    hints = (
        {} if read_only is None else {"annotations": {"readOnlyHint": read_only, "destructiveHint": False}}
    )
    return {"name": name, "description": description, "inputSchema": {"type": "object"}, **hints, **more}


def scripted_server(tools, **options):
    """The entry for scripted.py, which documents the options. `tools` is a list, or the Path of one."""
    script = Path(__file__).with_name("scripted.py")
    settings = json.dumps({"tools": tools, **options}, default=str)
    return {"command": sys.executable, "args": ["-S", str(script), settings]}
