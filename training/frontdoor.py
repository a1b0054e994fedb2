"""Trains the front door's local classifier, models/frontdoor.safetensors, on the retrieval encoder's states.

Two parts, which src/frontdoor/classifier_weights.c applies:

- The Reader gives the probability of each default preset, and of a question about internal data.
- The Matcher shares out the part that needs no workspace among `general`, `research` and the sources.

The Matcher is fitted to the Reader's out-of-fold answers, since those are what it will meet. The figures that
this prints are cross-validated, with related requests kept in one fold.
"""

import hashlib
import json
import random
import re
from collections import Counter, defaultdict
from collections.abc import Container
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from encoder import WIDTH, Encoder

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "training/data"
ADAPTER = ROOT / "models/retrieval.safetensors"
OUTPUT = ROOT / "models/frontdoor.safetensors"

LABELS = ["general", "coding", "review", "research", "explore", "data"]
GENERAL, CODING, REVIEW, RESEARCH, EXPLORE, DATA_LABEL = range(len(LABELS))
SEED, FOLDS, TOKENS = 0, 5, 96
MEMBERS, HIDDEN = 2, 128  # Readers that are averaged, and the units of each
FIRST_TOPIC_ROW, TOPIC_SIZE = 995, 6  # requests.jsonl ends with one request of each label on each topic
TOPIC_WIDTH = 128
PROBE = "which of our services had the most incidents last month?"
OPENERS = ["", "", "", "hey, ", "quick one: ", "hi team, ", "ok so ", "when you get a sec, ", "urgent: "]
CLOSERS = ["", "", "", " thanks", " pls", ". need it before standup", " - asking for the team", " thx!"]
BY_NAME = ["ask {name}: {request}", "{request} (check {name})", "according to {name}, {request}"]

Gram = tuple[int, int]


@dataclass
class Text:
    text: str
    ids: list[int]
    states: Tensor  # [tokens, WIDTH], with [CLS] and [SEP]

    @property
    def vector(self) -> Tensor:
        return functional.normalize(self.states.sum(0), dim=0)

    @property
    def grams(self) -> list[Gram]:
        """Each token, as a pair with 0, and each pair of neighbours."""
        return [(token, 0) for token in self.ids[1:-1]] + list(pairwise(self.ids))


@dataclass
class Example:
    request: str
    label: int
    fold: int
    origin: str
    source: int | None = None  # the one that it was written for
    answered: bool = False  # by that source, which it otherwise only resembles

    @property
    def settled(self) -> bool:
        """Without its source, a question about public data may need the web or only common knowledge."""
        return not (self.answered and self.label == RESEARCH)


@dataclass
class Source:
    name: str
    head: str
    public: bool  # it serves the outside world's data


def read_rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def source_examples(row: dict[str, Any], number: int, origin: str) -> list[Example]:
    rng, label = random.Random(row["head"]), RESEARCH if row.get("public") else DATA_LABEL
    by_name = rng.choice(BY_NAME).format(name=row["server"], request=rng.choice(row["requests"]))
    return [Example(r, label, number % FOLDS, origin, number, True) for r in [*row["requests"], by_name]] + [
        Example(r, RESEARCH, number % FOLDS, origin, number) for r in row["outside"]
    ]


def load() -> tuple[list[Example], list[Source]]:
    examples: list[Example] = []
    sources: list[Source] = []
    for path in sorted((DATA / "presets").glob("*.jsonl")):
        for number, row in enumerate(read_rows(path)):
            if "server" in row:
                examples += source_examples(row, len(sources), path.stem)
                sources.append(
                    Source(row["server"], " ".join(row["head"].split())[:280], row.get("public", False))
                )
                continue
            topical = path.stem == "requests" and number >= FIRST_TOPIC_ROW
            group = (number - FIRST_TOPIC_ROW) // TOPIC_SIZE if topical else number
            examples.append(Example(row["request"], LABELS.index(row["label"]), group % FOLDS, path.stem))
    chat = [row["request"] for row in read_rows(DATA / "intents/no-tool.jsonl") if row["kind"] == "chat"]
    examples += [Example(request, GENERAL, number % FOLDS, "chat") for number, request in enumerate(chat)]
    return examples, sources


