"""FastMCP over stdio, for comparison.

usage: rival.py proxy COMMAND...     relay one stdio server
       rival.py search CATALOG.json  BM25 search, with the tools in its own process (its fastest form)
"""

import json
import sys
from pathlib import Path

from fastmcp import FastMCP
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy
from fastmcp.server.transforms.search import BM25SearchTransform
from fastmcp.tools import Tool


def searcher(catalog: Path) -> FastMCP:
    router = FastMCP("rival", transforms=[BM25SearchTransform()])
    for server in json.loads(catalog.read_text(encoding="utf-8"))["servers"]:
        for tool in server["tools"]:
            name = f"{server['id']}.{tool['name']}"
            router.add_tool(
                Tool(name=name, description=tool.get("description"), parameters=tool["inputSchema"])
            )
    return router


if __name__ == "__main__":
    _, mode, first, *rest = sys.argv
    rival = create_proxy(StdioTransport(first, rest)) if mode == "proxy" else searcher(Path(first))
    rival.run(show_banner=False, log_level="ERROR")
