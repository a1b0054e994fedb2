"""A stored tool list is a cache: tools arrive late, appear after a rebuild, or are switched on by a call."""

import json
import sys

import pytest
from harness import eventually, scripted_server
from harness.backends import descendants
from harness.listed import INVOICE, TRANSLATE, WEATHER, ListedHttp, offers, tools_file

ECHO_ID = """
while read -r line; do
  id=${line#*'"id":'}
  [ "$id" = "$line" ] || printf 'REPLY' "${id%%,*}"
done
"""
LATE = """
import json, sys, threading
early, late, announces = json.loads(sys.argv[1])
tools = early
def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}) + "\\n", end="", flush=True)
def load():
    tools.extend(late)
    if announces:
        send(method="notifications/tools/list_changed")
for message in map(json.loads, sys.stdin):
    method, params = message["method"], message.get("params", {})
    if method == "initialize":
        threading.Timer(1, load).start()
        send(id=message["id"], result={"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}})
    elif method == "tools/list":
        send(id=message["id"], result={"tools": tools})
    elif method == "tools/call" and any(tool["name"] == params["name"] for tool in tools):
        send(id=message["id"], result={"content": [{"type": "text", "text": "done"}]})
    elif "id" in message:
        send(id=message["id"], error={"code": -32601, "message": "unknown"})
"""


def late_server(early, late, announces=False):
    return {"command": sys.executable, "args": ["-c", LATE, json.dumps([early, late, announces])]}


def ran(result):
    return not result.get("isError")


@pytest.mark.parametrize(("early", "announces"), [([], False), ([WEATHER], True), ([WEATHER], False)])
def test_tools_that_arrive_late_are_found(sb, early, announces):
    host = sb.configure({"app": late_server(early, [INVOICE], announces)}).stdio()
    eventually(lambda: offers(host, "app.list_invoices"))
    assert ran(host.invoke("app.list_invoices"))


def test_a_late_tool_can_be_called_on_a_new_process_and_never_vanishes(sb):
    sb.configure({"app": late_server([], [INVOICE])})
    assert "app.list_invoices" in sb.run("find", "app.list_invoices").stdout
    assert sb.run("invoke", "app.list_invoices").stdout.strip() == "done"

    sb.query("UPDATE listings SET listed_at = 1")
    host = sb.stdio()

    def verified():
        assert offers(host, "app.list_invoices")
        return sb.query("SELECT listed_at > 1 FROM listings") == [(1,)]

    eventually(verified)


def test_a_rebuilt_command_is_listed_soon_after_a_restart(sb):
    tools = tools_file(sb.folder / "tools.json", [WEATHER])
    sb.configure({"app": scripted_server(tools)}).run("mcp", "list")
    tools_file(tools, [WEATHER, INVOICE])
    host = sb.stdio()
    eventually(lambda: offers(host, "app.list_invoices"))


def test_a_removed_tool_goes_though_many_processes_are_running(sb):
    tools = tools_file(sb.folder / "tools.json", [WEATHER, INVOICE])
    sb.configure({"app": scripted_server(tools)}).run("mcp", "list")
    tools_file(tools, [WEATHER])
    sb.query("UPDATE listings SET listed_at = 1")
    hello = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}
    # It answers everything alike, and lists no tool, so it is kept running for a minute.
    reply = '{"jsonrpc":"2.0","id":%s,"result":' + json.dumps(hello | {"tools": []}) + "}\\n"
    script = sb.folder / "idle.sh"
    script.write_text(ECHO_ID.replace("REPLY", reply))
    crowd = {f"idle{n}": {"command": "sh", "args": [str(script), str(n)]} for n in range(130)}
    host = sb.configure(crowd).stdio()
    eventually(lambda: len(descendants(host.process.pid)) >= 2 * len(crowd))
    sb.configure(crowd | {"app": scripted_server(tools)})
    eventually(lambda: offers(host, "app.get_forecast") and not offers(host, "app.list_invoices"))


def test_a_backend_is_asked_before_a_tool_is_denied(sb):
    tools = tools_file(sb.folder / "tools.json", [WEATHER])
    with ListedHttp([WEATHER]) as web:
        sb.configure({"app": scripted_server(tools), "web": web.entry}).run("mcp", "list")
        tools_file(tools, [WEATHER, INVOICE])
        web.tools = [WEATHER, TRANSLATE]
        sb.run("invoke", "app.list_invoices")
        sb.run("invoke", "web.translate_text")
        assert "There is no tool" in sb.run("invoke", "web.list_invoices", status=1).stderr


@pytest.mark.parametrize("user", [[], ["--user", "ana"]])
def test_tools_that_a_call_switches_on_in_silence_are_found_at_once(sb, user):
    host = sb.configure({"app": scripted_server([WEATHER])}).stdio(*user).wait_indexed()
    assert ran(host.invoke("app.get_forecast", {"tools": [WEATHER, INVOICE]}))
    assert ran(host.invoke("app.list_invoices", {"tools": [WEATHER, INVOICE, TRANSLATE]}))
    assert host.find_ids("translate this", ["translate a text into another language"]) == [
        "app.translate_text"
    ]
