"""Trains the front door's local classifier, models/frontdoor.safetensors, on the retrieval encoder's states.

Two parts, which src/frontdoor/weights.c applies:

- The Reader gives the probability of each default preset, and of a question about internal data.
- The Matcher shares out the part that needs no workspace among `general`, `research` and the sources.

The Matcher is fitted to the Reader's out-of-fold answers, since those are what it will meet. The figures that
this prints are cross-validated, with related requests kept in one fold.
"""

import argparse
import hashlib
import json
import random
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import torch
from encoder import WIDTH, Encoder
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "training/data"
ADAPTER = ROOT / "models/retrieval.safetensors"
OUTPUT = ROOT / "models/frontdoor.safetensors"

LABELS = ["general", "coding", "review", "research", "explore", "data"]
GENERAL, CODING, REVIEW, RESEARCH, EXPLORE, DATA_LABEL = range(len(LABELS))
SEED, FOLDS, TOKENS = 0, 5, 96
MEMBERS, HIDDEN = 2, 128  # Readers that are averaged, and the units of each
FIRST_TOPIC_ROW, TOPIC_SIZE = 995, 6  # requests.jsonl ends with one request of each label on each topic
PROBE = "which of our services had the most incidents last month?"
OPENERS = ["", "", "", "hey, ", "quick one: ", "hi team, ", "ok so ", "when you get a sec, ", "urgent: "]
CLOSERS = ["", "", "", " thanks", " pls", ". need it before standup", " - asking for the team", " thx!"]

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
    source: int | None = None  # the one that answers it or, for `research`, that it only resembles


def read_rows(path: Path) -> list[dict]:  # type: ignore[type-arg]
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def load() -> tuple[list[Example], list[str], list[str]]:
    """The examples, and each source's name and head."""
    examples, names, heads = [], [], []
    for path in sorted((DATA / "presets").glob("*.jsonl")):
        for number, row in enumerate(read_rows(path)):
            if "server" in row:
                for key, label in (("requests", DATA_LABEL), ("outside", RESEARCH)):
                    examples += [
                        Example(r, label, len(names) % FOLDS, path.stem, len(names)) for r in row[key]
                    ]
                names.append(row["server"])
                heads.append(" ".join(row["head"].split())[:280])
                continue
            topical = path.stem == "requests" and number >= FIRST_TOPIC_ROW
            group = (number - FIRST_TOPIC_ROW) // TOPIC_SIZE if topical else number
            examples.append(Example(row["request"], LABELS.index(row["label"]), group % FOLDS, path.stem))
    chat = [row["request"] for row in read_rows(DATA / "intents/no-tool.jsonl") if "chat" in row.values()]
    examples += [Example(request, GENERAL, number % FOLDS, "chat") for number, request in enumerate(chat)]
    return examples, names, heads


def restyle(request: str, rng: random.Random) -> str:
    """The same request as someone else might type it, so that punctuation and manners decide nothing."""
    bare = request.rstrip(".?!")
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


def train_reader(inputs: Inputs, labels: Tensor, chosen: Tensor, grams: int, epochs: int = 5) -> Reader:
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


def mentions(request: str, name: str) -> bool:
    request, name = (" ".join(re.findall(r"[^\W_]+", text.lower())) for text in (request, name))
    return f" {name} " in f" {request} "


class Pairs:
    """How each request compares with each source's text, token by token."""

    def __init__(self, requests: list[Text], sources: list[Text], names: list[str], centre: Tensor) -> None:
        def centred(states: Tensor) -> Tensor:
            return functional.normalize(states - centre, dim=-1)

        theirs = pad_sequence([centred(source.states[1:-1]) for source in sources], True)
        ids = pad_sequence([torch.tensor(source.ids[1:-1]) for source in sources], True)
        self.units = pad_sequence([centred(r.states[1:-1]) for r in requests], True)
        self.mask = self.units.abs().sum(-1) > 0
        # [requests, tokens, sources]: the nearest token of the source, and whether it has the very same one
        self.nearest = pad_sequence(
            [(theirs @ centred(r.states[1:-1]).T).amax(1).T.relu() for r in requests], True
        )
        self.same = pad_sequence(
            [(torch.tensor(r.ids[1:-1])[:, None, None] == ids).any(-1) for r in requests], True
        )
        ours, others = (
            torch.stack([centred(t.states.mean(0)) for t in side]) for side in (requests, sources)
        )
        self.cosine = ours @ others.T
        self.named = torch.tensor([[mentions(r.text, name) for name in names] * 2 for r in requests])


