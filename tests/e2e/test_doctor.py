"""`switchboard doctor`."""

from harness import scripted_server, tool
from harness.fake_http import FakeHttp, openai_reply, refusal
from harness.listed import WEATHER, ListedHttp

SECRET = "s3cret-for-the-doctor"


def problems(report):
    found = [check for check in report["checks"] if check["level"] == "problem"]
    assert report["ok"] == (not found) and all(check["fix"] for check in found)
    return {check.get("subject", check["area"]): check for check in found}


def llm(fake):
    return {"api": "openai", "base_url": f"{fake.url}/v1", "model": "small", "api_key": SECRET}


def test_a_healthy_installation_with_one_poorly_described_tool(sb):
    with FakeHttp(lambda request: openai_reply(("confirm", {"ok": True}))) as fake:
        sb.configure({"sky": scripted_server([WEATHER, tool("x1", "")])}, llm=llm(fake))
        report = sb.json("doctor")
    levels = {(check["area"], check["level"]) for check in report["checks"]}
    assert levels == {(area, "ok") for area in ("config", "store", "models", "backend", "llm")} | {
        ("tools", "warning")
    }
    assert {check["subject"] for check in report["checks"] if check["area"] == "tools"} == {"sky.x1"}
    served = sb.configure({"sky": scripted_server([WEATHER, tool("x1", "")])}).serve()
    for path in "/admin/backends/sky", "/admin/quality":
        assert "sky.x1" in served.admin("GET", path).text


def test_each_fault_is_named_with_its_fix(sb):
    sb.env["SWITCHBOARD_MODEL_DIR"] = str(sb.folder / "no-model")
    with FakeHttp(lambda request: refusal(401)) as fake, ListedHttp([], token="other") as locked:
        servers = {
            "unset": {"command": "true", "env": {"KEY": "${NOT_SET_HERE}"}},
            "dies": {"command": "sh", "args": ["-c", 'echo "no $KEY" >&2'], "env": {"KEY": SECRET}},
            "locked": locked.entry,
        }
        found = problems(sb.configure(servers, llm=llm(fake)).json("doctor", status=1))
        shown = sb.run("doctor", status=1)
    assert set(found) == {"models", "unset", "dies", "locked", "small"}
    assert "NOT_SET_HERE" in found["unset"]["message"] and "mcp login locked" in found["locked"]["fix"]
    assert "stderr: no ***" in shown.stdout and SECRET not in shown.stdout + shown.stderr


def test_a_backend_that_broke_since_it_was_listed_is_noticed(sb):
    with ListedHttp([WEATHER]) as web:
        sb.configure({"web": web.entry}).run("mcp", "list")
    assert set(problems(sb.json("doctor", status=1))) == {"web"}


def test_a_broken_config_and_a_lost_key_are_both_reported(sb):
    sb.run("mcp", "list")
    (sb.state_dir / "sealing.key").unlink()
    sb.config.write_text('{\n"mcpServers": [}')
    found = problems(sb.json("doctor", status=1))
    assert "config.json:2" in found["config"]["message"] and "SWITCHBOARD_KEY_FILE" in found["store"]["fix"]
