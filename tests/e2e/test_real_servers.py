"""Eight real servers from npm and PyPI give the official client the same, directly and behind Switchboard."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import NODE, ROOT, reference_server
from harness.fake_http import FakeHttp, Reply
from harness.hosts import UNGATED
from harness.support import BINARY, PATIENCE

TEXT = 'héllo, 世界 🙂\n"quoted" \\ \t end\n'
PIXEL = bytes.fromhex("89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c489")
DATE = "1767225600 +0000"
GIT_ENV = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_AUTHOR_DATE": DATE, "GIT_COMMITTER_DATE": DATE}


def python_server(name, *args):
    return {"command": sys.executable, "args": ["-m", f"mcp_server_{name}", *map(str, args)]}


def entries(folder):
    return {
        "files": reference_server("filesystem", folder),
        "memory": reference_server("memory", MEMORY_FILE_PATH=folder.parent / "memory" / "graph.jsonl"),
        "everything": reference_server("everything", "stdio"),
        "thinking": reference_server("sequential-thinking"),
        "eslint": {"command": NODE, "args": [str(ROOT / "node_modules/@eslint/mcp/src/mcp-cli.js")]},
        "time": python_server("time", "--local-timezone", "UTC"),
        "git": python_server("git", "--repository", folder.parent / "repo") | {"env": GIT_ENV},
        "fetch": python_server("fetch", "--allow-private-ips"),
    }


def calls(folder, site):
    """For each server, in order. The last of each fails."""
    note, repo = str(folder / "a note.txt"), {"repo_path": str(folder.parent / "repo")}
    thought = {"thought": TEXT, "thoughtNumber": 1, "totalThoughts": 2, "nextThoughtNeeded": True}
    zones = {"source_timezone": "UTC", "time": "09:30", "target_timezone": "Asia/Kolkata"}
    return {
        "files": [
            ("write_file", {"path": note, "content": TEXT}),
            ("edit_file", {"path": note, "edits": [{"oldText": "end", "newText": "more"}]}),
            ("read_text_file", {"path": note}),
            ("read_media_file", {"path": str(folder / "pixel.png")}),
            ("directory_tree", {"path": str(folder)}),
            ("list_allowed_directories", {}),
            ("read_text_file", {"path": str(folder / "absent")}),
        ],
        "memory": [
            ("create_entities", {"entities": [{"name": "a", "entityType": "t", "observations": [TEXT]}]}),
            ("search_nodes", {"query": "世界"}),
            ("delete_entities", {"entityNames": ["a"]}),
            ("read_graph", {}),
            ("add_observations", {"observations": [{"entityName": "absent", "contents": ["x"]}]}),
        ],
        "everything": [
            ("echo", {"message": TEXT}),
            ("get-sum", {"a": 0.1, "b": 1e21}),
            ("get-tiny-image", {}),
            ("get-annotated-message", {"messageType": "error", "includeImage": True}),
            ("get-structured-content", {"location": "Chicago"}),
            ("get-resource-links", {"count": 2}),
            ("trigger-long-running-operation", {"duration": 0.02, "steps": 2}),
            ("trigger-elicitation-request", {}),
            ("get-resource-reference", {"resourceId": 0.5}),
        ],
        "thinking": [
            ("sequentialthinking", thought),
            ("sequentialthinking", thought | {"thoughtNumber": 2, "branchFromThought": 1, "branchId": "b"}),
            ("sequentialthinking", thought | {"thoughtNumber": 0}),
        ],
        "eslint": [
            ("lint-files", {"filePaths": [str(folder.parent / "code/unused.js")]}),
            ("lint-files", {"filePaths": [str(folder.parent / "code/absent.js")]}),
        ],
        "time": [("convert_time", zones), ("convert_time", zones | {"time": "25:00"})],
        "git": [
            ("git_status", repo),
            ("git_add", repo | {"files": ["new.txt"]}),
            ("git_diff_staged", repo),
            ("git_commit", repo | {"message": "Add a greeting"}),
            ("git_log", repo),
            ("git_show", repo | {"revision": "absent"}),
        ],
        "fetch": [
            ("fetch", {"url": f"{site}/page.txt"}),
            ("fetch", {"url": f"{site}/page.txt", "max_length": 5, "start_index": 2}),
            ("fetch", {"url": f"{site}/absent"}),
        ],
    }


def lay_out(world):
    """Both runs start from the same files at the same paths, so that their results need no translating."""
    shutil.rmtree(world, ignore_errors=True)
    for name in "files", "memory", "code", "repo":
        (world / name).mkdir(parents=True)
    (world / "files/pixel.png").write_bytes(PIXEL)
    (world / "code/unused.js").write_text("const unused = 1;\n")
    (world / "eslint.config.mjs").write_text('export default [{rules: {"no-unused-vars": "error"}}];')
    (world / "repo/new.txt").write_text(TEXT)
    for command in (
        "init -q -b main",
        "config user.name t",
        "config user.email t@example.com",
        "commit -q --allow-empty -m a",
    ):
        subprocess.run(["git", *command.split()], cwd=world / "repo", env=os.environ | GIT_ENV, check=True)


def plain(model):
    """As JSON, less the `_meta` in which a modern server names itself."""
    return model.model_dump(by_alias=True, mode="json", exclude_none=True, exclude={"meta"})


def essence(schema):
    """Less what a search leaves out to save tokens, which changes nothing that the schema accepts."""
    if isinstance(schema, list):
        return [essence(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        k: essence(v) for k, v in schema.items() if not (k in ("title", "$schema") and isinstance(v, str))
    }


def connect(entry, world):
    import mcp  # slow to import, so only where it is used

    async def accept(*_):
        return mcp.types.ElicitResult(action="accept", content={"name": "Zoë"})

    server = mcp.StdioServerParameters(**entry, cwd=world)
    return mcp.Client(server, elicitation_callback=accept, read_timeout_seconds=PATIENCE)


async def see_directly(entry, world, script):
    async with connect(entry, world) as client:
        offers = client.server_capabilities
        tools = [plain(tool) for tool in (await client.list_tools()).tools]
        return {
            "tools": {
                tool["name"]: (tool["description"].split(), essence(tool["inputSchema"]))
                for tool in tools
                if tool.get("execution", {}).get("taskSupport") != "required"
            },
            "results": [plain(await client.call_tool(name, args)) for name, args in script],
            "prompts": [plain(p) for p in (await client.list_prompts()).prompts] if offers.prompts else [],
            "resources": [plain(r) for r in (await client.list_resources()).resources]
            if offers.resources
            else [],
        }


async def find(client, request):
    return (await client.call_tool("find_tools", {"request": request, **UNGATED})).structured_content


async def see_behind(client, server, script):
    names = re.search(rf"{server}: (.*?)\. Search", (await find(client, server))["note"])[1].split(", ")
    tools = {name: (await find(client, f"{server}.{name}"))["tools"][0] for name in names}
    invocations = [{"tool_id": f"{server}.{name}", "args": args, **UNGATED} for name, args in script]
    return {
        "tools": {name: (t["description"].split(), essence(t["inputSchema"])) for name, t in tools.items()},
        "results": [plain(await client.call_tool("invoke", invocation)) for invocation in invocations],
    }


async def compare(sb, world, site):
    servers, scripts = entries(world / "files"), calls(world / "files", site)
    lay_out(world)
    direct = await asyncio.gather(*(see_directly(servers[name], world, scripts[name]) for name in servers))

    lay_out(world)
    command, *args = sb.configure({name: servers[name] | {"cwd": world} for name in servers}).argv("stdio")
    async with connect({"command": command, "args": args, "env": sb.env}, world) as client:
        async with asyncio.timeout(PATIENCE):
            while (await find(client, "list files")).get("indexing"):
                await asyncio.sleep(0.03)
        behind = await asyncio.gather(*(see_behind(client, name, scripts[name]) for name in servers))
        prompts = [plain(prompt) for prompt in (await client.list_prompts()).prompts]
        resources = [plain(resource) for resource in (await client.list_resources()).resources]

    for name, expected, seen in zip(servers, direct, behind, strict=True):
        *worked, failed = (result["isError"] for result in expected["results"])
        assert failed and not any(worked), expected["results"]
        assert seen["tools"] == expected["tools"], name
        assert seen["results"] == expected["results"], name
    assert prompts == [
        prompt | {"name": f"{name}.{prompt['name']}"}
        for name, expected in zip(servers, direct, strict=True)
        for prompt in expected["prompts"]
    ]
    assert resources == [resource for expected in direct for resource in expected["resources"]]


def test_tools_and_results_are_the_same_as_when_connected_directly(sb):
    if b"san_init" in Path(BINARY).read_bytes():
        pytest.skip("it starts sixteen servers, and other tests take the same paths under a sanitizer")
    with FakeHttp(
        lambda r: Reply(TEXT.encode(), 200 if r.path == "/page.txt" else 404, {"Content-Type": "text/plain"})
    ) as site:
        asyncio.run(compare(sb, sb.folder / "world", site.url))
