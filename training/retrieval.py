"""Tunes the encoder and its heads together."""

import random
import re
import time
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import torch
from batches import Batch, Sampler, Text
from corpus import Corpus
from door_tuning import DoorLoss
from texts import views
from tokenizers import Encoding
from torch import Tensor
from torch.nn import functional

from encoder import CODE_WIDTH, FOCI, Encoded, Encoder

QUERY_TOKENS, TOOL_TOKENS, SHORT_TOKENS = 56, 72, 32
IGNORED = -100
ANCHOR_WEIGHT = 3.0
REFUSAL_WEIGHT = 0.35  # more of it refuses paraphrases
DOOR_WEIGHT, DOOR_SHARE = 0.5, 0.75  # of the loss, and of the batches that have it
RATE, CHECKPOINT_BATCHES = 1.2e-3, 20
SINK_TOOLS = 40
ADAPTER_SHARE = 0.8  # all of it fits the data better, and other topics worse


def match_loss(encoder: Encoder, batch: Batch, queries: Encoded, tools: Encoded, short: Encoded) -> Tensor:
    """The right tool must beat its rivals and "none", whose logit is 0; without it, "none" must win."""
    gold = torch.tensor([text.gold for text in batch.queries])
    rivals = torch.tensor([text.rivals for text in batch.queries])
    served = gold >= 0
    loss = torch.zeros(())
    for weight, view in ((0.5, tools), (0.25, short)):
        cosines = (20 * queries.vectors @ view.vectors.T).masked_fill(~rivals, -1e4)
        loss = loss + weight * functional.cross_entropy(cosines[served], gold[served])
    # A name alone cannot show that a tool does not do the job, so it only has to win.
    named = encoder.fit(queries, short).masked_fill(~rivals, -1e4)
    loss = loss + 0.25 * functional.cross_entropy(named[served], gold[served])
    logits = functional.pad(encoder.fit(queries, tools).masked_fill(~rivals, -1e4), (1, 0))
    chosen = functional.cross_entropy(logits, gold + 1, reduction="none")
    without = logits.scatter(1, gold[:, None] + 1, -1e4)[served, 1:]
    refused = functional.softplus(without.logsumexp(1)) * REFUSAL_WEIGHT
    return loss + ((chosen * torch.where(served, 1.0, 1.2)).sum() + refused.sum()) / len(gold)


def tag_loss(encoder: Encoder, texts: list[Text], tokens: list[Encoding], encoded: Encoded) -> Tensor:
    brand = torch.full(encoded.mask.shape, IGNORED)
    boundary = torch.full(encoded.mask.shape, IGNORED)
    for row, (text, encoding) in enumerate(zip(texts, tokens, strict=False)):
        starts = [start for start, _ in encoding.offsets[1:-1]]
        if text.brands is not None:
            patterns = [rf"\b{re.escape(name)}\b" for name in text.brands]
            found = [m.span() for pattern in patterns for m in re.finditer(pattern, text.text, re.IGNORECASE)]
            labels = [any(begin <= at < end for begin, end in found) for at in starts]
            brand[row, 1 : len(starts) + 1] = torch.tensor(labels)
        if text.starts is not None:
            boundary[row, 1 : len(starts) + 1] = torch.tensor([text.starts.get(at, 0) for at in starts])
    intent = torch.tensor([IGNORED if text.intent is None else text.intent for text in texts])
    known = brand != IGNORED
    brand_logits = encoder.head["brand"](encoded.states)[..., 0]
    boundary_logits = encoder.head["boundary"](encoded.states).transpose(1, 2)
    mean = encoded.states.sum(1) / encoded.mask.sum(1, keepdim=True)
    return (
        0.3
        * functional.binary_cross_entropy_with_logits(
            brand_logits[known], brand[known].float(), reduction="sum"
        )
        + functional.cross_entropy(boundary_logits, boundary, reduction="sum")
        + functional.cross_entropy(encoder.head["intent"](mean), intent, reduction="sum")
    ) / len(texts)


def anchor_loss(stock: Encoder, tokens: list[Encoding], vectors: Tensor) -> Tensor:
    """Holds a sample of the vectors near the base model's, which knows far more topics than our data."""
    with torch.no_grad():
        anchors = stock(tokens[::4]).vectors
    return (1 - (vectors[::4] * anchors).sum(1)).mean()


def batch_loss(encoder: Encoder, stock: Encoder, batch: Batch) -> Tensor:
    texts = batch.queries + batch.tagged
    tokens = encoder.tokenize([text.text for text in texts], QUERY_TOKENS)
    tokens += encoder.tokenize([tool.text for tool in batch.tools], TOOL_TOKENS)
    encoded = encoder(tokens + encoder.tokenize(batch.short_views, SHORT_TOKENS))
    queries, tools = encoded[: len(batch.queries)], encoded[len(texts) : len(tokens)]
    loss = match_loss(encoder, batch, queries, tools, encoded[len(tokens) :])
    loss = loss + ANCHOR_WEIGHT * anchor_loss(stock, tokens, encoded.vectors[: len(tokens)])
    return loss + 1.5 * tag_loss(encoder, texts + batch.tools, tokens, encoded[: len(tokens)])


