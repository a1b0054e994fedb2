"""The official clients find and invoke the reference servers' tools, over both transports."""

import asyncio
import contextlib
import json
import subprocess
from pathlib import Path

import pytest
from harness import NODE, Installation, reference_server
from harness.installation import SANITIZER_REPORT
from harness.support import PATIENCE
from harness.wire import invocation, text_of

JOBS = {
    "files.list_directory": "files: list the entries of a directory",
    "memory.read_graph": "memory: read the entire knowledge graph",
    "everything.get-sum": "everything: get the sum of two numbers",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with contextlib.closing(Installation(tmp_path_factory.mktemp("sdk"))) as sb:
        (sb.folder / "files").mkdir()
        servers = {
            "files": reference_server("filesystem", sb.folder / "files"),
            "memory": reference_server("memory", MEMORY_FILE_PATH=sb.folder / "memory.jsonl"),
            "everything": reference_server("everything", "stdio"),
        }
        serving = sb.configure(servers, governance={"destructive": "ask"}).serve()
        serving.host().wait_indexed()
        yield sb, serving


def run_typescript(client, sb, url, calls):
    plan = {"client": client, "url": url, "argv": sb.argv("stdio"), "calls": calls}
    argv = [NODE, Path(__file__).parent / "sdk/host.js", json.dumps(plan)]
    done = subprocess.run(argv, capture_output=True, text=True, env=sb.env, cwd=sb.folder, timeout=PATIENCE)
    assert done.returncode == 0 and not SANITIZER_REPORT.search(done.stderr), done.stderr
    return json.loads(done.stdout)


async def run_python(mode, sb, url, calls):
    import mcp  # slow to import, so only where it is used

    seen = {"results": [], "questions": [], "progress": 0}

    async def accept(_, params):
        seen["questions"].append(params.message)
        return mcp.types.ElicitResult(action="accept", content={})

    async def count(*_):
        seen["progress"] += 1

    command, *args = sb.argv("stdio")
    server = url or mcp.StdioServerParameters(command=command, args=args, env=sb.env, cwd=sb.folder)
    async with mcp.Client(server, mode=mode, elicitation_callback=accept) as client:
        seen["tools"] = [tool.name for tool in (await client.list_tools()).tools]
        for call in calls:
            result = await client.call_tool(call["name"], call["arguments"], progress_callback=count)
            seen["results"].append(result.model_dump(by_alias=True, mode="json"))
        link = seen["results"][-1]["content"][-1]["uri"]
        seen["linked"] = str((await client.read_resource(link)).contents[0].uri) == link
        seen["prompts"] = [prompt.name for prompt in (await client.list_prompts()).prompts]
    return seen


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize("client", ["v1", "v2-legacy", "v2-modern", "python-legacy", "python-auto"])
def test_a_client_finds_and_invokes(site, client, transport):
    sb, serving = site
    note = sb.folder / "files" / f"{client}-{transport}.txt"
    calls = [
        {"name": "find_tools", "arguments": {"request": step, "steps": [step]}} for step in JOBS.values()
    ]
    calls += [
        invocation("files.write_file", {"path": str(note), "content": "héllo"}, allow_destructive=True),
        invocation("files.list_directory", {"path": str(note.parent)}) | {"name": "invoke_read"},
        invocation("memory.read_graph"),
        invocation("everything.get-sum", {"a": 40, "b": 2}),
        invocation("everything.trigger-long-running-operation", {"duration": 0.1, "steps": 4}),
        invocation("everything.get-resource-links", {"count": 1}),
    ]
    url = f"{serving.url}/mcp" if transport == "http" else None
    if client.startswith("python-"):
        seen = asyncio.run(run_python(client.removeprefix("python-"), sb, url, calls))
    else:
        seen = run_typescript(client, sb, url, calls)

    assert seen["tools"] == ["find_tools", "find_more_tools", "invoke", "invoke_read"]
    assert not [result for result in seen["results"] if result.get("isError")]
    for tool_id, result in zip(JOBS, seen["results"], strict=False):
        assert tool_id in [found["tool_id"] for found in result["structuredContent"]["tools"]]
    _, listed, graph, total, *_ = seen["results"][len(JOBS) :]
    assert note.read_text() == "héllo" and note.name in text_of(listed)
    assert graph["structuredContent"] == {"entities": [], "relations": []}
    assert "42" in text_of(total)
    assert len(seen["questions"]) == 1 and "files.write_file" in seen["questions"][0]
    assert seen["progress"] > 0 and seen["linked"]
    assert "everything.simple-prompt" in seen["prompts"]
