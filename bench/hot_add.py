"""Times how soon a new 50-tool backend can be found, counted from the moment that it has sent its listing.

Usage: bench/hot_add.py [--binary build/switchboard] [--rounds 5]. Prints one JSON object.
"""

import argparse
import json
import secrets
import statistics
import subprocess
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from driving import UNGATED, installation, serving

TOOLS = 50
REVISION = "2026-07-28"
THINGS = [
    "invoice",
    "ticket",
    "shipment",
    "contract",
    "meeting",
    "document",
    "build",
    "alert",
    "order",
    "lease",
]
ACTIONS = ["get", "list", "search", "export", "compare"]


def make_tools(product: str) -> list[dict[str, Any]]:
    """Of about the size of real ones. Each product's text differs, so that no vector is reused."""
    return [
        {
            "name": f"{action}_{thing}",
            "description": f"{action.title()} {thing} records in {product}. Results can be narrowed by "
            f"status, label and date range, come newest first, and include each {thing}'s history.",
            "inputSchema": {
                "type": "object",
                "properties": {
                    name: {"type": "string", "description": f"The {name} of the {thing} records to {action}"}
                    for name in ("id", "status", "label", "date")
                },
            },
            "annotations": {"readOnlyHint": True},
        }
        for thing in THINGS
        for action in ACTIONS
    ]


class Backend(ThreadingHTTPServer):
    """Serves one product at each path."""

    listed_at = 0.0


class Handler(BaseHTTPRequestHandler):
    server: Backend

    def do_POST(self) -> None:
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        results = {
            "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}},
            "tools/list": {"tools": make_tools(self.path[1:])},
        }
        result = results.get(message["method"])
        body = (
            json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}).encode() if result else b""
        )
        self.send_response(200 if result else 400 if "id" in message else 202)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if message["method"] == "tools/list":
            self.server.listed_at = time.perf_counter()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


def post(url: str, body: dict[str, Any], headers: dict[str, str]) -> Any:
    request = urllib.request.Request(
        url, json.dumps(body).encode(), {"Content-Type": "application/json", **headers}
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=600) as response:
        return json.load(response)


def find(url: str, request: str) -> Any:
    meta = {
        "io.modelcontextprotocol/protocolVersion": REVISION,
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    params = {"name": "find_tools", "arguments": {"request": request, **UNGATED}, "_meta": meta}
    headers = {
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": REVISION,
        "Mcp-Method": "tools/call",
        "Mcp-Name": "find_tools",
    }
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    return post(f"{url}/mcp", message, headers)["result"]["structuredContent"]


def time_one(url: str, token: str, backend: Backend, product: str) -> float:
    """Milliseconds from the listing to a search that returns one of its tools, with their vectors made."""
    body = {"server_id": product, "url": f"http://127.0.0.1:{backend.server_port}/{product}"}
    status = post(f"{url}/admin/backends", body, {"X-Admin-Token": token})
    answer = find(url, f"{product}.export_lease")
    elapsed = time.perf_counter() - backend.listed_at
    found = [tool["tool_id"] for tool in answer["tools"]]
    if (status["state"], status["tools"], found) != ("ready", TOOLS, [f"{product}.export_lease"]):
        raise SystemExit(f"the backend is not live: {status} {answer}")
    if answer.get("degraded"):
        raise SystemExit("the search was degraded, so nothing was embedded")
    return elapsed * 1000


def measure(binary: str, backend: Backend, rounds: int) -> list[float]:
    token = secrets.token_urlsafe(24)
    subprocess.run([binary, "model", "fetch"], check=True, stdout=subprocess.DEVNULL)
    with installation(binary=binary) as ours, serving(ours, ROUTER_ADMIN_TOKEN=token) as served:
        url = f"http://127.0.0.1:{served.port}"
        time_one(url, token, backend, "warmup")  # includes loading the model
        return [time_one(url, token, backend, f"product{number}") for number in range(rounds)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path(__file__).parents[1] / "build/switchboard")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with Backend(("127.0.0.1", 0), Handler) as backend:
        threading.Thread(target=backend.serve_forever, daemon=True).start()
        times = measure(str(options.binary.resolve()), backend, options.rounds)
        backend.shutdown()
    figures = {"live_ms_p50": round(statistics.median(times), 1), "live_ms_max": round(max(times), 1)}
    print(json.dumps({"tools": TOOLS, "rounds": options.rounds, **figures}))


if __name__ == "__main__":
    main()
