"""The recipes for whole graphs, and those that `model="auto"` tries."""

from typing import Any

from gcnkit.errors import InputError
from gcnkit.estimators.recipes import Recipe
from gcnkit.features.whole_graphs import NODE_FEATURES, SUMMARIES
from gcnkit.nn.networks import Network
from gcnkit.nn.whole_graphs import Flat, PatchySAN, Pooled

_BATCH, _MANY_LABELS = 64, 5000
_FEWEST_STEPS, _MOST_STEPS = 800, 20_000


class GraphRecipe(Recipe):
    @property
    def kind(self) -> type[Network]:
        return {"flat": Flat, "patchy_san": PatchySAN}.get(self.network, Pooled)

    def check(self) -> None:
        self.check_features(SUMMARIES if self.kind is Flat else NODE_FEATURES)
        self.check_network()
        if self.kind is not Flat and not self.hidden:
            raise InputError(f"The model {self.model!r} needs at least one width in `hidden`.")


_BATCHED: dict[str, Any] = {
    "hidden": (64, 64, 64), "dense": (64,), "readout": "mean+sum+max", "dropout": 0.1,
    "input_dropout": 0.0, "scaling": "unit", "batch_size": _BATCH, "learning_rate": 0.005,
    "rate_decay": "cosine", "weight_decay": 0.0, "epochs": 60, "early_stopping": False,
    "check_every": 5,
}  # fmt: skip
_GATED: dict[str, Any] = _BATCHED | {
    "hidden": (48,), "hops": 3, "propagation": "unnormalized", "readout": "gated+max",
}  # fmt: skip
_FIELDS: dict[str, Any] = _BATCHED | {
    "hidden": (16, 8), "dense": (128,), "dropout": 0.5, "learning_rate": 0.002, "rate_decay": 1.0,
    "early_stopping": True, "stop_on": "loss", "check_every": 1, "patience": 10,
}  # fmt: skip
_FLAT: dict[str, Any] = {
    "network": "flat", "hidden": (), "input_dropout": 0.0, "scaling": "standard", "check_every": 5,
}  # fmt: skip

PRESETS = GraphRecipe.define(
    GraphRecipe(model="gcn", **_BATCHED),
    GraphRecipe(
        model="residual_gcn", network="residual_gcn", propagation="unnormalized", residual=True,
        **_BATCHED,
    ),
    GraphRecipe(
        model="gat", network="gat", heads=4, features="own+structure", **_BATCHED
    ),
    GraphRecipe(model="ggnn", network="ggnn", **_GATED),
    GraphRecipe(model="mpnn", network="mpnn", **_GATED),
    GraphRecipe(model="patchy_san", network="patchy_san", **_FIELDS),
    GraphRecipe(
        model="wl", **_FLAT, features="subtrees", hops=4, learning_rate=0.05, rate_decay="cosine",
        weight_decay=3e-5, epochs=150, early_stopping=False,
    ),
    GraphRecipe(
        model="mlp", **_FLAT, features="sums", dense=(64,), dropout=0.3, weight_decay=2e-3,
        later_decay=2e-3, stop_on="loss", patience=50,
    ),
)  # fmt: skip


def portfolio(n_labels: int, effort: str, *, has_edge_features: bool) -> list[Recipe]:
    """Return candidates whose length of training and penalties suit the number of labels."""
    n_batches = -(-n_labels // _BATCH)
    epochs = max(1, min(max(40, _FEWEST_STEPS // n_batches), 150, _MOST_STEPS // n_batches))
    size = _BATCH if epochs > 10 else 8 * _BATCH
    common = {"epochs": epochs, "check_every": max(1, epochs // 8), "batch_size": size}
    widths = (32 if n_labels < _MANY_LABELS else 64,) * 3
    deep = PRESETS["residual_gcn"].changed(**common, hidden=widths, features="own+structure")
    attending = PRESETS["gat"].changed(**common, hidden=widths, features="own")
    subtrees = PRESETS["wl"].changed(weight_decay=float(f"{0.1 / n_labels:.0e}"))
    listed = [
        deep,
        subtrees,
        subtrees.changed(hops=1),
        PRESETS["mlp"],
        attending,
    ]
    if effort == "high":
        listed += [
            PRESETS["mpnn" if has_edge_features else "ggnn"].changed(**common),
            deep.changed(hidden=(64,) * 5),
            PRESETS["gcn"].changed(**common, features="own+structure"),
            subtrees.changed(hops=7),
        ]
    return [recipe.changed(calibrate=True) for recipe in listed]
