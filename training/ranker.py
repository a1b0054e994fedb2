"""Fits the ranker: one small network that ranks candidates, and one for the odds that the best does the job.

The features come from the router itself (bench/explain_cases.c), on servers that the encoder never saw.
"""

import json
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from corpus import Row, is_held_out
from simulation import Case, Simulation
from torch import Tensor, nn
from torch.nn import functional

CANDIDATES, UNITS, MEMBERS = 12, 12, 4
MAX_LEAD = 4.0
# How much each kind of search counts towards the odds, whatever its share of the data.
SHARES = {"served": 0.55, "absent": 0.2, "removed": 0.03, "stranger": 0.11, "chat": 0.1, "vague": 0.01}
# Evidence that can only speak for a tool, or only against it. Holding the ranker to that keeps it sane on
# catalogs unlike the training ones. The remaining features describe the situation and may act either way.
FOR = ("cosine", "alignment", "bm25", "covered", "in_name", "fit", "lead")
AGAINST = ("is_other", "not_in_tool", "not_in_server", "chat", "vague")


@dataclass
class Examples:
    names: list[str]
    features: Tensor  # [searches, CANDIDATES, features]
    present: Tensor  # [searches, CANDIDATES]
    siblings: Tensor  # [searches, CANDIDATES], equal for the tools of one server
    gold: Tensor  # the right candidate; -1 if nothing fits
    kinds: list[str]
    checking: Tensor  # which searches are kept out of the validation fit


def explain(program: Path, simulation: Simulation) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        catalog, cases = Path(folder, "catalog.json"), Path(folder, "cases.jsonl")
        catalog.write_text(json.dumps(simulation.catalog))
        queries = [{"request": c.request} | ({"steps": c.steps} if c.steps else {}) for c in simulation.cases]
        cases.write_text("\n".join(map(json.dumps, queries)))
        output = subprocess.run([program, catalog, cases], check=True, stdout=subprocess.PIPE).stdout
    return [json.loads(line)["explanation"] for line in output.splitlines()]


def labelled_searches(case: Case, searches: list[Row]) -> list[tuple[Row, str]]:
    """A search is only used if it is clear which tool, if any, it should find."""
    if case.spans:
        held = [
            [g for g, span in zip(case.golds, case.spans, strict=True) if span[2:-2] in s["text"]]
            for s in searches
        ]
        return [(search, golds[0]) for search, golds in zip(searches, held, strict=True) if len(golds) == 1]
    if case.steps and case.golds:
        return list(zip(searches, case.golds, strict=False))
    return [(search, case.golds[0] if case.golds else "") for search in searches]


def gather(program: Path, simulations: list[Simulation]) -> Examples:
    names: list[str] = []
    features, siblings, golds, kinds, checking = [], [], [], [], []
    for simulation in simulations:
        for case, explanation in zip(simulation.cases, explain(program, simulation), strict=True):
            for search, gold in labelled_searches(case, explanation["searches"]):
                ranked = sorted(search["candidates"], key=lambda row: (-row["retrieval"], row["tool_id"]))
                rows = [row for row in ranked if row["tool_id"] not in case.unsure][:CANDIDATES]
                ids = [row["tool_id"] for row in rows]
                if rows and (not gold or gold in ids):
                    names = list(rows[0]["features"])
                    features.append(torch.tensor([list(row["features"].values()) for row in rows]))
                    servers = [tool.split(".")[0] for tool in ids]
                    siblings.append(torch.tensor([servers.index(server) for server in servers]))
                    golds.append(ids.index(gold) if gold else -1)
                    kinds.append(case.kind.replace("absent", "multi") if gold else case.kind)
                    checking.append(is_held_out("ranker" + case.source))
    present = torch.arange(CANDIDATES) < torch.tensor([len(rows) for rows in features])[:, None]
    padded, servers = (nn.utils.rnn.pad_sequence(rows, batch_first=True) for rows in (features, siblings))
    padded[..., -2:] = 0  # the fit and the lead came from the weights that are being replaced
    return Examples(names, padded, present, servers, torch.tensor(golds), kinds, torch.tensor(checking))


class Scorer(nn.Module):
    """A linear part and one hidden layer. Half of the units raise the score and half lower it."""

    def __init__(self, names: list[str]) -> None:
        super().__init__()
        self.signs = torch.tensor([name.endswith(FOR) - name.endswith(AGAINST) for name in names])
        self.outputs = torch.tensor([1.0, -1.0]).repeat(UNITS // 2)
        self.direct, self.hidden = nn.Linear(len(names), 1), nn.Linear(len(names), UNITS)

    def forward(self, features: Tensor) -> Tensor:
        fit: Tensor = self.direct(features)[..., 0] + self.hidden(features).relu() @ self.outputs
        return fit

    @torch.no_grad()
    def keep_signs(self) -> None:
        self.direct.weight[self.direct.weight * self.signs < 0] = 0
        self.hidden.weight[self.hidden.weight * self.signs * self.outputs[:, None] < 0] = 0


Loss = Callable[[Tensor, Tensor], Tensor]  # of the scores of some rows, and those rows' numbers


def fit_member(names: list[str], features: Tensor, rows: Tensor, loss: Loss) -> Tensor:
    """Rows of weights, bias and output over the raw features: first the linear part, then each unit."""
    flat = features.flatten(0, -2)
    mean, spread = flat.mean(0), flat.std(0).clamp(min=0.25)
    scaled, scorer, steps = (features - mean) / spread, Scorer(names), 1200
    optimizer = torch.optim.Adam(scorer.parameters(), lr=0.02)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.01, steps)
    for _ in range(steps):
        batch = rows[torch.randint(len(rows), (256,))]
        penalty = 1e-3 * scorer.hidden.weight.square().sum() + 5e-4 * scorer.direct.weight.square().sum()
        torch.autograd.backward(loss(scorer(scaled[batch]), batch) + penalty)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        scorer.keep_signs()
    weights = torch.cat([scorer.direct.weight, scorer.hidden.weight]) / spread * (flat.std(0) > 0)
    biases = torch.cat([scorer.direct.bias, scorer.hidden.bias]) - weights @ mean
    outputs = functional.pad(scorer.outputs / MEMBERS, (1, 0), value=1)
    return torch.cat([weights, biases[:, None], outputs[:, None]], 1).detach()


