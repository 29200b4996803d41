"""The recipes for links, and those that `model="auto"` tries."""

from typing import Any

from gcnkit.errors import InputError
from gcnkit.estimators.recipes import Recipe


class LinkRecipe(Recipe):
    def check(self) -> None:
        self.check_features(("own", "own+structure", "identity"))
        self.check_network()
        if self.masking and self.negatives == "all":
            raise InputError("The loss over all pairs needs `masking=0`.")


_PAPER: dict[str, Any] = {
    "hidden": (32,), "bias": False, "dropout": 0.0, "input_dropout": 0.0, "weight_decay": 0.0,
    "scaling": "none", "early_stopping": False, "check_every": 10,
}  # fmt: skip
_MASKED: dict[str, Any] = {
    "dimensions": 64, "masking": 0.33, "dropout": 0.2, "input_dropout": 0.2, "weight_decay": 0.0,
    "scaling": "tfidf", "epochs": 300, "check_every": 6, "patience": 60,
}  # fmt: skip
_FEATURELESS: dict[str, Any] = _MASKED | {"input_dropout": 0.0}
_GATED: dict[str, Any] = _MASKED | {
    "hidden": (32,),
    "dimensions": 32,
    "propagation": "neighbour_mean",
}

PRESETS = LinkRecipe.define(
    LinkRecipe(model="gae", **_PAPER),
    LinkRecipe(model="vgae", **_PAPER, variational=True),
    LinkRecipe(
        model="gnae", network="appnp", **_MASKED, hidden=(), hops=2, alpha=0.2, radius=2.5,
    ),
    LinkRecipe(
        model="lightgcn", network="appnp", **_FEATURELESS, hidden=(), hops=3,
        alpha=0.1, bias=False, features="identity", learning_rate=0.03,
    ),
    LinkRecipe(model="gat", network="gat", **_MASKED, hidden=(64,), heads=4, activation="elu"),
    LinkRecipe(model="ggnn", network="ggnn", **_GATED),
)  # fmt: skip


def portfolio(effort: str, *, has_features: bool, has_bags: bool) -> list[Recipe]:
    near = PRESETS["gnae"].changed(input_dropout=0.2 * has_bags)
    thinned = near.changed(
        dimensions=128, radius=2.0, hops=3, alpha=0.15, node_dropout=0.2,
        input_dropout=0.6 if has_bags else 0.1,
    )  # fmt: skip
    listed = [near, PRESETS["lightgcn"], thinned] if has_features else [PRESETS["lightgcn"]]
    if not has_bags:  # measurements may need a hidden layer, and identities a fixed length
        listed.append(near.changed(hidden=(64,) * has_features, learning_rate=0.02))
    if effort == "high":
        listed += [PRESETS["gae"].changed(**_MASKED, hidden=128, bias=True), PRESETS["gat"]]
    return [recipe.changed(calibrate=True) for recipe in listed]
