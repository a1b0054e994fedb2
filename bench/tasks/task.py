"""A task, how its outcome is checked, and a script that shows that it can be done."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from tasks.office import Office


class Call(Protocol):
    def __call__(self, tool_id: str, /, **args: object) -> str:
        """Runs a backend's tool, and returns its text. `{work}` and `{site}` in `args` are filled in."""


@dataclass(frozen=True)
class Task:
    name: str
    request: str  # may name {work}, {backup} and {site}
    check: Callable[[Office, str], bool]  # is given the model's answer
    solve: Callable[[Call], str]
    carries: tuple[str, ...] = ()  # the files that would cross a model that is connected directly


def says(answer: str, *patterns: object) -> bool:
    """Each as a whole word, with any separators of thousands ignored."""
    plain = re.sub(r"(?<=\d),(?=\d{3}\b)", "", answer)
    return all(re.search(rf"\b(?:{pattern})\b", plain, re.IGNORECASE) for pattern in patterns)


def found(pattern: str, text: str) -> str:
    match = re.search(pattern, text)
    assert match, f"{pattern} is not in {text[:2000]}"
    return match[match.lastindex or 0]
