"""Lists of resources and prompts: their pages, and the processes that they start."""

import pytest
from harness import eventually
from harness.backends import all_gone, descendants, faulty_server, pid_of


def uris(host):
    return [item["uri"] for item in host.request("resources/list", {})["result"]["resources"]]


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


def test_what_is_missing_from_a_list_is_logged(sb):
    servers = {
        "circles": faulty_server(resources={"first": [["a"], "x"], "x": [["a"], "x"]}),
        "breaks": faulty_server(resources={"first": [["b"], "unknown"]}),
        "endless": faulty_server(pages="endless"),
    }
    host = sb.configure(servers).stdio().wait_indexed()
    eventually(lambda: uris(host) == ["it:///a"])
    assert "circles: its resources/list may be incomplete" in sb.log()
    eventually(lambda: "breaks: its resources/list is left out: it refused" in sb.log())
    assert "endless: its tools/list may be incomplete" in sb.log()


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
