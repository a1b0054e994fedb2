"""The base BERT with a low-rank adapter and the router's heads, written for speed on one core.

Sequences are sorted by length and packed, so that the matrix products see little padding.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file
from tokenizers import Encoding, Tokenizer
from torch import Tensor, nn
from torch.nn import functional

BASE = "sentence-transformers/all-MiniLM-L12-v2"
REVISION = "a50ef00143b4d5391434df20ae11632588ac25be"
LAYERS, WIDTH, HEADS, RANK = 12, 384, 12, 24
HEAD_WIDTH = WIDTH // HEADS
CODE_WIDTH = 64  # of a token's code, which the alignment compares
FOCI = 2  # weightings of a text's tokens, on each side of the alignment
MATRICES = {
    "qkv": ["attention.self.query", "attention.self.key", "attention.self.value"],
    "mix": ["attention.output.dense"],
    "up": ["intermediate.dense"],
    "down": ["output.dense"],
}


@dataclass
class Encoded:
    states: Tensor  # [texts, tokens, WIDTH]
    mask: Tensor  # [texts, tokens]
    vectors: Tensor  # [texts, WIDTH], of unit length

    def __getitem__(self, rows: slice) -> "Encoded":
        longest = int(self.mask[rows].sum(1).max())
        return Encoded(self.states[rows, :longest], self.mask[rows, :longest], self.vectors[rows])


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
        self.sinks = nn.Parameter(torch.zeros(LAYERS, 0, 2 * WIDTH))  # for each, its key and its value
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

    def tokenize(self, texts: list[str], limit: int) -> list[Encoding]:
        self.tokenizer.enable_truncation(limit)
        return [self.tokenizer.encode(text) for text in texts]

    def norm(self, x: Tensor, name: str) -> Tensor:
        weight, bias = (self.base[f"{name}.LayerNorm.{part}"].to(x.dtype) for part in ("weight", "bias"))
        return functional.layer_norm(x, (WIDTH,), weight, bias, 1e-12)

    def layer(self, x: Tensor, index: int, masks: list[Tensor]) -> Tensor:
        mixed = []
        groups = self.adapted[f"qkv{index}"](x).split([mask.numel() for mask in masks])
        sinks = self.sinks[index].view(1, -1, 2, HEADS, HEAD_WIDTH).permute(2, 0, 3, 1, 4)
        for group, mask in zip(groups, masks, strict=True):
            q, k, v = group.view(*mask.shape, 3, HEADS, HEAD_WIDTH).permute(2, 0, 3, 1, 4).float()
            k, v = (
                torch.cat([own, sink.expand(len(own), -1, -1, -1)], 2)
                for own, sink in zip((k, v), sinks, strict=True)
            )
            hidden = functional.pad(~mask[:, None, None], (0, sinks.shape[3]))
            scores = q @ k.transpose(2, 3) * HEAD_WIDTH**-0.5 + hidden * -1e4
            mixed.append((scores.softmax(-1) @ v).to(x.dtype).transpose(1, 2).reshape(-1, WIDTH))
        name = f"encoder.layer.{index}"
        x = self.norm(x + self.adapted[f"mix{index}"](torch.cat(mixed)), f"{name}.attention.output")
        if f"up{index}" in self.adapted:
            x = x + self.adapted[f"down{index}"](functional.gelu(self.adapted[f"up{index}"](x)))
        return self.norm(x, f"{name}.output")

    def states(self, ids: list[list[int]], first_position: int) -> Tensor:
        """[texts, tokens, WIDTH], with zeros after each text's end."""
        groups: list[list[int]] = []
        for row in sorted(range(len(ids)), key=lambda row: -len(ids[row])):
            if not groups or len(ids[row]) < 0.8 * len(ids[groups[-1][0]]):
                groups.append([])
            groups[-1].append(row)
        padded = nn.utils.rnn.pad_sequence([torch.LongTensor(row) for row in ids], batch_first=True)
        mask = padded != 0
        masks = [mask[group, : len(ids[group[0]])] for group in groups]
        cells = torch.arange(padded.numel()).view_as(padded)
        packed = torch.cat([cells[group, : len(ids[group[0]])].flatten() for group in groups])
        x = (
            self.base["embeddings.word_embeddings.weight"][padded.flatten()[packed]]
            + self.base["embeddings.position_embeddings.weight"][packed % padded.shape[1] + first_position]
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
        return states.view(*padded.shape, WIDTH) * mask[..., None]

    def forward(self, texts: list[Encoding]) -> Encoded:
        lengths = torch.tensor([len(text.ids) for text in texts])[:, None]
        places = torch.arange(int(lengths.max()))
        if self.sinks.numel():
            states = functional.pad(self.states([text.ids[1:-1] for text in texts], 1), (0, 0, 1, 1))
            means = states.sum(1) / (lengths - 2).clamp(min=1)
            states = states + means[:, None] * ((places == 0) | (places == lengths - 1))[..., None]
        else:
            states = self.states([text.ids for text in texts], 0)
        return Encoded(states, places < lengths, functional.normalize(states.sum(1), dim=-1))

    @torch.no_grad()
    def mean_sinks(self, texts: list[str]) -> Tensor:
        """[LAYERS, 2, 2 * WIDTH]: the mean key and value of [CLS], and of [SEP]."""
        found: list[Tensor] = []
        hooks = [
            self.adapted[f"qkv{layer}"].register_forward_hook(lambda _, __, out: found.append(out))
            for layer in range(LAYERS)
        ]
        sinks = torch.zeros(LAYERS, 2, 2 * WIDTH)
        for text in self.tokenize(texts, 72):
            found.clear()
            self([text])
            sinks += torch.stack(found)[:, [0, len(text.ids) - 1], WIDTH:] / len(texts)
        for hook in hooks:
            hook.remove()
        return sinks

    def trim(self, sinks: Tensor) -> "Encoder":
        """Drops two parts of the work, each of which moves a vector's cosine by only about 0.01 before any
        tuning. [CLS] and [SEP] are where attention rests, so `sinks` can stand in for them; and the last
        layer's feed-forward part does next to nothing."""
        self.sinks = nn.Parameter(sinks)
        del self.adapted[f"up{LAYERS - 1}"], self.adapted[f"down{LAYERS - 1}"]
        return self

    @torch.no_grad()
    def soften(self, share: float) -> None:
        """Goes part of the way back to the base model, and leaves only the heads free to learn."""
        for name, parameter in self.named_parameters():
            parameter.requires_grad_(name.startswith("head."))
            if name.endswith(".b"):
                parameter.mul_(share)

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

    def matrices(self) -> Iterator[tuple[str, list[str]]]:
        """Each adapted layer's key, and the names of the base model's weights that it stacks."""
        for layer, (key, names) in product(range(LAYERS), MATRICES.items()):
            if f"{key}{layer}" in self.adapted:
                yield f"{key}{layer}", [f"encoder.layer.{layer}.{name}.weight" for name in names]

    def save(self, path: Path) -> None:
        tensors = {f"head.{name}": value for name, value in self.head.state_dict().items()}
        tensors["sinks"] = self.sinks.flatten(0, 1)
        for key, names in self.matrices():
            a, b = self.adapted[key].state_dict().values()
            for name, part in zip(names, b.chunk(len(names)), strict=True):
                tensors |= {f"{name}.lora_a": a, f"{name}.lora_b": part}
        halves = {name: value.half().contiguous() for name, value in tensors.items()}
        save_file(halves, path, {"feed_forward_layers": str(LAYERS - 1)})

    def restore(self, path: Path) -> "Encoder":
        tensors = load_file(path)
        self.trim(tensors["sinks"].float().unflatten(0, (LAYERS, -1)))
        state = {name: value for name, value in tensors.items() if name.startswith("head.")}
        for key, names in self.matrices():
            state[f"adapted.{key}.a"] = tensors[f"{names[0]}.lora_a"]
            state[f"adapted.{key}.b"] = torch.cat([tensors[f"{name}.lora_b"] for name in names])
        self.load_state_dict(state | {"sinks": self.sinks})
        return self
