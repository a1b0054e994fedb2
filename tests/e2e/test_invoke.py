"""The meta-tools: a call arrives as it was made, its result as it was given, and a mistake is explained."""

import contextlib
import json
import random
import re

import pytest
from harness import Installation, scripted_server, tool
from harness.wire import Session, error_of, invocation, modern, received, text_of

SCHEMA = {
    "type": "object",
    "properties": {"title": {"$ref": "#/$defs/line"}, "size": {"default": 1}},
    "required": ["title", "size"],
    "$defs": {"line": {"type": "string"}},
}
TOOLS = [
    tool("echo", "Repeat the message"),
    tool("create_issue", "Create an issue in the bug tracker", read_only=False, inputSchema=SCHEMA),
    tool("render", "Render a film", execution={"taskSupport": "required"}),
    tool("a.b c", "Count the sheep in a field"),
]
SECRET = "s3cr3t-0123456789"
AWKWARD = (
    r'{"z":9007199254740993,"a":[1e400,0.10,-0,1.0E+2,123456789012345678901234567890],'
    r'"z":"\u00e9é\/\ud800\u0000"}'
)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with contextlib.closing(Installation(tmp_path_factory.mktemp("invoke"))) as sb:
        server = scripted_server(TOOLS, log=sb.folder / "backend.log") | {"env": {"API_KEY": SECRET}}
        private = {"mcpServers": {"diary": scripted_server([tool("read_entry", "Read a diary entry")])}}
        yield sb.configure({"s": server}, users={"ana": private})


@pytest.fixture(scope="module")
def host(site):
    return site.stdio().wait_indexed()


@pytest.fixture(scope="module")
def serving(site):
    return site.serve()


def returning(host, result):
    return host.invoke("s.echo", {"result": json.dumps(result)})


@pytest.mark.parametrize("args", [AWKWARD, json.dumps(AWKWARD)], ids=["object", "string"])
def test_arguments_keep_their_bytes(host, args):
    params = f'{{"name":"invoke","arguments":{{"tool_id":"s.echo","args":{args}}}}}'
    assert f'"arguments":{AWKWARD}' in text_of(host.request("tools/call", params)["result"])


def test_results_keep_their_bytes(site, host, serving):
    image = '{"mimeType":"image/png","type":"image","data":"AA\\/="}'
    result = (
        f'{{"x":1.50,"structuredContent":{AWKWARD},"isError":true,"content":[{image}],"_meta":{{"a/b":1}}}}'
    )
    params = invocation("s.echo", {"result": result})
    assert f'"result":{result}}}' in host.reply_text(host.begin("tools/call", params))
    assert (
        f'"result":{result[:-1]},"resultType":"complete"}}' in serving.host().post("tools/call", params).text
    )
    printed = site.run("invoke", "--json", "s.echo", "-", stdin=json.dumps({"result": result}), status=1)
    assert printed.stdout == result + "\n"


def test_megabytes_go_both_ways(host, serving):
    result = {"content": [{"type": "text", "text": "long line\n" * 500_000}]}
    assert returning(host, result) == returning(Session(serving), result) == result


def test_meta_is_carried_on(host):
    meta = {
        "traceparent": "00-" + "1" * 32 + "-" + "2" * 16 + "-01",
        "tracestate": "a=b",
        "baggage": "c=d",
        "com.example/x": [1],
    }
    result = host.request("tools/call", modern(invocation("s.echo") | {"_meta": meta}))["result"]
    arrived = json.loads(text_of(result))["params"]["_meta"]
    arrived.pop("progressToken")
    assert arrived == meta


def test_results_change_only_as_the_revision_requires(serving):
    audio = {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}
    link = {"type": "resource_link", "uri": "a://b", "name": "b"}
    result = {"content": [audio, link], "structuredContent": [1], "isError": None}
    assert returning(serving.host(), result) == {
        "content": [audio, link],
        "structuredContent": [1],
        "resultType": "complete",
    }
    assert returning(Session(serving), result) == {
        "content": [audio, link],
        "structuredContent": {"result": [1]},
    }
    kept, linked = returning(Session(serving, "2025-03-26"), result)["content"]
    assert kept == audio and json.loads(linked["text"]) == link
    oldest = Session(serving, "2024-11-05")
    assert returning(oldest, result)["content"][0]["resource"]["blob"] == "AAAA"
    assert text_of(returning(oldest, {"structuredContent": {"a": 1}})) == '{"a":1}'


