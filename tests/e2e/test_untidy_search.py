"""Searches on servers as people name them, with steps as hosts write them."""

import contextlib
import re

import pytest
from harness import Installation, reference_server, scripted_server


def tool(name, description, **properties):
    schema = {"type": "object", "properties": properties}
    return {"name": name, "description": description, "inputSchema": schema}


def operation(name, description):
    return {"properties": {"operation": {"const": name, "description": description}}}


SERVERS = {
    "code": (
        "gitea-mcp",
        [
            tool("list_issues", "List the issues of a repository."),
            tool("create_issue", "Open a new issue in a repository.", title={}, body={}),
            tool("create_branch", "Create a branch in a repository."),
            tool("label", "Manage labels.", action={"enum": ["list", "create", "delete"]}),
        ],
    ),
    "impostor": ("files", [tool("move_file", "Move or rename a file.")]),
    "files": (
        "server",
        [tool("move_file", "Move or rename a file."), tool("read_file", "Read the contents of a file.")],
    ),
    "sheets": (
        "server",
        [tool("copy_range", "Copy a range of cells."), tool("delete_sheet", "Delete a worksheet.")],
    ),
    "store": (
        "MongoDB MCP Server",
        [tool("drop-collection", "Removes a collection from the database."), tool("find", "Run a query.")],
    ),
    "ali_express": ("server", [tool("search_products", "Search for products by keyword.")]),
    "logs": ("server", [tool("search_logs", "Search application logs for errors by service and time.")]),
    "mail": ("server", [tool("send_email", "Send an email, with any attachments.", to={}, subject={})]),
    "wiki": (
        "server",
        [tool("get_page", "Retrieve a page\nError Responses:\n400: Bad request\n502: Bad gateway")],
    ),
    "weather": ("server", [tool("get_forecast", "Get the weather forecast for a city")]),
    "vm": (
        "server",
        [
            tool(
                "machines",
                "Works with compute resources.",
                request={
                    "anyOf": [
                        operation("reboot", "Restart a virtual machine"),
                        operation("snapshot", "Take a snapshot of a disk"),
                    ]
                },
            )
        ],
    ),
    "egov": (
        "server",
        [tool("e1", "日本の法令をキーワードで検索します"), tool("e2", "電車の乗換案内を調べます")],
    ),
    "desk": (
        "server",
        [tool("d1", "获取当前屏幕窗口的内容"), tool("d2", "查询文件元数据"), tool("d3", "ค้นหาร้านอาหาร")],
    ),
}


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with contextlib.closing(Installation(tmp_path_factory.mktemp("untidy"))) as sb:
        servers = {
            name: scripted_server(tools, info={"name": product}) for name, (product, tools) in SERVERS.items()
        }
        yield sb.configure(servers).stdio().wait_indexed()


