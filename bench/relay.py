"""Time `invoke` over stdio against the same call made directly, through FastMCP's proxy, and through two
`cat`s. Those do nothing but pass bytes on, so they show what any proxy must cost."""

import asyncio
import contextlib
import json
import os
import statistics
import time

from driving import RIVAL, ROOT, Json, installation, interleaved_p50, running

from mcp import ClientSession, StdioServerParameters, stdio_client

EVERYTHING = [
    str(ROOT / ".deps/node/bin/node"),
    str(ROOT / "node_modules/@modelcontextprotocol/server-everything/dist/index.js"),
    "stdio",
]


async def with_official_client(router: list[str]) -> float:
    """The same ratio as a host that is built on the official Python SDK sees it."""
    echo = {"message": "hello"}
    calls: list[tuple[list[str], str, Json]] = [
        (EVERYTHING, "echo", echo),
        (router, "invoke", {"tool_id": "everything.echo", "args": echo}),
    ]
    times: list[list[float]] = [[] for _ in calls]
    async with contextlib.AsyncExitStack() as stack:
        sessions = []
        for (command, *args), _, _ in calls:
            server = StdioServerParameters(command=command, args=args, env=dict(os.environ))
            streams = await stack.enter_async_context(stdio_client(server))
            sessions.append(await stack.enter_async_context(ClientSession(*streams)))
            await sessions[-1].initialize()
        for _ in range(10):
            for session, (_, tool, arguments), own in zip(sessions, calls, times, strict=True):
                for _ in range(200):
                    start = time.perf_counter()
                    assert not (await session.call_tool(tool, arguments)).is_error
                    own.append(time.perf_counter() - start)
    return statistics.median(times[1]) / statistics.median(times[0])


def main() -> None:
    with installation() as ours:
        ours.configure({"everything": {"command": EVERYTHING[0], "args": EVERYTHING[1:]}})
        with (
            running(EVERYTHING) as direct,
            running(["sh", "-c", 'cat | "$@" | cat', "sh", *EVERYTHING]) as pipes,
            running(ours.argv("stdio")) as router,
            running([*RIVAL, "proxy", *EVERYTHING]) as rival,
        ):
            router.wait_until_indexed()
            p50 = interleaved_p50(
                {
                    "direct": lambda turn: direct.call("echo", message=str(turn)),
                    "pipes": lambda turn: pipes.call("echo", message=str(turn)),
                    "switchboard": lambda turn: router.call(
                        "invoke", tool_id="everything.echo", args={"message": str(turn)}
                    ),
                    "fastmcp": lambda turn: rival.call("echo", message=str(turn)),
                },
                rounds=2000,
                block=200,
            )
        official = asyncio.run(with_official_client(ours.argv("stdio")))
    added = (p50["switchboard"] - p50["direct"]) / (p50["fastmcp"] - p50["direct"])
    against_direct = p50["switchboard"] / p50["direct"]
    print(
        json.dumps(
            {
                "invoke_p50_ms": p50,
                "against_direct": round(against_direct, 2),
                "against_direct_with_sdk": round(official, 2),
                "pipes_against_direct": round(p50["pipes"] / p50["direct"], 2),
                "added_against_fastmcp": round(added, 4),
            }
        )
    )


if __name__ == "__main__":
    main()
