#!/usr/bin/env python3
"""Stand in for an OpenAI-compatible LLM: record the prompts that Switchboard sends, and replay answers.

    llm_replay.py FOLDER -- build/switchboard eval CATALOG CASES --bare --config {config}

It runs the command with `{config}` replaced by a config file that points at this server. Answers are read
from FOLDER/answers.jsonl, one {"key": ..., "arguments": {...}} a line. Prompts that have none are refused,
and are written to FOLDER/prompts.jsonl, with the rules and schemas that they share in FOLDER/rules.json.
Answering a rewrite leads to a new prompt, so repeat until none is left: figures count only from such a run,
and only then is the exit status 0.
"""

import argparse
import hashlib
import json
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]


class Replay(ThreadingHTTPServer):
    def __init__(self, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        path = folder / "answers.jsonl"
        lines = path.read_text(encoding="utf-8").split("\n") if path.exists() else []
        self.answers = {row["key"]: row["arguments"] for row in map(json.loads, filter(str.strip, lines))}
        self.rules: Json = {}
        self.unanswered: dict[str, Json] = {}
        self.replayed: list[str] = []

    def answer(self, request: Json) -> tuple[int, Json]:
        system, user = (message["content"] for message in request["messages"])
        function = request["tools"][0]["function"]
        key = hashlib.sha256(json.dumps([system, user, function]).encode()).hexdigest()[:12]
        self.rules[function["name"]] = {"system": system, "function": function}
        if key not in self.answers:
            self.unanswered[key] = {"key": key, "tool": function["name"], "user": user}
            return 404, {"error": {"message": f"no answer is recorded for prompt {key}"}}
        self.replayed.append(key)
        call = {"name": function["name"], "arguments": json.dumps(self.answers[key])}
        message = {"role": "assistant", "tool_calls": [{"type": "function", "function": call}]}
        return 200, {"choices": [{"finish_reason": "tool_calls", "message": message}]}

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        lines = [json.dumps(prompt, ensure_ascii=False) + "\n" for prompt in self.unanswered.values()]
        (folder / "prompts.jsonl").write_text("".join(lines), encoding="utf-8")
        (folder / "rules.json").write_text(json.dumps(self.rules, indent=1) + "\n", encoding="utf-8")


class Handler(BaseHTTPRequestHandler):
    server: Replay

    def do_POST(self) -> None:
        status, reply = self.server.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Keep the command's own output readable."""


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--judge", choices=["contested", "always"], default="contested")
    parser.add_argument("--base", type=Path, help="a config file, in plain JSON, to add the LLM to")
    parser.add_argument("folder", type=Path)
    parser.add_argument("command", nargs="+")
    options = parser.parse_args()

    with Replay(options.folder) as server, tempfile.TemporaryDirectory() as scratch:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        settings = json.loads(options.base.read_text(encoding="utf-8")) if options.base else {}
        settings["llm"] = {"api": "openai", "base_url": url, "model": "replay", "judge": options.judge}
        config = Path(scratch, "config.json")
        config.write_text(json.dumps(settings), encoding="utf-8")
        status = subprocess.call([word.replace("{config}", str(config)) for word in options.command])
        server.shutdown()
        server.save(options.folder)
    print(
        f"{len(server.replayed)} answers replayed; {len(server.unanswered)} prompts have none",
        file=sys.stderr,
    )
    return status or int(bool(server.unanswered))


if __name__ == "__main__":
    sys.exit(main())
