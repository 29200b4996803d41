"""`LinkPredictor`."""

from __future__ import annotations

import time
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy.special import expit

from gcnkit.arrays import Array
from gcnkit.checks import whole
from gcnkit.errors import InputError, count, warn
from gcnkit.estimators import storage
from gcnkit.estimators.base import Estimator, column_notes
from gcnkit.estimators.ensemble import Member, members_contents, restored_members
from gcnkit.estimators.job import Job, Progress, Watch, run_all
from gcnkit.estimators.labels import column_named
from gcnkit.estimators.links import scoring
from gcnkit.estimators.links.holdout import FEWEST_EDGES, hold_out, locate_pairs
from gcnkit.estimators.links.problem import LinkProblem
from gcnkit.estimators.links.ranker import Clues, fitted_weights, plain_weights
from gcnkit.estimators.links.recipes import LinkRecipe
from gcnkit.estimators.links.recommending import best_links
from gcnkit.estimators.links.sides import find_sides
from gcnkit.estimators.procedure import with_validation
from gcnkit.estimators.recipes import Recipe
from gcnkit.estimators.scoring import sentence
from gcnkit.estimators.search import EFFORTS, Candidates
from gcnkit.estimators.settings import NodeNetworkSettings
from gcnkit.estimators.splits import Split
from gcnkit.features import Encoder
from gcnkit.files import PathLike
from gcnkit.graph import Graph
from gcnkit.graph.core import require_graph
from gcnkit.graph.ids import select
from gcnkit.graph.pairs import Universe, edge_pairs, without
from gcnkit.memory import require_memory
from gcnkit.training.views import Labelled

_FEWEST_EPOCHS = 30
_NO_PAIRS = np.empty((2, 0), np.int32)
# The vectors that were last computed for each graph, beside the members that computed them.
_CLUES: WeakKeyDictionary[Graph, tuple[list[Member], Clues]] = WeakKeyDictionary()


