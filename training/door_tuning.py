"""The front door's part in tuning the encoder, which would otherwise only learn to match single tools.

It uses data/presets/tuning alone. The Scorers are fitted on the rest, and so on texts that are as new to the
encoder as a team's own will be.
"""

import random
from dataclasses import dataclass

import door_data
import torch
from door_data import LABELS, TUNING, UNKNOWN, Example
from torch import Tensor, nn
from torch.nn import functional

from encoder import WIDTH, Encoder

OWNERS, PLAIN_REQUESTS, TOKENS = 14, 10, 48
ALIKE_SHARE = 0.04  # of pairs of owners, which may well serve each other's requests


@dataclass
class Owner:
    """A source or an added preset."""

    texts: list[str]  # what it says of itself
    served: list[Example]
    near: list[Example]


def read_owners(data: door_data.Data) -> tuple[list[Owner], list[Owner]]:
    sources = {
        number: Owner([f"{s.name}: {s.head}"] * 2 + [" ".join(s.tools)], [], [])
        for number, s in enumerate(data.sources)
        if s.fold == TUNING
    }
    presets = {
        number: Owner([f"{p.name}: {text}" for text in p.descriptions], [], [])
        for number, p in enumerate(data.presets)
        if p.fold == TUNING
    }
    for e in data.examples:
        if e.source in sources:
            (sources[e.source].served if e.answered else sources[e.source].near).append(e)
        if e.preset in presets:
            (presets[e.preset].served if e.label == UNKNOWN else presets[e.preset].near).append(e)
    return list(sources.values()), list(presets.values())


def alike_owners(stock: Encoder, owners: list[Owner]) -> Tensor:
    groups = [[owner.texts[0]] * 3 + [e.request for e in owner.served] for owner in owners]
    vectors = stock.embed([text for group in groups for text in group]).split([len(g) for g in groups])
    centres = torch.stack([group.mean(0) for group in vectors])
    centres = functional.normalize(centres - centres.mean(0), dim=-1)
    cosines = centres @ centres.T
    return (cosines >= cosines.quantile(1 - ALIKE_SHARE)).fill_diagonal_(False)


class DoorLoss(nn.Module):
    """Its head only shapes the states, and is not kept: the Reader is fitted to them afterwards."""

    def __init__(self, stock: Encoder) -> None:
        super().__init__()
        data = door_data.load()
        self.kinds = [(owners, alike_owners(stock, owners)) for owners in read_owners(data)]
        self.plain = [e for e in data.examples if e.fold == TUNING and e.source is None and e.preset is None]
        self.head = nn.Linear(WIDTH, len(LABELS) + 1)

    def reading_loss(self, examples: list[Example], vectors: Tensor) -> Tensor:
        logits = self.head(5 * vectors)
        changes = torch.tensor([UNKNOWN if e.changes is None else float(e.changes) for e in examples])
        known = changes != UNKNOWN
        needs = functional.cross_entropy(logits[:, :-1], torch.tensor([e.need for e in examples]))
        return needs + functional.binary_cross_entropy_with_logits(logits[known, -1], changes[known])

    def forward(self, encoder: Encoder, rng: random.Random) -> Tensor:
        """Each request must be nearest to its owner's text, and to that owner's other request."""
        owners, alike = rng.choice(self.kinds)
        drawn = rng.sample(range(len(owners)), OWNERS)
        pairs = [rng.sample(owners[at].served, 2) for at in drawn]
        examples = [pair[side] for side in (0, 1) for pair in pairs]
        examples += [rng.choice(owners[at].near) for at in drawn] + rng.sample(self.plain, PLAIN_REQUESTS)
        texts = [rng.choice(owners[at].texts) for at in drawn]
        texts += [rng.choice([e.request, door_data.restyle(e.request)]) for e in examples]
        vectors = encoder(encoder.tokenize(texts, TOKENS)).vectors
        said, first, second = vectors[: 3 * OWNERS].split(OWNERS)
        loss = self.reading_loss(examples, vectors[OWNERS:])
        for asked, wanted in (first, said), (second, said), (first, second):
            cosines = (20 * asked @ wanted.T).masked_fill(alike[drawn][:, drawn], -1e4)
            loss = loss + functional.cross_entropy(cosines, torch.arange(OWNERS)) / 3
        return loss
