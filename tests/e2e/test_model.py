"""Getting the model: downloads and their faults, local folders, and searching while there is none."""

import hashlib
import os
import pty
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, eventually, scripted_server, tool
from harness.fake_http import FakeHttp, Reply
from harness.support import BINARY

WEIGHTS = "model.safetensors"
TOOLS = [tool("list_files", "List the files in a folder"), tool("get_forecast", "Get the weather forecast")]


@pytest.fixture
def real(install):
    """The verified model in the user's own cache, which is only read here."""
    return Path(install("real").json("model fetch")["folder"])


@pytest.fixture
def hub(sb, real):
    """Serves the real files to an installation with an empty cache. `faults` maps a file to a function
    that spoils the next reply for it."""

    def answer(request):
        name = request.path.rsplit("/", 1)[1]
        if "/resolve/" in request.path:
            return Reply(status=302, headers={"Location": f"/blobs/{name}"})
        start = int((request.headers["Range"] or "bytes=0-")[6:-1])
        reply = Reply((real / name).read_bytes()[start:], 206 if start else 200)
        server.faults.pop(name, lambda _: None)(reply)
        return reply

    with FakeHttp(answer) as server:
        server.faults = {}
        server.fetched = lambda name: [r for r in server.requests if r.path == f"/blobs/{name}"]
        sb.env.update(HF_ENDPOINT=server.url + "/", XDG_CACHE_HOME=str(sb.folder / "cache"))
        sb.configure({"box": scripted_server(TOOLS)})
        server.folder = sb.folder / "cache/switchboard/models" / real.name
        yield server
    shutil.rmtree(sb.folder / "cache", ignore_errors=True)


def spoil(**changes):
    return lambda reply: vars(reply).update(changes)


def link_model(real, folder, *, but=None):
    folder.mkdir(parents=True)
    for name in {"config.json", "vocab.txt", WEIGHTS} - {but}:
        (folder / name).symlink_to(real / name)
    return folder


def test_a_cut_off_download_resumes_with_a_bar_while_a_second_process_waits(sb, hub):
    hub.faults[WEIGHTS] = spoil(cut=5_000_000)
    assert WEIGHTS in sb.run("model", "fetch", status=1).stderr
    assert not (hub.folder / WEIGHTS).exists()

    screen, terminal = pty.openpty()
    first = subprocess.Popen(sb.argv("model", "fetch"), env=sb.env, stderr=terminal)
    shown = b""
    while b"%" not in shown:
        shown += os.read(screen, 4096)
    second = sb.spawn("model", "fetch")
    while b"100%" not in shown:
        shown += os.read(screen, 4096)
    assert (first.wait(), second.wait()) == (0, 0)
    os.close(screen)
    os.close(terminal)
    assert [r.headers["Range"] for r in hub.fetched(WEIGHTS)] == [None, "bytes=5000000-"]
    assert len(hub.fetched("vocab.txt")) == 1


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        (spoil(body=b"x" * 615), "arrived corrupt"),
        (spoil(body=b"<html>Sign in to the network</html>" * 99), "more than the file's"),
        (spoil(body=b"{}"), "cut off after 2 of"),
        (spoil(status=404), "status 404"),
    ],
)
def test_a_bad_download_is_named_and_never_kept(sb, hub, fault, complaint):
    hub.faults["config.json"] = fault
    assert complaint in sb.run("model", "fetch", status=1).stderr
    assert not (hub.folder / "config.json").exists()


def test_search_is_degraded_until_a_damaged_cache_has_healed(sb, hub, real):
    link_model(real, hub.folder, but="vocab.txt")
    (hub.folder / "vocab.txt").write_bytes((real / "vocab.txt").read_bytes().replace(b"file", b"fiel"))
    (hub.folder / "vocab.txt.part").write_bytes(b"left by some other download")
    hub.faults["vocab.txt"] = spoil(status=503)
    host = sb.stdio()
    eventually(lambda: "status 503" in sb.log())
    assert "vocab.txt is corrupt" in sb.log()
    eventually(lambda: not host.find("list files").get("degraded"))
    assert host.wait_indexed().find_ids("will it rain", ["get the weather forecast"]) == ["box.get_forecast"]
    assert not hub.fetched(WEIGHTS)


