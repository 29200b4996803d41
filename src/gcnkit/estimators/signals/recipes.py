"""The recipes for signals."""

from gcnkit.checks import one_of
from gcnkit.estimators.recipes import Recipe
from gcnkit.nn.networks import Network
from gcnkit.nn.signals import SignalNetwork


class SignalRecipe(Recipe):
    @property
    def kind(self) -> type[Network]:
        return SignalNetwork

    def check(self) -> None:
        one_of(("auto", "standard", "none"))("scaling", self.scaling)

    def describe(self) -> str:
        pool = f"-P{self.pool_size}" * (self.pool_size > 1)
        layers = [f"GC{width}{pool}" for width in self.hidden] + [f"FC{w}" for w in self.dense]
        return f"{self.model} ({'-'.join(layers) or 'linear'})"


PRESETS = SignalRecipe.define(
    SignalRecipe(
        model="chebnet", hidden=(16, 32), hops=7, lambda_max=2.0, pool_size=4, dense=(128,),
        dropout=0.3, learning_rate=0.003, rate_decay="cosine", weight_decay=1e-4, batch_size=64,
        epochs=30, early_stopping=False,
    ),
    SignalRecipe(
        model="mlp", hidden=(), dense=(128,), dropout=0.3, learning_rate=0.003, rate_decay="cosine",
        batch_size=64, epochs=30, early_stopping=False,
    ),
)  # fmt: skip