def restyle(request: str) -> str:
    """The same request as someone else might type it, so that punctuation and manners decide nothing."""
    rng, bare = random.Random(request), request.rstrip(".?!")
    asks = re.match(r"(wh|how|is |are |do|did |can |could |has |any )", bare.lower())
    ending = rng.choice(CLOSERS) or ("" if bare != request else "?" if asks else ".")
    return rng.choice(OPENERS) + bare + ending


@torch.no_grad()
def encode(encoder: Encoder, texts: list[str]) -> list[Text]:
    result = []
    for at in range(0, len(texts), 256):
        tokens = encoder.tokenize(texts[at : at + 256], TOKENS)
        for text, each, states in zip(texts[at:], tokens, encoder(tokens).states, strict=False):
            result.append(Text(text, each.ids, states[: len(each.ids)].clone()))
    return result


@dataclass
class Batch:
    units: Tensor  # [texts, tokens, WIDTH]: each state at unit length
    mask: Tensor  # [texts, tokens, 1]
    vectors: Tensor
    grams: Tensor  # [texts, grams]: a row of the table of words; 0 if it has none
    gram_scale: Tensor  # [texts, 1]


class Inputs:
    """The Reader's view of some texts, prepared once."""

    def __init__(self, texts: list[Text], rows: dict[Gram, int]) -> None:
        self.units = [functional.normalize(text.states, dim=-1) for text in texts]
        self.vectors = torch.stack([text.vector for text in texts])
        self.grams = [torch.tensor([rows.get(gram, 0) for gram in text.grams]) for text in texts]
        self.lengths = torch.tensor([len(text.ids) for text in texts])

    def batch(self, chosen: Tensor) -> Batch:
        units, grams = (
            pad_sequence([part[i] for i in chosen.tolist()], True) for part in (self.units, self.grams)
        )
        lengths = self.lengths[chosen, None]
        mask = (torch.arange(units.shape[1]) < lengths)[..., None]
        return Batch(units, mask, self.vectors[chosen], grams, (2 * lengths - 3) ** -0.5)


class Reader(nn.Module):
    """A layer on each token, pooled by maximum and by mean, plus linear terms in the vector and the words.

    The token layer lets one word ("our", "fix") decide, which the mean of the states dilutes: it is worth
    three points over the linear terms alone. The scales only set how fast each part learns.
    """

    TOKEN_SCALE, VECTOR_SCALE, WORD_SCALE = 10, 5, 8

    def __init__(self, grams: int) -> None:
        super().__init__()
        self.token = nn.Linear(WIDTH, HIDDEN)
        self.peak, self.mean = (nn.Linear(HIDDEN, len(LABELS), bias=False) for _ in range(2))
        self.vector = nn.Linear(WIDTH, len(LABELS))
        self.words = nn.Embedding.from_pretrained(torch.zeros(grams + 1, len(LABELS)), False, padding_idx=0)

    def drop(self, x: Tensor, rate: float) -> Tensor:
        return functional.dropout(x, rate, self.training)

    def forward(self, batch: Batch) -> Tensor:
        scales = self.drop(torch.full((len(batch.units), 1, WIDTH), float(self.TOKEN_SCALE)), 0.2)
        hidden = self.token(batch.units * scales).relu() * batch.mask
        return (
            self.peak(self.drop(hidden.amax(1), 0.3))
            + self.mean(self.drop(hidden.sum(1) / batch.mask.sum(1), 0.3))
            + self.vector(self.drop(batch.vectors, 0.2) * self.VECTOR_SCALE)
            + self.drop(self.words(batch.grams), 0.2).sum(1) * batch.gram_scale * self.WORD_SCALE
        )


