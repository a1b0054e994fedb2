"""Accuracy, abstention, tokens, latency and memory on a suite, beside FastMCP's BM25 search.

FastMCP is asked once for each step, or else once for the request. It returns five tools each time.
It is scored on all five, its default, and on the first alone, which suits the strict rules better.
docs/eval.md defines the figures.
"""

import argparse
import json
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from driving import (
    CHARS_PER_TOKEN,
    RIVAL,
    Host,
    Json,
    installation,
    interleaved_p50,
    read_cases,
    read_servers,
    running,
)


@dataclass
class Outcome:
    tools: list[str]
    alternatives: list[str]
    asked: bool
    chars: float  # of the text that the model reads


def is_right(case: Json, outcome: Outcome) -> bool:
    tools = outcome.tools
    if case.get("should_clarify"):
        return outcome.asked and not tools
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


def needs_of(case: Json) -> list[list[str]]:
    return [[tool] for tool in case.get("required", [])] + case.get("allow_any_of", [])


def share(values: Iterable[bool]) -> float | None:
    known = list(values)
    return round(statistics.mean(known), 3) if known else None


def score(cases: list[Json], outcomes: list[Outcome]) -> Json:
    pairs = list(zip(cases, outcomes, strict=True))
    servable = [(needs_of(case), got) for case, got in pairs if needs_of(case)]
    return {
        "enough": share(
            all({*got.tools, *got.alternatives} & set(need) for need in needs) for needs, got in servable
        ),
        "refused": share(not got.tools for _, got in servable),
        "strict": share(is_right(*pair) for pair in pairs),
        "abstains": share(not got.tools for case, got in pairs if case.get("forbidden") == ["*"]),
        "tools_returned": round(statistics.mean(len(got.tools) for got in outcomes), 2),
        "tokens": round(statistics.mean(got.chars for got in outcomes) / CHARS_PER_TOKEN),
    }


def text_length(result: Json) -> int:
    return sum(len(block.get("text", "")) for block in result["content"])


def our_outcome(result: Json) -> Outcome:
    answer = result["structuredContent"]
    tools, others = ([each["tool_id"] for each in answer.get(key, [])] for key in ("tools", "alternatives"))
    return Outcome(tools, others, answer["clarify"], text_length(result))


def ask_rival(rival: Host, case: Json, bare: bool) -> list[Json]:
    return [
        rival.call("search_tools", query=query) for query in (not bare and case["steps"]) or [case["request"]]
    ]


def rival_outcome(results: list[Json], depth: int) -> Outcome:
    """Below its five hits, the text is taken to shrink in proportion."""
    rankings = [result["structuredContent"]["result"] for result in results]
    names = dict.fromkeys(tool["name"] for ranking in rankings for tool in ranking[:depth])
    chars = sum(
        text_length(result) * min(1, depth / max(len(ranking), 1))
        for result, ranking in zip(results, rankings, strict=True)
    )
    return Outcome(list(names), [], False, chars)


def compare(ours: Host, rival: Host, cases: list[Json], bare: bool) -> Json:
    answers = [our_outcome(ours.search(case, bare)) for case in cases]
    theirs = [ask_rival(rival, case, bare) for case in cases]
    p50 = interleaved_p50(
        {
            "switchboard": lambda turn: ours.find(cases[turn % len(cases)], bare),
            "fastmcp": lambda turn: ask_rival(rival, cases[turn % len(cases)], bare),
        },
        rounds=150,
    )
    return {
        "switchboard": score(cases, answers),
        "fastmcp_first": score(cases, [rival_outcome(results, 1) for results in theirs]),
        "fastmcp_five": score(cases, [rival_outcome(results, 5) for results in theirs]),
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