def fit_scorer(names: list[str], features: Tensor, rows: Tensor, loss: Loss) -> Tensor:
    """The mean of a few scorers, which is one with all their units."""
    members = torch.stack([fit_member(names, features, rows, loss) for _ in range(MEMBERS)])
    direct, units = members[:, 0].mean(0), members[:, 1:].flatten(0, 1)
    alive = units[:, :-2].abs().amax(1) > 0.01
    direct[-2] += units[~alive, -2].relu() @ units[~alive, -1]
    return torch.cat([direct[None], units[alive]])


def score(scorer: Tensor, features: Tensor) -> Tensor:
    inputs = features @ scorer[:, :-2].T + scorer[:, -2]
    return inputs[..., 0] + inputs[..., 1:].relu() @ scorer[1:, -1]


def best_of(examples: Examples, fits: Tensor) -> tuple[Tensor, Tensor]:
    """Each search's best candidate, and its features with the fit and lead filled in."""
    fit, best = fits.max(1)
    rivals = examples.siblings == examples.siblings.gather(1, best[:, None])
    second = fits.masked_fill(~rivals, -1e4).scatter(1, best[:, None], -1e4).amax(1)
    features = examples.features[torch.arange(len(best)), best]
    return best, torch.cat([features[:, :-2], fit[:, None], (fit - second).clamp(max=MAX_LEAD)[:, None]], 1)


def fit_odds(examples: Examples, fits: Tensor, usable: Tensor) -> Tensor:
    """Learns from searches whose best tool is right, those that nothing serves, and served ones with their
    tool taken away. One whose best tool is merely wrong is lost whether or not it is refused."""
    best, features = best_of(examples, fits)
    _, bereft = best_of(examples, fits.scatter(1, examples.gold.clamp(min=0)[:, None], -1e4))
    served, count = examples.gold >= 0, len(best)
    kinds = [
        kind.split()[-1] if gold < 0 else "served"
        for kind, gold in zip(examples.kinds, examples.gold, strict=True)
    ]
    kinds += ["removed"] * count
    kept = torch.cat([usable & (~served | (best == examples.gold)), usable & served & (bereft[:, -2] > -100)])
    features = torch.cat([features, bereft])[kept]
    kinds = [kind for kind, keep in zip(kinds, kept.tolist(), strict=True) if keep]
    is_step = features[:, examples.names.index("is_step")]
    weights = torch.zeros(len(kinds))
    for kind, share in SHARES.items():
        for mode in (0, 1):
            members = torch.tensor([other == kind for other in kinds]) & (is_step == mode)
            weights[members] = share / 2 * len(kinds) / members.sum()
    target = torch.tensor([float(kind == "served") for kind in kinds])

    def loss(odds: Tensor, rows: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(odds, target[rows], weights[rows])

    return fit_scorer(examples.names, features, torch.arange(len(kinds)), loss)


def fit_both(examples: Examples, usable: Tensor) -> tuple[Tensor, Tensor]:
    def loss(fits: Tensor, rows: Tensor) -> Tensor:
        """With "none" among the choices at 0, a fit means the same from one search to the next."""
        logits = functional.pad(fits.masked_fill(~examples.present[rows], -1e4), (1, 0))
        return functional.cross_entropy(logits, examples.gold[rows] + 1)

    fit = fit_scorer(examples.names, examples.features, usable.nonzero()[:, 0], loss)
    fits = score(fit, examples.features).masked_fill(~examples.present, -1e4)
    return fit, fit_odds(examples, fits, usable)


def report(examples: Examples, fit: Tensor, odds: Tensor) -> None:
    best, features = best_of(examples, score(fit, examples.features).masked_fill(~examples.present, -1e4))
    right = torch.where(score(odds, features) > 0, best, -1) == examples.gold
    for kind in sorted(set(examples.kinds)):
        rows = examples.checking & torch.tensor([other == kind for other in examples.kinds])
        first = (best == examples.gold)[rows].float().mean()
        print(
            f"  {kind}: {right[rows].float().mean():.3f} of {int(rows.sum())} (right tool first {first:.3f})"
        )


def scorer_json(scorer: Tensor) -> str:
    direct, *units = (json.dumps([round(value, 4) for value in row]) for row in scorer.tolist())
    return f'{{"direct": {direct}, "units": [\n' + ",\n".join(units) + "\n]}"


def train(examples: Examples, out: Path, seed: int) -> None:
    torch.manual_seed(seed)
    print("searches decided rightly, on servers that neither the encoder nor the ranker saw:")
    report(examples, *fit_both(examples, ~examples.checking))
    fit, odds = map(scorer_json, fit_both(examples, torch.ones_like(examples.checking)))
    out.write_text(f'{{"features": {json.dumps(examples.names)},\n"fit": {fit},\n"odds": {odds}}}\n')
