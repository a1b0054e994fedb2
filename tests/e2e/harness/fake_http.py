"""A loopback HTTP server that answers as a test says, and on it a stand-in for a paid LLM API."""

import contextlib
import json
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    path: str
    headers: Message
    body: bytes

    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    """`body` is bytes or a value to send as JSON. With `cut`, the reply ends after that many bytes of it.
    With `hang`, it then stays open and silent. A `status` of None sends nothing at all."""

    body: object = b""
    status: int | None = 200
    headers: dict = field(default_factory=dict)
    cut: int | None = None
    hang: bool = False


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        request = Request(self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"] or 0)))
        self.server.requests.append(request)
        reply = self.server.answer(request)
        if reply.status:
            with contextlib.suppress(ConnectionError):
                self.send(reply)
        if reply.hang:
            self.server.closing.wait()

    do_POST = do_GET

    def send(self, reply):
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(body), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[: reply.cut])

    def log_message(self, *_):
        pass


class FakeHttp(ThreadingHTTPServer):
    """Use it in a `with` block. `answer` maps a Request to a Reply, and `requests` has all that came."""

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer = answer
        self.requests = []
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_close(self):
        self.closing.set()
        self.shutdown()
        super().server_close()


def openai_reply(*calls, text=None, finish="tool_calls"):
    """Each call is a tool's name and its arguments, as a value or as JSON text."""
    functions = [{"name": n, "arguments": a if isinstance(a, str) else json.dumps(a)} for n, a in calls]
    message = {"content": text, "tool_calls": [{"type": "function", "function": f} for f in functions]}
    return Reply({"choices": [{"finish_reason": finish, "message": message}]})


def anthropic_reply(*calls, stop="tool_use"):
    blocks = [{"type": "tool_use", "name": name, "input": arguments} for name, arguments in calls]
    return Reply({"stop_reason": stop, "content": [{"type": "thinking", "thinking": "..."}, *blocks]})


def refusal(status, message="no", headers=None, **fields):
    return Reply({"error": {"message": message, **fields}}, status, headers or {})
