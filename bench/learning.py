"""Draws a learning curve: simulated traffic from half of a suite's requests, and strict accuracy on the rest.

The simulated host sends each bare request to find_tools. If a tool that the case needs is missing, or the
case needs none, it calls find_more_tools once, excluding what it was shown. Then it invokes each needed
tool, whether or not that was ever offered. A case that calls for a question gets its search and no more.

Grading is by searches alone, which teach nothing, from a process of its own. Every user shares one store.
"""

import argparse
import json
import random
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from driving import UNGATED, Host, Installation, Json, installation, read_cases, read_servers, running

SHARES = (0.125, 0.25, 0.5, 1.0)
LOAD_SECONDS = 5  # for a new process to derive its advice; it is not told when that is done


def needs(case: Json) -> list[list[str]]:
    return [[tool] for tool in case.get("required", [])] + case.get("allow_any_of", [])


def ids(answer: Json) -> list[str]:
    return [tool["tool_id"] for tool in answer["tools"]]


def passes(case: Json, answer: Json) -> bool:
    tools = ids(answer)
    if case.get("should_clarify"):
        return bool(answer.get("clarify")) and not tools
    if case.get("forbidden") == ["*"]:
        return not tools
    remaining = iter(tools)
    return (
        all(sum(tool in tools for tool in group) == 1 for group in needs(case))
        and not any(tool in tools for tool in case.get("forbidden", []))
        and all(tool in remaining for tool in case.get("order", []))
    )


def act_out(host: Host, case: Json, schemas: dict[str, Json], insists: bool) -> Iterator[bool]:
    """Pauses after each call."""
    shown = ids(host.find(case, bare=True))
    yield True
    if case.get("should_clarify"):
        return
    if any(set(group).isdisjoint(shown) for group in needs(case)) or (insists and not needs(case)):
        more = host.call("find_more_tools", request=case["request"], exclude=shown, **UNGATED)
        shown += ids(more["structuredContent"])
        yield True
    for group in needs(case):
        tool = next((tool for tool in shown if tool in group), group[0])
        arguments = dict.fromkeys(schemas[tool].get("required", []), "")
        host.call("invoke", tool_id=tool, args=arguments, **UNGATED)
        yield True


def interleave(conversations: Sequence[Iterator[bool]], at_once: int) -> None:
    chance = random.Random(0)
    waiting = list(conversations)
    while waiting:
        turn = chance.randrange(min(at_once, len(waiting)))
        if not next(waiting[turn], False):
            del waiting[turn]


def ask(home: Installation, user: str, cases: Sequence[Json]) -> list[Json]:
    with running(home.argv("stdio", "--user", user)) as host:
        host.wait_until_indexed()
        time.sleep(LOAD_SECONDS)
        return [host.find(case, bare=True) for case in cases]


def grade(cases: Sequence[Json], answers: Sequence[Json]) -> Json:
    def share(results: Sequence[bool]) -> float | None:
        return round(sum(results) / len(results), 3) if results else None

    pairs = list(zip(cases, answers, strict=True))
    served = [(case, answer) for case, answer in pairs if needs(case)]
    return {
        "strict": share([passes(*pair) for pair in pairs]),
        "servable": share([passes(*pair) for pair in served]),
        "unservable": share([passes(*pair) for pair in pairs if pair[0].get("forbidden") == ["*"]]),
        "padding": round(sum(len(ids(a)) for _, a in served) / sum(len(needs(c)) for c, _ in served), 2),
    }


def standing(home: Installation) -> Json:
    argv = home.argv("learning", "show", "--json", "--user", "taught")
    tenants = json.loads(subprocess.run(argv, capture_output=True, check=True).stdout)
    return {key: tenant[key] for tenant in tenants for key in ("state", "usable", "wins", "losses")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", type=Path, help="a folder with catalog.json; all its *.jsonl are cases")
    parser.add_argument("--seed", type=int, default=0, help="of the split into halves")
    parser.add_argument("--shares", type=float, nargs="+", default=SHARES, help="of the traffic, to grade at")
    parser.add_argument(
        "--meek", action="store_true", help="never look further for a case that needs no tool"
    )
    parser.add_argument("--at-once", type=int, default=1, help="conversations mixed on the one connection")
    options = parser.parse_args()

    servers = read_servers(options.suite)
    schemas = {f"{s['id']}.{t['name']}": t.get("inputSchema", {}) for s in servers for t in s["tools"]}
    cases = [case for path in sorted(options.suite.glob("*.jsonl")) for case in read_cases(path)]
    random.Random(options.seed).shuffle(cases)
    traffic, graded = cases[: len(cases) // 2], cases[len(cases) // 2 :]

    with installation(servers) as home:
        before = ask(home, "bystander", graded)
        print(json.dumps({"requests": 0, **grade(graded, before)}), flush=True)
        sent = 0
        with running(home.argv("stdio", "--user", "taught")) as host:
            host.wait_until_indexed()
            for share in options.shares:
                batch = traffic[sent : round(len(traffic) * share)]
                interleave(
                    [act_out(host, case, schemas, not options.meek) for case in batch], options.at_once
                )
                sent += len(batch)
                answers = ask(home, "taught", graded)
                print(json.dumps({"requests": sent, **grade(graded, answers), **standing(home)}), flush=True)
        after = ask(home, "bystander", graded)
        changed = sum(old != new for old, new in zip(before, after, strict=True))
        print(json.dumps({"graded": len(graded), "bystander_answers_changed": changed}))


if __name__ == "__main__":
    main()
