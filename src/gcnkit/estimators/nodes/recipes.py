"""The published recipes for nodes."""

from typing import Any

from gcnkit.errors import InputError
from gcnkit.estimators.recipes import Recipe


class NodeRecipe(Recipe):
    def check(self) -> None:
        super().check()
        if self.model == "label_propagation" and not self.smoothing:
            raise InputError("Label propagation needs `smoothing` above 0.")
        if self.network == "planetoid" and not self.context:
            raise InputError("Planetoid needs `context` above 0.")


_LINEAR: dict[str, Any] = {
    "network": "appnp", "hidden": (), "hops": 0, "scaling": "unit", "learning_rate": 0.1,
    "check_every": 5,
}  # fmt: skip
_PLANETOID: dict[str, Any] = {
    "network": "planetoid", "hidden": (64,), "input_dropout": 0.0, "scaling": "unit",
    "context": 3.0, "learning_rate": 0.02, "weight_decay": 5e-3, "patience": 50, "check_every": 5,
}  # fmt: skip
_GATED: dict[str, Any] = {
    "hidden": (32,), "hops": 3, "propagation": "neighbour_mean", "scaling": "unit",
    "later_decay": 5e-4, "patience": 50,
}  # fmt: skip

PRESETS = NodeRecipe.define(
    NodeRecipe(model="gcn", bias=False, stop_on="trend", patience=10),
    NodeRecipe(
        model="mlp", network="appnp", hidden=(64,), hops=0, input_dropout=0.2, scaling="unit",
        patience=50,
    ),
    NodeRecipe(
        model="sgc", network="sgc", hidden=(), input_dropout=0.0, learning_rate=0.2,
        weight_decay=2e-5, epochs=100,
    ),
    NodeRecipe(model="appnp", network="appnp", hidden=(64,), hops=10, epochs=500),
    NodeRecipe(
        model="gcnii", network="gcnii", hidden=(64,) * 32, dropout=0.6, input_dropout=0.6,
        later_decay=0.01, epochs=1500, stop_on="loss",
    ),
    NodeRecipe(
        model="residual_gcn", network="residual_gcn", hidden=(64,) * 3, residual=True,
        input_dropout=0.2, scaling="unit", later_decay=5e-4, epochs=300,
    ),
    NodeRecipe(
        model="grand", network="grand", hidden=(32,), hops=8, node_dropout=0.5, consistency=1.0,
        samples=4, later_decay=5e-4, epochs=1000, patience=200, check_every=5,
    ),
    NodeRecipe(
        model="correct_and_smooth", network="appnp", hidden=(64,), hops=0, input_dropout=0.2,
        scaling="unit", patience=50, correction=0.8, smoothing=0.8,
    ),
    NodeRecipe(model="label_propagation", network="none", smoothing=1.0, early_stopping=False),
    NodeRecipe(model="ica", network="none", scaling="unit", early_stopping=False),
    NodeRecipe(model="manireg", **_LINEAR, input_dropout=0.2, smoothness=1.0),
    NodeRecipe(
        model="semiemb", network="appnp", hidden=(32,), hops=0, input_dropout=0.2,
        scaling="unit", smoothness=1.0, margin=3.0, learning_rate=0.02, patience=50,
        check_every=5,
    ),
    NodeRecipe(model="deepwalk", **_LINEAR, input_dropout=0.0, features="walks"),
    NodeRecipe(model="planetoid", **_PLANETOID, features="own+identity"),
    NodeRecipe(model="planetoid_inductive", **_PLANETOID),
    NodeRecipe(
        model="gat", network="gat", hidden=(64,), activation="elu", dropout=0.6,
        input_dropout=0.6, attention_dropout=0.6, learning_rate=0.005, later_decay=5e-4,
        epochs=1000, stop_on="loss",
    ),
    NodeRecipe(model="ggnn", network="ggnn", **_GATED),
    NodeRecipe(model="mpnn", network="mpnn", **_GATED),
)  # fmt: skip

# The baselines' papers choose these on validation labels.
NodeRecipe.choices = {
    "ica": {
        "weight_decay": (1e-3, 1e-2, 1e-1),
        "scaling": ("unit", "tfidf"),
        "propagation": ("neighbour_mean", "unnormalized"),
    },
    "manireg": {"smoothness": (0.3, 0.03, 3.0)},
    "semiemb": {"smoothness": (0.03, 0.3, 1.0)},
    "deepwalk": {"weight_decay": (1e-3, 1e-2, 1e-4)},
    "planetoid": {"weight_decay": (5e-3, 1e-2), "shrinkage": (0.3, 0.08)},
    "planetoid_inductive": {"weight_decay": (5e-4, 5e-3)},
}
