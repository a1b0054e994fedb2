"""Times the way from a host's config to a routed call, and how `setup` and `mcp import` grow.

Usage: bench/moving_in.py [--binary build/switchboard] [--entries 100]. Prints one JSON object.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from driving import running

FILESYSTEM = (
    Path(__file__).parent.parent / "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"
)


class Backend(BaseHTTPRequestHandler):
    """Each path is a server with one tool, so that the time is Switchboard's own."""

    def do_POST(self) -> None:
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        tool = {
            "name": "get_row",
            "description": f"Get a row of {self.path}",
            "inputSchema": {"type": "object"},
        }
        results = {
            "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}},
            "tools/list": {"tools": [tool]},
        }
        result = results.get(message["method"])
        body = (
            json.dumps({"jsonrpc": "2.0", "id": message.get("id"), "result": result}).encode()
            if result
            else b""
        )
        self.send_response(200 if result else 400 if "id" in message else 202)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


class Backends(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, *_: object) -> None:
        """Switchboard hangs up on its event streams when it ends."""


def move_into(home: Path, servers: dict[str, Any]) -> Path:
    home.mkdir()
    os.chdir(home)
    os.environ["HOME"] = str(home)
    file = home / ".claude.json"
    file.write_text(json.dumps({"mcpServers": servers}, indent=2))
    return file


def seconds(argv: Sequence[str]) -> float:
    started = time.monotonic()
    subprocess.run(argv, check=True, stdout=subprocess.DEVNULL)
    return round(time.monotonic() - started, 3)


def cpu_seconds(argv: Sequence[str]) -> float:
    """Steadier than the clock, which also counts the stand-in backends."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds(argv)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return round(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, 3)


def first_call(binary: str, home: Path) -> dict[str, float]:
    file = move_into(home, {"files": {"command": shutil.which("node"), "args": [str(FILESYSTEM), str(home)]}})
    (home / "note.txt").write_text("under the mat")
    started = time.monotonic()
    set_up = seconds([binary, "setup", "--yes"])
    entry = json.loads(file.read_text())["mcpServers"]["switchboard"]
    with running([entry["command"], *entry["args"]]) as host:
        found = host.call("find_tools", request="read my note", steps=["files: read a text file"])
        tool_id = found["structuredContent"]["tools"][0]["tool_id"]
        result = host.call("invoke_read", tool_id=tool_id, args={"path": str(home / "note.txt")})
        called = round(time.monotonic() - started, 3)
    assert "under the mat" in json.dumps(result), result
    return {"setup_s": set_up, "to_first_call_s": called, "undo_s": seconds([binary, "setup", "--undo"])}


def growth(binary: str, home: Path, url: str, count: int) -> dict[str, float]:
    file = move_into(home, {f"table{n}": {"type": "http", "url": f"{url}/table{n}"} for n in range(count)})
    times = {"entries": count, "setup_cpu_s": cpu_seconds([binary, "setup", "--yes"])}
    assert list(json.loads(file.read_text())["mcpServers"]) == ["switchboard"]
    times["undo_cpu_s"] = cpu_seconds([binary, "setup", "--undo"])
    times["import_cpu_s"] = cpu_seconds([binary, "mcp", "import"])
    times["import_again_cpu_s"] = cpu_seconds([binary, "mcp", "import"])
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="build/switchboard", type=os.path.abspath)
    parser.add_argument("--entries", default=100, type=int)
    options = parser.parse_args()
    # Nothing may lead to the real hosts' files, or to the real store.
    kept = {
        "PATH": os.environ["PATH"],
        "XDG_CACHE_HOME": os.getenv("XDG_CACHE_HOME", str(Path.home() / ".cache")),
    }
    os.environ.clear()
    os.environ.update(kept)
    with tempfile.TemporaryDirectory() as folder, Backends(("127.0.0.1", 0), Backend) as backends:
        threading.Thread(target=backends.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{backends.server_port}"
        report: dict[str, Any] = first_call(options.binary, Path(folder, "first"))
        counts = (options.entries, 10 * options.entries)
        report["growth"] = [growth(options.binary, Path(folder, str(count)), url, count) for count in counts]
    print(json.dumps(report))


if __name__ == "__main__":
    main()