@dataclass(eq=False, repr=False)
class LinkPredictor(NodeNetworkSettings, Estimator):
    """Predicts which nodes will link, from the links that they have and from their features.

    Direction is ignored. `sides` names the node column that tells users from items; by default a
    bipartite graph is recognised, and False turns that off.

    >>> model = LinkPredictor().fit(graph)  # doctest: +SKIP
    >>> model.metrics_["auc"], model.recommend(graph, k=10)  # doctest: +SKIP
    """

    recipes = LinkRecipe
    name_in_file = "link predictor"

    model: str = "auto"
    _: KW_ONLY
    dimensions: int | None = None
    negatives: str | None = None
    masking: float | None = None
    variational: bool | None = None
    radius: float | None = None
    calibrate: bool | None = None
    sides: str | bool | None = None

    def fit(
        self,
        graph: Graph,
        *,
        val: Any = 0.05,
        test: Any = 0.1,
        refit: bool = True,
        progress: Progress | None = None,
        checkpoints: PathLike | None = None,
    ) -> Self:
        """Learn without the `val` edges, which select, and the `test` edges, which only score.

        Each is a share of the edges, None, or particular edges: a table or (sources, targets).
        With `refit`, the delivered model then learns from all of the graph's edges.
        """
        settings, given = self._checked_settings(), require_graph(graph)
        seed, sides = settings["seed"], find_sides(graph, self.sides)
        universe, graph = Universe.of(graph.n_nodes, sides), without(graph, _NO_PAIRS)
        split = hold_out(graph, universe, val, test, seed)
        held = np.hstack([_NO_PAIRS, *(p.nodes[p.truth[:, 0] > 0].T for p in split[1:] if p)])
        ignore = [column_named(graph.nodes, name) for name in self._ignored]
        encoder = Encoder.fit(graph, ignore=ignore, seed=seed)
        problem = LinkProblem(
            without(graph, held) if held.size else graph, encoder, universe, self._device
        )
        n_fits = 1 + (refit and problem.graph.n_edges < graph.n_edges)
        candidates = _candidates(problem, split, settings)
        seconds = settings["time_limit"] / n_fits

        with self._running(), Watch(progress, checkpoints) as watch:
            watch.expected = n_fits * candidates.work
            jobs = _trained(problem, candidates, split, seed, watch, seconds)
            members = [job.member(job.recipe) for job in jobs]
            clues, history = _clues(members, problem), jobs[0].history
            weights = plain_weights(len(members))
            if split.val is not None and members[0].recipe.calibrate:
                weights = fitted_weights(clues, split.val)
            metrics = split.test and scoring.summarize(clues, weights, split.test)
            members, tried = _weighed(members, clues, weights, split.val)
            if n_fits > 1:
                problem = LinkProblem(graph, encoder, universe, self._device)
                edges = Labelled(edge_pairs(graph).T, np.ones((graph.n_edges, 1), np.float32))
                first, jobs = (
                    jobs,
                    _trained(problem, candidates, Split(edges), seed, watch, seconds, jobs),
                )
                history = with_validation(jobs[0].history, first[:1])
                members = [
                    job.member(job.recipe, m.weight) for job, m in zip(jobs, members, strict=True)
                ]

        self._members, self._weights, self._encoder = members, weights, encoder
        self.metrics_, self.history_, self.search_ = metrics, history, tried
        self.n_labels_ = problem.graph.n_edges
        self.notes_ = column_notes(encoder) + _notes(
            given, sides, isinstance(test, float) and test and not metrics
        )
        self.metadata_ = {}
        return self

    def predict_proba(self, graph: Graph, source: Any, target: Any) -> Array:
        """Return the chance that each pair is a link, were links as common as non-links."""
        clues, pairs = self._clues(graph), locate_pairs(graph.ids, source, target)
        return np.asarray(expit(clues.of(pairs) @ self._weights))

    def predict(self, graph: Graph, source: Any, target: Any) -> Array:
        return self.predict_proba(graph, source, target) > 0.5

    def score(self, graph: Graph, source: Any, target: Any, y: Any) -> float:
        """Return the AUC of these pairs, where `y` is true for those that are links."""
        chances, is_edge = self.predict_proba(graph, source, target), np.asarray(y, np.bool_)
        if is_edge.shape != chances.shape or is_edge.all() or not is_edge.any():
            raise InputError("y needs True or False for each pair, and some of each.")
        return scoring.measures(chances, is_edge)["auc"]

    def recommend(self, graph: Graph, k: int = 10, nodes: Any = None) -> pd.DataFrame:
        """Return the `k` likeliest new links of each of `nodes` (ids or a mask), or of all.

        The columns are source, target, rank and probability. Links only ever join the two sides
        of a bipartite graph.
        """
        clues, k = self._clues(graph), min(whole(1)("k", k), graph.n_nodes)
        sources = np.arange(graph.n_nodes) if nodes is None else select(graph.ids, nodes, "nodes")
        require_memory(60 * k * len(sources), "That many links", "Ask for fewer, or name `nodes`.")
        sides = find_sides(graph, self.sides)
        universe = Universe.of(graph.n_nodes, sides)
        best, scores = np.full((len(sources), k), -1), np.zeros((len(sources), k))
        with self._running():
            for side, targets in enumerate(universe[::-1][: 1 + universe.is_bipartite]):
                rows = slice(None) if sides is None else sides[sources] == side
                best[rows], scores[rows] = best_links(
                    clues, self._weights, sources[rows], targets, k
                )
        rows, ranks = np.nonzero(best >= 0)
        columns = (
            graph.ids[sources[rows]],
            graph.ids[best[rows, ranks]],
            ranks + 1,
            expit(scores[rows, ranks]),
        )
        return pd.DataFrame(
            dict(zip(("source", "target", "rank", "probability"), columns, strict=True))
        )

    def embed(self, graph: Graph, nodes: Any = None) -> Array:
        """Return each node's vector in the leading network."""
        vectors = self._clues(graph).vectors[self._members.index(self._lead)]
        rows = slice(None) if nodes is None else select(graph.ids, nodes, "nodes")
        return np.array(vectors[rows, : self._lead.recipe.dimensions] * self._lead.recipe.runs**0.5)

    @property
    def roles_(self) -> dict[str, str]:
        """What became of each column."""
        self._require_fit()
        return self._encoder.roles()

    @property
    def best_params_(self) -> dict[str, Any]:
        return self._lead.recipe.settings()

    def describe(self) -> str:
        self._require_fit()
        names = [member.recipe.describe() for member in self._members]
        return " + ".join(names + ["degrees and shared neighbours"] * bool(self._weights[-1]))

    @property
    def _lead(self) -> Member:
        self._require_fit()
        return max(self._members, key=lambda member: member.weight)

    def _clues(self, graph: Graph) -> Clues:
        self._require_fit()
        members, clues = _CLUES.get(require_graph(graph), (None, None))
        if members is not self._members or clues is None:
            problem = LinkProblem(
                without(graph, _NO_PAIRS), self._encoder, Universe.of(0, None), self._device
            )
            with self._running():
                _CLUES[graph] = self._members, (clues := _clues(self._members, problem))
        return clues

    def _facts(self) -> dict[str, str]:
        score = {} if self.metrics_ is None else {"score": sentence(self.metrics_)}
        return {"learned from": count(self.n_labels_, "edge")} | score

    def _contents(self) -> storage.Contents:
        record, arrays = members_contents(self._members).with_encoder(self._encoder)
        return storage.Contents(record, arrays | {"weights": self._weights})

    def _restore(self, contents: storage.Contents) -> None:
        self._members, self._encoder = restored_members(contents, LinkRecipe), contents.encoder()
        self._weights = contents.arrays["weights"]


