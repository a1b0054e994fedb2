"""Chooses the feed-forward neurons that the encoder can do without. Their products are most of its work."""

import torch
from torch import Tensor
from torch.nn import functional

from encoder import INNER, LAYERS, Encoded, Encoder, Pruning

# Of all layers' neurons together. The last layer's do next to nothing, and dropping more cost accuracy.
DROPPED = 1 / 12
BLOCK = 32  # a layer keeps a multiple of this, as src/encoder/kernels/kernels.h wants
TEXTS_A_BATCH, TOKENS = 120, 56


def random_view(encoded: Encoded) -> Tensor:
    """A random projection of the vectors and the tokens. Its squared gradient says, on average, how far a
    change would move them."""
    tokens = functional.normalize(encoded.states, dim=-1) / encoded.mask.sum(1)[:, None, None].sqrt()
    return torch.stack([(each * torch.randn_like(each)).sum() for each in (encoded.vectors, tokens)]).sum()


def measure(stock: Encoder, texts: list[str]) -> tuple[Tensor, Tensor]:
    """For each neuron, the constant that best stands in for it, and the harm that remains."""
    outputs: list[Tensor] = []
    hooks = [
        stock.adapted[f"down{layer}"].register_forward_pre_hook(lambda _, inputs: outputs.append(inputs[0]))
        for layer in range(LAYERS)
    ]
    moments = torch.zeros(3, LAYERS, INNER)
    for at in range(0, len(texts), TEXTS_A_BATCH):
        outputs.clear()
        view = random_view(stock(stock.tokenize(texts[at : at + TEXTS_A_BATCH], TOKENS)))
        weights = torch.stack(torch.autograd.grad(view, outputs)).float().square()
        values = torch.stack(outputs).detach().float()
        moments += torch.stack([(weights * values**power).sum(1) for power in range(3)])
    for hook in hooks:
        hook.remove()
    means = moments[1] / moments[0]
    return means, moments[2] - moments[1] * means


def choose(stock: Encoder, texts: list[str]) -> Pruning:
    means, harms = measure(stock, texts)
    blocks = ((harms > harms.quantile(DROPPED)).sum(1, keepdim=True) / BLOCK).round().clamp(min=1)
    kept = harms.argsort(descending=True).argsort() < blocks * BLOCK
    shifts = [stock.linear(layer, "down")[0] @ (means[layer] * ~kept[layer]) for layer in range(LAYERS)]
    return Pruning(kept, torch.stack(shifts))
