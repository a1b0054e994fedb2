"""Lists of resources and prompts: their pages, and the processes that they start."""

import pytest
from harness import eventually
from harness.backends import all_gone, descendants, faulty_server, pid_of
from harness.support import PATIENCE


def uris(host):
    return [item["uri"] for item in host.request("resources/list", {})["result"]["resources"]]


def gaps(host):
    return host.request("resources/list", {})["result"].get("_meta", {}).get("switchboard/incomplete")


def chain(pages):
    """The option `pages` of faulty_server, for these pages in this order."""
    cursors = ["first", *map(str, range(1, len(pages))), None]
    return {cursors[i]: [page, cursors[i + 1]] for i, page in enumerate(pages)}


@pytest.mark.parametrize(
    "pages", [[[str(n)] for n in range(1200)], [["a"], *[[]] * 150, ["b"]]], ids=["many", "long-gap"]
)
def test_a_long_list_is_whole(sb, pages):
    host = sb.configure({"it": faulty_server(resources=chain(pages))}).stdio().wait_indexed()
    whole = [f"it:///{name}" for page in pages for name in page]
    eventually(lambda: uris(host) == whole)


def test_what_is_missing_from_a_list_is_told_to_the_host_and_logged(sb):
    servers = {
        "circles": faulty_server(resources={"first": [["a"], "x"], "x": [["a"], "x"]}),
        "breaks": faulty_server(resources={"first": [["b"], "unknown"]}),
        "endless": faulty_server(pages="endless"),
        "whole": faulty_server(resources=chain([[]])),
    }
    host = sb.configure(servers).stdio().wait_indexed()
    eventually(lambda: uris(host) == ["it:///a"])
    assert "circles: its resources/list may be incomplete" in sb.log()
    eventually(lambda: "breaks: its resources/list is left out: it refused" in sb.log())
    assert "endless: its tools/list may be incomplete" in sb.log()

    for told in host, sb.serve().host():  # the second has only what the first has stored
        eventually(lambda told=told: gaps(told) == {"circles": "partial", "breaks": "unavailable"})
        for request in "endless", "book a flight to Lisbon":
            note = told.find(request, [request])["note"]
            assert "endless may have more tools" in note and note.count("more tools") == 1


def test_a_host_is_told_when_a_list_that_was_too_slow_has_come(sb):
    gate = sb.folder / "gate"
    host = sb.configure({"it": faulty_server(resources=chain([["a"]]), held=gate)}).stdio().wait_indexed()
    assert gaps(host) == {"it": "slow"}
    while not host.incoming.empty():
        host.incoming.get()
    gate.touch()
    assert host.incoming.get(timeout=PATIENCE)["method"] == "notifications/resources/list_changed"
    assert (uris(host), gaps(host)) == (["it:///a"], None)


def test_listing_neither_holds_a_users_process_nor_displaces_one(sb):
    tokens = [sb.run("token", "create", "--user", user).stdout.strip() for user in ("ana", "bo", "cy")]
    sb.configure({"it": faulty_server(resources=chain([["a"]]))}, switchboard={"max_user_processes": 1})
    serving = sb.serve()
    ana, *others = (serving.host(token).wait_indexed() for token in tokens)
    pid = pid_of(ana, "it")
    for host in others:
        eventually(lambda host=host: uris(host) == ["it:///a"])
    eventually(lambda: len(descendants(serving.process.pid)) == 2)  # hers, and its supervisor
    assert not all_gone([pid]) and pid_of(ana, "it") == pid
