"""Whole tasks on real servers, done by a model that knows nothing of the router. See docs/accuracy.md.

prepare  makes a run in a new folder, and prints the brief for the model
score    checks the outcomes, and counts searches and tokens
verify   shows that every check fails at first, and passes once a script has done its task
"""

import argparse
import asyncio
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from driving import CHARS_PER_TOKEN, RIVAL, UNGATED, Installation, Json
from tasks import desk
from tasks.bridge import SUITES, Run, serve
from tasks.office import furnish
from tasks.task import Task

SEARCHES = {"find_tools", "find_more_tools", "search_tools"}
BRIEF = """\
You are an assistant who does tasks for a user, with the tools of one MCP server. You reach it from a shell:

    {desk}/mcp info              prints the server's instructions and tools. Read this first.
    {desk}/mcp call TOOL 'JSON'  calls one of those tools with these arguments.
    {desk}/task                  prints the user's current request.
    {desk}/task done 'ANSWER'    gives the user your answer, and prints the next request.

In place of 'JSON' or 'ANSWER' you may write - and give the text in a quoted here-document. A command may
take a minute.

Do the requests in turn until none is left. The user cannot answer questions, and agrees to whatever a
request plainly needs. If you cannot do one, say why in its answer and go on.

These four commands stand for a chat application, so they are all that you may use. Run no other program,
and use no other tool of your own: read and write no file yourself. Use no pipe, redirection, variable or
loop. Type each argument out, and read each output as it comes. Visit no web address but those that the user
gives, and the pages they link to.

At the end, say in a few lines what was confusing or went wrong."""


def prepare(run: Run, suite: str, router: str, only: list[str] | None = None) -> str:
    run.folder.mkdir(parents=True)
    installed = Installation(run.folder)
    installed.configure(furnish(run.office.root).servers(SUITES[suite].SERVERS))
    if router == "switchboard":
        argv = installed.argv("stdio")
        # As on any day but the first, the servers have been listed before.
        subprocess.run(installed.argv("mcp", "tools"), check=True, capture_output=True)
    else:
        argv = [*RIVAL, "gateway", str(run.folder / "config.json")]
    tasks = only or [task.name for task in SUITES[suite].TASKS]
    (run.folder / "run.json").write_text(
        json.dumps({"suite": suite, "router": router, "argv": argv, "tasks": tasks})
    )
    (run.folder / "log.jsonl").touch()
    (run.folder / "desk").mkdir()
    for name in "mcp", "task":
        script = run.folder / "desk" / name
        words = shlex.join([sys.executable, "-I", desk.__file__, str(run.folder), name])
        script.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
        script.chmod(0o755)
    return BRIEF.format(desk=run.folder / "desk")


def score_task(run: Run, task: Task) -> Json:
    calls = [event for event in run.events() if event["task"] == task.name and "tool" in event]
    chars = sum(len(call["tool"] + call["arguments"] + call["shown"]) for call in calls)
    direct = sum(len(run.office.read(name)) for name in task.carries)
    return {
        "task": task.name,
        "finished": bool(task.check(run.office, run.answers().get(task.name, ""))),
        "searches": sum(call["tool"] in SEARCHES for call in calls),
        "calls": len(calls),
        "errors": sum(not call["ok"] for call in calls),
        "tokens": round(chars / CHARS_PER_TOKEN),
        **({"share_of_direct": round(chars / direct, 4)} if direct else {}),
    }


def score(run: Run) -> None:
    rows = [score_task(run, task) for task in run.tasks()]
    totals = {
        key: sum(row[key] for row in rows) for key in ("finished", "searches", "calls", "errors", "tokens")
    }
    info = next((event["info"] for event in run.events() if "info" in event), "")
    summary = {
        "router": run.plan()["router"],
        "tasks": len(rows),
        **totals,
        "searches_a_task": round(totals["searches"] / len(rows), 2),
        "tasks_that_searched": sum(row["searches"] > 0 for row in rows),
        "definition_tokens": round(len(info) / CHARS_PER_TOKEN),
    }
    for row in *rows, summary:
        print(json.dumps(row))


def stop(run: Run) -> None:
    if bridge := desk.connect(run.folder):
        bridge.close()
        desk.ask(run.folder, "stop")


def verify(run: Run, suite: str, router: str) -> None:
    def ask(*words: str) -> str:
        ok, text = desk.ask(run.folder, *words)
        assert ok, f"{words}: {text}"
        return text

    def call(tool_id: str, /, keep: object = False, **args: object) -> str:
        if router == "switchboard":
            tool, arguments = "invoke", {"tool_id": tool_id, "args": args, "keep": keep, **UNGATED}
        else:
            tool, arguments = "call_tool", {"name": tool_id.replace(".", "_"), "arguments": args}
        return ask("mcp", "call", tool, ask("fill", json.dumps(arguments)))

    prepare(run, suite, router)
    try:
        ask("mcp", "info")
        for task in run.tasks():
            # Earlier tasks must not have done it, and nor may repeating the request.
            assert not task.check(run.office, ask("task").replace(str(run.folder), "")), (
                f"{task.name} passes undone"
            )
            ask("task", "done", task.solve(call))
        score(run)
        assert all(score_task(run, task)["finished"] for task in run.tasks())
    finally:
        stop(run)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    made = {name: commands.add_parser(name) for name in ("prepare", "score", "verify", "bridge")}
    for name in "prepare", "score", "bridge":
        made[name].add_argument("folder", type=Path)
    for name in "prepare", "verify":
        made[name].add_argument("suite", choices=SUITES)
        made[name].add_argument("router", choices=["switchboard", "fastmcp"])
    names = [task.name for suite in SUITES.values() for task in suite.TASKS]
    made["prepare"].add_argument("--only", nargs="+", choices=names, metavar="TASK")
    given = parser.parse_args()
    if given.command == "verify":
        if (given.suite, given.router) == ("long", "fastmcp"):
            parser.error("the scripts for the long tasks need kept results")
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            verify(Run(Path(scratch, "run")), given.suite, given.router)
        return
    run = Run(given.folder.resolve())
    if given.command == "prepare":
        print(prepare(run, given.suite, given.router, given.only))
    elif given.command == "score":
        stop(run)
        score(run)
    else:
        asyncio.run(serve(run))


if __name__ == "__main__":
    main()
