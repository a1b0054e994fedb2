"""The front door's training data: labelled requests, invented sources and invented presets."""

import random
import re
import subprocess
import zlib
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from corpus import DATA, Row, Tool, rows, words
from texts import BUILD, views

FOLDER = DATA / "presets"
LABELS = ["general", "coding", "review", "research", "explore", "data"]
GENERAL, CODING, REVIEW, RESEARCH, EXPLORE, OWN_DATA = range(len(LABELS))
UNKNOWN = -100  # a label that PyTorch's losses pass over
FOLDS = 4
TUNING = -1  # the fold of what the encoder is tuned on, which is never left out, and so never scored
TOOL_REQUESTS, COMMON_WORDS = 3000, 120
OPENERS = ["", "", "", "hey, ", "quick one: ", "hi team, ", "ok so ", "when you get a sec, ", "urgent: "]
CLOSERS = ["", "", "", " thanks", " pls", ". need it before standup", " - asking for the team", " thx!"]
QUOTED = 900
FRAMES = [
    "summarise: {}",
    "summarize this: {}",
    "tl;dr: {}",
    "translate to German: {}",
    "translate into Spanish - {}",
    'how do I say "{}" in Italian',
    "proofread: {}",
    'check the spelling of "{}"',
    "reword this so it is polite: {}",
    "make this shorter: {}",
    "rephrase for a customer: {}",
    'what does "{}" mean',
    "fix the grammar: {}",
    'someone wrote "{}". draft a reply',
    "turn this into a ticket title: {}",
    '"{}" - is that clear enough?',
]
BY_NAME = ["ask {name}: {request}", "{request} (check {name})", "according to {name}, {request}"]


@dataclass
class Example:
    request: str
    label: int  # of LABELS, or UNKNOWN
    fold: int
    origin: str
    changes: bool | None = None  # it asks for a change to some system
    source: int | None = None  # the one that it was written for
    answered: bool = False  # by that source, which it otherwise only resembles
    preset: int | None = None  # the added one that it was written for; with a label, it only resembles it
    group: int | None = None  # the organisation or topic that it is about

    @property
    def need(self) -> int:
        """Without its source, a question about public data may need the web or only common knowledge."""
        return UNKNOWN if self.answered and self.label == RESEARCH else self.label

    @property
    def added(self) -> bool | None:
        """Whether it is an added preset's work, and no default one's."""
        if self.label != UNKNOWN:
            return False
        return True if self.preset is not None else None


@dataclass
class Source:
    name: str
    head: str
    public: bool  # it serves the outside world's data
    tools: list[str]  # as the index reads them
    fold: int
    group: int | None  # the organisation that has it, if it was written beside its others


@dataclass
class Preset:
    name: str
    writes: bool
    overlaps: list[int]  # the labels of default presets that do some of its work
    descriptions: list[str]
    fold: int
    group: int | None  # as a source's


@dataclass
class Data:
    examples: list[Example] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    presets: list[Preset] = field(default_factory=list)
    usage_notes: list[str] = field(default_factory=list)

    @cached_property
    def common_words(self) -> set[str]:
        counts = Counter(word for example in self.examples for word in words(example.request))
        return {word for word, _ in counts.most_common(COMMON_WORDS)}


def lines(path: Path) -> list[str]:
    return [line for line in path.read_text(encoding="utf-8").splitlines() if line and line[0] != "#"]


def labelled(request: str, label: int, fold: int, origin: str) -> Example:
    """`general` files issues, so some of its requests are changes."""
    unsure = label == GENERAL and re.search(r"issue|ticket|bug", request.lower())
    return Example(request, label, fold, origin, None if unsure else label == CODING)


def tool_texts(server: str, tools: dict[str, str]) -> list[str]:
    return [views(server, Tool(name, text, [], [], [])).description for name, text in tools.items()]


def read_tools() -> dict[str, list[str]]:
    tools = {}
    for line in lines(FOLDER / "source-tools.txt"):
        servers, *entries = line.split(" | ")
        for server in servers.split():
            tools[server] = tool_texts(server, dict(entry.split(": ", 1) for entry in entries))
    return tools


