"""The wire, against a real OpenAI-compatible server. It is too slow for CI, so it runs only when
TRANSFORMERS_CLI names the `transformers` command of an environment that has `transformers[serving]`."""

import os
import socket
import subprocess

import pytest
from harness import eventually, free_port, scripted_server, tool

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOOLS = [tool("list_files", "List the files in a folder"), tool("get_forecast", "Get the weather forecast")]


@pytest.fixture
def base_url():
    if not (command := os.environ.get("TRANSFORMERS_CLI")):
        pytest.skip("TRANSFORMERS_CLI is not set")
    port = free_port()
    server = subprocess.Popen([command, "serve", MODEL, "--host", "127.0.0.1", "--port", str(port)])

    def listening():
        assert server.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        eventually(listening, 300)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()


def test_a_real_server_accepts_the_request_and_its_poor_answer_does_no_harm(sb, base_url):
    llm = {"base_url": base_url, "model": MODEL, "judge": "always", "timeout_seconds": 600}
    sb.configure({"box": scripted_server(TOOLS)}, llm=llm)
    command = sb.argv("find", "will it rain?", "--step", "get the weather forecast", "--json")
    done = subprocess.run(command, env=sb.env, capture_output=True, text=True, check=True)
    print(done.stdout, done.stderr)
    # The model is too small to be relied on for a call. A fault of the wire would be reported in other words.
    if '"degraded":true' in done.stdout:
        assert any(
            words in done.stderr
            for words in ["well-formed call", "stopped before", "LLM's answer", "not offered"]
        )
        assert '"box.get_forecast"' in done.stdout
