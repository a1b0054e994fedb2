"""Hosts' own clients, connecting through the entry that `setup` wrote. They are large, and would call home,
so this runs only when HOST_CLIENTS names the folder of their commands, and only where loopback is the whole
network. A scripted model stands in for each host's paid one. As root on Linux, after `make test`:

    PATH=$PWD/.deps/node/bin:$PATH npm install --prefix .deps/hosts \\
        @anthropic-ai/claude-code @openai/codex @google/gemini-cli opencode-ai
    HOST_CLIENTS=$PWD/.deps/hosts/node_modules/.bin SWITCHBOARD_BINARY=$PWD/build/switchboard \\
        unshare --net sh -c 'ip link set lo up && .deps/venv/bin/pytest tests/e2e/test_real_hosts.py'
"""

import json
import os
import socket
import subprocess
import time
from pathlib import Path

import pytest
from harness import NODE, reference_server
from harness.fake_http import FakeHttp, Reply
from harness.homes import FILES, furnish, move_home, put, snapshot
from harness.support import PATIENCE

NOTE = "the key is under the mat"


@pytest.fixture
def home(sb, tmp_path):
    if not os.environ.get("HOST_CLIENTS"):
        pytest.skip("HOST_CLIENTS is not set")
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this under `unshare --net`"
    kept = {name: value for name, value in sb.env.items() if name in ("LANG", "XDG_CACHE_HOME")}
    sb.env = {**kept, "PATH": f"{os.environ['HOST_CLIENTS']}:{Path(NODE).parent}:/usr/bin:/bin"}
    return move_home(sb.env, tmp_path / "home")


def events(*each):
    text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in each)
    return Reply(text.encode(), headers={"Content-Type": "text/event-stream"})


def anthropic(body, calls):
    done = sum(
        block.get("type") == "tool_result"
        for message in body.get("messages", [])
        if isinstance(message["content"], list)
        for block in message["content"]
    )
    block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}, "end_turn"
    if done < len(calls) and body.get("tools"):
        name = next(each["name"] for each in body["tools"] if each["name"].endswith(f"_{calls[done][0]}"))
        block, stop = {"type": "tool_use", "id": f"toolu_{done}", "name": name, "input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(calls[done][1])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{done}", "type": "message", "role": "assistant", "model": "m", "content": []}
    return events(
        {"type": "message_start", "message": {**message, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    )


def responses(body, calls):
    done = sum(item.get("type") == "function_call_output" for item in body.get("input", []))
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    if done < len(calls):
        item = {"type": "function_call", "call_id": f"call_{done}", "namespace": "mcp__switchboard"}
        item.update(name=calls[done][0], arguments=json.dumps(calls[done][1]))
    return events(
        {"type": "response.created", "response": {"id": f"r{done}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"r{done}"}},
    )


def gemini(body, calls):
    done = sum("functionResponse" in part for turn in body.get("contents", []) for part in turn["parts"])
    part = {"text": "Done."}
    if done < len(calls):
        part = {"functionCall": {"name": f"mcp_switchboard_{calls[done][0]}", "args": calls[done][1]}}
    chunk = {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
    return Reply(f"data: {json.dumps(chunk)}\n\n".encode(), headers={"Content-Type": "text/event-stream"})


def claude_command(url):
    variables = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "none"}
    return ["claude", "-p", "Read my note", "--allowedTools", "mcp__switchboard"], variables


def codex_command(url):
    provider = f'model_providers.scripted={{name="scripted", base_url="{url}"}}'
    options = ["-c", provider, "-c", 'model_provider="scripted"', "--skip-git-repo-check"]
    return ["codex", "exec", *options, "Read my note"], {}


def gemini_command(url):
    variables = {
        "GOOGLE_GEMINI_BASE_URL": url,
        "GEMINI_API_KEY": "none",
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
    }
    return ["gemini", "--model", "gemini-2.5-flash", "--yolo", "-p", "Read my note"], variables


def opencode_command(url):
    provider = {"anthropic": {"options": {"baseURL": url, "apiKey": "none"}, "models": {"m": {}}}}
    variables = {
        "OPENCODE_CONFIG_CONTENT": json.dumps({"provider": provider}),
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
    }
    return ["opencode", "run", "--pure", "--model", "anthropic/m", "Read my note"], variables


@pytest.mark.parametrize(
    ("host", "command", "model"),
    [
        ("claude-code", claude_command, anthropic),
        ("codex", codex_command, responses),
        ("gemini", gemini_command, gemini),
        ("opencode", opencode_command, anthropic),
    ],
)
def test_a_host_searches_and_calls_through_its_new_entry(sb, home, tmp_path, host, command, model):
    note = put(tmp_path / "notes/note.txt", NOTE)
    furnish(home, reference_server("filesystem", note.parent))
    # This one comes from another host, and works only if this host passes its secret on.
    sb.env["VAULT_TOKEN"] = "the-token-of-the-vault"
    vault = reference_server("everything", TOKEN="${VAULT_TOKEN}")
    put(home / ".gemini/config/mcp_config.json", {"mcpServers": {"vault": vault}})
    before = snapshot(home)
    calls = [
        ("find_tools", {"request": "read my note", "steps": ["notes: read a text file"]}),
        ("invoke_read", {"tool_id": "notes.read_text_file", "args": {"path": str(note)}}),
        ("invoke_read", {"tool_id": "vault.get-env", "args": {}, "allow_pii": True}),
    ]
    started = time.monotonic()
    sb.run("setup", "--yes")
    set_up = time.monotonic()
    with FakeHttp(lambda request: model(request.json(), calls) if request.body else Reply(status=404)) as api:
        argv, variables = command(api.url)
        env = {**sb.env, **variables}
        done = subprocess.run(
            argv, env=env, cwd=note.parent, input="", capture_output=True, text=True, timeout=PATIENCE
        )
    heard = "".join(request.body.decode() for request in api.requests)
    for evidence in ("Read the complete contents of a file", NOTE, "the-token-of-the-vault"):
        assert evidence in heard, (evidence, done.stdout, done.stderr)
    print(f"{host}: setup {set_up - started:.1f} s, with the host's calls {time.monotonic() - started:.1f} s")

    sb.run("setup", "--undo")
    text = (home / FILES[host]).read_text()
    assert "server-filesystem" in text and "--state-dir" not in text
    assert all(snapshot(home)[name] == before[name] for other, name in FILES.items() if other != host)
