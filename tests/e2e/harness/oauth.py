"""A backend that wants OAuth, with its authorization server, for faults that the conformance mocks lack."""

import base64
import hashlib
import itertools
import re
import sys
import threading
from http.client import HTTPConnection
from urllib.parse import parse_qsl, urlencode, urlsplit

from harness.fake_http import FakeHttp, Reply
from harness.support import tool

# Follows redirects from the URL that it is given, as a person who agrees to everything would.
BROWSER = [
    sys.executable,
    "-c",
    "import sys, urllib.request as u; u.build_opener(u.ProxyHandler({})).open(sys.argv[1])",
]


def fields_of(url):
    return dict(parse_qsl(urlsplit(url).query))


def visit(url, headers=None):
    """One step of a browser: the status, and where it leads or else the page."""
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc)
    connection.request("GET", f"{parts.path}?{parts.query}", headers=headers or {})
    with connection.getresponse() as response:
        return response.status, response.headers["Location"] or response.read().decode()


def link_in(text):
    return re.search(r"http://\S+/oauth/start/[\w.-]+", text)[0]


def follow(url):
    while (step := visit(url))[0] == 302:
        url = step[1]
    return step


def answer_mcp(message, tools, call):
    """A legacy server with no sessions. `call` maps a call's params to its text, or to a Reply."""
    if "id" not in message:
        return Reply(status=202)
    if message["method"] == "initialize":
        result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}
    elif message["method"] == "tools/list":
        result = {"tools": tools}
    elif message["method"] != "tools/call":
        return Reply(status=400)
    elif isinstance(text := call(message["params"]), Reply):
        return text
    else:
        result = {"content": [{"type": "text", "text": text}]}
    return Reply(
        {"jsonrpc": "2.0", "id": message["id"], "result": result},
        headers={"Content-Type": "application/json"},
    )


class Protected(FakeHttp):
    """Whoever signs in becomes `account`. Refresh tokens rotate, and each works once.

    `overrides` maps a path to a Reply that replaces the real one; `metadata` is merged into the real one.
    """

    def __init__(self):
        super().__init__(self.route)
        self.origin = self.url
        self.account = "ana"
        self.lifetime = 3600
        self.overrides, self.metadata = {}, {}
        self.codes, self.access, self.refresh = {}, {}, {}
        self.refreshes = self.reuses = 0
        self._numbers = itertools.count()
        self._lock = threading.Lock()

    @property
    def entry(self):
        return {"url": f"{self.origin}/mcp"}

    def count(self, path):
        return sum(urlsplit(request.path).path == path for request in self.requests)

    def route(self, request):
        path = urlsplit(request.path).path
        routes = {
            "/mcp": self.mcp,
            "/.well-known/oauth-protected-resource/mcp": self.describe_resource,
            "/.well-known/oauth-authorization-server": self.describe_server,
            "/register": lambda _: Reply({"client_id": f"client-{next(self._numbers)}"}, 201),
            "/authorize": self.authorize,
            "/token": self.token,
        }
        with self._lock:
            return self.overrides.get(path) or routes.get(path, lambda _: Reply(status=404))(request)

    def describe_resource(self, _):
        return Reply(
            {
                "resource": self.entry["url"],
                "authorization_servers": [self.origin],
                "scopes_supported": ["read"],
            }
        )

    def describe_server(self, _):
        endpoints = {"authorization": "authorize", "token": "token", "registration": "register"}
        return Reply(
            {"issuer": self.origin, "code_challenge_methods_supported": ["S256"]}
            | {f"{name}_endpoint": f"{self.origin}/{path}" for name, path in endpoints.items()}
            | self.metadata
        )

    def authorize(self, request):
        asked = fields_of(request.path)
        code = f"code-{next(self._numbers)}"
        self.codes[code] = asked | {"account": self.account}
        query = urlencode({"code": code, "state": asked["state"], "iss": self.origin})
        return Reply(status=302, headers={"Location": f"{asked['redirect_uri']}?{query}"})

    def token(self, request):
        form = dict(parse_qsl(request.body.decode()))
        if form["grant_type"] == "refresh_token":
            grant = self.refresh.pop(form["refresh_token"], None)
            self.refreshes += 1
            self.reuses += not grant
        else:
            grant = self.codes.pop(form["code"])
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            assert base64.urlsafe_b64encode(digest).rstrip(b"=").decode() == grant["code_challenge"]
        if not grant:
            return Reply({"error": "invalid_grant", "error_description": form["refresh_token"]}, 400)
        assert (form["resource"], form["client_id"]) == (self.entry["url"], grant["client_id"])
        access, refresh = (f"secret-{kind}-{next(self._numbers)}" for kind in ("access", "refresh"))
        self.access[access] = self.refresh[refresh] = grant
        return Reply({"access_token": access, "refresh_token": refresh, "expires_in": self.lifetime})

    def mcp(self, request):
        token = (request.headers["Authorization"] or "").removeprefix("Bearer ")
        if not (grant := self.access.get(token)):
            return Reply(f"unknown token {token}".encode(), 401, {"WWW-Authenticate": "Bearer"})
        if not request.body:
            return Reply(status=405)

        def call(params):
            if params["name"] == "post_note" and "write" not in grant["scope"].split():
                return Reply(
                    status=403,
                    headers={"WWW-Authenticate": 'Bearer error="insufficient_scope", scope="write"'},
                )
            if params.get("arguments", {}).get("complain"):
                result = {"isError": True, "content": [{"type": "text", "text": f"upstream refused {token}"}]}
                answer = {"jsonrpc": "2.0", "id": request.json()["id"], "result": result}
                return Reply(answer, headers={"Content-Type": "application/json"})
            return grant["account"]

        tools = [
            tool("whoami", "Show which account is signed in to the data lake"),
            tool("post_note", "Post a note"),
            tool(f"only_{grant['account']}", "A tool of this account alone"),
        ]
        return answer_mcp(request.json(), tools, call)
