"""FastMCP over stdio, for comparison.

usage: rival.py proxy COMMAND...     relay one stdio server
       rival.py search CATALOG.json  BM25 search, with the tools in its own process (its fastest form)
       rival.py gateway CONFIG.json  BM25 search in front of the servers of a config file
"""

import asyncio
import json
import sys
from pathlib import Path

from fastmcp import Client, FastMCP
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


async def gateway(config: Path) -> None:
    # Given the config itself, the proxy connects anew for each request, and a browser loses its page.
    async with Client(json.loads(config.read_text()), mode="legacy") as servers:
        await create_proxy(servers, transforms=[BM25SearchTransform()]).run_async(
            show_banner=False, log_level="ERROR"
        )


if __name__ == "__main__":
    _, mode, first, *rest = sys.argv
    if mode == "gateway":
        asyncio.run(gateway(Path(first)))
    else:
        rival = create_proxy(StdioTransport(first, rest)) if mode == "proxy" else searcher(Path(first))
        rival.run(show_banner=False, log_level="ERROR")
