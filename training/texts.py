"""A tool's texts. They come from the router's own code (bench/tool_texts.c), which is their one source."""

import json
import subprocess
from functools import cache
from pathlib import Path
from typing import NamedTuple

from corpus import Tool

BUILD = Path(__file__).resolve().parent.parent / "build"


class Views(NamedTuple):
    name: str
    description: str
    parameters: str


@cache
def program() -> subprocess.Popen[str]:
    pipe = subprocess.PIPE
    return subprocess.Popen([BUILD / "bin/tool_texts"], stdin=pipe, stdout=pipe, encoding="utf-8")


def views(service: str, tool: Tool) -> Views:
    process = program()
    assert process.stdin and process.stdout
    print(json.dumps({"service": service, "tool": tool.definition}), file=process.stdin, flush=True)
    return Views(*json.loads(process.stdout.readline()))
