"""Fits the judge: a small network that ranks candidates, one for the odds that the best does the job, and the
thresholds. The features come from the router itself (bench/measure_cases.c).

The thresholds are set on scores for products that the networks which gave those scores had not seen.
"""

import base64
import hashlib
import json
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from corpus import Row
from simulation import Case, Simulation
from texts import BUILD
from torch import Tensor, nn
from torch.nn import functional

CANDIDATES, UNITS, MEMBERS, FOLDS, STEPS = 16, 16, 4, 3, 2000
DECAY = 3e-4
MAX_LEAD = 4.0
ABSENT = -1e4
# How much each kind of search counts towards the odds, whatever its share of the data.
SHARES = {"served": 0.6, "absent": 0.2, "removed": 0.03, "stranger": 0.07, "unrelated": 0.04, "chat": 0.05,
          "vague": 0.01}  # fmt: skip
# Evidence that can only speak for a tool, or only against it. Holding the ranker to that keeps it sane on
# catalogs unlike the training ones. The remaining features describe the situation and may act either way.
FOR = ("cosine", "alignment", "bm25", "covered", "in_name", "in_tool", "fit", "lead")
AGAINST = ("other", "stranger", "is_unknown", "chat", "vague")

# What the thresholds are set to achieve.
REFUSED_STEPS, REFUSED_REQUESTS = 0.025, 0.04  # of those whose best tool is the right one
SECOND_IS_RIGHT = 0.2  # how often a second tool must be the right one, to be offered as well
RUNNERS_UP_MISS = 0.004  # the share of right tools that may be too far behind to be mentioned
NEEDLESS_QUESTIONS = 0.004  # of searches that a tool serves
SURE_IS_RIGHT = 0.93  # how often a verdict must be right, to need no second opinion
LOST_FOR_GOOD = 0.001  # right tools that a wider search refuses too, or that pass for chat


@dataclass
class Examples:
    names: list[str]
    features: Tensor  # [searches, CANDIDATES, features]
    present: Tensor  # [searches, CANDIDATES]
    siblings: Tensor  # [searches, CANDIDATES], equal for the tools of one server
    gold: Tensor  # the right candidate; -1 if nothing fits
    doubts: Tensor  # [searches, 2]: the probabilities that it is vague, and chat
    folds: Tensor
    kinds: list[str]

    def of_kind(self, kind: str) -> Tensor:
        return torch.tensor([other == kind for other in self.kinds])

    def flag(self, name: str) -> Tensor:
        return self.features[:, 0, self.names.index(name)] > 0


def measure(catalog: Row, queries: list[Row]) -> tuple[list[str], list[Row]]:
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "catalog.json"), Path(folder, "cases.jsonl")
        paths[0].write_text(json.dumps(catalog))
        paths[1].write_text("\n".join(map(json.dumps, queries)))
        output = subprocess.run(
            [BUILD / "bin/measure_cases", *paths], check=True, stdout=subprocess.PIPE
        ).stdout
    names, *lines = output.splitlines()
    return names.decode().split(), [json.loads(line) for line in lines]


def features_of(candidates: list[Row]) -> Tensor:
    data = bytearray().join(base64.b64decode(row["features"]) for row in candidates)
    return torch.from_numpy(np.frombuffer(data, np.float32)).view(len(candidates), -1)


def labelled_searches(case: Case, searches: list[Row]) -> list[tuple[Row, str]]:
    """A search is only used if it is clear which tool, if any, it should find."""
    if case.spans:
        held = [
            [g for g, span in zip(case.golds, case.spans, strict=True) if span[2:-2] in s["text"]]
            for s in searches
        ]
        return [(search, golds[0]) for search, golds in zip(searches, held, strict=True) if len(golds) == 1]
    return list(zip(searches, case.golds, strict=True)) if len(searches) == len(case.golds) else []