def test_a_stalled_download_delays_neither_handshake_nor_search_nor_exit(sb, hub):
    hub.faults["config.json"] = spoil(cut=10, hang=True)
    host = sb.stdio()
    found = eventually(lambda: (answer := host.find("list files"))["tools"] and answer)
    assert found["degraded"]
    assert found["tools"][0]["tool_id"] == "box.list_files"
    assert "box.list_files" in host.find_ids("see what is there", ["list and read files"])
    assert host.close() == 0
    assert "no reply in time" not in sb.log()


def test_a_fetched_folder_serves_with_no_network(sb, hub, real):
    folder = link_model(real, sb.folder / "carried", but="vocab.txt")
    assert sb.json("model fetch", folder)["folder"] == str(folder)
    hub.requests.clear()
    sb.configure({"box": scripted_server(TOOLS)}, switchboard={"model_dir": folder})
    found = sb.json("find", "will it rain", "--step", "get the weather forecast")
    assert [t["tool_id"] for t in found["tools"]] == ["box.get_forecast"]
    assert not found.get("degraded")
    assert not hub.requests


def test_a_cut_off_file_in_a_local_folder_is_named_and_left_alone(sb, hub, real):
    folder = link_model(real, sb.folder / "carried", but=WEIGHTS)
    (folder / WEIGHTS).write_bytes(b"12345")
    sb.configure({"box": scripted_server(TOOLS)}, switchboard={"model_dir": folder})
    done = sb.run("find", "list files", "--json")
    assert f"{WEIGHTS} is cut off" in done.stderr
    assert '"degraded":true' in done.stdout
    assert (folder / WEIGHTS).read_bytes() == b"12345"
    assert not hub.requests


def test_fetch_overwrites_nothing_of_the_users(sb, hub):
    before = sb.config.read_text()
    assert "already holds another config.json" in sb.run("model", "fetch", sb.folder, status=1).stderr
    assert sb.config.read_text() == before


def test_the_token_goes_only_to_the_hub_and_a_busy_hub_is_waited_for(sb, hub):
    refusals = [
        Reply(status=429, headers={"RateLimit": '"resolvers";r=0;t=0'}),
        Reply(status=408, headers={"Retry-After": 0}),
    ]

    def answer(request):
        if refusals:
            return refusals.pop(0)
        if "vocab" in request.path and request.headers["Authorization"]:
            return Reply(status=401)
        return Reply(status=302, headers={"Location": hub.url + request.path})

    with FakeHttp(answer) as front:
        sb.env.update(HF_ENDPOINT=front.url, HF_TOKEN="hf_secret\n")
        assert "hf_secret" not in sb.run("model", "fetch").stderr
    assert front.requests[0].headers["Authorization"] == "Bearer hf_secret"
    assert hub.requests and not any(request.headers["Authorization"] for request in hub.requests)


def test_offline_uses_the_hubs_cache_and_no_network(sb, install, hub, real):
    sb.env.update(HF_HUB_OFFLINE="True", HF_HOME=str(sb.folder / "hf"))
    assert "HF_HUB_OFFLINE" in sb.run("model", "fetch", status=1).stderr
    pinned = install("online").json("model fetch")
    name = pinned["model"].replace("/", "--")
    link_model(real, sb.folder / f"hf/hub/models--{name}/snapshots/{pinned['revision']}")
    sb.run("model", "fetch")
    assert not hub.requests


def test_packed_weights_are_shared_and_made_anew_if_changed(sb, hub, real):
    link_model(real, hub.folder)
    search = ("will it rain", "--step", "get the weather forecast", "--explain")
    first = sb.json("find", *search)["explanation"]["searches"]
    (packed,) = (sb.folder / "cache/switchboard/packed").iterdir()
    written, inode = packed.read_bytes(), packed.stat().st_ino
    assert sb.json("find", *search)["explanation"]["searches"] == first and packed.stat().st_ino == inode
    packed.write_bytes(bytes(len(written)))
    assert sb.json("find", *search)["explanation"]["searches"] == first and packed.read_bytes() == written


def test_what_is_cached_is_keyed_by_the_adapter_that_was_built_in():
    digest = hashlib.sha256((ROOT / "models/retrieval.safetensors").read_bytes()).hexdigest()
    assert digest.encode() in Path(BINARY).read_bytes()
