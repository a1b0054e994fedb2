"""The base BERT with a low-rank adapter and the router's heads, written for speed on one core.

Sequences are sorted by length and packed, so that the matrix products see little padding.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file
from tokenizers import Encoding, Tokenizer
from torch import Tensor, nn
from torch.nn import functional

BASE = "sentence-transformers/all-MiniLM-L12-v2"
REVISION = "a50ef00143b4d5391434df20ae11632588ac25be"
LAYERS, WIDTH, INNER, HEADS, RANK = 12, 384, 1536, 12, 24
CODE_WIDTH = 64  # of a token's code, which the alignment compares
FOCI = 2  # weightings of a text's tokens, on each side of the alignment
MATRICES = {
    "qkv": ["attention.self.query", "attention.self.key", "attention.self.value"],
    "mix": ["attention.output.dense"],
    "up": ["intermediate.dense"],
    "down": ["output.dense"],
}
KEPT, SHIFT = "encoder.layer.{}.intermediate.dense.weight.kept", "encoder.layer.{}.output.dense.bias.delta"


@dataclass
class Encoded:
    states: Tensor  # [texts, tokens, WIDTH]
    mask: Tensor  # [texts, tokens]
    vectors: Tensor  # [texts, WIDTH], of unit length

    def __getitem__(self, rows: slice) -> "Encoded":
        longest = int(self.mask[rows].sum(1).max())
        return Encoded(self.states[rows, :longest], self.mask[rows, :longest], self.vectors[rows])


class Pruning(NamedTuple):
    """Which neurons of each layer's feed-forward part stay, and what stands in for the rest."""

    kept: Tensor  # [LAYERS, INNER], of bool
    shifts: Tensor  # [LAYERS, WIDTH], added to that part's output


def fastest_type() -> torch.dtype:
    """Where BF16 has no instructions of its own, it is emulated, and far slower than single precision."""
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


class Adapted(nn.Module):
    """A frozen linear layer plus B·A."""

    def __init__(self, weight: Tensor, bias: Tensor, dtype: torch.dtype) -> None:
        super().__init__()
        self.weight, self.bias = weight.to(dtype), bias.to(dtype)
        self.a = nn.Parameter(torch.randn(RANK, weight.shape[1]) / weight.shape[1] ** 0.5)
        self.b = nn.Parameter(torch.zeros(weight.shape[0], RANK))

    def forward(self, x: Tensor) -> Tensor:
        low = functional.linear(x, self.a.to(x.dtype))
        return functional.linear(x, self.weight, self.bias).addmm_(low, self.b.to(x.dtype).T)