def gather(simulations: list[Simulation]) -> Examples:
    features, siblings, golds, doubts, folds, kinds = [], [], [], [], [], []
    for simulation in simulations:
        queries = [{"request": case.request, "steps": case.steps} for case in simulation.cases]
        names, plans = measure(simulation.catalog, queries)
        for case, plan in zip(simulation.cases, plans, strict=True):
            for search, gold in labelled_searches(case, plan["searches"]):
                ranked = sorted(search["candidates"], key=lambda row: (-row["retrieval"], row["tool"]))
                rows = [row for row in ranked if row["tool"] == gold or row["tool"] not in case.unsure]
                ids = [row["tool"] for row in rows[:CANDIDATES]]
                if ids and (not gold or gold in ids):
                    features.append(features_of(rows[:CANDIDATES]))
                    servers = [tool.split(".")[0] for tool in ids]
                    siblings.append(torch.tensor([servers.index(server) for server in servers]))
                    golds.append(ids.index(gold) if gold else -1)
                    doubts.append([plan["vague"], plan["chat"]])
                    folds.append(hashlib.sha256(case.source.lower().encode()).digest()[0] % FOLDS)
                    kinds.append("served" if gold else case.kind)
    present = torch.arange(CANDIDATES) < torch.tensor([len(rows) for rows in features])[:, None]
    padded, servers = (nn.utils.rnn.pad_sequence(rows, batch_first=True) for rows in (features, siblings))
    padded[..., -2:] = 0  # the fit and the lead came from the weights that are being replaced
    return Examples(
        names, padded, present, servers, torch.tensor(golds), torch.tensor(doubts), torch.tensor(folds), kinds
    )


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
    scaled, scorer = (features - mean) / spread, Scorer(names)
    optimizer = torch.optim.Adam(scorer.parameters(), lr=0.02)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.01, STEPS)
    for _ in range(STEPS):
        batch = rows[torch.randint(len(rows), (256,))]
        penalty = DECAY * (scorer.hidden.weight.square().sum() + scorer.direct.weight.square().sum() / 2)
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
    second = fits.masked_fill(~rivals, ABSENT).scatter(1, best[:, None], ABSENT).amax(1)
    features = examples.features[torch.arange(len(best)), best]
    return best, torch.cat([features[:, :-2], fit[:, None], (fit - second).clamp(max=MAX_LEAD)[:, None]], 1)


def fits_of(examples: Examples, scorer: Tensor) -> Tensor:
    return score(scorer, examples.features).masked_fill(~examples.present, ABSENT)


def fit_odds(examples: Examples, fits: Tensor, usable: Tensor) -> Tensor:
    """Learns from searches whose best tool is right, those that nothing serves, and served ones with their
    tool taken away. One whose best tool is merely wrong is lost whether or not it is refused."""
    best, features = best_of(examples, fits)
    _, bereft = best_of(examples, fits.scatter(1, examples.gold.clamp(min=0)[:, None], ABSENT))
    served = examples.gold >= 0
    kept = torch.cat([usable & (~served | (best == examples.gold)), usable & served & (bereft[:, -2] > -100)])
    features = torch.cat([features, bereft])[kept]
    all_kinds = examples.kinds + ["removed"] * len(best)
    kinds = [kind for kind, keep in zip(all_kinds, kept.tolist(), strict=True) if keep]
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
        logits = functional.pad(fits.masked_fill(~examples.present[rows], ABSENT), (1, 0))
        return functional.cross_entropy(logits, examples.gold[rows] + 1)

    fit = fit_scorer(examples.names, examples.features, usable.nonzero()[:, 0], loss)
    return fit, fit_odds(examples, fits_of(examples, fit), usable)


def unseen_scores(examples: Examples) -> tuple[Tensor, Tensor]:
    """Every candidate's fit and the best one's odds, by networks fitted without that search's product."""
    fits, odds = torch.zeros(examples.present.shape), torch.zeros(len(examples.gold))
    for fold in range(FOLDS):
        rows = examples.folds == fold
        by_fit, by_odds = fit_both(examples, ~rows)
        fits[rows] = fits_of(examples, by_fit)[rows]
        odds[rows] = score(by_odds, best_of(examples, fits)[1])[rows]
    return fits, odds