def sample_texts(corpus: Corpus, rng: random.Random, count: int) -> list[str]:
    """The description, a request and a step of each of `count` tools."""
    tools = [(server, tool) for server in corpus.servers for tool in server.tools]
    return [
        text
        for server, tool in rng.sample(tools, count)
        for text in [views(server.name, tool).description, *tool.requests[:1], *tool.steps[:1]]
    ]


@torch.no_grad()
def start_heads(encoder: Encoder, corpus: Corpus) -> None:
    """Codes start as the states' principal components, and the fit as cosine less gaps."""
    texts = [views(server.name, tool).description for server in corpus.servers for tool in server.tools[:2]]
    encoded = encoder(encoder.tokenize(texts, SHORT_TOKENS))
    states = encoded.states[encoded.mask]
    axes = torch.linalg.svd(states - states.mean(0), full_matrices=False).Vh[:CODE_WIDTH]
    fit = torch.tensor([[1.2] + [-0.6] * FOCI + [-0.3] * FOCI])
    start = {"code.weight": axes, "code.bias": -axes @ states.mean(0), "fit.weight": fit}
    start |= {"fit.bias": torch.tensor([-0.2]), "brand.bias": torch.tensor([-3.0])}
    start |= {"boundary.bias": torch.tensor([4.0, 0, -1]), "intent.bias": torch.tensor([2.0, 0, 0])}
    encoder.head.load_state_dict(start, strict=False)


@dataclass
class Phase:
    corpus: Corpus
    epochs: int
    rate: float
    door: DoorLoss | None = None


def run_phase(encoder: Encoder, stock: Encoder, phase: Phase, checkpoint: Path, seed: int) -> None:
    """Goes on from `checkpoint` if there is one."""
    sampler = Sampler(phase.corpus, stock)
    plan = sampler.plan(random.Random(seed), phase.epochs)
    others = [phase.door] if phase.door else []
    model, heads = torch.nn.ModuleList([encoder, *others]), torch.nn.ModuleList([encoder.head, *others])
    groups = [{"params": encoder.adapted.parameters()}, {"params": [encoder.sinks, *heads.parameters()]}]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.02, fused=True)
    done, losses = 0, []
    if checkpoint.exists():
        done, weights, moments = torch.load(checkpoint)
        model.load_state_dict(weights)
        optimizer.load_state_dict(moments)
    for at, (epoch, group) in list(enumerate(plan))[done:]:
        for rates, scale in zip(optimizer.param_groups, (1, 3), strict=True):
            rates["lr"] = phase.rate * scale * min((at + 1) / 15, 1.02 - at / len(plan))
        rng = random.Random(f"{seed} {at}")
        loss = batch_loss(encoder, stock, sampler.batch(group, epoch, rng))
        if phase.door and rng.random() < DOOR_SHARE:
            loss = loss + DOOR_WEIGHT * phase.door(encoder, rng)
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
        if (at + 1) % CHECKPOINT_BATCHES == 0 or at + 1 == len(plan):
            torch.save((at + 1, model.state_dict(), optimizer.state_dict()), checkpoint.with_suffix(".new"))
            checkpoint.with_suffix(".new").replace(checkpoint)
            print(
                f"batch {at + 1} of {len(plan)}: loss {fmean(losses):.3f}, {time.process_time():.0f} CPU s",
                flush=True,
            )
            losses = []


def tune(corpus: Corpus, checkpoints: Path, seed: int) -> Encoder:
    """First the written servers alone, then everything. Tuning on everything from the start did as well on
    the judge's cases, and worse on the suites. Last, the heads alone, on the softened encoder."""
    stock = Encoder()
    encoder = Encoder().trim(stock.mean_sinks(sample_texts(corpus, random.Random(seed), SINK_TOOLS)))
    start_heads(encoder, corpus)
    run_phase(encoder, stock, Phase(corpus, 7, RATE), checkpoints / "encoder-1.pt", seed)
    everything = replace(corpus, servers=corpus.servers + corpus.listed)
    second = Phase(everything, 2, RATE / 2, DoorLoss(stock))
    run_phase(encoder, stock, second, checkpoints / "encoder-2.pt", seed + 1)
    encoder.soften(ADAPTER_SHARE)
    run_phase(encoder, stock, Phase(corpus, 1, RATE / 4), checkpoints / "encoder-3.pt", seed + 2)
    return encoder
