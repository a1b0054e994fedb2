"""The front door with no LLM: what it makes of sources' tools and of a team's own presets."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT, scripted_server, tool
from harness.support import BINARY

AUTOFIX = "how many autofix PRs did we open in the last 7 days"
HIRING = "which candidates have interviews scheduled for the designer opening?"
USAGE = "Results are paginated, and all times are UTC."
DEFAULTS = ["general", "coding", "review", "research", "explore"]
PAGING = [tool("get_oncall", "Who is on call now"), tool("list_incidents", "List incidents and alerts")]
RECRUITING = [
    tool("list_interviews", "List candidates' scheduled interviews"),
    tool("list_jobs", "List job openings"),
]
DEPLOY = {
    "name": "deploy",
    "description": "Deploys services to staging or production, and rolls them back",
    "credential": "write",
    "max_minutes": 20,
    "examples": ["deploy search 2.4 to production", "roll back the gateway", "put main on staging"],
}


def route(sb, request, *options):
    return sb.json("route", "--user", "ana", *options, request)


def test_a_source_is_named_for_the_tools_that_the_caller_may_use(sb):
    servers = {"sys1": scripted_server(PAGING), "sys2": scripted_server(RECRUITING, instructions=USAGE)}
    serving = sb.configure(servers).serve()
    serving.host().wait_indexed()
    served = serving.http("POST", "/route", {"request": HIRING, "user": "ana"}).json()
    answer = route(sb, HIRING, "--explain")
    assert served["reason"] == answer["reason"] == "sys2 can answer this"
    assert (
        answer["explanation"]["sources"][0].items() >= {"server": "sys2", "tool": "list_interviews"}.items()
    )
    assert "tool list_interviews" in sb.run("route", "--user", "ana", "--explain", HIRING).stdout
    assert "sys" not in route(sb, "how much did we spend on catering in May?")["reason"]

    serving.stop()
    sb.configure(servers, governance={"tools": {"sys2.*": {"hidden": True}}})
    hidden = route(sb, HIRING, "--explain")
    assert "sys" not in hidden["reason"] and "list_interviews" not in json.dumps(hidden)


def test_our_own_data_never_goes_to_the_web_for_want_of_a_head(sb):
    filings = scripted_server(
        [tool("search_filings", "Search filings, and count those opened in the last days")],
        instructions="Public companies' SEC filings and press releases (PRs), with how many came each day.",
    )
    servers = {"filings": filings | {"agents": ["research"]}, "pager": scripted_server(PAGING)}
    sb.configure(servers).run("mcp", "list")
    sb.configure(servers | {"lake": scripted_server([])})
    cold = route(sb, AUTOFIX, "--explain")
    assert cold["preset"] == "general" and "filings" not in cold["reason"] and "pager" not in cold["reason"]
    assert [each["server"] for each in cold["explanation"]["sources"] if not each["listed"]] == ["lake"]
    public = route(sb, "what risk factors does Boeing list in its latest SEC filing?")
    assert (public["preset"], public["reason"]) == ("research", "filings can answer this")


def test_a_public_source_is_not_credited_with_our_own_data(sb):
    about = "Public data on listed companies: their investors, revenue, annual reports and share prices."
    markets = scripted_server([], instructions=about) | {"agents": ["research"]}
    sb.configure({"markets": markets, "pager": scripted_server(PAGING)}).run("mcp", "list")
    for request in "who are our biggest investors?", "show our quarterly revenue figures":
        ours = route(sb, request)
        assert ours["preset"] == "general" and "markets" not in ours["reason"]
    assert route(sb, "who are Nvidia's biggest investors?")["preset"] == "research"


def test_a_source_that_was_never_listed_is_named_only_if_the_request_names_it(sb):
    sb.configure({"surveys": scripted_server([]), "trips": scripted_server([])})
    for request in "what was the click-through rate of the March newsletter?", "who is on holiday next week?":
        assert "can answer this" not in route(sb, request)["reason"]
    assert route(sb, "how many replies did our surveys get in May?")["reason"] == "surveys can answer this"


def test_an_added_writer_gets_its_changes_and_no_questions(sb):
    sb.configure(routing={"presets": [*DEFAULTS, DEPLOY]})
    change = route(sb, "send the new billing build to production", "--explain")
    assert change["preset"] == change["explanation"]["presets"][0]["preset"] == "deploy"
    assert change["explanation"]["presets"][0]["nearest"] in [DEPLOY["description"], *DEPLOY["examples"]]
    question = sb.run("route", "--user", "ana", "--explain", "who rolled back the gateway?").stdout
    assert question.startswith("general: ") and "no change is asked for" in question
    assert route(sb, "Proofread this: Deploy the gateway to production at noon.")["preset"] == "general"
    assert (
        route(sb, "summarise: please redeploy the search workers and roll back checkout")["preset"]
        != "deploy"
    )
    assert "no scores" in sb.run("route", "--user", "ana", "--explain", "agent:deploy it").stdout


def test_an_added_reader_gets_its_work_and_no_look_up_on_its_topic(sb):
    review = {
        "name": "hiring-review",
        "description": "Analyses a hiring round for slow stages and uneven scoring, and writes it up",
        "max_minutes": 15,
        "examples": [
            "work out why the sales round lost so many candidates",
            "audit the panel's scores for bias",
        ],
    }
    sb.configure({"ats": scripted_server(RECRUITING)}, routing={"presets": [*DEFAULTS, review]})
    sb.run("mcp", "list")
    assert route(sb, HIRING)["reason"] == "ats can answer this"
    work = route(sb, "go through the designer round and write up where it dragged", "--explain")
    assert work["preset"] == "hiring-review" and work["explanation"]["for_an_added_preset"] > 0.5


def test_doctor_warns_of_presets_that_cannot_be_told_apart(sb):
    def warnings(*added):
        checks = sb.configure(routing={"presets": [*DEFAULTS, *added]}).json("doctor")["checks"]
        return [f"{check['subject']}: {check['message']}" for check in checks if check["area"] == "presets"]

    translate = {
        "name": "translate",
        "description": "Translates text into another language",
        "max_minutes": 5,
    }
    rollout = {"name": "rollout", "description": "Releases a service to production, or rolls it back"}
    assert warnings(DEPLOY, translate) == []
    [alike] = warnings(DEPLOY, translate, rollout | {"max_minutes": 9})
    assert "rollout" in alike and "deploy" in alike
    scattered = translate | {
        "examples": ["fix the login bug", "add paging to the API", "rename the User class"]
    }
    [lost] = warnings(scattered)
    assert lost.startswith("translate: cannot be told from coding, which gets")


def test_the_replay_fails_a_reason_that_names_a_source_that_it_should_not(sb):
    sources, cases = sb.folder / "sources.json", sb.folder / "cases.jsonl"
    sources.write_text(
        json.dumps({"servers": [{"id": "a", "tools": PAGING}, {"id": "b", "tools": RECRUITING}]})
    )
    labels = {"none": {}, "other": {"source": "a"}, "right": {"source": "b"}, "also": {"also": ["b"]}}
    case = {"request": HIRING, "user": "ana", "preset": "general"}
    cases.write_text("".join(json.dumps(case | {"id": id} | more) + "\n" for id, more in labels.items()))
    report = sb.configure().json("eval", sources, cases)["local"]
    assert [miss["id"] for miss in report["misses"]] == ["none", "other"]
    assert (report["sources_named"], report["sources_named_rightly"]) == (4, 2)
    cases.write_text(json.dumps(case | {"also": "b"}))
    assert "must be a list" in sb.run("eval", sources, cases, status=1).stderr


@pytest.mark.skipif(b"san_init" in Path(BINARY).read_bytes(), reason="a sanitizer changes no figure")
def test_the_teams_suites_keep_their_floor():
    """The floors leave room for a refit; docs/measurements.md has the figures."""
    teams = ROOT / "tests/suite/front-door/held-out"
    command = [sys.executable, ROOT / "bench/front_door.py", teams, "--binary", BINARY, "--json"]
    counts = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    floors = {
        "replay": 0.82,
        "named": 0.93,
        "credited": 0.65,
        "beside": 0.8,
        "examples": 0.76,
        "descriptions": 0.72,
    }
    assert all(counts[column] >= floor * counts[f"of {column}"] for column, floor in floors.items()), counts
    assert counts["strays"] <= 0.005 * counts["of strays"], counts
