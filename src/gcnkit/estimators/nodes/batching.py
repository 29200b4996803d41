"""Choosing between the whole graph and mini-batches."""

from collections.abc import Collection

from gcnkit.errors import InputError
from gcnkit.estimators.recipes import Recipe

USUAL_BATCH = 1024
_FEWEST_BATCHES, _SMALLEST_BATCH, _ENOUGH_STEPS, _FEWEST_EPOCHS = 4, 256, 1200, 3
MOST_HOPS = 3
"""Of the automatic choice's networks. With more, a sampled field grows to the whole graph."""


def obstacle(recipe: Recipe) -> str | None:
    """Return the setting that ties every node into each step, if there is one."""
    names = [name for name in ("consistency", "smoothness", "context") if getattr(recipe, name)]
    names += ["norm='batch'"] * bool(recipe.kind and recipe.kind.couples_rows(recipe))
    return names[0] if names else None


def batched(recipe: Recipe, n_labels: int, fixed: Collection[str]) -> Recipe:
    """Return the recipe in mini-batches. Epochs now hold many steps, so there are fewer."""
    if name := obstacle(recipe):
        raise InputError(
            f"Mini-batches cannot be used with `{name}`, which needs every node in each step. "
            "Turn it off, or allow the whole graph more `memory`."
        )
    size = recipe.batch_size or min(max(n_labels // _FEWEST_BATCHES, _SMALLEST_BATCH), USUAL_BATCH)
    n_batches = -(-n_labels // size)
    epochs = min(recipe.epochs, max(_FEWEST_EPOCHS, -(-_ENOUGH_STEPS // n_batches)))
    changes: dict[str, object] = {"batch_size": size}
    if n_batches > 1:
        changes |= {"epochs": epochs, "check_every": max(1, recipe.check_every // n_batches)}
        changes["patience"] = min(recipe.patience, max(_FEWEST_EPOCHS, epochs // 5))
        changes["rate_decay"] = "cosine"  # which lets the noise of the batches die down
        changes["stop_on"] = recipe.stop_on.replace("trend", "loss")
    return recipe.changed(**{name: v for name, v in changes.items() if name not in fixed})


def for_batches(portfolio: list[Recipe]) -> list[Recipe]:
    """Return the candidates that mini-batches can train: no table of nodes, and few hops."""
    kept = [r for r in portfolio if r.kind and r.features == "own" and not r.spreads_labels]
    kept = kept or [r for r in portfolio if r.kind and not r.spreads_labels][:1]
    limits = {"consistency": 0.0, "samples": 1, "norm": "layer"}
    return list(
        dict.fromkeys(
            r.changed(**limits, hops=min(r.hops, MOST_HOPS - 1), hidden=r.hidden[:MOST_HOPS])
            for r in kept
        )
    )
