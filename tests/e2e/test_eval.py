"""`switchboard eval`, and replaying an LLM's answers through it."""

import json
import subprocess
import sys

import pytest
from harness import ROOT, scripted_server, tool

SERVERS = {
    "disk": [tool("list_files", "List the files in a folder"), tool("delete_file", "Delete a file", None)],
    "weather": [tool("get_forecast", "Get the weather forecast for a city")],
}
LIST, DELETE, FORECAST = "disk: list the files in a folder", "disk: delete a file", "get the weather forecast"
CASES = [
    {"kind": "single", "request": "will it rain?", "steps": [FORECAST], "required": ["weather.get_forecast"]},
    {
        "kind": "multi",
        "request": "tidy up",
        "steps": [LIST, DELETE],
        "required": ["disk.list_files", "disk.delete_file"],
    },
    {
        "id": "mislabelled",
        "kind": "single",
        "request": "show files",
        "steps": [LIST],
        "required": ["disk.delete_file"],
    },
    {"kind": "none", "request": "thanks, that is all", "forbidden": ["*"]},
]


@pytest.fixture
def suite(tmp_path):
    catalog, cases = tmp_path / "catalog.json", tmp_path / "cases.jsonl"
    catalog.write_text(json.dumps({"servers": [{"id": name, "tools": t} for name, t in SERVERS.items()]}))
    cases.write_text("".join(json.dumps(case) + "\n" for case in CASES))
    return catalog, cases


def test_figures_are_those_that_a_host_would_see(sb, suite):
    report = sb.json("eval", *suite, "--misses")
    assert (report["cases"], report["tools"], report["mode"]) == (3, 3, "steps")
    assert report["by_kind"] == report["keyword_baseline"]["by_kind"] == {"multi": 1, "single": 0.5}
    assert (report["strict"], report["padding"]) == (pytest.approx(2 / 3, 1e-5), 1)
    assert [(miss["id"], miss["tools"]) for miss in report["misses"]] == [
        ("mislabelled", ["disk.list_files"])
    ]
    assert not sb.state_dir.exists()

    host = sb.configure({name: scripted_server(t) for name, t in SERVERS.items()}).stdio().wait_indexed()
    results = [host.call("find_tools", request=c["request"], steps=c["steps"]) for c in CASES[:3]]
    shown = sum(len(result["content"][0]["text"]) for result in results) / 3
    assert report["tokens"] == pytest.approx(shown / 4, abs=0.01)
    answers = [result["structuredContent"] for result in results]
    given = [{each["tool_id"] for each in a["tools"] + a.get("alternatives", [])} for a in answers]
    enough = sum(set(case["required"]) <= ids for case, ids in zip(CASES, given, strict=False)) / 3
    assert (report["enough"], report["refused"]) == (pytest.approx(enough, 1e-5), 0)
    definitions = [
        {k: t[k] for k in ["name", "description", "inputSchema"]} for ts in SERVERS.values() for t in ts
    ]
    whole = sum(len(json.dumps(definition, separators=(",", ":"))) for definition in definitions)
    assert report["saved"] == pytest.approx(1 - shown / whole, abs=1e-4)


def test_the_table_names_its_mode(sb, suite):
    table = sb.run("eval", *suite, "--bare").stdout
    assert table.startswith("4 cases, bare, on 3 tools")
    assert "nDCG@5" in table


@pytest.mark.parametrize(
    ("which", "text", "status", "complaint"),
    [
        (1, '\n{"request": "a", "required": "b"}', 1, "cases.jsonl:2: `required` must be a list"),
        (1, '{"request": "a", "requierd": ["b"]}', 1, "has no label"),
        (1, '{"request": "a", "required": ["b"]}', 2, "use --bare"),
        (1, "", 1, "has no cases"),
        (0, '{"servers": [{"id": "a"}]}', 1, "catalog.json: each server needs"),
    ],
)
def test_a_bad_suite_is_explained(sb, suite, which, text, status, complaint):
    suite[which].write_text(text)
    assert complaint in sb.run("eval", *suite, status=status).stderr


def test_recorded_prompts_can_be_answered_and_replayed(sb, suite):
    command = [word.replace(str(sb.config), "{config}") for word in sb.argv("eval", *suite, "--json")]
    replay = [sys.executable, ROOT / "bench/llm_replay.py", "--judge", "always", sb.folder, "--", *command]
    first = subprocess.run(replay, capture_output=True, env=sb.env)
    assert (first.returncode, json.loads(first.stdout)["degraded"]) == (1, 1)

    prompts = map(json.loads, (sb.folder / "prompts.jsonl").read_text().splitlines())
    answers = [json.dumps({"key": prompt["key"], "arguments": {"ids": []}}) for prompt in prompts]
    (sb.folder / "answers.jsonl").write_text("\n".join(answers))
    report = json.loads(subprocess.check_output(replay, env=sb.env))
    assert (report["llm_judged"], report["degraded"], report["strict"]) == (1, 0, 0)
