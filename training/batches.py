"""Training batches: a few servers' tools, texts that they do or do not serve, and texts to tag."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import mess
import torch
from corpus import Corpus, Multi, Server, Tool, split_step
from texts import views
from torch import Tensor

from encoder import Encoder

TOOLS_A_BATCH = 30
TWIN_COSINE = 0.68  # other servers' tools this close may do the same job, so they are no negatives
INTENTS = ["tool", "chat", "vague"]
NEXT, EARLIER = 1, 2  # a part that runs after, or before, the one written ahead of it
JOINS = [" and ", ", then ", " and then ", ". Also, ", ", and ", ". ", "; ", ". After that, ", ", "]
STEP_JOINS = [" and ", " and ", " and then ", ", then ", " then ", " + "]
REVERSED_JOINS = [", but first ", " after you ", ". Before that, ", " once you "]


@dataclass
class Text:
    text: str
    gold: int | None = None  # the tool that serves it; -1 for none; None if it is only tagged
    rivals: list[bool] = field(default_factory=list)  # the batch's tools that surely do not serve it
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


def draw_body(rng: random.Random, server: Server, tool: Tool, request: str) -> str:
    """A step less its prefix. Phrasings past the third were written to avoid the tool's words, and count
    double. Hosts also hit on a tool's own name, guess at one, or leave the request's values in."""
    draw = rng.random()
    if not tool.steps or (server.product and draw < 0.1):
        return mess.name_step(rng, tool, server.product)
    body = split_step(rng.choices(tool.steps, [1 + (at >= 3) for at in range(len(tool.steps))])[0])[1]
    if draw > 0.8:
        return mess.with_values(rng, body, request, server.product)
    return mess.clipped(rng, body) if draw > 0.68 else body


def roughen(rng: random.Random, server: Server, tool: Tool) -> Tool:
    """Real descriptions are often missing, or go on to speak of other tools."""
    draw = rng.random()
    if draw < 0.05 and server.product:
        return replace(tool, description="")
    if draw > 0.88:
        others = [other.description for other in rng.choices(server.tools, k=2)]
        return replace(tool, description=" ".join([tool.description, *others]))
    return tool


def restated(rng: random.Random, server: Server, tool: Tool) -> tuple[Tool, str]:
    """A tool with no written steps, and one for it. Its name and its description say one thing in two ways,
    so a step made of the description is matched against the rest."""
    step = mess.description_step(tool, server.product)
    if step and rng.random() < 0.5:
        return replace(tool, description=tool.description.partition(". ")[2]), step
    return tool, mess.name_step(rng, tool, server.product)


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
    texts = [
        ". ".join(tool.steps[1:] or tool.steps) or views(server.product, tool).name.split(": ")[-1]
        for server in servers
        for tool in server.tools
    ]
    return list(encoder.embed(texts).split([len(server.tools) for server in servers]))


@dataclass
class Guise:
    """How one server appears in one batch."""

    server: Server
    product: str  # at times another's, so that the tagger learns from where a name stands
    service: str  # in its tools' texts
    prefixes: list[str]  # of steps: the product, its category, none, its id, a rival that the host guessed

    def dress(self, text: str) -> str:
        if self.product == self.server.product:
            return text
        return re.sub(rf"\b{re.escape(self.server.product)}\b", self.product, text, flags=re.IGNORECASE)

    def step(self, rng: random.Random, body: str) -> str:
        prefix = rng.choices(self.prefixes, [40, 15, 20, 13, 12])[0]
        return f"{prefix}: {body}" if prefix else body


class Sampler:
    """A batch depends only on its group and its seeds, so a run that resumes sees the same ones."""

    def __init__(self, corpus: Corpus, stock: Encoder) -> None:
        self.corpus, self.servers = corpus, corpus.servers + corpus.unlabelled
        self.meanings = tool_meanings(stock, self.servers)
        written = self.meanings[: len(corpus.servers)]
        centres = torch.nn.functional.normalize(torch.stack([m.mean(0) for m in written]), dim=-1)
        self.closeness = (centres @ centres.T).tolist()
        self.names = sorted({server.product for server in corpus.unlabelled})
        self.categories = {""} | {
            prefix
            for server in corpus.servers
            for tool in server.tools
            for prefix in [split_step(step)[0] for step in tool.steps[1:2]]
            if prefix != server.product
        }

    def plan(self, rng: random.Random, epochs: int) -> list[tuple[int, list[int]]]:
        """Each batch's epoch and servers, often two rivals together. An unlabelled one comes only once."""
        count = len(self.corpus.servers)
        plan = [(epoch, group) for epoch in range(epochs) for group in self.groups(rng, count)]
        for at, index in enumerate(rng.sample(range(count, len(self.servers)), len(self.servers) - count)):
            if at < len(plan):
                plan[at][1].append(index)
        return plan

    def groups(self, rng: random.Random, count: int) -> Iterator[list[int]]:
        left = rng.sample(range(count), count)
        while left:
            group = [left.pop()]
            if left and rng.random() < 0.5:
                group.append(max(left, key=self.closeness[group[0]].__getitem__))
                left.remove(group[1])
            while left and sum(len(self.meanings[index]) for index in group) < TOOLS_A_BATCH:
                group.append(left.pop())
            yield group

    def brands(self, *prefixes: str) -> list[str]:
        return [prefix for prefix in prefixes if prefix not in self.categories]

    def rival(self, rng: random.Random, index: int) -> str:
        """A product of the same kind."""
        if index >= len(self.closeness):
            return self.servers[index].product
        nearest = sorted(range(len(self.closeness)), key=lambda other: -self.closeness[index][other])[1:5]
        return self.servers[rng.choice(nearest)].product

    def guise(self, rng: random.Random, index: int) -> Guise:
        server = self.servers[index]
        if not server.product:
            return Guise(server, "", rng.choice([server.name, ""]), [""] * 5)
        renamed = server.tools[0].steps and self.brands(server.product) and rng.random() < 0.1
        product = rng.choice(self.names) if renamed else server.product
        nickname = mess.nickname(rng, product, server.category)
        services = [product if renamed else server.name, f"{nickname} {product}", nickname, ""]
        service = rng.choices(services, [60, 25, 10, 5])[0]
        as_id = nickname if service in services[1:3] else product
        return Guise(server, product, service, [product, server.category, "", as_id, self.rival(rng, index)])

    def with_own_names(self, rng: random.Random, request: str, known: str) -> str:
        """People's names for their own things look as strange as any product's."""
        values = [value for value in mess.values_of(request, known) if not re.search(r'[\d@/."]', value)]
        if not values or rng.random() > 0.25:
            return request
        return request.replace(rng.choice(values), mess.invented_word(rng, self.names))

    def batch(self, group: list[int], epoch: int, rng: random.Random) -> Batch:
        guises = [self.guise(rng, index) for index in group]
        owners = [at for at, guise in enumerate(guises) for _ in guise.server.tools]
        meanings = torch.cat([self.meanings[index] for index in group])
        twins = (meanings @ meanings.T > TWIN_COSINE).tolist()
        batch = Batch([], [], [], [])

        def query(text: str, at: int, gold: int, is_step: bool) -> Text:
            """Which service is meant is for the judge to weigh, so a twin elsewhere is never a rival."""
            guise = guises[at]
            rivals = [owner == at or (gold >= 0 and not twins[gold][t]) for t, owner in enumerate(owners)]
            brands = self.brands(guise.product, guise.prefixes[-1]) if guise.product or is_step else None
            text = guise.dress(text)
            return Text(
                guise.step(rng, text) if is_step else text, gold, rivals, None if is_step else 0, brands, {}
            )

        for at, guise in enumerate(guises):
            server, first = guise.server, len(batch.tools)
            for gold, tool in enumerate(server.tools, first):
                if tool.requests:
                    requests = deal(tool, epoch)
                    count = rng.choice([1, 2]) + min(len(tool.steps) // 4 * 2, 2) if tool.steps else 0
                    bodies = {draw_body(rng, server, tool, rng.choice(tool.requests)) for _ in range(count)}
                    tool = roughen(rng, server, tool)
                else:
                    tool, body = restated(rng, server, tool)
                    requests, bodies = [], {body}
                known = f"{server.product} {tool.name} {tool.description}"
                dressed = replace(
                    tool, name=guise.dress(tool.name), description=guise.dress(tool.description)
                )
                texts = views(guise.service, dressed)
                batch.tools.append(Text(texts.description, brands=self.brands(guise.product) or None))
                batch.short_views.append(rng.choice([texts.name, texts.name, texts.parameters]))
                batch.queries += [
                    query(self.with_own_names(rng, r, known), at, gold, False) for r in requests
                ]
                batch.queries += [query(body, at, gold, True) for body in sorted(bodies)]
            for absent in server.absent:
                prefix, body = split_step(absent["step"])
                # What another product is asked for, this one may well be able to do.
                if server.product not in ("", prefix) and absent.get("kind") != "no-action":
                    if "request" in absent:
                        batch.tagged.append(Text(absent["request"], intent=0, brands=self.brands(prefix)))
                    continue
                if rng.random() < 0.8:
                    batch.queries.append(query(body, at, -1, True))
                if "request" in absent and rng.random() < 0.7:
                    batch.queries.append(query(absent["request"], at, -1, False))
            golds = {tool.name: gold for gold, tool in enumerate(server.tools, first)}
            for multi in rng.sample(server.multi, (len(server.multi) + 1) // 2):
                batch.tagged.append(Text(multi.request, intent=0, starts=part_starts(multi)))
                for span, name in zip(multi.spans, multi.labels, strict=True):
                    if name in golds:
                        batch.queries.append(replace(query(span, at, golds[name], False), intent=None))
        batch.tagged += self.tagged(rng, batch.queries)
        return batch

    def tagged(self, rng: random.Random, queries: list[Text]) -> list[Text]:
        requests = [text.text for text in queries if text.intent == 0]
        texts = [join(rng, *rng.choices(requests, k=2)) for _ in range(2)]
        for row in rng.sample(self.corpus.no_tool, 14):
            texts.append(Text(row["request"], intent=INTENTS.index(row["kind"])))
        multis = rng.sample(self.corpus.multi, 10)
        for multi in multis[:7]:
            brands = self.brands(*(split_step(step)[0] for step in multi.labels))
            texts.append(Text(multi.request, intent=0, brands=brands, starts=part_starts(multi)))
        for multi in multis[7:]:
            if len(multi.labels) > 1:  # two actions in one step
                head = rng.choice([multi.labels[0], split_step(multi.labels[0])[1]]) + rng.choice(STEP_JOINS)
                texts.append(Text(head + split_step(multi.labels[1])[1], starts={len(head): NEXT}))
        return texts


def deal(tool: Tool, epoch: int) -> list[str]:
    """A tool's requests in turn, so that few epochs still show them all."""
    deck = random.Random(tool.name).sample(tool.requests, len(tool.requests))
    count = 2 + (len(deck) > 5) + (len(deck) > 50)
    return [deck[at % len(deck)] for at in range(epoch * count, (epoch + 1) * count)]