def _candidates(problem: LinkProblem, split: Split, settings: dict[str, Any]) -> Candidates:
    budget = (effort := EFFORTS[settings["effort"]]).work
    recipes: list[Recipe] = [settings["model"]]
    if settings["model"] is None:  # fewer epochs on a large graph, and more runs on a small one
        recipes = problem.portfolio(split.train, settings["effort"])
        work = sum(problem.cost(recipe, split).work for recipe in recipes)
        share, runs = (
            min(1, 0.9 * budget / work),
            min(effort.most_runs, 1 + int(effort.extra_work / work)),
        )
        recipes = [
            r.changed(epochs=max(_FEWEST_EPOCHS, int(share * r.epochs)), runs=runs) for r in recipes
        ]
    recipes = list(dict.fromkeys(recipe.changed(**settings["settings"]) for recipe in recipes))
    return Candidates.within(problem, recipes, split, budget)


def _trained(
    problem: LinkProblem,
    candidates: Candidates,
    split: Split,
    seed: int,
    watch: Watch,
    seconds: float,
    earlier: list[Job] | None = None,
) -> list[Job]:
    """Train each candidate, for as many epochs as the `earlier` jobs found best."""
    limits = {job.recipe: job.kept_epochs.tolist() for job in earlier or ()}
    jobs = [
        Job(problem, recipe, cost, split, seed, watch, limits.get(recipe))
        for recipe, cost in candidates.costs.items()
    ]
    deadline = time.monotonic() + seconds
    run_all(
        [step for job in jobs for step in job.steps(None, deadline)],
        together=candidates.fit_together,
    )
    return jobs


def _clues(members: list[Member], problem: LinkProblem) -> Clues:
    """A member's runs stand side by side, so that a dot product is their mean."""
    vectors = []
    for member in members:
        runs = [z for group in member.outputs(problem, None, embed=True) for z in group]
        vectors.append(np.hstack(runs) / np.float32(len(runs) ** 0.5))
        if not np.isfinite(vectors[-1].sum()):
            raise InputError(
                "Training diverged: use another `scaling`, or a lower `learning_rate`."
            )
    return Clues(vectors, problem.graph.adjacency)


def _weighed(
    members: list[Member], clues: Clues, weights: Array, val: Labelled | None
) -> tuple[list[Member], pd.DataFrame]:
    """Return the members with their shares of the score, and the table of what was tried."""
    errors, shares = np.full(len(members), np.nan), np.ones(len(members))
    if val is not None:
        dots = clues.of(val.nodes.T)[:, : len(members)]
        errors = 1 - np.array([scoring.measures(x, val.truth[:, 0] > 0)["auc"] for x in dots.T])
        shares = np.abs(weights[: len(members)]) * dots.std(0) + 1e-9
    shares /= shares.sum()
    tried = {
        "model": [member.recipe.describe() for member in members],
        "val_error": errors,
        "weight": shares,
        "dropped_early": False,
        "settings": [member.recipe.settings() for member in members],
    }
    weighed = [replace(m, weight=w) for m, w in zip(members, shares.tolist(), strict=True)]
    return weighed, pd.DataFrame(tried).sort_values("weight", ascending=False, ignore_index=True)


def _notes(graph: Graph, sides: Array | None, lacks_score: object) -> list[str]:
    notes = ["Links are predicted without their direction."] * graph.directed
    notes += ["Left out the edge attributes, which a new link lacks."] * (graph.edges is not None)
    if sides is not None:
        unknown, firsts, seconds = np.bincount(sides + 1, minlength=3)
        notes.append(
            f"The graph has two sides, of {firsts:,} and {seconds:,} nodes; links join them."
        )
        if unknown:
            what = count(unknown, "node")
            notes.append(warn(f"No link is offered to {what} without an edge or a known side."))
    if lacks_score:
        notes.append(
            warn(f"There is no score: that needs {FEWEST_EDGES} edges, and unlinked pairs.")
        )
    return notes