def train_reader(inputs: Inputs, labels: Tensor, chosen: Tensor, grams: int, epochs: int = 4) -> Reader:
    reader = Reader(grams)
    optimiser = torch.optim.AdamW(reader.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, epochs * len(chosen.split(64)))
    for _ in range(epochs):
        batches = chosen[(inputs.lengths[chosen] + 8 * torch.rand(len(chosen))).argsort()].split(64)
        for index in torch.randperm(len(batches)):
            optimiser.zero_grad()
            logits = reader(inputs.batch(batches[index]))
            functional.cross_entropy(logits, labels[batches[index]], label_smoothing=0.03).backward()
            optimiser.step()
            schedule.step()
    return reader.eval()


def reader_tensors(readers: list[Reader], grams: list[Gram]) -> dict[str, Tensor]:
    """The average of the Readers as one wider Reader, with its scales folded in and inputs as rows."""
    return {
        "token.weight": torch.cat([r.token.weight for r in readers]).T * Reader.TOKEN_SCALE,
        "token.bias": torch.cat([r.token.bias for r in readers]),
        "peak": torch.cat([r.peak.weight.T for r in readers]) / len(readers),
        "mean": torch.cat([r.mean.weight.T for r in readers]) / len(readers),
        "vector": torch.stack([r.vector.weight.T for r in readers]).mean(0) * Reader.VECTOR_SCALE,
        "bias": torch.stack([r.vector.bias for r in readers]).mean(0),
        "words": torch.stack([r.words.weight[1:] for r in readers]).mean(0) * Reader.WORD_SCALE,
        "grams": torch.tensor(grams, dtype=torch.float32),
    }


def spaced(text: str) -> str:
    return " " + " ".join(re.findall(r"[^\W_]+", text.lower())) + " "


class Pairs:
    """How each request compares with each source's text, token by token. Sources come with their heads, and
    then again by name alone."""

    def __init__(
        self, requests: list[Text], texts: list[Text], sources: list[Source], centre: Tensor
    ) -> None:
        self.requests, self.sources = (
            [functional.normalize(text.states[1:-1] - centre, dim=-1) for text in side]
            for side in (requests, texts)
        )
        theirs = pad_sequence(self.sources, True)
        headed = len(sources)
        parts = [theirs[:headed], theirs[headed:, : max(map(len, self.sources[headed:]))].contiguous()]
        # For each request, [tokens, sources]: the cosine with the source's nearest token.
        self.nearest = [torch.cat([(p @ ours.T).amax(1) for p in parts]).T.relu() for ours in self.requests]
        self.theirs = theirs
        self.vectors = torch.stack([text.vector for text in texts])
        names = [spaced(source.name) for source in sources]
        self.named = torch.tensor(
            [[name in words for name in names] * 2 for words in (spaced(r.text) for r in requests)]
        )
        self.public = torch.tensor([source.public for source in sources] * 2).float()


def attend(units: Tensor, focus: Tensor) -> Tensor:
    """[texts, 1, tokens]: weights that sum to 1. Padding is all zeros, and gets none."""
    return (units @ focus).masked_fill(units[..., 0] == 0, -1e4).softmax(1)[:, None]


