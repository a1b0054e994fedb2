"""The front door from outside: POST /route, `switchboard route`, the LLM path and the replay."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, eventually, free_port, scripted_server, tool
from harness.fake_http import FakeHttp, Reply, anthropic_reply, openai_reply, refusal
from harness.installation import SANITIZER_REPORT
from harness.support import BINARY, PATIENCE
from harness.wire import received

AUTOFIX = "how many autofix PRs did we open and how many got merged in the last 7 days?"
HEAD = "Engineering data in SQL: pull requests, CI runs and deploys of all our repositories."
FOOTER = "To use another preset, resend with agent:<preset>"
PAGE = ROOT / "docs/front-door.md"
GOOD = {"preset": "research", "reason": "the model says so"}


def lake(**options):
    return scripted_server([tool("query", "Run SQL on the lake")], instructions=HEAD, **options)


def post(serving, request=AUTOFIX, token=None, **fields):
    return serving.http("POST", "/route", {"request": request, "user": "ana", **fields}, token)


def route(serving, *args, **fields):
    response = post(serving, *args, **fields)
    assert response.status == 200, response.text
    return response.json()


def llm_at(mock, api="openai"):
    return {"api": api, "base_url": f"{mock.url}/v1", "model": "mock"}


def routings(mock):
    """The bodies of the front door's calls; the catalog's reviewer may use the LLM too."""
    return [request.json() for request in mock.requests if b'"name":"route"' in request.body]


def halves(body):
    return [message["content"] for message in body["messages"]]


@pytest.fixture
def mock():
    with FakeHttp(lambda _: openai_reply(("route", GOOD))) as server:
        yield server


def test_the_worked_example_prints_what_the_page_says(tmp_path):
    section = PAGE.read_text().split("\n## ")[1]
    script, shown = ("".join(re.findall(rf"```{kind}\n(.*?)```", section, re.S)) for kind in ("sh", "text"))
    env = os.environ | {"XDG_CONFIG_HOME": tmp_path, "XDG_STATE_HOME": tmp_path, "no_proxy": "127.0.0.1"}
    env["PATH"] = f"{Path(BINARY).parent}:{env['PATH']}"
    argv = ["bash", "-euo", "pipefail", "-c", script.replace("7700", str(free_port())) + "wait $!"]
    log = tmp_path / "log"
    with log.open("w") as errors, (tmp_path / "out").open("w+") as out:
        shell = subprocess.Popen(argv, cwd=ROOT, env=env, stdout=out, stderr=errors, start_new_session=True)
        try:
            shell.wait(PATIENCE)
        finally:
            if shell.returncode != 0:
                subprocess.run(["kill", f"-{signal.SIGKILL:d}", "--", f"-{shell.pid}"], check=False)
        out.seek(0)
        assert (shell.returncode, out.read()) == (0, shown) and shown, log.read_text()
    assert not SANITIZER_REPORT.search(log.read_text())


def test_the_page_shows_a_valid_config(sb):
    sb.config.write_text(re.search(r"```jsonc\n(.*?)```", PAGE.read_text(), re.S)[1])
    answer = sb.json("route", "--user", "ana", "--channel", "c-sales", "agent:translate")
    assert (answer["preset"], answer["sources"]) == ("translate", [{"server": "crm", "preset": "general"}])


def test_a_head_sharpens_routing_and_routing_never_reaches_a_backend(sb, tmp_path):
    log = tmp_path / "lake.log"
    sb.configure({"lake": lake(log=log)})
    sources = [{"server": "lake", "preset": "general"}]
    cold = sb.json("route", "--user", "ana", AUTOFIX)
    assert (cold["preset"], cold["via"], cold["sources"]) == ("general", "local", sources)
    assert not log.exists()

    def after_listings(count):
        """Each start of Switchboard lists a backend, and does so again once that has warmed up."""
        eventually(lambda: len(received(log, "tools/list")) == count)
        return log.read_text()

    serving = sb.serve()
    serving.host().wait_indexed()
    discovery = after_listings(2)
    warm = {"preset": "general", "reason": "lake can answer this", "sources": sources, "via": "local"}
    assert route(serving) == warm | {"footer": FOOTER} == sb.json("route", "--user", "ana", AUTOFIX)
    text = sb.run("route", "--user", "ana", AUTOFIX).stdout
    assert text == f"general: lake can answer this (via local)\n  lake → general\n{FOOTER}\n"
    assert log.read_text() == discovery

    # Nor does a run that connects list it again.
    serving.stop()
    token = sb.run("token", "create", "--service", "bot").stdout.strip()
    serving = sb.serve()
    discovery = after_listings(4)
    answer = eventually(lambda: (each := route(serving, token=token))["reason"] == warm["reason"] and each)
    run = serving.host(answer["run_token"]).wait_indexed()
    assert run.find_ids("run SQL on the lake") == ["lake.query"]
    assert log.read_text() == discovery


def test_a_head_from_one_users_sign_in_is_shown_for_that_user_alone(sb, mock):
    sb.configure({"lake": lake()}).run("mcp", "list")
    sb.query(
        "INSERT INTO listings (definition, user_id, content_hash, listed_at, tools, instructions)"
        " SELECT definition, 'ana', 'hers', listed_at, tools, ? FROM listings",
        "Her tables.",
    )
    sb.configure({"lake": lake()}, llm=llm_at(mock))
    for user, head in (("ana", "Her tables."), ("bo", HEAD)):
        sb.run("route", "--user", user, AUTOFIX)
        assert f"- lake → general: {head}\n" in halves(routings(mock)[-1])[1]


def test_a_server_added_at_run_time_is_listed_on_the_next_request(sb):
    sb.configure(switchboard={"allow_admin_commands": True})
    serving = sb.serve()
    added = serving.admin("POST", "/admin/backends", {"server_id": "lake", "transport": "stdio", **lake()})
    assert added.status == 201, added.text
    assert route(serving)["reason"] == "lake can answer this"

    sb.run("mcp", "add", "mine", "--user", "ana", "--", lake()["command"], *lake()["args"])
    # Another process's change arrives through the store.
    eventually(lambda: [source["server"] for source in route(serving)["sources"]] == ["lake", "mine"])
    assert [source["server"] for source in route(serving, user="bo")["sources"]] == ["lake"]
    serving.admin("DELETE", "/admin/backends/lake")
    assert route(serving, user="bo")["sources"] == []


def test_bad_requests_are_refused_with_their_cause(sb):
    serving = sb.configure(users={"bo": {"presets": ["ship"]}}).serve()
    for body, status, cause in [
        (b"{", 400, "JSON"),
        (b"", 400, "JSON"),
        ([], 400, "object"),
        ({"request": "hi"}, 400, "user"),
        ({"request": " ", "user": "ana"}, 400, "empty"),
        ({"request": 7, "user": "ana"}, 400, "string"),
        ({"request": "hi", "user": "a" * 257}, 400, "256"),
        ({"request": "hi", "user": "ana", "earlier_directives": ["a", 1]}, 400, "list of strings"),
        ({"request": "agent:nope hi", "user": "ana"}, 400, "general, coding"),
        ({"request": "x" * 2**20, "user": "ana"}, 413, "limit"),
        ({"request": "hi agent:coding", "user": "bo"}, 403, "coding"),
        ({"request": "hi", "user": "bo"}, 403, "allowlist"),
    ]:
        response = serving.http("POST", "/route", body)
        assert response.status == status and cause in response.json()["error"], response
    answer = route(serving, "agent:ship it", user="bo", channel=None)
    assert answer.keys() == {"preset", "reason", "sources", "via"} and answer["via"] == "directive"
    assert "--user" in sb.run("route", "hi", status=2).stderr
    assert "general, coding" in sb.run("route", "--user", "ana", "agent:nope", status=1).stderr


def test_only_a_service_makes_claims_and_a_run_token_lasts_its_presets_minutes(sb):
    table = ["general", {"name": "brief", "description": "Brief", "max_minutes": 0.01}]
    serving = sb.configure(routing={"presets": table, "auto": False}).serve()
    bot, ana = (
        sb.run("token", "create", *who).stdout.strip() for who in (["--service", "b"], ["--user", "ana"])
    )
    run = route(serving, token=ana, user=None)["run_token"]
    attempts = [(None, {}), (run, {}), (ana, {"user": "bo"}), (ana, {"channel": "c"}), (bot, {"user": None})]
    assert [post(serving, token=token, **claims).status for token, claims in attempts] == [
        401,
        403,
        403,
        403,
        400,
    ]
    assert route(serving, token=ana)["via"] == "default"

    brief = route(serving, "agent:brief", token=bot, user="bo", channel="c")["run_token"]
    eventually(lambda: serving.host(brief).post("tools/list").status == 401)
    assert serving.host(run).post("tools/list").status == 200


def test_the_llm_sees_this_callers_sources_and_nothing_else_is_called(sb, mock, tmp_path):
    log = tmp_path / "lake.log"
    unset = {"url": mock.url, "headers": {"Authorization": "Bearer ${NO_SUCH_VARIABLE_HERE}"}}
    config = {
        "llm": llm_at(mock),
        "users": {"ana": {"mcpServers": {"hers": unset}}, "bo": {"presets": ["research"]}},
    }
    sb.configure({"lake": lake(log=log)}, **config)

    # A cold cache: the line has no head, and discovery is not started.
    named = {"preset": "general", "reason": "lake has this"}
    mock.answer = lambda _: openai_reply(("route", named))
    assert sb.json("route", "--user", "ana", AUTOFIX).items() >= (named | {"via": "llm"}).items()
    assert len(mock.requests) == 1 and not log.exists()

    mock.answer = lambda _: openai_reply(("route", GOOD))
    serving = sb.serve()
    serving.host().wait_indexed()
    discovery = log.read_text()
    route(serving, earlier_directives=["agent:coding"])
    route(serving, user="bo")
    assert log.read_text() == discovery
    sb.configure(**config)
    sb.json("route", "--user", "bo", AUTOFIX)
    sb.configure({"lake": lake()}, routing={"sources": False}, **config)
    assert sb.json("route", "--user", "ana", AUTOFIX)["sources"] == []

    cold, ana, bo, empty, absent = calls = routings(mock)
    assert "Data sources in reach:\n- lake → general\n- hers → general\n" in halves(cold)[1]
    assert f"Data sources in reach:\n- lake → general: {HEAD}\n- hers → general\n" in halves(ana)[1]
    assert 'Earlier directives: ["agent:coding"]\n' in halves(ana)[1]
    assert f"Data sources in reach:\n- lake → research: {HEAD}\n<" in halves(bo)[1]
    assert "Data sources in reach: none\n" in halves(empty)[1]
    assert "source" not in json.dumps(absent)
    assert len({halves(call)[0] for call in (cold, ana, bo, empty)}) == 1
    assert len({json.dumps(call["tools"]) for call in calls}) == 1
    assert [each["function"]["name"] for each in ana["tools"]] == ["route"]
    assert ana["tool_choice"] == "required"
    assert "Run SQL on the lake" not in json.dumps(calls)


def test_only_one_well_formed_answer_counts_and_the_llm_is_asked_once(sb, mock):
    serving = sb.configure(llm=llm_at(mock), routing={"allow": ["general", "research", "ship"]}).serve()

    def decide(reply, request="explain what a monad is"):
        mock.answer, mock.requests = lambda _: reply, []
        answer = route(serving, request)
        return answer["preset"], answer["via"], len(mock.requests)

    text = json.dumps(GOOD)
    for reply in (
        openai_reply(text=text, finish="stop"),
        openai_reply(text=f"```json\n{text}\n```", finish="stop"),
    ):
        assert decide(reply) == ("research", "llm", 1)
    mock.answer = lambda _: openai_reply(("route", GOOD | {"reason": " two\n\x1blines " + "日" * 200}))
    assert route(serving)["reason"] == "two lines " + "日" * 110
    for reply in [
        *(
            openai_reply(("route", GOOD | {"preset": name}))
            for name in ("nope", "coding", "ship", "research\0", 1)
        ),
        openai_reply(("route", {"preset": "research"})),
        openai_reply(("route", {"reason": "none"})),
        openai_reply(("route", GOOD | {"reason": None})),
        openai_reply(("query", GOOD)),
        openai_reply(("route", GOOD), ("route", GOOD)),
        openai_reply(("route", text[:-3])),
        openai_reply(("route", GOOD), finish="length"),
        openai_reply(text="research, I think", finish="stop"),
        openai_reply(text=text + text, finish="stop"),
        refusal(500),
        refusal(429),
        Reply(b"<html>"),
        Reply(status=None),
    ]:
        assert decide(reply) == ("general", "local", 1), reply
    assert decide(refusal(500), "agent:research hi") == ("research", "directive", 0)
    assert decide(refusal(500), "fix the login bug") == ("general", "default", 1)
    assert route(serving, "fix the login bug")["reason"].startswith(
        "the LLM failed and no offered preset fits"
    )
    assert decide(openai_reply(("route", GOOD))) == ("general", "local", 0), (
        "it failed thrice, and is skipped"
    )


def test_a_silent_llm_times_out(sb, mock):
    mock.answer = lambda _: Reply(status=None, hang=True)
    answer = sb.configure(llm=llm_at(mock)).json("route", "--user", "ana", "fix the login bug")
    assert (answer["preset"], answer["via"], len(mock.requests)) == ("coding", "local", 1)


def test_anthropic_and_routing_turned_off(sb, mock):
    mock.answer = lambda _: anthropic_reply(("route", GOOD))
    assert sb.configure(llm=llm_at(mock, "anthropic")).json("route", "--user", "ana", "hi")["via"] == "llm"
    sb.configure({"lake": lake()}, llm=llm_at(mock, "anthropic"), routing={"auto": False})
    answer = sb.json("route", "--user", "ana", "fix the login bug")
    assert (answer["preset"], answer["via"], answer["footer"]) == ("general", "default", FOOTER)
    assert len(mock.requests) == len(answer["sources"]) == 1


def test_without_the_encoder_the_default_answers(sb, tmp_path):
    answer = sb.configure(switchboard={"model_dir": tmp_path}).json("route", "--user", "ana", "fix the bug")
    assert (answer["preset"], answer["via"]) == ("general", "default") and "unavailable" in answer["reason"]


def test_the_replay_reports_each_decider_by_kind_with_every_miss(sb, mock):
    suite = [ROOT / "tests/fixtures/front-door" / name for name in ("sources.json", "cases.jsonl")]
    mock.answer = lambda _: openai_reply(("route", {"preset": "coding", "reason": "always"}))
    report = sb.configure(llm=llm_at(mock)).json("eval", *suite)
    local, llm = report["local"], report["llm"]
    assert local["accuracy"] >= 0.93 and local["readers_sent_to_writers"] == 0, local["misses"]
    assert llm["cases"] == len(mock.requests) == 20
    assert (llm["passed"], len(llm["misses"]), llm["readers_sent_to_writers"]) == (3, 17, 17)
    assert llm["kinds"]["change"] == {"cases": 3, "passed": 3, "accuracy": 1}

    cases = sb.folder / "cases.jsonl"
    wrong = {"id": "w", "request": AUTOFIX, "user": "ana", "preset": "general", "source": "crm"}
    cases.write_text(f"\ufeff// the preset is right, but not the source\r\n{json.dumps(wrong)}\r\n")
    text = sb.configure().run("eval", suite[0], cases).stdout
    assert "0 of 1" in text and 'miss id="w"' in text and "LLM" not in text
    cases.write_text(f"{json.dumps(wrong)}\n{json.dumps(wrong | {'preset': 'nope'})}")
    assert "cases.jsonl:2: the preset 'nope'" in sb.run("eval", suite[0], cases, status=1).stderr
