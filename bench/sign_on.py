"""usage: sign_on.py [SUITE]

Time `invoke` over HTTP with no token and no audit log; with a provider's token and the audit log; and with 17
access rules as well. The backend does no work, so the router's share is as large as it can be.
The figures under `real` call the reference server's `echo` instead.
With a suite, its catalog is served too. Two open routers show how far equal runs differ, and the ratios are
against the faster.
"""

import contextlib
import json
import os
import re
import socket
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from driving import Json, installation, interleaved_p50, read_servers, serving
from issuer import running_issuer
from relay import EVERYTHING

ROUNDS = 3000
GROUPS = ["sre", *(f"group-{each}" for each in range(20))]
PING = {"name": "ping", "description": "Answer at once", "inputSchema": {"type": "object"}}
BACKEND = {"id": "echo", "tools": [{**PING, "annotations": {"readOnlyHint": True}}]}


class Client:
    """A connection that does as little work of its own as Python allows."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port))

    def call(self, token: str, name: str, **arguments: object) -> bytes:
        params = {"name": name, "arguments": arguments}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        bearer = f"Authorization: Bearer {token}\r\n" if token else ""
        head = f"POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n{bearer}"
        self.socket.sendall(
            f"{head}Accept: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        reply = b""
        while not (size := re.search(rb"Content-Length: (\d+).*?\r\n\r\n", reply, re.S)) or len(
            reply
        ) < size.end() + int(size[1]):
            reply += self.socket.recv(1 << 16) or sys.exit("the router hung up")
        if not reply.startswith(b"HTTP/1.1 200") or b'"isError":true' in reply or b'"error"' in reply[:400]:
            raise RuntimeError(reply[:1000])
        return reply


@contextlib.contextmanager
def router(servers: list[Json], token: str, sections: Json) -> Iterator[Client]:
    with installation() as ours:
        real = {"command": EVERYTHING[0], "args": EVERYTHING[1:]}
        ours.configure(ours.stand_ins(servers) | {"everything": real}, **sections)
        with serving(ours) as served:
            client = Client(served.port)
            while b'"indexing"' in client.call(token, "find_tools", request="list files"):
                time.sleep(0.2)
            yield client


def invoking(client: Client, tokens: list[str]) -> Callable[[int], object]:
    return lambda turn: client.call(tokens[turn % len(tokens)], "invoke", tool_id="echo.ping")


def echoing(client: Client, token: str) -> Callable[[int], object]:
    return lambda turn: client.call(token, "invoke", tool_id="everything.echo", args={"message": str(turn)})


def compared(p50: dict[str, float]) -> Json:
    base = min(p50["open"], p50["open_again"])
    return {"p50_ms": p50, "against_open": {name: round(p50[name] / base, 3) for name in p50}}


def main() -> None:
    # Waking a process on another core costs more than all that is measured here, and differs by router.
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    servers = [BACKEND, *(read_servers(Path(sys.argv[1])) if sys.argv[1:] else [])]
    verbs = "delete remove drop update create merge send post write close move add set run put edit stop"
    rules = [{"tools": [f"*.{verb}_*"], "groups": [verb]} for verb in verbs.split()]
    with contextlib.ExitStack() as stack:
        issuer = stack.enter_context(running_issuer())
        tokens = [issuer.token("ana", *GROUPS) for _ in range(ROUNDS + 1)]
        company = {"auth": issuer.auth()}
        access = {"access": [{"tools": ["echo.*"], "groups": ["sre"]}, *rules]}
        unaudited = {"switchboard": {"audit": False}}
        setups: dict[str, tuple[list[str], Json]] = {
            "open": ([""], unaudited),
            "sign_in": (tokens[:1], {**company, **unaudited}),
            "sign_in_and_audit": (tokens[:1], company),
            "with_access_rules": (tokens[:1], {**company, **access}),
            "a_new_token_each_call": (tokens[1:], company),
            "open_again": ([""], unaudited),
        }
        clients = {
            name: stack.enter_context(router(servers, used[-1], sections))
            for name, (used, sections) in setups.items()
        }
        p50 = interleaved_p50({name: invoking(clients[name], setups[name][0]) for name in setups}, ROUNDS)
        real = interleaved_p50(
            {name: echoing(clients[name], setups[name][0][0]) for name in setups if "token" not in name},
            ROUNDS,
        )
    print(json.dumps({**compared(p50), "real": compared(real)}))


if __name__ == "__main__":
    main()