class Matcher(nn.Module):
    """Logits of `general`, `research` and each source."""

    def __init__(self, directions: Tensor) -> None:
        super().__init__()
        self.focus = nn.Parameter(
            torch.zeros(2, WIDTH)
        )  # which tokens carry the topic: a request's, a head's
        self.topic = nn.Parameter(directions.clone())  # [TOPIC_WIDTH, WIDTH]: what tells sources apart
        self.match = nn.Parameter(torch.tensor([8.0, 6.0, 1.0]))  # of topics, nearest tokens, being named
        self.public = nn.Linear(WIDTH, 1)  # whether a head speaks of the outside world
        # For an internal source and a public one: of the logs of the three shares, 1, and having no head.
        self.prior = nn.Parameter(torch.tensor([[0.0, 0.0, 1.0, -4.0, 0.0], [0.0, 0.5, 0.0, -5.0, 0.0]]))

    def topics(self, weights: Tensor, units: Tensor) -> Tensor:
        pooled = functional.dropout((weights @ units)[:, 0], 0.3, self.training)
        return functional.normalize(pooled @ self.topic.T, dim=-1)

    def publicness(self, pairs: Pairs) -> Tensor:
        return self.public(pairs.vectors)[:, 0]

    def forward(self, pairs: Pairs, rows: Tensor, shares: Tensor) -> Tensor:
        """`shares` are of general, research and data."""
        units, nearest = (
            pad_sequence([part[i] for i in rows.tolist()], True) for part in (pairs.requests, pairs.nearest)
        )
        weights = attend(units, self.focus[0])
        cosines = (
            self.topics(weights, units) @ self.topics(attend(pairs.theirs, self.focus[1]), pairs.theirs).T
        )
        match = torch.stack([cosines, (weights @ nearest)[:, 0], pairs.named[rows].float()], -1) @ self.match
        public = self.publicness(pairs).sigmoid().detach()
        prior = torch.stack([1 - public, public], 1) @ self.prior
        headless = torch.arange(len(prior)) >= len(prior) // 2
        sources = match + shares.log() @ prior[:, :3].T + prior[:, 3] + prior[:, 4] * headless
        return torch.cat([torch.stack([shares[:, 0] + shares[:, 2], shares[:, 1]], 1).log(), sources], 1)


def draw_lists(
    examples: list[Example], rivals: Tensor, pool: list[int], rng: random.Random
) -> tuple[Tensor, Tensor]:
    """For each example, which of the Matcher's logits take part, and the right one."""
    count = len(rivals)
    listed, answers = torch.zeros(len(examples), 2 + 2 * count, dtype=torch.bool), []
    listed[:, :2] = True
    for row, example in enumerate(examples):
        own = example.source
        others = [s for s in rng.sample(pool, rng.randint(1, 11)) if own is None or not rivals[own, s]]
        listed[row, [2 + s + count * (rng.random() < 0.1) for s in others]] = True
        answer = int(example.label == RESEARCH)
        if own is not None and (rng.random() < 0.9 or not example.settled):
            column = 2 + own + count * (rng.random() < 0.05)
            listed[row, column] = True
            answer = column if example.answered else answer
        answers.append(answer)
    return listed, torch.tensor(answers)


@dataclass
class Matching:
    """What a Matcher learns from."""

    examples: list[Example]
    shares: Tensor
    pairs: Pairs
    rivals: Tensor  # [sources, sources]: so alike that either may be a right answer

    def select(self, folds: Container[int]) -> tuple[Tensor, list[int]]:
        rows = torch.tensor([row for row, example in enumerate(self.examples) if example.fold in folds])
        return rows, [source for source in range(len(self.rivals)) if source % FOLDS in folds]

    def draw(self, rows: Tensor, pool: list[int], rng: random.Random) -> tuple[Tensor, Tensor]:
        return draw_lists([self.examples[row] for row in rows.tolist()], self.rivals, pool, rng)