def reach(values: Tensor, good: Tensor, share: float) -> float:
    """How far up from the least value one may go, while at least `share` of those taken are good."""
    ordered, order = values.sort()
    enough = good[order].cumsum(0) >= share * torch.arange(1, len(order) + 1)
    return float(ordered[enough].max()) if enough.any() else float(ordered[0])


def fit_thresholds(examples: Examples, fits: Tensor, odds: Tensor) -> dict[str, float]:
    top, order = fits.topk(2)
    is_step, served, right = examples.flag("is_step"), examples.gold >= 0, order[:, 0] == examples.gold
    step_bar = float(odds[right & is_step].quantile(REFUSED_STEPS))
    request_bar = float(odds[right & ~is_step].quantile(REFUSED_REQUESTS))
    odds = odds - torch.where(is_step, step_bar, request_bar)
    offered, whole = served & (odds > 0), ~is_step & ~examples.flag("one_of_several")
    behind = top[:, 0] - fits.gather(1, examples.gold.clamp(min=0)[:, None])[:, 0]
    second = (top[:, 0] - top[:, 1])[offered & whole], (order[:, 1] == examples.gold)[offered & whole]
    sure = -reach(-odds[whole], right[whole], SURE_IS_RIGHT)
    vague, chat = examples.doubts.T
    clearance = torch.where(odds > 0, odds.minimum(top[:, 0] - top[:, 1]), -odds)
    correct = torch.where(odds > 0, right, ~served)
    margin = -reach(-clearance[is_step], correct[is_step], SURE_IS_RIGHT)
    unsure = odds < torch.where(is_step, margin, sure)  # as src/router/judge.c has it
    return {
        "step_bar": step_bar,
        "request_bar": request_bar,
        "second_gap": reach(*second, SECOND_IS_RIGHT),
        "runner_up_gap": float(behind[offered].quantile(1 - RUNNERS_UP_MISS)),
        "vague": float((vague * unsure)[served].quantile(1 - NEEDLESS_QUESTIONS)),
        "sure": sure,
        "margin": margin,
        "wide_bar": float(odds[right].quantile(LOST_FOR_GOOD)),
        "chat": float(chat[served].quantile(1 - LOST_FOR_GOOD)),
    }


def report(examples: Examples, fits: Tensor, odds: Tensor, thresholds: dict[str, float]) -> None:
    print("on servers that neither the encoder nor the judge was fitted to:")
    for mode, bar in (("step", "step_bar"), ("bare", "request_bar")):
        choice = torch.where(odds > thresholds[bar], fits.argmax(1), -1)
        for kind in sorted(set(examples.kinds)):
            rows = examples.of_kind(kind) & (examples.flag("is_step") == (mode == "step"))
            right, refused = ((choice == wanted)[rows].float().mean() for wanted in (examples.gold, -1))
            print(f"  {mode} {kind}: {right:.3f} right and {refused:.3f} refused, of {int(rows.sum())}")


def scorer_json(scorer: Tensor) -> str:
    direct, *units = (json.dumps([round(value, 4) for value in row]) for row in scorer.tolist())
    return f'{{"direct": {direct}, "units": [\n' + ",\n".join(units) + "\n]}"


def train(examples: Examples, out: Path, seed: int) -> None:
    torch.manual_seed(seed)
    fits, odds = unseen_scores(examples)
    thresholds = {name: round(value, 3) for name, value in fit_thresholds(examples, fits, odds).items()}
    report(examples, fits, odds, thresholds)
    fit_json, odds_json = map(scorer_json, fit_both(examples, examples.folds >= 0))
    head = f'"features": {json.dumps(examples.names)},\n"thresholds": {json.dumps(thresholds)}'
    out.write_text(f'{{{head},\n"fit": {fit_json},\n"odds": {odds_json}}}\n')
