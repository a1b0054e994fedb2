"""What marks a backend down, what a search then says, and when it is tried again."""

import os
import signal
import time
import uuid
from dataclasses import replace

from harness import eventually, scripted_server, tool
from harness.backends import descendants, fail, faulty_server, pid_of, succeed
from harness.fake_http import FakeHttp, Reply
from harness.oauth import answer_mcp

WEATHER = tool("get_forecast", "Get the weather forecast for a city")
REQUEST = "get the weather forecast for Oslo"


class Switchable(FakeHttp):
    """Answers with `fault` while that is set."""

    def __init__(self):
        super().__init__(self.route)
        self.fault = None

    def route(self, request):
        if not request.body:
            return Reply(status=405)
        return self.fault or answer_mcp(request.json(), [WEATHER], lambda _: "sunny")


class WithSessions(Switchable):
    """Spares the sessions in `spared` its fault."""

    def __init__(self):
        super().__init__()
        self.sessions, self.spared = set(), set()

    def route(self, request):
        session = request.headers["Mcp-Session-Id"] or uuid.uuid4().hex
        spared = request.body and session in self.spared
        reply = answer_mcp(request.json(), [WEATHER], None) if spared else super().route(request)
        self.sessions.add(session)
        return replace(reply, headers={**reply.headers, "Mcp-Session-Id": session})


def test_a_twin_is_chosen_and_with_none_the_note_names_the_backend(sb):
    with Switchable() as first, Switchable() as second:
        backends = {"first": first, "second": second}
        host = sb.configure({name: {"url": it.url} for name, it in backends.items()}).stdio().wait_indexed()
        for left in 1, 0:
            chosen = host.find_ids(REQUEST)[0]
            backends.pop(chosen.split(".")[0]).fault = Reply(status=None)
            fail(host, chosen)
            assert host.find_ids(REQUEST) == [f"{name}.get_forecast" for name in backends]
            assert len(backends) == left
        note = host.find(REQUEST)["note"]
        assert "first is down" in note or "second is down" in note

        name, unnamed = ("second", second) if "first is down" in note else ("first", first)
        unnamed.fault = None
        eventually(lambda: host.find_ids(REQUEST) == [f"{name}.get_forecast"])  # by searches alone
        first.fault = second.fault = None
        for name in "first", "second":  # at once, whatever the backoff
            assert succeed(host, f"{name}.get_forecast") == "sunny"


def test_an_error_result_or_a_slow_call_marks_nothing_down(sb):
    host = sb.configure({"it": scripted_server([WEATHER]) | {"callSeconds": 0.2}}).stdio().wait_indexed()
    faults = {
        "result": '{"content":[],"isError":true}',
        "error": '{"code":-32603,"message":"no"}',
        "sleep": 600,
    }
    for name, value in faults.items():
        fail(host, "it.get_forecast", **{name: value})
        assert host.find_ids(REQUEST) == ["it.get_forecast"]


def test_a_refusal_of_one_call_marks_nothing_down(sb):
    with Switchable() as backend:
        host = sb.configure({"it": {"url": backend.url}}).stdio().wait_indexed()
        for status in 403, 413, 429, 500:
            backend.fault = Reply(status=status)
            assert f"HTTP {status}" in fail(host, "it.get_forecast")
            assert host.find_ids(REQUEST) == ["it.get_forecast"]


def test_one_users_401_is_theirs_alone(sb):
    with Switchable() as backend:
        tokens = [sb.run("token", "create", "--user", user).stdout.strip() for user in ("ana", "bo")]
        serving = sb.configure({"it": {"url": backend.url}}).serve()
        ana, bo = (serving.host(token).wait_indexed() for token in tokens)
        backend.fault = Reply(status=401)
        fail(ana, "it.get_forecast")
        assert "sign" in ana.find(REQUEST)["note"]
        assert bo.find_ids(REQUEST) == ["it.get_forecast"]


def test_searches_retry_with_backoff_and_removal_ends_that(sb, tmp_path):
    needs, starts = tmp_path / "needs", tmp_path / "starts"
    needs.touch()
    entry = faulty_server(needs=needs, starts=starts) | {"era": "legacy"}
    host = sb.configure({"it": entry}).stdio().wait_indexed()
    pid = pid_of(host, "it")
    needs.unlink()
    os.kill(pid, signal.SIGKILL)
    fail(host, "it.act")
    starts.write_text("")

    def search_and_count():
        host.find("it.act")
        return len(starts.read_text().split())

    began = time.monotonic()
    eventually(lambda: search_and_count() and time.monotonic() > began + 1.5)
    assert search_and_count() <= 2 + time.monotonic() - began  # however many searches came

    sb.configure()
    eventually(lambda: "down" not in fail(host, "it.act"))
    needs.touch()
    assert search_and_count() == search_and_count()
    eventually(lambda: not descendants(host.process.pid))


def test_every_process_tells_the_newest_sighting_and_whom_it_affects(sb):
    with WithSessions() as backend:
        tokens = [sb.run("token", "create", "--user", user).stdout.strip() for user in ("ana", "bo")]
        serving, bystander = sb.configure({"it": {"url": backend.url}}).serve(), sb.serve()
        ana, bo = (serving.host(token).wait_indexed() for token in tokens)
        for router in serving, bystander:  # or its first listing could meet the fault that is meant for ana
            assert router.admin("POST", "/dashboard/recheck/it", {}).json()["finished"]

        def told():
            statuses = [it.admin("GET", "/admin/backends/it").json() for it in (serving, bystander)]
            return {
                (it["state"], *((each["user"], each["state"]) for each in it.get("failing_for", [])))
                for it in statuses + sb.json("mcp list")["backends"]
            }

        # This comes before any user's call: a listing for that user follows it, and would meet the fault too.
        for fault, status, state in (Reply(status=None), 1, "down"), (None, 0, "ready"):
            backend.fault = fault
            sb.run("invoke", "it.get_forecast", status=status)
            eventually(lambda state=state: told() == {(state,)})

        # The fault is ana's alone. Everyone's sessions list again a few seconds after they began.
        backend.spared, backend.fault = set(backend.sessions), Reply(status=401)
        fail(ana, "it.get_forecast")
        eventually(lambda: told() == {("sign_in", ("ana", "sign_in"))})
        assert "sign_in for user ana, " in sb.run("mcp", "list").stdout
        assert 'backend_up{server="it"} 1' in serving.admin("GET", "/metrics").text
        (for_bo,) = sb.json("mcp list", "--user", "bo")["backends"]
        assert for_bo["state"] == "ready" and "ana" not in str(for_bo)

        backend.fault = None
        succeed(bo, "it.get_forecast")
        eventually(lambda: told() == {("ready", ("ana", "sign_in"))})
        succeed(ana, "it.get_forecast")
        eventually(lambda: told() == {("ready",)})