def test_a_name_may_hold_dots_and_spaces(host):
    assert json.loads(text_of(host.invoke("s.a.b c")))["params"]["name"] == "a.b c"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({}, "`tool_id` is missing"),
        ({"tool_id": 7}, "`tool_id` must be a string"),
        ({"tool_id": "s.echo", "args": [1]}, "`args` must be an object, not an array"),
        ({"tool_id": "s.echo", "args": "[1]"}, "a string that holds an array"),
        ({"tool_id": "s.echo", "args": "{'a': 1}"}, "does not hold one"),
        ({"tool_id": "s.echo", "args": '{"a":1},"name":"other"'}, "does not hold one"),
        ({"tool_id": "s.echo", "arguments": {"a": 1}}, "`arguments` is not an argument of invoke"),
        ({"tool_id": "s.echo", "allow_pii": "yes"}, "`allow_pii` must be true or false"),
        ({"tool_id": "s.craete_issue"}, "nearest ids are: s.create_issue"),
        ({"tool_id": "createIssue"}, "nearest ids are: s.create_issue"),
        ({"tool_id": "s__create_issue"}, "nearest ids are: s.create_issue"),
        ({"tool_id": "github.create_issue"}, "nearest ids are: s.create_issue"),
        ({"tool_id": "diary.read_entri"}, "no tool 'diary.read_entri'. Call find_tools"),
        ({"tool_id": "é" * 100_000}, "Call find_tools"),
        (
            {"tool_id": "s.create_issue"},
            "required `title`. Its inputSchema is " + json.dumps(SCHEMA, separators=",:"),
        ),
        ({"tool_id": "s.render"}, "only as an MCP task"),
    ],
    ids=range(16),
)
def test_a_mistake_is_explained_and_calls_nothing(site, host, arguments, said):
    log = site.folder / "backend.log"
    size = log.stat().st_size if log.exists() else 0
    text = error_of(host.call("invoke", **arguments))
    assert said in text and len(text) < 1000
    assert b"tools/call" not in (log.read_bytes()[size:] if log.exists() else b"")


def test_a_backends_error_is_a_result_with_secrets_masked(host):
    error = {"code": -32602, "message": f"bad key {SECRET}", "data": {"field": "size"}}
    text = error_of(host.invoke("s.echo", {"error": json.dumps(error)}))
    assert 'error -32602: bad key *** {"field":"size"}' in text and "call again" in text
    assert "outcome is unknown" in error_of(host.invoke("s.echo", {"result": "17"}))


def test_a_write_that_may_have_run_is_not_resent(sb):
    log = sb.folder / "backend.log"
    host = sb.configure({"s": scripted_server(TOOLS, log=log)}).stdio()
    assert "outcome is unknown" in error_of(host.invoke("s.create_issue", {"title": "x", "exit": True}))
    assert not host.invoke("s.echo").get("isError")
    assert [call["params"]["name"] for call in received(log, "tools/call")] == ["create_issue", "echo"]


def test_an_invoke_retries_a_backend_that_never_started(sb):
    entry = scripted_server(TOOLS)
    program = sb.folder / "later"
    host = sb.configure(
        {"s": entry | {"command": program}, "unset": {"command": "${NO_SUCH_VARIABLE}"}}
    ).stdio()
    text = error_of(host.invoke("s.echo"))
    assert "'s' is down" in text and str(program) in text and "was not run" in text
    assert "NO_SUCH_VARIABLE" in error_of(host.invoke("unset.echo"))
    program.symlink_to(entry["command"])
    assert not host.invoke("s.echo").get("isError")


def test_a_slow_backend_holds_up_no_other(sb):
    host = sb.configure({"slow": scripted_server([], start_delay=600), "s": scripted_server(TOOLS)}).stdio()
    assert not host.invoke("s.echo").get("isError")
    found = host.find("open a bug", ["create an issue in the bug tracker"])
    assert found["indexing"] and found["tools"][0]["tool_id"] == "s.create_issue"