def learn_topics(data: Matching, folds: Container[int]) -> Matcher:
    """Which source a question is for, against all the others at once; and which sources are public."""
    rows, pool = data.select(folds)
    rows = rows[torch.tensor([data.examples[row].answered for row in rows.tolist()])]
    answers = torch.tensor([data.examples[row].source for row in rows.tolist()])
    means = [data.pairs.requests[row].mean(0) for row in rows.tolist()] + [
        data.pairs.sources[s].mean(0) for s in pool
    ] * 3
    matcher = Matcher(torch.linalg.svd(functional.normalize(torch.stack(means)), False)[2][:TOPIC_WIDTH])
    groups = [{"params": [matcher.topic], "lr": 0.002}, {"params": [matcher.focus, matcher.match]}]
    optimiser = torch.optim.Adam([*groups, {"params": matcher.public.parameters(), "lr": 0.1}], 0.05)
    for _ in range(60):
        part = torch.randperm(len(rows))[:512]
        logits = matcher(data.pairs, rows[part], torch.ones(len(part), 3))[:, 2:][:, pool]
        wanted = torch.searchsorted(torch.tensor(pool), answers[part])
        public = functional.binary_cross_entropy_with_logits(
            matcher.publicness(data.pairs)[pool], data.pairs.public[pool]
        )
        optimiser.zero_grad()
        (functional.cross_entropy(logits, wanted) + public).backward()
        optimiser.step()
    return matcher.eval().requires_grad_(False)


def learn_odds(matcher: Matcher, data: Matching, folds: Container[int]) -> None:
    """Whether any source answers. On the folds that taught the topics, it would trust them too far."""
    (rows, pool), rng = data.select(folds), random.Random(SEED)
    optimiser = torch.optim.Adam([matcher.match.requires_grad_(), matcher.prior.requires_grad_()], 0.08)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.05, 150)
    for _ in range(150):
        part = rows[torch.randperm(len(rows))[:256]]
        listed, answers = data.draw(part, pool, rng)
        optimiser.zero_grad()
        functional.cross_entropy(
            matcher(data.pairs, part, data.shares[part]).masked_fill(~listed, -1e4), answers
        ).backward()
        optimiser.step()
        schedule.step()


def report_reader(examples: list[Example], chances: Tensor) -> None:
    wanted = torch.tensor([GENERAL if e.label == DATA_LABEL else e.label for e in examples])
    merged = chances[:, :DATA_LABEL].clone()
    merged[:, GENERAL] += chances[:, DATA_LABEL]
    for origin in sorted({e.origin for e in examples}):
        rows = torch.tensor([e.origin == origin for e in examples])
        print(f"{origin}: {(merged.argmax(1) == wanted)[rows].float().mean():.3f} of {int(rows.sum())}")
    for lead in (0, 0.2, 0.3, 0.4, 0.6):
        got = (merged - lead * (torch.arange(DATA_LABEL) == CODING)).argmax(1)
        strays = (got == CODING)[wanted != CODING]
        print(
            f"writing needs a lead of {lead}: {(got == wanted).float().mean():.3f} right,",
            f"{(got == CODING)[wanted == CODING].float().mean():.3f} of changes found,",
            f"{int(strays.sum())} of {len(strays)} others sent there",
        )


def report_matcher(matcher: Matcher, data: Matching, folds: Container[int]) -> None:
    """As src/frontdoor/choice.c decides, when every source's receiver is `general`."""
    rows, pool = data.select(folds)
    listed, answers = data.draw(rows, pool, random.Random(SEED + 1))
    odds = torch.cat([matcher(data.pairs, part, data.shares[part]) for part in rows.split(256)])
    odds = odds.masked_fill(~listed, -1e4).softmax(1)
    sourced = odds[:, 2:].sum(1)
    got = torch.where(sourced > odds[:, 0], 2 + odds[:, 2:].argmax(1), 0)
    right = torch.where(odds[:, 1] > odds[:, 0] + sourced, 1, got) == answers
    results = defaultdict(list)
    for row, answer, passed in zip(rows.tolist(), answers.tolist(), right.tolist(), strict=True):
        example = data.examples[row]
        sourced_kind = "an internal source" if example.settled else "a public source"
        results[sourced_kind if answer > 1 else ["general", "research"][answer]].append(passed)
    for kind, passes in sorted(results.items()):
        print(f"among unseen sources, {kind}: {sum(passes) / len(passes):.3f} of {len(passes)}")


