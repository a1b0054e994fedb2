"""The two ends of replicas.py: a backend that counts its calls, and a host of either protocol era."""

import contextlib
import http.client
import itertools
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from cluster import PATIENCE
from hot_add import make_tools

LEGACY, MODERN = "2025-11-25", "2026-07-28"
META = {"io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {}}
UNGATED = {"allow_destructive": True, "allow_pii": True}
CALL_SECONDS = 0.05  # that the backend takes, so that calls are in flight at any moment

Json = dict[str, Any]


class Backend(ThreadingHTTPServer):
    """Serves one product at each path, and counts how often each call ran."""

    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.ran: list[str] = []
        self.more_tools: list[Json] = []
        self.flowing = threading.Event()  # while it is clear, calls are held
        self.flowing.set()

    def url(self, product: str) -> str:
        return f"http://127.0.0.1:{self.server_port}/{product}"

    def answer(self, product: str, message: Json) -> Json | None:
        if message["method"] == "initialize":
            return {"protocolVersion": LEGACY, "capabilities": {"tools": {}}}
        if message["method"] == "tools/list":
            return {"tools": make_tools(product) + (self.more_tools if product == "base" else [])}
        if message["method"] != "tools/call":
            return None
        name = message["params"]["arguments"]["id"]
        self.ran.append(name)
        time.sleep(CALL_SECONDS)
        self.flowing.wait(PATIENCE)
        return {"content": [{"type": "text", "text": name}]}


class Handler(BaseHTTPRequestHandler):
    server: Backend

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError, json.JSONDecodeError):  # a replica died in mid-request
            super().handle()

    def do_POST(self) -> None:
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        result = self.server.answer(self.path[1:], message)
        body = json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}) if result else ""
        self.send_response(200 if result else 400 if "id" in message else 202)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: Any) -> None:
        pass


class CallError(Exception):
    pass


class Client:
    """Sends what the official SDKs send, in either era, over one connection. It retries nothing."""

    def __init__(self, connection: http.client.HTTPConnection, token: str, era: str = MODERN) -> None:
        self.connection = connection
        self.era = era
        self.name = ""  # of the request under way, for nginx's log
        self.found: Json = {}  # by the last search
        self.ids = itertools.count(1)
        self.headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": era,
        }

    def send(self, method: str, path: str, body: Json | None, headers: dict[str, str]) -> tuple[int, str]:
        all_headers = self.headers | {"X-Call": self.name} | headers
        self.connection.request(method, path, json.dumps(body).encode() if body else None, all_headers)
        response = self.connection.getresponse()
        if session := response.getheader("Mcp-Session-Id"):
            self.headers["Mcp-Session-Id"] = session
        return response.status, response.read().decode()

    def request(self, method: str, params: Json) -> Json:
        headers = {}
        if self.era == MODERN:
            params = {**params, "_meta": META}
            headers = {"Mcp-Method": method} | ({"Mcp-Name": params["name"]} if "name" in params else {})
        message = {"jsonrpc": "2.0", "id": next(self.ids), "method": method, "params": params}
        status, text = self.send("POST", "/mcp", message, headers)
        if status != 200:
            raise CallError(f"HTTP {status}")
        reply = json.loads((re.findall(r"^data:(.*)", text, re.MULTILINE) or [text])[-1])
        if "result" not in reply or reply["result"].get("isError"):
            raise CallError(json.dumps(reply.get("error") or reply["result"]["content"])[:200])
        return reply["result"]

    def greet(self) -> None:
        if self.era == MODERN:
            self.request("server/discover", {})
            return
        self.headers.pop("Mcp-Session-Id", None)
        info = {"name": "replicas", "version": "1"}
        self.request("initialize", {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": info})

    def confirm(self) -> None:
        if self.era == LEGACY:
            status, _ = self.send(
                "POST", "/mcp", {"jsonrpc": "2.0", "method": "notifications/initialized"}, {}
            )
            if status != 202:
                raise CallError(f"HTTP {status}")

    def offers(self, tool_id: str, request: str = "") -> bool:
        """Whether a search that has all its vectors gives this tool."""
        arguments = {"request": request or tool_id, **UNGATED}
        found = self.request("tools/call", {"name": "find_tools", "arguments": arguments})[
            "structuredContent"
        ]
        self.found = {**found, "tools": [tool["tool_id"] for tool in found["tools"]]}
        whole = not found.get("degraded") and (request or not found.get("indexing"))
        return bool(whole) and tool_id in self.found["tools"]

    def search(self) -> None:
        if not self.offers("base.export_lease", "export lease records in base"):
            raise CallError(
                f"the search gave {[self.found.get(key) for key in ('tools', 'degraded', 'note')]}"
            )

    def invoke(self) -> None:
        """Calls what the search gave: any other tool would be learnt as a correction."""
        arguments = {"tool_id": "base.export_lease", "args": {"id": self.name}, **UNGATED}
        result = self.request("tools/call", {"name": "invoke", "arguments": arguments})
        if result["content"][0]["text"] != self.name:
            raise CallError("the result was another call's")
