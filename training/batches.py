"""Training batches: a few servers' tools, texts that they do or do not serve, and texts to tag."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import torch
from corpus import Corpus, Multi, Server, Tool, split_step, views
from encoder import Encoder
from torch import Tensor

TOOLS_A_BATCH = 30
TWIN_COSINE = 0.68  # other servers' tools this close may do the same job, so they are no negatives
INTENTS = ["tool", "chat", "vague"]
NEXT, EARLIER = 1, 2  # a part that runs after, or before, the one written ahead of it
JOINS = [" and ", ", then ", " and then ", ". Also, ", ", and ", ". ", "; ", ". After that, ", ", "]
REVERSED_JOINS = [", but first ", " after you ", ". Before that, ", " once you "]


@dataclass
class Text:
    text: str
    gold: int | None = None  # the tool that serves it; -1 for none; None if it is only tagged
    rivals: list[bool] = field(default_factory=list)  # the batch's tools that surely do not serve it
    is_step: bool = False
    intent: int | None = None
    brands: list[str] | None = None  # the products that it may name; None if unknown
    starts: dict[int, int] | None = None  # where later parts start, and how they are ordered


@dataclass
class Batch:
    tools: list[Text]
    short_views: list[str]
    queries: list[Text]
    tagged: list[Text]


def mentions(text: str, product: str) -> bool:
    return bool(product) and re.search(rf"\b{re.escape(product)}\b", text, re.IGNORECASE) is not None


def draw_step(rng: random.Random, server: Server, tool: Tool) -> str:
    """Recombines a tool's phrasings with its service, its category or neither.

    Phrasings past the third were written to avoid the tool's words, and count double. Hosts also often hit
    on a tool's own name, which the data avoids, so that is one of the phrasings.
    """
    parts = [split_step(step) for step in tool.steps]
    body = rng.choices(parts, [1 + (at >= 3) for at in range(len(parts))])[0][1]
    if server.product and rng.random() < 0.12:
        body = views(server.name, tool)[0].split(": ")[-1]
    prefix = rng.choices([parts[0][0], parts[min(1, len(parts) - 1)][0], ""], [5, 3, 2])[0]
    return f"{prefix}: {body}" if prefix else body


def roughen(rng: random.Random, server: Server, tool: Tool) -> Tool:
    """Real descriptions are often missing, or go on to speak of other tools."""
    draw = rng.random()
    if draw < 0.05 and server.product:
        return replace(tool, description="")
    if draw > 0.88:
        others = [other.description for other in rng.choices(server.tools, k=2)]
        return replace(tool, description=" ".join([tool.description, *others]))
    return tool


def part_starts(multi: Multi) -> dict[int, int]:
    written = sorted((multi.request.index(span), rank) for rank, span in enumerate(multi.spans))
    pairs = zip(written, written[1:], strict=False)
    return {at: NEXT if rank > before else EARLIER for (_, before), (at, rank) in pairs}


def join(rng: random.Random, first: str, second: str) -> Text:
    """Two single requests as one, for the splitter."""
    reverse = rng.random() < 0.12
    head = first.rstrip(".?!") + rng.choice(REVERSED_JOINS if reverse else JOINS)
    if rng.random() < 0.06:
        head, reverse = f"1. {first}\n2. ", False
    elif first.endswith("?") and not reverse:
        head = first + rng.choice([" ", " Also, ", " And "])
    return Text(head + second, intent=0, starts={len(head): EARLIER if reverse else NEXT})


def tool_meanings(encoder: Encoder, servers: list[Server]) -> list[Tensor]:
    """For each server, a vector a tool that says what it does whatever the product."""
    texts = [". ".join(tool.steps[1:] or tool.steps) for server in servers for tool in server.tools]
    return list(encoder.embed(texts).split([len(server.tools) for server in servers]))


class Sampler:
    def __init__(self, corpus: Corpus, meanings: list[Tensor], seed: int) -> None:
        self.corpus, self.meanings, self.rng = corpus, meanings, random.Random(seed)
        centres = torch.nn.functional.normalize(torch.stack([m.mean(0) for m in meanings]), dim=-1)
        self.closeness = (centres @ centres.T).tolist()
        self.categories = {""} | {
            prefix
            for server in corpus.servers
            for tool in server.tools
            for prefix in [split_step(step)[0] for step in tool.steps[1:2]]
            if prefix != server.product
        }
        self.decks: dict[int, list[str]] = {}

    def deal(self, tool: Tool) -> str:
        """A tool's requests in turn, so that few epochs still show them all."""
        if not self.decks.get(id(tool)):
            self.decks[id(tool)] = self.rng.sample(tool.requests, len(tool.requests))
        return self.decks[id(tool)].pop()

    def epoch(self) -> Iterator[list[int]]:
        """Groups of servers, often two rivals together."""
        left = self.rng.sample(range(len(self.meanings)), len(self.meanings))
        while left:
            group = [left.pop()]
            if left and self.rng.random() < 0.5:
                group.append(max(left, key=self.closeness[group[0]].__getitem__))
                left.remove(group[1])
            while left and sum(len(self.meanings[index]) for index in group) < TOOLS_A_BATCH:
                group.append(left.pop())
            yield group

    def brands(self, *prefixes: str) -> list[str]:
        return [prefix for prefix in prefixes if prefix not in self.categories]

    def batch(self, group: list[int]) -> Batch:
        rng, servers = self.rng, [self.corpus.servers[index] for index in group]
        # A server's id often says nothing, so the tools must also be found without it.
        shown = [rng.random() < (0.88 if server.product else 0.5) for server in servers]
        owners = [at for at, server in enumerate(servers) for _ in server.tools]
        meanings = torch.cat([self.meanings[index] for index in group])
        twins = (meanings @ meanings.T > TWIN_COSINE).tolist()
        batch, short = Batch([], [], [], []), rng.choice([0, 0, 2])

        def query(text: str, at: int, gold: int, is_step: bool, named: list[str]) -> Text:
            product = servers[at].product
            binding = shown[at] and any(mentions(text, brand) for brand in named)
            rivals = [
                owner == at
                or (gold >= 0 and not twins[gold][tool])
                or (binding and shown[owner] and servers[owner].product not in ("", product, *named))
                for tool, owner in enumerate(owners)
            ]
            brands = named if product or is_step else None
            return Text(text, gold, rivals, is_step, None if is_step else 0, brands, None if is_step else {})

        for at, server in enumerate(servers):
            own, first = self.brands(server.product), len(batch.tools)
            for gold, tool in enumerate(server.tools, first):
                texts = views(server.name if shown[at] else "", roughen(rng, server, tool))
                batch.tools.append(Text(texts[1], brands=own if server.product else None))
                batch.short_views.append(texts[short])
                requests = [self.deal(tool) for _ in range(2 + (len(tool.requests) > 5))]
                batch.queries += [query(request, at, gold, False, own) for request in requests]
                steps = sorted(
                    {
                        draw_step(rng, server, tool)
                        for _ in range(rng.choice([1, 2]) + min(len(tool.steps) // 4 * 2, 2))
                    }
                )
                batch.queries += [query(step, at, gold, True, own) for step in steps]
            for absent in server.absent:
                prefix = split_step(absent["step"])[0]
                if not shown[at] and server.product not in ("", prefix):
                    continue
                for key in ("step", "request"):
                    if key in absent and rng.random() < 0.7:
                        batch.queries.append(query(absent[key], at, -1, key == "step", self.brands(prefix)))
            golds = {tool.name: gold for gold, tool in enumerate(server.tools, first)}
            for multi in rng.sample(server.multi, (len(server.multi) + 1) // 2):
                batch.tagged.append(Text(multi.request, intent=0, starts=part_starts(multi)))
                for span, name in zip(multi.spans, multi.labels, strict=True):
                    if name in golds:
                        batch.queries.append(replace(query(span, at, golds[name], False, own), intent=None))
        batch.tagged += self.tagged([text.text for text in batch.queries if text.intent == 0])
        return batch

    def tagged(self, requests: list[str]) -> list[Text]:
        rng = self.rng
        texts = [join(rng, *rng.choices(requests, k=2)) for _ in range(2)]
        for row in rng.sample(self.corpus.no_tool, 14):
            texts.append(Text(row["request"], intent=INTENTS.index(row["kind"])))
        for multi in rng.sample(self.corpus.multi, 7):
            brands = self.brands(*(split_step(step)[0] for step in multi.labels))
            texts.append(Text(multi.request, intent=0, brands=brands, starts=part_starts(multi)))
        return texts
