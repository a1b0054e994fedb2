"""Time `invoke` over stdio against the same call made directly, and through FastMCP's proxy."""

import json

from driving import RIVAL, ROOT, installation, interleaved_p50, running

EVERYTHING = [
    str(ROOT / ".deps/node/bin/node"),
    str(ROOT / "node_modules/@modelcontextprotocol/server-everything/dist/index.js"),
    "stdio",
]


def main() -> None:
    with installation() as ours:
        ours.configure({"everything": {"command": EVERYTHING[0], "args": EVERYTHING[1:]}})
        with (
            running(EVERYTHING) as direct,
            running(ours.argv("stdio")) as router,
            running([*RIVAL, "proxy", *EVERYTHING]) as rival,
        ):
            router.wait_until_indexed()
            p50 = interleaved_p50(
                {
                    "direct": lambda turn: direct.call("echo", message=str(turn)),
                    "switchboard": lambda turn: router.call(
                        "invoke", tool_id="everything.echo", args={"message": str(turn)}
                    ),
                    "fastmcp": lambda turn: rival.call("echo", message=str(turn)),
                },
                rounds=2000,
                block=200,
            )
    added = (p50["switchboard"] - p50["direct"]) / (p50["fastmcp"] - p50["direct"])
    against_direct = p50["switchboard"] / p50["direct"]
    print(
        json.dumps(
            {
                "invoke_p50_ms": p50,
                "against_direct": round(against_direct, 2),
                "added_against_fastmcp": round(added, 4),
            }
        )
    )


if __name__ == "__main__":
    main()
