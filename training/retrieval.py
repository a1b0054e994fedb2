"""Tunes the encoder and its heads together, and measures them on the servers left out."""

import re
import time
from collections.abc import Iterator

import torch
from batches import Batch, Sampler, Text, tool_meanings
from corpus import Corpus, is_held_out, views
from encoder import CODE_WIDTH, FOCI, Encoded, Encoder
from tokenizers import Encoding
from torch import Tensor
from torch.nn import functional

QUERY_TOKENS, TOOL_TOKENS, SHORT_TOKENS = 56, 72, 32
IGNORED = -100
ANCHOR_WEIGHT = 3.0


def side(corpus: Corpus, held_out: bool) -> Corpus:
    return Corpus(
        [server for server in corpus.servers if server.held_out == held_out],
        [row for row in corpus.no_tool if is_held_out(row["request"]) == held_out],
        [multi for multi in corpus.multi if is_held_out(multi.request) == held_out],
    )


def match_loss(encoder: Encoder, batch: Batch, queries: Encoded, tools: Encoded, short: Encoded) -> Tensor:
    """The right tool must beat its rivals and "none", whose logit is 0; without it, "none" must win."""
    gold = torch.tensor([text.gold for text in batch.queries])
    rivals = torch.tensor([text.rivals for text in batch.queries])
    is_step = torch.tensor([text.is_step for text in batch.queries])
    served = gold >= 0
    loss = torch.zeros(())
    for weight, view in ((0.5, tools), (0.25, short)):
        cosines = (20 * queries.vectors @ view.vectors.T).masked_fill(~rivals, -1e4)
        loss = loss + weight * functional.cross_entropy(cosines[served], gold[served])
    logits = functional.pad(encoder.fit(queries, tools).masked_fill(~rivals, -1e4), (1, 0))
    chosen = functional.cross_entropy(logits, gold + 1, reduction="none")
    without = logits.scatter(1, gold[:, None] + 1, -1e4)[served, 1:]
    refused = functional.softplus(without.logsumexp(1)) * torch.where(is_step[served], 0.35, 0.35)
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


@torch.no_grad()
def start_heads(encoder: Encoder, corpus: Corpus) -> None:
    """Codes start as the states' principal components, and the fit as cosine less gaps."""
    texts = [views(server.name, tool)[1] for server in corpus.servers for tool in server.tools[:2]]
    encoded = encoder(encoder.tokenize(texts, SHORT_TOKENS))
    states = encoded.states[encoded.mask]
    axes = torch.linalg.svd(states - states.mean(0), full_matrices=False).Vh[:CODE_WIDTH]
    fit = torch.tensor([[1.2] + [-0.6] * FOCI + [-0.3] * FOCI])
    start = {"code.weight": axes, "code.bias": -axes @ states.mean(0), "fit.weight": fit}
    start |= {"fit.bias": torch.tensor([-0.2]), "brand.bias": torch.tensor([-3.0])}
    start |= {"boundary.bias": torch.tensor([4.0, 0, -1]), "intent.bias": torch.tensor([2.0, 0, 0])}
    encoder.head.load_state_dict(start, strict=False)


@torch.no_grad()
def validate(encoder: Encoder, corpus: Corpus) -> str:
    """Right tool first among a server's own, and how well the best fit tells served from absent steps."""
    hits: dict[str, list[Tensor]] = {}
    served, absent, served_bare, absent_bare = [], [], [], []
    for server in corpus.servers:
        tools = encoder(encoder.tokenize([views(server.name, t)[1] for t in server.tools], TOOL_TOKENS))
        count = len(server.tools)
        texts = [
            tool.requests[(at + n) % len(tool.requests)]
            for n in (0, 2)
            for at, tool in enumerate(server.tools)
        ]
        texts += [tool.steps[0] for tool in server.tools] + [row["step"] for row in server.absent]
        bare = len(texts)
        texts += [row["request"] for row in server.absent if "request" in row]
        queries = encoder(encoder.tokenize(texts, QUERY_TOKENS))
        fit = encoder.fit(queries, tools)
        for name, scores in (("cosine", queries.vectors @ tools.vectors.T), ("fit", fit)):
            right = scores[: 3 * count].argmax(1) == torch.arange(count).repeat(3)
            hits.setdefault(f"requests by {name}", []).append(right[: 2 * count])
            hits.setdefault(f"steps by {name}", []).append(right[2 * count :])
        served.append(fit[2 * count : 3 * count].amax(1))
        absent.append(fit[3 * count : bare].amax(1))
        served_bare.append(fit[: 2 * count].amax(1))
        absent_bare.append(fit[bare:].amax(1))
    for name, high, low in (("steps", served, absent), ("requests", served_bare, absent_bare)):
        hits[f"served {name} above absent"] = [(torch.cat(high)[:, None] > torch.cat(low)).flatten()]
    return ", ".join(f"{name} {torch.cat(values).float().mean():.3f}" for name, values in hits.items())


def tune(encoder: Encoder, corpus: Corpus, epochs: int, rate: float, seed: int) -> Iterator[str]:
    """Yields a line of progress after each epoch."""
    stock = Encoder()
    sampler = Sampler(corpus, tool_meanings(stock, corpus.servers), seed)
    plan = [list(sampler.epoch()) for _ in range(epochs)]
    total = sum(map(len, plan))
    groups = [{"params": encoder.adapted.parameters()}, {"params": encoder.head.parameters(), "lr": 3 * rate}]
    optimizer = torch.optim.AdamW(groups, lr=rate, betas=(0.9, 0.98), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda at: min((at + 1) / 15, 1.02 - at / total))
    for number, epoch in enumerate(plan, 1):
        began, losses = time.process_time(), []
        for group in epoch:
            loss = batch_loss(encoder, stock, sampler.batch(group))
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(encoder.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            losses.append(loss.item())
        seconds = time.process_time() - began
        yield f"epoch {number}: {len(epoch)} batches, {seconds:.0f} s, loss {sum(losses) / len(losses):.3f}"
