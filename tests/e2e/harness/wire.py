"""For tests of the host side: legacy HTTP sessions, replies read as they stream, and bare sockets."""

import http.client
import json
import socket
import sys
from pathlib import Path
from urllib.parse import urlsplit

from harness.hosts import MODERN, Host
from harness.support import PATIENCE

ACCEPT = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
ELICITS = {"elicitation": {}}


def library_server(name, log, era="legacy"):
    """The entry for library.py, which documents the arguments."""
    return {
        "command": sys.executable,
        "args": ["-S", str(Path(__file__).with_name("library.py")), name, str(log), era],
    }


def received(log, method):
    """The messages of one method in a backend's log."""
    lines = log.read_text().split("\n")[:-1] if log.exists() else []
    return [message for message in map(json.loads, lines) if message.get("method") == method]


def rpc(method, params=None, number=1):
    """A request, or with `number=None` a notification."""
    return {"jsonrpc": "2.0", "method": method, "params": params or {}} | (
        {} if number is None else {"id": number}
    )


def modern(params=None, capabilities=None, version=MODERN):
    params = params or {}
    meta = {
        "io.modelcontextprotocol/protocolVersion": version,
        "io.modelcontextprotocol/clientCapabilities": capabilities or {},
    }
    return {**params, "_meta": meta | params.get("_meta", {})}


def modern_headers(method, name=None):
    return {"MCP-Protocol-Version": MODERN, "Mcp-Method": method} | ({"Mcp-Name": name} if name else {})


def invocation(tool_id, args=None, **more):
    return {"name": "invoke", "arguments": {"tool_id": tool_id, "args": args or {}, **more}}


def text_of(result):
    return result["content"][0]["text"]


def error_of(result):
    assert result.get("isError") is True, result
    return text_of(result)


def connect(serving):
    address = urlsplit(serving.url)
    return socket.create_connection((address.hostname, address.port), PATIENCE)


class Post:
    """A POST to /mcp whose reply is not waited for. Iterating gives its messages as they come."""

    def __init__(self, serving, message, headers=None):
        self.connection = http.client.HTTPConnection(urlsplit(serving.url).netloc, timeout=PATIENCE)
        self.connection.request("POST", "/mcp", json.dumps(message), ACCEPT | (headers or {}))
        self.response = None
        self._messages = self._read()

    def _read(self):
        self.response = self.connection.getresponse()
        if self.response.headers.get_content_type() == "text/event-stream":
            yield from (json.loads(line[5:]) for line in self.response if line.startswith(b"data:"))
        elif body := self.response.read():
            yield json.loads(body)
        self.close()

    def __iter__(self):
        return self

    def __next__(self):
        return next(self._messages)

    def status(self):
        list(self)
        return self.response.status

    def close(self):
        if self.response:
            self.response.close()
        self.connection.close()


class Session(Host):
    """A legacy HTTP host. Change `serving` to have its next request reach another process."""

    def __init__(self, serving, revision="2025-11-25", capabilities=None, token=None):
        self.serving = serving
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        post = self.post(rpc("initialize", {"protocolVersion": revision, "capabilities": capabilities or {}}))
        self.greeting = next(post)["result"]
        self.headers["Mcp-Session-Id"] = post.response.headers["Mcp-Session-Id"]
        post.close()

    def post(self, message):
        return Post(self.serving, message, self.headers)

    def request(self, method, params=None):
        return list(self.post(rpc(method, params)))[-1]
