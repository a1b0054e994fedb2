"""The Reader: what a request needs, and whether it asks for a change, or for an added preset's work."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import torch
from door_data import CODING, FOLDS, GENERAL, LABELS, OWN_DATA, TUNING, UNKNOWN, Example
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from encoder import WIDTH

HIDDEN = 96  # units of each Reader. One is trained for each fold, and they are averaged.
CHANGE, ADDED = len(LABELS), len(LABELS) + 1  # the logits of asking for a change, and for an added preset
OUTPUTS = ADDED + 1
# Each label's part of the loss, however many examples it has. The sources' questions would otherwise make
# data the guess for anything strange. Research has most, since data adds to general when a preset is chosen.
PRIOR = torch.tensor([0.12, 0.13, 0.11, 0.30, 0.11, 0.23])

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
        self.peak, self.mean = (nn.Linear(HIDDEN, OUTPUTS, bias=False) for _ in range(2))
        self.vector = nn.Linear(WIDTH, OUTPUTS)
        self.words = nn.Embedding.from_pretrained(torch.zeros(grams + 1, OUTPUTS), False, padding_idx=0)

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


def train_reader(
    inputs: Inputs, labels: Tensor, flags: Tensor, chosen: Tensor, grams: int, epochs: int = 6
) -> Reader:
    reader, counts = Reader(grams), labels[labels != UNKNOWN].bincount()
    weights = PRIOR * counts.sum() / counts
    optimiser = torch.optim.AdamW(reader.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, epochs * len(chosen.split(64)))
    for _ in range(epochs):
        batches = chosen[(inputs.lengths[chosen] + 8 * torch.rand(len(chosen))).argsort()].split(64)
        for index in torch.randperm(len(batches)):
            optimiser.zero_grad()
            rows = batches[index]
            logits = reader(inputs.batch(rows))
            needs = functional.cross_entropy(
                logits[:, :CHANGE], labels[rows], weights, reduction="sum", label_smoothing=0.03
            )
            known = flags[rows] != UNKNOWN
            flagged = functional.binary_cross_entropy_with_logits(
                logits[:, CHANGE:][known], 0.01 + 0.98 * flags[rows][known], reduction="sum"
            )
            ((needs + flagged) / len(rows)).backward()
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


def report(examples: list[Example], chances: Tensor) -> None:
    wanted = torch.tensor([GENERAL if e.need == OWN_DATA else e.need for e in examples])
    merged = chances[:, :OWN_DATA].clone()
    merged[:, GENERAL] += chances[:, OWN_DATA]
    merged, wanted = merged[wanted != UNKNOWN], wanted[wanted != UNKNOWN]
    for lead in (0, 0.4, 0.6):
        got = (merged - lead * (torch.arange(OWN_DATA) == CODING)).argmax(1)
        strays = (got == CODING)[wanted != CODING]
        print(
            f"writing needs a lead of {lead}: {(got == wanted).float().mean():.3f} right,",
            f"{(got == CODING)[wanted == CODING].float().mean():.3f} of code changes found,",
            f"{int(strays.sum())} of {len(strays)} others sent there",
        )
    for truth in (True, False):
        seen = chances[[e.changes is truth for e in examples], CHANGE] > 0.5
        print(
            f"taken for a change: {seen.float().mean():.3f} of {len(seen)} that are{'' if truth else ' not'}"
        )


def fit(examples: list[Example], texts: list[Text]) -> tuple[dict[str, Tensor], Tensor]:
    """The tensors, and each example's probabilities from the Reader that left its fold out. An example
    may come twice, in two styles."""
    counts = Counter(gram for text in texts for gram in set(text.grams))
    grams = sorted(gram for gram, count in counts.items() if count > 3)
    inputs = Inputs(texts, {gram: row + 1 for row, gram in enumerate(grams)})
    labels, folds = torch.tensor([(e.need, e.fold) for e in examples]).T
    flags = torch.tensor([[UNKNOWN if f is None else int(f) for f in (e.changes, e.added)] for e in examples])
    readers, chances = [], torch.zeros(len(examples), OUTPUTS)
    for fold in range(FOLDS):
        readers.append(train_reader(inputs, labels, flags, (folds != fold).nonzero()[:, 0], len(grams)))
        for unseen in (folds == fold).nonzero()[:, 0].split(512):
            logits = readers[-1](inputs.batch(unseen)).detach()
            chances[unseen] = torch.cat([logits[:, :CHANGE].softmax(1), logits[:, CHANGE:].sigmoid()], 1)
    report([e for e in examples if e.fold != TUNING], chances[folds != TUNING])
    return reader_tensors(readers, grams), chances
