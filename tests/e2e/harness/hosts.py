"""Bare MCP hosts, which send exactly what a test says."""

import itertools
import json
import queue
import threading
import urllib.error
import urllib.request
from collections import defaultdict
from dataclasses import dataclass
from email.message import Message

from harness.support import PATIENCE, eventually

MODERN = "2026-07-28"
UNGATED = {"allow_destructive": True, "allow_pii": True}


@dataclass
class Response:
    status: int
    headers: Message
    text: str

    def json(self):
        return json.loads(self.text)


def http(method, url, body=None, headers=None):
    """One request. `body` is bytes, or a value to send as JSON. No status raises."""
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    request = urllib.request.Request(
        url, data, {"Content-Type": "application/json", **(headers or {})}, method=method
    )
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        response = opener.open(request, timeout=PATIENCE)
    except urllib.error.HTTPError as refusal:
        response = refusal
    with response:
        return Response(response.status, response.headers, response.read().decode())


class Host:
    """The meta-tools, over a subclass's `request`."""

    def call(self, name, **arguments):
        response = self.request("tools/call", {"name": name, "arguments": arguments})
        assert "result" in response, response
        return response["result"]

    def find(self, request, steps=None, **more):
        result = self.call(
            "find_tools", request=request, **({} if steps is None else {"steps": steps}), **more
        )
        assert not result.get("isError"), result
        return result["structuredContent"]

    def find_ids(self, request, steps=None, **more):
        return [found["tool_id"] for found in self.find(request, steps, **more)["tools"]]

    def invoke(self, tool_id, args=None, **more):
        return self.call("invoke", tool_id=tool_id, args=args or {}, **more)

    def wait_indexed(self):
        eventually(lambda: not self.find("list files").get("indexing"))
        return self


class StdioHost(Host):
    """Any thread may make requests. Messages that answer none of them gather in `incoming`."""

    def __init__(self, process):
        self.process = process
        self.incoming = queue.Queue()
        self.greeting = None
        self._replies = defaultdict(queue.Queue)
        self._ids = itertools.count(1)
        self._writing = threading.Lock()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        for line in self.process.stdout:
            message = json.loads(line)
            is_reply = (
                isinstance(message, dict) and "method" not in message and message.get("id") in self._replies
            )
            if is_reply:
                self._replies[message["id"]].put(line.decode())
            else:
                self.incoming.put(message)
        for waiting in list(self._replies.values()):
            waiting.put('{"error":"the router closed its output"}')

    def send(self, message):
        """`message` is bytes, JSON text or a value."""
        text = message if isinstance(message, str | bytes) else json.dumps(message)
        with self._writing:
            self.process.stdin.write((text.encode() if isinstance(text, str) else text) + b"\n")
            self.process.stdin.flush()

    def begin(self, method, params=None):
        """Sends a request and returns its id. `params` may be JSON text, which is sent as it is."""
        number = next(self._ids)
        self._replies[number] = queue.Queue()
        text = params if isinstance(params, str) else json.dumps(params or {})
        self.send(f'{{"jsonrpc":"2.0","id":{number},"method":"{method}","params":{text}}}')
        return number

    def reply_text(self, number):
        return self._replies[number].get(timeout=PATIENCE)

    def request(self, method, params=None):
        return json.loads(self.reply_text(self.begin(method, params)))

    def initialize(self, revision="2025-11-25", capabilities=None):
        client = {"name": "test", "version": "1"}
        params = {"protocolVersion": revision, "capabilities": capabilities or {}, "clientInfo": client}
        self.greeting = self.request("initialize", params)["result"]
        self.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        return self

    def close(self):
        """Ends the router as a host does, and returns its exit status."""
        self.process.stdin.close()
        return self.process.wait(PATIENCE)


class HttpHost(Host):
    """Speaks the modern revision, which needs no handshake."""

    def __init__(self, url, token=None):
        self.url = url
        self.token = token

    def post(self, method, params=None):
        params = dict(params or {})
        params["_meta"] = {
            "io.modelcontextprotocol/protocolVersion": MODERN,
            "io.modelcontextprotocol/clientCapabilities": {},
            **params.get("_meta", {}),
        }
        headers = {
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": MODERN,
            "Mcp-Method": method,
        }
        if name := params.get("name") or params.get("uri"):
            headers["Mcp-Name"] = name
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        return http(
            "POST", self.url, {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, headers
        )

    def request(self, method, params=None):
        response = self.post(method, params)
        if response.headers.get_content_type() != "text/event-stream":
            return response.json()
        return json.loads([line for line in response.text.split("\n") if line.startswith("data:")][-1][5:])
