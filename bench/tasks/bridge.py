"""Holds one MCP session, with the official client, for a model that has only a shell. It logs each call."""

import asyncio
import contextlib
import fcntl
import json
import os
import time
from dataclasses import dataclass
from pathlib import Path

from driving import Json

import mcp
from tasks import everyday, long_results, website
from tasks.office import Office
from tasks.task import Task

SUITES = {"everyday": everyday, "long": long_results}
IDLE_SECONDS = 900
CALL_SECONDS = 240
USAGE = "usage: ./mcp info | ./mcp call TOOL JSON | ./task | ./task done ANSWER"


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def office(self) -> Office:
        return Office(self.folder / "office")

    def plan(self) -> Json:
        return json.loads((self.folder / "run.json").read_text())

    def tasks(self) -> list[Task]:
        plan = self.plan()
        return [task for task in SUITES[plan["suite"]].TASKS if task.name in plan["tasks"]]

    def events(self) -> list[Json]:
        return [json.loads(line) for line in (self.folder / "log.jsonl").read_text().splitlines()]

    def answers(self) -> dict[str, str]:
        return {event["task"]: event["answer"] for event in self.events() if "answer" in event}

    def current(self) -> Task | None:
        answers = self.answers()
        return next((task for task in self.tasks() if task.name not in answers), None)

    def note(self, **event: object) -> None:
        task = self.current()
        with (self.folder / "log.jsonl").open("a") as log:
            print(json.dumps({"task": task and task.name, **event}), file=log)


def shown(result: Json) -> str:
    """What most hosts give the model: the content, and structuredContent only if there is none."""
    blocks = [block.get("text", f"[{block['type']}]") for block in result["content"]]
    return "\n".join(blocks) if blocks else json.dumps(result.get("structuredContent"))


@dataclass
class Bridge:
    run: Run
    client: mcp.Client
    site: str

    async def info(self) -> tuple[bool, str]:
        lines = [f"Instructions: {self.client.instructions or 'none'}", "Tools:"]
        for tool in (await self.client.list_tools()).tools:
            fields = {"name", "description", "input_schema", "annotations"}
            lines.append(tool.model_dump_json(by_alias=True, exclude_none=True, include=fields))
        text = "\n".join(lines)
        self.run.note(info=text)
        return True, text

    async def call(self, tool: str, arguments: str) -> tuple[bool, str]:
        start = time.monotonic()
        try:
            answer = await self.client.call_tool(
                tool, json.loads(arguments), read_timeout_seconds=CALL_SECONDS
            )
            ok, text = (
                not answer.is_error,
                shown(answer.model_dump(by_alias=True, exclude_none=True, mode="json")),
            )
        except (ValueError, RuntimeError, mcp.MCPError) as error:
            ok, text = False, f"{type(error).__name__}: {error}"
        text = text if ok else f"Error: {text}"
        self.run.note(
            tool=tool, arguments=arguments, ok=ok, shown=text, seconds=round(time.monotonic() - start, 2)
        )
        return ok, text

    async def obey(self, words: list[str]) -> tuple[bool, str]:
        match words:
            case ["mcp", "info"]:
                return await self.info()
            case ["mcp", "call", tool, arguments]:
                return await self.call(tool, arguments)
            case ["task", "done", answer]:
                self.run.note(answer=answer)
                return await self.obey(["task"])
            case ["task"]:
                task = self.run.current()
                return (
                    True,
                    f"The user says: {self.run.office.fill(task.request, self.site)}"
                    if task
                    else "No tasks are left.",
                )
            case ["fill", text]:
                return True, self.run.office.fill(text, self.site)
        return False, USAGE


async def serve(run: Run) -> None:
    """Until it is told to stop, or has long been idle. Of several that start at once, one stays."""
    command, *args = run.plan()["argv"]
    router = mcp.StdioServerParameters(command=command, args=args, env=dict(os.environ), cwd=run.folder)
    visits: asyncio.Queue[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = asyncio.Queue()
    with (run.folder / "bridge.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        async with (
            mcp.Client(router, mode="legacy") as client,
            await asyncio.start_unix_server(
                lambda *ends: visits.put_nowait(ends), run.folder / "bridge.sock"
            ),
        ):
            bridge = Bridge(run, client, website.serve(run.office))
            words: list[str] = []
            with contextlib.suppress(TimeoutError):
                while words != ["stop"]:
                    reader, writer = await asyncio.wait_for(visits.get(), IDLE_SECONDS)
                    words = json.loads(await reader.read() or "[]")
                    writer.write(json.dumps(await bridge.obey(words)).encode())
                    writer.close()