def add_source(data: Data, row: Row, tools: list[str], fold: int, origin: str) -> None:
    name, public, number = row["server"], row.get("public", False), len(data.sources)
    rng = random.Random(row["head"])
    data.sources.append(
        Source(name, " ".join(row["head"].split())[:280], public, tools, fold, row.get("group"))
    )
    by_name = rng.choice(BY_NAME).format(name=name, request=rng.choice(row["requests"]))
    label = RESEARCH if public else OWN_DATA
    data.examples += [
        Example(r, label, fold, origin, False, number, True) for r in [*row["requests"], by_name]
    ]
    data.examples += [Example(r, RESEARCH, fold, origin, False, number) for r in row["outside"]]


def add_preset(data: Data, row: Row, fold: int) -> None:
    writes, number = row["credential"] == "write", len(data.presets)
    overlaps = [LABELS.index(label) for label in row.get("overlaps", [])]
    data.presets.append(Preset(row["preset"], writes, overlaps, row["descriptions"], fold, row.get("group")))
    data.examples += [Example(r, UNKNOWN, fold, "added", writes, preset=number) for r in row["requests"]]
    for near in row["near"]:
        data.examples.append(labelled(near["request"], LABELS.index(near["label"]), fold, "near a preset"))
        data.examples[-1].preset = number


def fold_of(path: Path, number: int, row: Row) -> int:
    """The rows of a group are about one organisation or topic, so they stay together."""
    if path.parent != FOLDER:
        return TUNING
    group: int = row.get("group", zlib.crc32(row["server"].encode()) if "server" in row else number)
    return group % FOLDS


def tool_requests() -> list[Example]:
    """Requests for single tools, of which all that is known here is whether they change something."""
    examples = [
        Example(request, UNKNOWN, number % FOLDS, "tools", tool["effect"] != "read")
        for number, server in enumerate(rows(*sorted(DATA.glob("servers/*"))))
        if server.get("category") != "mixed" and "source" not in server
        for tool in server["tools"]
        for request in tool["requests"]
    ]
    return random.Random(0).sample(examples, TOOL_REQUESTS)


def quoted_orders(examples: list[Example]) -> list[Example]:
    """An order that is handed over as text to work on asks for no change."""
    rng, orders = random.Random(0), [e for e in examples if e.changes and e.fold != TUNING]
    return [
        Example(rng.choice(FRAMES).format(order.request), UNKNOWN, order.fold, "quoted", False)
        for order in rng.sample(orders, QUOTED)
    ]


def load() -> Data:
    data, tools = Data(usage_notes=lines(FOLDER / "usage-notes.txt")), read_tools()
    for path in sorted(FOLDER.rglob("*.jsonl")):
        for number, row in enumerate(rows(path)):
            fold, known = fold_of(path, number, row), len(data.examples)
            if "server" in row:
                own = tool_texts(row["server"], row.get("tools", {}))
                add_source(data, row, own or tools.get(row["server"], []), fold, path.stem)
            elif "preset" in row:
                add_preset(data, row, fold)
            else:
                data.examples.append(labelled(row["request"], LABELS.index(row["label"]), fold, path.stem))
            for example in data.examples[known:]:
                example.group = row.get("group")
    chat = [row["request"] for row in rows(DATA / "intents/no-tool.jsonl") if row["kind"] == "chat"]
    data.examples += [labelled(request, GENERAL, at % FOLDS, "chat") for at, request in enumerate(chat)]
    data.examples += quoted_orders(data.examples) + tool_requests()
    return data


def terms_of(texts: list[str]) -> dict[str, set[int]]:
    """Each text's word stems, as the router's own code hashes them."""
    lines = "".join(" ".join(text.split()) + "\n" for text in texts)
    found = subprocess.run(
        [BUILD / "bin/text_terms"], input=lines, encoding="utf-8", stdout=subprocess.PIPE, check=True
    )
    return {
        text: set(map(int, line.split())) for text, line in zip(texts, found.stdout.splitlines(), strict=True)
    }


def restyle(request: str) -> str:
    """The same request as someone else might type it, so that punctuation and manners decide nothing."""
    rng, bare = random.Random(request), request.rstrip(".?!")
    asks = re.match(r"(wh|how|is |are |do|did |can |could |has |any )", bare.lower())
    ending = rng.choice(CLOSERS) or ("" if bare != request else "?" if asks else ".")
    return rng.choice(OPENERS) + bare + ending