@pytest.mark.parametrize("steps", [["create an issue"], '["create an issue"]', "create an issue", None])
def test_steps_in_the_forms_that_models_send(host, steps):
    result = host.wait_indexed().call("find_tools", request="create an issue in the bug tracker", steps=steps)
    assert result["structuredContent"]["tools"][0]["tool_id"] == "s.create_issue"
    assert "s.create_issue" in text_of(result)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({}, "`request` is empty"),
        ({"request": ["a"]}, "`request` must be a string"),
        ({"request": "a", "steps": [{"do": "x"}]}, "`steps` must be a list of strings"),
        ({"request": "a" * 20_001}, "limit"),
        ({"request": "a", "steps": ["a"] * 101}, "limit"),
    ],
    ids=range(5),
)
def test_a_bad_search_is_explained(host, arguments, said):
    assert said in error_of(host.call("find_tools", **arguments))


def test_find_more_tools_leaves_out_what_was_seen(host):
    def search(**more):
        result = host.wait_indexed().call(
            "find_more_tools", request="create an issue in the bug tracker", **more
        )
        return [found["tool_id"] for found in result["structuredContent"]["tools"]]

    assert "s.create_issue" in search() and "s.create_issue" not in search(exclude=["s.create_issue"])


def read_pages(hosts, first):
    """Joins a result's pages by what they hold, asking each host in turn."""
    held = {"text": "", "JSON": ""}
    for number, page in enumerate(pages := [first]):
        note = page["content"][-1]["text"]
        held[re.search(r"it holds (\w+)", note)[1]] += text_of(page)
        if more := re.search(r"\{.*\}", note):
            pages.append(hosts[number % len(hosts)].call("invoke_read", **json.loads(more[0])))
            assert (
                len(json.dumps(pages[-1], ensure_ascii=False, separators=",:").encode(errors="replace"))
                <= 1000
            )
    return held


def test_paging_loses_nothing_on_any_replica(sb):
    sb.configure({"s": scripted_server(TOOLS)}, switchboard={"max_result_bytes": 1000})
    hosts = [sb.stdio(), sb.stdio()]
    chance = random.Random(2)
    image = {"type": "image", "mimeType": "image/png", "data": "A" * 4000}
    for escaped in True, False, True, False:
        block = {
            "type": "text",
            "text": "".join(chance.choices('a"\\\n\0é語😀', k=chance.randrange(900, 4000))),
        }
        single = {"content": [image, block], "structuredContent": {"n": 2**70}, "isError": True}
        first = hosts[0].invoke("s.echo", {"result": json.dumps(single, ensure_ascii=escaped)})
        assert first["isError"] and first["content"][1] == image
        assert read_pages(hosts, first) == {
            "text": block["text"],
            "JSON": f'{{"structuredContent":{{"n":{2**70}}}}}',
        }
        several = {"content": [block, block]}
        assert json.loads(read_pages(hosts, returning(hosts[0], several))["JSON"]) == several
    assert returning(hosts[0], {"content": [image]}) == {"content": [image]}
    onward = json.loads(re.search(r"\{.*\}", first["content"][-1]["text"])[0])
    assert "no such page" in error_of(sb.stdio("--user", "ana").call("invoke_read", **onward))


def test_the_command_line(site):
    request = ["open a bug", "--step", "create an issue in the bug tracker"]
    found = site.json("find", *request, "--explain")
    assert found["tools"][0]["tool_id"] == "s.create_issue" and found["explanation"]
    assert site.run("find", *request, "--explain").stdout.count("s.create_issue") > 1
    assert (
        site.json("find", "read a diary entry", "--user", "ana")["tools"][0]["tool_id"] == "diary.read_entry"
    )
    assert "read_entry" in site.run("invoke", "diary.read_entry", "--user", "ana").stdout
    assert "no tool" in site.run("invoke", "diary.read_entry", status=1).stderr
    assert "not read-only" in site.run("invoke", "s.create_issue", "--read-only", status=1).stderr
    assert "JSON object" in site.run("invoke", "s.echo", "{oops", status=2).stderr
    site.run("find", " ", status=2)