def fit_readers(examples: list[Example], texts: list[Text]) -> tuple[dict[str, Tensor], Tensor]:
    """The tensors, and each example's out-of-fold probabilities. `texts` has the restyled ones last."""
    counts = Counter(gram for text in texts[: len(examples)] for gram in set(text.grams))
    grams = sorted(gram for gram, count in counts.items() if count > 1)
    inputs = Inputs(texts, {gram: row + 1 for row, gram in enumerate(grams)})
    labels, folds = torch.tensor([(e.label, e.fold) for e in examples] * 2).T
    settled = torch.tensor([e.settled for e in examples] * 2)
    chances = torch.zeros(len(examples), len(LABELS))
    for fold in range(FOLDS):
        reader = train_reader(inputs, labels, (settled & (folds != fold)).nonzero()[:, 0], len(grams))
        unseen = (folds[: len(examples)] == fold).nonzero()[:, 0]
        chances[unseen] = reader(inputs.batch(unseen)).softmax(1).detach()
    report_reader([e for e in examples if e.settled], chances[settled[: len(examples)]])
    readers = [train_reader(inputs, labels, settled.nonzero()[:, 0], len(grams)) for _ in range(MEMBERS)]
    return reader_tensors(readers, grams), chances


def fit_matcher(
    examples: list[Example], texts: list[Text], chances: Tensor, sources: list[Source], heads: list[Text]
) -> dict[str, Tensor]:
    # A data question that is not tied to a source might be answered by any, so it teaches nothing here.
    kept = [i for i, e in enumerate(examples) if e.source is not None or e.label in (GENERAL, RESEARCH)]
    shares = functional.normalize(chances[kept][:, [GENERAL, RESEARCH, DATA_LABEL]], p=1, dim=1)
    centre = torch.stack([texts[i].states.mean(0) for i in kept if examples[i].answered]).mean(0)
    pairs = Pairs([texts[i] for i in kept], heads, sources, centre)
    likeness = pairs.vectors[: len(sources)] @ pairs.vectors[: len(sources)].T
    data = Matching([examples[i] for i in kept], shares, pairs, likeness >= likeness.quantile(0.9, 1, True))

    trial = learn_topics(data, (2, 3, 4))
    learn_odds(trial, data, (0, 1))
    report_matcher(trial, data, (0, 1))
    state = learn_topics(data, range(FOLDS)).state_dict() | {"match": trial.match, "prior": trial.prior}
    return {"centre": centre, **{f"source.{name}": value for name, value in state.items()}}


def resemblance(requests: list[Text], heads: list[Text]) -> Tensor:
    """The cosines that unrelated text seldom reaches, with a description and with an example request.

    A preset that the Reader does not know is judged against these. Heads stand in for descriptions.
    """
    ours, theirs = (torch.stack([text.vector for text in side]) for side in (requests, heads))
    return torch.stack([(ours @ theirs.T).quantile(0.99), (ours[::4] @ ours[1::4].T).quantile(0.995)])


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(SEED)
    examples, sources = load()
    encoder = Encoder().restore(ADAPTER)
    texts = encode(encoder, [e.request for e in examples] + [restyle(e.request) for e in examples])
    heads = encode(encoder, [f"{s.name}: {s.head}" for s in sources] + [s.name for s in sources])

    tensors, chances = fit_readers(examples, texts)
    tensors |= fit_matcher(examples, texts, chances, sources, heads)
    tensors["resemblance"] = resemblance(texts[: len(examples)], heads[: len(sources)])
    tensors["probe"] = encode(encoder, [PROBE])[0].vector
    print({name: value.tolist() for name, value in tensors.items() if value.numel() <= 10})
    # Token ids need single precision. The hash is base/hash.h's, and a test compares it with the adapter's.
    stored = {name: (v if name == "grams" else v.half()).detach().contiguous() for name, v in tensors.items()}
    adapter = hashlib.blake2b(ADAPTER.read_bytes(), digest_size=16).hexdigest()
    save_file(stored, OUTPUT, {"adapter": adapter, "probe": PROBE})


if __name__ == "__main__":
    main()
