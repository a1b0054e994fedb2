"""The backend of soak.py: `soak_backend.py KIND FOLDER [PORT]`.

Its one tool repeats a call's number, after adding that to FOLDER/ledger. KIND is `stdio`, `modern` (stdio
in the modern revision), `http` (Streamable HTTP with sessions) or `sse`.
"""

import asyncio
import contextlib
import json
import os
import secrets
import subprocess
import sys
from pathlib import Path
from typing import Any

KIND, FOLDER = sys.argv[1], Path(sys.argv[2])
LEDGER = os.open(FOLDER / "ledger", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
TOOL = {"name": "repeat", "description": "Repeat a number", "inputSchema": {"type": "object"}}
SESSION = secrets.token_hex(8)
streams: dict[str, asyncio.StreamWriter] = {}


def answer(message: dict[str, Any]) -> bytes | None:
    if "id" not in message:
        return None
    method = message["method"]
    body: dict[str, Any] = {"error": {"code": -32601, "message": "Method not found"}}
    if method == "tools/call":
        number = message["params"]["arguments"]["number"]
        os.write(LEDGER, b"%d\n" % number)
        body = {"result": {"content": [{"type": "text", "text": str(number)}]}}
    elif method == "tools/list":
        body = {"result": {"tools": [TOOL]}}
    elif method == ("server/discover" if KIND == "modern" else "initialize"):
        versions = (
            {"supportedVersions": ["2026-07-28"]} if KIND == "modern" else {"protocolVersion": "2025-11-25"}
        )
        body = {"result": {**versions, "capabilities": {"tools": {}}}}
    return json.dumps({"jsonrpc": "2.0", "id": message["id"], **body}).encode()


def serve_stdio() -> None:
    subprocess.Popen(["sleep", "3600"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)  # as npx leaves
    for line in sys.stdin.buffer:
        if reply := answer(json.loads(line)):
            os.write(1, reply + b"\n")


def respond(head: str, body: bytes) -> tuple[int, bytes]:
    verb, target = head.split()[:2]
    if verb != "POST":
        return 405, b""
    message = json.loads(body)
    if KIND == "sse":
        if target not in streams:
            return 404, b""
        if reply := answer(message):
            streams[target].write(b"data: " + reply + b"\n\n")
        return 202, b""
    if message["method"] != "initialize" and SESSION not in head:
        return 404, b""
    reply = answer(message)
    return (200, reply) if reply else (202, b"")


async def serve_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.IncompleteReadError):
        while True:
            head = (await reader.readuntil(b"\r\n\r\n")).decode()
            if KIND == "sse" and head.startswith("GET"):
                endpoint = f"/{secrets.token_hex(8)}"
                streams[endpoint] = writer
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
                writer.write(f"event: endpoint\ndata: {endpoint}\n\n".encode())
                continue
            length = head.lower().partition("content-length:")[2].split()[:1] or ["0"]
            status, body = respond(head, await reader.readexactly(int(length[0])))
            fields = (
                f"Content-Type: application/json\r\nMcp-Session-Id: {SESSION}\r\nContent-Length: {len(body)}"
            )
            writer.write(f"HTTP/1.1 {status} -\r\n{fields}\r\n\r\n".encode() + body)


async def serve_http(port: int) -> None:
    server = await asyncio.start_server(serve_connection, "127.0.0.1", port, backlog=1024)
    print("ready", flush=True)
    await server.serve_forever()


if len(sys.argv) > 3:
    asyncio.run(serve_http(int(sys.argv[3])))
else:
    serve_stdio()
