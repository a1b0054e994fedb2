"""Backends whose listings a test changes and counts, and what ingest did with them."""

import json
import re

from harness.fake_http import FakeHttp, Reply
from harness.support import tool

WEATHER = tool("get_forecast", "Get the weather forecast for a city")
INVOICE = tool("list_invoices", "List the unpaid invoices of a company")
TRANSLATE = tool("translate_text", "Translate a text into another language")


class ListedHttp(FakeHttp):
    """A legacy Streamable HTTP backend on loopback, at any path under `url`.

    `tools` is a list, or a function of the request that gives one. Set `token` to demand it as Bearer, and
    `fault` to a function of a `tools/list` message that gives a Reply in place of the listing, or None."""

    def __init__(self, tools, token=None):
        self.tools = tools
        self.token = token
        self.fault = lambda message: None
        self.listings = 0
        super().__init__(self._answer)
        self.socket.listen(128)
        self.entry = {"url": f"{self.url}/mcp"}

    @staticmethod
    def result(message, result, **more):
        body = {"jsonrpc": "2.0", "id": message["id"], "result": result}
        return Reply(body, headers={"Content-Type": "application/json"}, **more)

    def _answer(self, request):
        if self.token and request.headers["Authorization"] != f"Bearer {self.token}":
            return Reply(status=401, headers={"WWW-Authenticate": "Bearer"})
        if not request.body:
            return Reply(status=405)
        message = request.json()
        if "id" not in message:
            return Reply(status=202)
        if message["method"] == "initialize":
            info = {"name": "listed", "version": "1"}
            return self.result(
                message, {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}
            )
        if message["method"] == "tools/list":
            self.listings += 1
            tools = self.tools(request) if callable(self.tools) else self.tools
            return self.fault(message) or self.result(message, {"tools": tools})
        if message["method"] == "tools/call":
            return self.result(message, {"content": [{"type": "text", "text": "done"}]})
        return Reply(status=400)

    def handle_error(self, *_):
        """Routers hang up in mid-request when a test kills them."""


def tools_file(path, tools):
    """Replaces a scripted server's file of tools in one step."""
    draft = path.with_suffix(".draft")
    draft.write_text(json.dumps(tools))
    draft.replace(path)
    return path


def embedded(log):
    """How many tools were embedded, by a log written with SWITCHBOARD_LOG=debug."""
    return sum(map(int, re.findall(r"embedded (\d+) of \d+ tools", log)))


def offers(host, tool_id):
    return tool_id in host.find_ids(tool_id)


def backend_rows(sb):
    """The rows of each table of the SQLite store that belong to some backend, where there are any."""
    tables = sb.query(
        "SELECT m.name FROM sqlite_master m, pragma_table_info(m.name) c"
        " WHERE m.type = 'table' AND c.name = 'definition'"
    )
    counts = {name: sb.query(f"SELECT count(*) FROM {name}")[0][0] for (name,) in [*tables, ("vectors",)]}
    return {name: count for name, count in counts.items() if count}