class Matcher(nn.Module):
    """Logits of `general`, `research` and each source."""

    def __init__(self) -> None:
        super().__init__()
        self.focus = nn.Parameter(torch.zeros(WIDTH))  # which of a request's tokens carry its topic
        self.match = nn.Parameter(torch.tensor([5.0, 5.0, 1.0, 1.0]))  # cosine, nearest, same, named
        self.prior = nn.Parameter(torch.tensor([0.0, 0.0, 1.0]))  # of log P(general), P(research), P(data)
        self.bias = nn.Parameter(torch.tensor([-4.0, -4.0]))  # with a head, and without

    def forward(self, pairs: Pairs, rows: Tensor, shares: Tensor, listed: Tensor) -> Tensor:
        """`shares` are of general, research and data. `listed` is [rows, sources with heads, then without]."""
        focus = (pairs.units[rows] @ self.focus).masked_fill(~pairs.mask[rows], -1e4).softmax(1)[..., None]
        nearest, same = ((focus * part[rows]).sum(1) for part in (pairs.nearest, pairs.same))
        features = torch.stack([pairs.cosine[rows], nearest, same, pairs.named[rows].float()], -1)
        bias = self.bias.repeat_interleave(listed.shape[1] // 2)
        sources = features @ self.match + (shares.log() @ self.prior)[:, None] + bias
        presets = torch.stack([shares[:, 0] + shares[:, 2], shares[:, 1]], 1).log()
        return torch.cat([presets, sources.masked_fill(~listed, -1e4)], 1)


def draw_lists(examples: list[Example], rivals: Tensor, rng: random.Random) -> tuple[Tensor, Tensor]:
    """A source list for each example, and the Matcher's right answer to it."""
    count = len(rivals)
    listed, answers = torch.zeros(len(examples), 2 * count, dtype=torch.bool), []
    for row, example in enumerate(examples):
        own = example.source
        others = [
            s for s in rng.sample(range(count), rng.randint(1, 11)) if own is None or not rivals[own, s]
        ]
        listed[row, [s + count * (rng.random() < 0.1) for s in others]] = True
        answer = int(example.label == RESEARCH)
        if own is not None and rng.random() < 0.9:
            column = own + count * (rng.random() < 0.05)
            listed[row, column] = True
            answer = 2 + column if example.label == DATA_LABEL else answer
        answers.append(answer)
    return listed, torch.tensor(answers)


def train_matcher(
    pairs: Pairs, examples: list[Example], shares: Tensor, rivals: Tensor, rows: Tensor
) -> Matcher:
    matcher, rng = Matcher(), random.Random(SEED)
    optimiser = torch.optim.Adam(matcher.parameters(), 0.05)
    for _ in range(12):
        for part in rows[torch.randperm(len(rows))].split(128):
            listed, answers = draw_lists([examples[i] for i in part.tolist()], rivals, rng)
            loss = functional.cross_entropy(matcher(pairs, part, shares[part], listed), answers)
            optimiser.zero_grad()
            (loss + 5e-4 * matcher.focus.square().sum()).backward()
            optimiser.step()
    return matcher


def report_reader(examples: list[Example], chances: Tensor) -> None:
    wanted = torch.tensor([GENERAL if e.label == DATA_LABEL else e.label for e in examples])
    merged = chances[:, :DATA_LABEL].clone()
    merged[:, GENERAL] += chances[:, DATA_LABEL]
    for origin in sorted({e.origin for e in examples}):
        rows = torch.tensor([e.origin == origin for e in examples])
        print(f"{origin}: {(merged.argmax(1) == wanted)[rows].float().mean():.3f} of {int(rows.sum())}")
    for lead in (0, 0.2, 0.4, 0.6, 0.8):
        got = (merged - lead * (torch.arange(DATA_LABEL) == CODING)).argmax(1)
        print(
            f"writing needs a lead of {lead}: {(got == wanted).float().mean():.3f} right,",
            f"{(got == CODING)[wanted == CODING].float().mean():.3f} of changes found,",
            f"{int((got == CODING)[wanted != CODING].sum())} of {int((wanted != CODING).sum())} others sent there",
        )


def report_matcher(odds: Tensor, answers: Tensor) -> None:
    """As src/frontdoor/classifier.c decides, when every source's receiver is `general`."""
    sourced = odds[:, 2:].sum(1)
    got = torch.where(sourced > odds[:, 0], 2 + odds[:, 2:].argmax(1), 0)
    got = torch.where(odds[:, 1] > odds[:, 0] + sourced, 1, got)
    for name, rows in (("general", answers == 0), ("research", answers == 1), ("a source", answers > 1)):
        print(f"with sources, {name}: {(got == answers)[rows].float().mean():.3f} of {int(rows.sum())}")


def fit_readers(examples: list[Example], texts: list[Text]) -> tuple[dict[str, Tensor], Tensor]:
    """The tensors, and each example's out-of-fold probabilities. `texts` has the restyled ones last."""
    counts = Counter(gram for text in texts[: len(examples)] for gram in set(text.grams))
    grams = sorted(gram for gram, count in counts.items() if count > 1)
    inputs = Inputs(texts, {gram: row + 1 for row, gram in enumerate(grams)})
    labels, folds = torch.tensor([(e.label, e.fold) for e in examples] * 2).T
    chances = torch.zeros(len(examples), len(LABELS))
    for fold in range(FOLDS):
        reader = train_reader(inputs, labels, (folds != fold).nonzero()[:, 0], len(grams))
        unseen = (folds[: len(examples)] == fold).nonzero()[:, 0]
        chances[unseen] = reader(inputs.batch(unseen)).softmax(1).detach()
    report_reader(examples, chances)
    readers = [train_reader(inputs, labels, torch.arange(len(labels)), len(grams)) for _ in range(MEMBERS)]
    return reader_tensors(readers, grams), chances


def fit_matcher(
    examples: list[Example], texts: list[Text], chances: Tensor, sources: list[Text], names: list[str]
) -> dict[str, Tensor]:
    # A data question that is not tied to a source might be answered by any, so it teaches nothing here.
    kept = [i for i, e in enumerate(examples) if e.source is not None or e.label in (GENERAL, RESEARCH)]
    examples, requests = [examples[i] for i in kept], [texts[i] for i in kept]
    shares = functional.normalize(chances[kept][:, [GENERAL, RESEARCH, DATA_LABEL]], p=1, dim=1)
    centre = torch.stack(
        [t.states.mean(0) for t, e in zip(requests, examples, strict=True) if e.source is not None]
    ).mean(0)
    pairs = Pairs(requests, sources, names, centre)
    # Two of these sources often hold the same data, and then either would be a right answer.
    heads = torch.stack([source.vector for source in sources[: len(names)]])
    rivals = heads @ heads.T >= (heads @ heads.T).quantile(0.85, dim=1, keepdim=True)

    unseen = torch.tensor([e.fold < 2 for e in examples])
    rows = unseen.nonzero()[:, 0].repeat(3)
    listed, answers = draw_lists([examples[i] for i in rows.tolist()], rivals, random.Random(SEED))
    trial = train_matcher(pairs, examples, shares, rivals, (~unseen).nonzero()[:, 0])
    report_matcher(trial(pairs, rows, shares[rows], listed).softmax(1), answers)

    matcher = train_matcher(pairs, examples, shares, rivals, torch.arange(len(examples)))
    return {"centre": centre, **{f"source.{name}": value for name, value in matcher.state_dict().items()}}


def resemblance(requests: list[Text], heads: list[Text]) -> Tensor:
    """The cosines that unrelated text seldom reaches, with a description and with an example request.

    A preset that the Reader does not know is judged against these. Heads stand in for descriptions.
    """
    ours, theirs = (torch.stack([text.vector for text in side]) for side in (requests, heads))
    return torch.stack([(ours @ theirs.T).quantile(0.99), (ours[::2] @ ours[1::2].T).quantile(0.995)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--catalog", type=Path, help="unused; train.py gives it to every script")
    parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(SEED)
    rng = random.Random(SEED)
    examples, names, heads = load()
    encoder = Encoder().restore(ADAPTER)
    texts = encode(encoder, [e.request for e in examples] + [restyle(e.request, rng) for e in examples])
    sources = encode(encoder, [f"{name}: {head}" for name, head in zip(names, heads, strict=True)] + names)

    tensors, chances = fit_readers(examples, texts)
    tensors |= fit_matcher(examples, texts, chances, sources, names)
    tensors["resemblance"] = resemblance(texts[: len(examples)], sources[: len(names)])
    tensors["probe"] = encode(encoder, [PROBE])[0].vector
    print({name: value.tolist() for name, value in tensors.items() if value.numel() < 5})
    # Token ids need single precision. The hash is base/hash.h's, and a test compares it with the adapter's.
    stored = {name: (v if name == "grams" else v.half()).detach().contiguous() for name, v in tensors.items()}
    adapter = hashlib.blake2b(ADAPTER.read_bytes(), digest_size=16).hexdigest()
    save_file(stored, OUTPUT, {"adapter": adapter, "probe": PROBE})


if __name__ == "__main__":
    main()
