"""The Memory: each request that was written for a source or a preset, and that owner's direction.

A new request recalls the owners of those like it. A new source or preset resembles some owners too. How far
the two agree is their kinship, which links "who got woken up" with paging, where the two share no word.
src/frontdoor/memory.c computes the same.
"""

import torch
from door_data import FOLDS
from torch import Tensor
from torch.nn import functional

KEY_WIDTH = 192
REQUEST_SHARPNESS, OWNER_SHARPNESS = 18.0, 15.0  # of each softmax over cosines
LEAST_KINSHIP = 0.01
STEPS = 256  # to a unit, in the stored bytes


def unit(x: Tensor) -> Tensor:
    return functional.normalize(x, dim=-1)


def discriminants(asked: Tensor, owners: Tensor, means: Tensor) -> Tensor:
    """The directions in which owners' requests differ most, against how much each one's own vary."""
    spread, axes = torch.linalg.eigh((asked - means[owners]).T.cov())
    whiten = axes * (spread + spread.mean()).rsqrt()
    directions: Tensor = torch.linalg.svd(means @ whiten, False)[2][:KEY_WIDTH]
    return directions @ whiten.T


class Memory:
    """A fold's requests recall only the other folds, as strange to them as training is to a team's."""

    def __init__(self, asked: Tensor, owners: Tensor, said: Tensor, folds: Tensor) -> None:
        """`asked` and `owners` have a row for each request; `said` and `folds`, one for each owner."""
        means = torch.zeros_like(said).index_add(0, owners, asked) / owners.bincount()[:, None]
        self.owners, self.folds, self.values = owners, folds, unit(said + unit(means))
        self.projection = discriminants(asked, owners, means)
        self.keys = unit(asked @ self.projection.T)

    def recall(self, asked: Tensor, folds: Tensor) -> Tensor:
        """[requests, owners]: each one's share of the remembered requests that are like it."""
        shares = torch.zeros(len(asked), len(self.values))
        for fold in range(FOLDS):
            known = self.folds[self.owners] != fold
            for rows in (folds == fold).nonzero()[:, 0].split(1024):
                cosines = unit(asked[rows] @ self.projection.T) @ self.keys[known].T
                weights = (REQUEST_SHARPNESS * cosines).softmax(1)
                shares[rows] = shares[rows].index_add(1, self.owners[known], weights)
        return shares

    def kinship(self, shares: Tensor, said: Tensor, fold: int) -> Tensor:
        """[requests, directions]: the log of how much more than by chance they point to the same owners."""
        known = self.folds != fold
        resembled = (OWNER_SHARPNESS * self.values[known] @ said.T).softmax(0)
        return (known.sum() * shares[:, known] @ resembled + LEAST_KINSHIP).log()

    def tensors(self) -> dict[str, Tensor]:
        keys, values = ((x * STEPS).round().clamp(-127, 127).to(torch.int8) for x in (self.keys, self.values))
        return {
            "memory.projection": self.projection,
            "memory.keys": keys,
            "memory.owners": self.owners[:, None],
            "memory.values": values,
        }