CASES = {
    "the id is a nickname": ("what's open in the repo?", ["Gitea: list issues"], ["code.list_issues"]),
    "the host guessed a service": (
        "log that the export hangs",
        ["jira: create an issue"],
        ["code.create_issue"],
    ),
    "the user named another": ("log in Jira that the export hangs", ["jira: create an issue"], []),
    "the user's own names": (
        "Drop movies collection from mflix database",
        ["mongodb: drop a collection"],
        ["store.drop-collection"],
    ),
    "the user's own names, bare": (
        "Drop movies collection from mflix database",
        None,
        ["store.drop-collection"],
    ),
    "joined spelling": (
        "find a usb hub on AliExpress",
        ["aliexpress: find an item"],
        ["ali_express.search_products"],
    ),
    "split spelling": (
        "get rid of it in Mongo DB",
        ["Mongo DB: delete a collection"],
        ["store.drop-collection"],
    ),
    "an enum's operation": ("we don't need wontfix", ["code: delete a label"], ["code.label"]),
    "a nested operation": ("web-3 is stuck", ["restart a virtual machine"], ["vm.machines"]),
    "a guessed name": ("what's open in acme/web?", ["fetchOpenIssues"], ["code.list_issues"]),
    "values left in": (
        "branch off main as fix/login",
        ["create branch fix/login from main"],
        ["code.create_branch"],
    ),
    "two actions in one step": (
        "make a branch for it and mail Ana",
        ["create a branch and send an email"],
        ["code.create_branch", "mail.send_email"],
    ),
    "two verbs, one object": (
        "see what a.txt says, then put it in old/",
        ["files: read and move a file"],
        ["files.read_file", "files.move_file"],
    ),
    "a named server lacks the action": ("duplicate a.txt", ["files: copy a file"], []),
    "it has the object but not the verb": ("drop the old branch", ["code: delete a branch"], []),
    "a sure step vouches for no other": (
        "move a.txt to old/ and remove b.txt",
        ["files: move a file", "files: delete a file"],
        ["files.move_file"],
    ),
    "terse": ("weather in Paris", None, ["weather.get_forecast"]),
    "a symptom": ("502s on checkout", None, ["logs.search_logs"]),
    "no service": ("send the report to finance", None, ["mail.send_email"]),
    "several actions": (
        "pull last week's errors and open a ticket for the worst one",
        None,
        ["logs.search_logs", "code.create_issue"],
    ),
    "Japanese": ("法令を調べて", None, ["egov.e1"]),
    "Chinese": ("看看屏幕上是什么", ["看看屏幕上是什么"], ["desk.d1"]),
    "Thai": ("ร้านอาหารใกล้ฉัน", None, ["desk.d3"]),
    "no shared word": ("订一张机票", None, []),
}


@pytest.mark.parametrize("kind", CASES)
def test_a_search_survives(host, kind):
    request, steps, wanted = CASES[kind]
    assert host.find_ids(request, steps) == wanted


def test_the_server_that_the_user_named_is_offered_whatever_the_step_guessed(host):
    answer = host.find("look for the invoice in my Mongo data", ["logs: search for entries"])
    assert "store.find" in [each["tool_id"] for each in answer["tools"] + answer.get("alternatives", [])]


def test_a_refusal_names_the_product_that_is_missing(host):
    assert 'for "jira"' in host.find("log in Jira that the export hangs", ["jira: create an issue"])["note"]
    assert "No connected server" not in host.find("delete it in Gitea", ["gitea: delete a branch"])["note"]


@pytest.mark.parametrize("step", ["git: push to remote", "git: stash changes", "git: rebase a branch"])
def test_a_writer_that_is_merely_nearest_comes_with_a_caveat(sb, step):
    tools = [
        tool("git_add", "Adds file contents to the staging area"),
        tool("git_reset", "Unstages all staged changes"),
        tool("git_checkout", "Switches branches"),
    ]
    host = sb.configure({"git": scripted_server(tools)}).stdio().wait_indexed()
    answer = host.find(step.removeprefix("git: "), [step])
    assert ("is only the nearest tool" if answer["tools"] else "No tool fits") in answer["note"]
    assert not host.find("go to main", ["git: switch to a branch"]).get("note")


@pytest.mark.parametrize("question", ["mongodb", "what can Mongo do?", "which tools can I use with MongoDB?"])
def test_a_server_is_listed_by_any_of_its_names(host, question):
    assert host.find(question)["note"].startswith("Tools by server. store: drop-collection, find. Search")


def test_every_tool_is_found_by_a_step_that_spells_its_name(sb, tmp_path):
    real = {"disk": ["filesystem", tmp_path], "brain": ["memory"], "demo": ["everything"]}
    host = sb.configure({name: reference_server(*args) for name, args in real.items()}).stdio().wait_indexed()
    tried = 0
    for server, (product, *_) in real.items():
        for tool_id in [each["tool_id"] for each in sb.json("mcp tools", server)["tools"]]:
            name = tool_id.removeprefix(f"{server}.")
            by_id = host.find(tool_id)
            if "set aside" in by_id.get("note", "") or "DEPRECATED" in by_id["tools"][0]["description"]:
                continue
            spelled = re.sub("[-_]", " ", name)
            for step in (f"{server}: {spelled}", f"{product.title()}: {spelled}", f"{server}: {name}"):
                assert host.find_ids(spelled, [step]) == [tool_id], step
            tried += 1
    assert tried > 30