class Encoder(nn.Module):
    def __init__(self, dtype: torch.dtype | None = None) -> None:
        super().__init__()
        dtype = dtype or fastest_type()
        files = ["model.safetensors", "tokenizer.json"]
        folder = Path(snapshot_download(BASE, revision=REVISION, allow_patterns=files))
        self.base, self.dtype = load_file(folder / files[0]), dtype
        self.tokenizer = Tokenizer.from_file(str(folder / files[1]))
        self.tokenizer.no_padding()
        self.tokenizer.encode_special_tokens = True
        self.pruning = Pruning(torch.ones(LAYERS, INNER, dtype=torch.bool), torch.zeros(LAYERS, WIDTH))
        self.adapted = nn.ModuleDict()
        for layer in range(LAYERS):
            for key in MATRICES:
                self.adapted[f"{key}{layer}"] = Adapted(*self.linear(layer, key), dtype)
        self.head = nn.ModuleDict({
            "code": nn.Linear(WIDTH, CODE_WIDTH),
            "query_focus": nn.Linear(WIDTH, FOCI),
            "tool_focus": nn.Linear(WIDTH, FOCI),
            "fit": nn.Linear(1 + 2 * FOCI, 1),
            "brand": nn.Linear(WIDTH, 1),
            "boundary": nn.Linear(WIDTH, 3),
            "intent": nn.Linear(WIDTH, 3),
        })  # fmt: skip

    def linear(self, layer: int, key: str) -> tuple[Tensor, Tensor]:
        """The base model's weight and bias."""
        weight, bias = (
            torch.cat([self.base[f"encoder.layer.{layer}.{name}.{part}"] for name in MATRICES[key]])
            for part in ("weight", "bias")
        )
        return weight, bias

    def prune(self, pruning: Pruning) -> "Encoder":
        """Only before any tuning."""
        self.pruning = pruning
        for layer, (kept, shift) in enumerate(zip(*pruning, strict=True)):
            up, down = self.linear(layer, "up"), self.linear(layer, "down")
            self.adapted[f"up{layer}"] = Adapted(up[0][kept], up[1][kept], self.dtype)
            self.adapted[f"down{layer}"] = Adapted(down[0][:, kept], down[1] + shift, self.dtype)
        return self

    def tokenize(self, texts: list[str], limit: int) -> list[Encoding]:
        self.tokenizer.enable_truncation(limit)
        return [self.tokenizer.encode(text) for text in texts]

    def norm(self, x: Tensor, name: str) -> Tensor:
        weight, bias = (self.base[f"{name}.LayerNorm.{part}"].to(x.dtype) for part in ("weight", "bias"))
        return functional.layer_norm(x, (WIDTH,), weight, bias, 1e-12)

    def layer(self, x: Tensor, index: int, masks: list[Tensor]) -> Tensor:
        mixed = []
        groups = self.adapted[f"qkv{index}"](x).split([mask.numel() for mask in masks])
        for group, mask in zip(groups, masks, strict=True):
            q, k, v = group.view(*mask.shape, 3, HEADS, -1).permute(2, 0, 3, 1, 4).float()
            scores = q @ k.transpose(2, 3) * q.shape[-1] ** -0.5 + (~mask[:, None, None]) * -1e4
            mixed.append((scores.softmax(-1) @ v).to(x.dtype).transpose(1, 2).reshape(-1, WIDTH))
        name = f"encoder.layer.{index}"
        x = self.norm(x + self.adapted[f"mix{index}"](torch.cat(mixed)), f"{name}.attention.output")
        inner = functional.gelu(self.adapted[f"up{index}"](x))
        return self.norm(x + self.adapted[f"down{index}"](inner), f"{name}.output")

    def forward(self, texts: list[Encoding]) -> Encoded:
        ids = [text.ids for text in texts]
        groups: list[list[int]] = []
        for row in sorted(range(len(ids)), key=lambda row: -len(ids[row])):
            if not groups or len(ids[row]) < 0.8 * len(ids[groups[-1][0]]):
                groups.append([])
            groups[-1].append(row)
        padded = nn.utils.rnn.pad_sequence([torch.tensor(row) for row in ids], batch_first=True)
        mask = padded != 0
        masks = [mask[group, : len(ids[group[0]])] for group in groups]
        cells = torch.arange(padded.numel()).view_as(padded)
        packed = torch.cat([cells[group, : len(ids[group[0]])].flatten() for group in groups])
        x = (
            self.base["embeddings.word_embeddings.weight"][padded.flatten()[packed]]
            + self.base["embeddings.position_embeddings.weight"][packed % padded.shape[1]]
            + self.base["embeddings.token_type_embeddings.weight"][0]
        )
        x = self.norm(x, "embeddings").to(self.dtype)
        # oneDNN compiles a kernel for each shape, so the number of rows is rounded up.
        spare = -len(x) % 128
        if spare:
            x, masks = functional.pad(x, (0, 0, 0, spare)), [*masks, torch.ones(spare, 1, dtype=torch.bool)]
        for index in range(LAYERS):
            x = self.layer(x, index, masks)
        states = torch.zeros(padded.numel(), WIDTH).index_copy(0, packed, x[: len(packed)].float())
        states = states.view(*padded.shape, WIDTH) * mask[..., None]
        return Encoded(states, mask, functional.normalize(states.sum(1), dim=-1))

    @torch.no_grad()
    def embed(self, texts: list[str], limit: int = 64) -> Tensor:
        """Unit vectors, as the router's retrieval network gives them."""
        parts = [self(self.tokenize(texts[at : at + 256], limit)) for at in range(0, len(texts), 256)]
        return torch.cat([part.vectors for part in parts])

    def fit(self, queries: Encoded, tools: Encoded) -> Tensor:
        """[queries, tools]: the logit that a tool does the job, as src/router/features.c computes it.

        Each token is charged for its distance to the nearest token on the other side, so one verb or
        object with no counterpart sinks a pair that a cosine would call close.
        """
        q, t = (functional.normalize(self.head["code"](side.states), dim=-1) for side in (queries, tools))
        q, t = q * queries.mask[..., None], t * tools.mask[..., None]
        similar = (q.flatten(0, 1) @ t.flatten(0, 1).T).view(*q.shape[:2], *t.shape[:2])
        query_gaps = (1 - similar.max(3).values.clamp(min=0)) ** 2
        tool_gaps = (1 - similar.max(1).values.clamp(min=0)) ** 2
        query_focus, tool_focus = (
            self.head[name](side.states).masked_fill(~side.mask[..., None], -1e4).softmax(1)
            for name, side in (("query_focus", queries), ("tool_focus", tools))
        )
        features = [
            (queries.vectors @ tools.vectors.T)[..., None],
            torch.einsum("qit,qif->qtf", query_gaps, query_focus),
            torch.einsum("qtj,tjf->qtf", tool_gaps, tool_focus),
        ]
        logits: Tensor = 10 * self.head["fit"](torch.cat(features, -1))[..., 0]
        return logits

    def save(self, path: Path) -> None:
        """In the base model's shapes, with zeros for the neurons that are gone."""
        tensors = {f"head.{name}": value for name, value in self.head.state_dict().items()}
        for layer, (kept, shift) in enumerate(zip(*self.pruning, strict=True)):
            tensors |= {KEPT.format(layer): kept, SHIFT.format(layer): shift}
            for key, names in MATRICES.items():
                a, b = self.adapted[f"{key}{layer}"].state_dict().values()
                if key == "up":
                    b = torch.zeros(INNER, RANK).masked_scatter(kept[:, None], b)
                if key == "down":
                    a = torch.zeros(RANK, INNER).masked_scatter(kept, a)
                for name, part in zip(names, b.chunk(len(names)), strict=True):
                    tensors[f"encoder.layer.{layer}.{name}.weight.lora_a"] = a
                    tensors[f"encoder.layer.{layer}.{name}.weight.lora_b"] = part
        save_file({name: value.half().contiguous() for name, value in tensors.items()}, path)

    def restore(self, path: Path) -> "Encoder":
        tensors = load_file(path)
        kept, shifts = (
            torch.stack([tensors[name.format(n)] for n in range(LAYERS)]) for name in (KEPT, SHIFT)
        )
        self.prune(Pruning(kept.bool(), shifts.float()))
        state = {name: value for name, value in tensors.items() if name.startswith("head.")}
        for layer, neurons in enumerate(self.pruning.kept):
            for key, names in MATRICES.items():
                stems = [f"encoder.layer.{layer}.{name}.weight" for name in names]
                a, b = tensors[f"{stems[0]}.lora_a"], torch.cat([tensors[f"{stem}.lora_b"] for stem in stems])
                state[f"adapted.{key}{layer}.a"] = a[:, neurons] if key == "down" else a
                state[f"adapted.{key}{layer}.b"] = b[neurons] if key == "up" else b
        self.load_state_dict(state)
        return self
