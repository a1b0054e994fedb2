"""Accuracy, abstention, latency and memory on a suite, beside FastMCP's BM25 search.

FastMCP is asked once for each step, or else once for the request. It returns five tools each time.
It is scored on the first of them, which suits the strict rules better, and also on all five.
"""

import argparse
import json
import statistics
from pathlib import Path

from driving import RIVAL, Host, Json, installation, interleaved_p50, read_cases, read_servers, running

Outcome = tuple[list[str], bool]  # the tools, and whether it asked a question


def is_right(case: Json, outcome: Outcome) -> bool:
    tools, asked = outcome
    if case.get("should_clarify"):
        return asked and not tools
    if case.get("forbidden") == ["*"]:
        return not tools
    offered = set(tools)
    order = case.get("order", [])
    return (
        offered >= set(case.get("required", []))
        and offered.isdisjoint(case.get("forbidden", []))
        and all(len(offered.intersection(group)) == 1 for group in case.get("allow_any_of", []))
        and [tool for tool in tools if tool in order] == order
    )


def score(cases: list[Json], outcomes: list[Outcome]) -> Json:
    pairs = list(zip(cases, outcomes, strict=True))
    refusals = [not tools for case, (tools, _) in pairs if case.get("forbidden") == ["*"]]
    return {
        "strict": round(statistics.mean(is_right(*pair) for pair in pairs), 3),
        "abstains": round(statistics.mean(refusals), 3) if refusals else None,
        "tools_returned": round(statistics.mean(len(tools) for tools, _ in outcomes), 2),
    }


def ask_rival(rival: Host, case: Json, bare: bool) -> list[list[str]]:
    queries = (not bare and case["steps"]) or [case["request"]]
    results = [rival.call("search_tools", query=query)["structuredContent"]["result"] for query in queries]
    return [[tool["name"] for tool in result] for result in results]


def compare(ours: Host, rival: Host, cases: list[Json], bare: bool) -> Json:
    answers = [ours.find(case, bare) for case in cases]
    rankings = [ask_rival(rival, case, bare) for case in cases]

    def rival_outcomes(depth: int) -> list[Outcome]:
        return [
            (list(dict.fromkeys(tool for ranking in each for tool in ranking[:depth])), False)
            for each in rankings
        ]

    p50 = interleaved_p50(
        {
            "switchboard": lambda turn: ours.find(cases[turn % len(cases)], bare),
            "fastmcp": lambda turn: ask_rival(rival, cases[turn % len(cases)], bare),
        },
        rounds=150,
    )
    return {
        "switchboard": score(
            cases, [([tool["tool_id"] for tool in a["tools"]], bool(a.get("clarify"))) for a in answers]
        ),
        "fastmcp_first": score(cases, rival_outcomes(1)),
        "fastmcp_five": score(cases, rival_outcomes(5)),
        "p50_ms": p50,
        "p50_against_fastmcp": round(p50["switchboard"] / p50["fastmcp"], 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, nargs="+", help="each with a catalog.json beside it")
    for path in parser.parse_args().cases:
        cases = read_cases(path)
        with (
            installation(read_servers(path.parent)) as installed,
            running(installed.argv("stdio")) as ours,
            running([*RIVAL, "search", str(path.with_name("catalog.json"))]) as rival,
        ):
            ours.wait_until_indexed()
            figures = {
                "cases": f"{path.parent.name}/{path.name}",
                "with_steps": compare(ours, rival, [case for case in cases if "steps" in case], bare=False),
                "bare": compare(ours, rival, cases, bare=True),
                "resident_mb": {"switchboard": ours.resident_mb(), "fastmcp": rival.resident_mb()},
            }
        print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
