"""What a recipe can say. docs/training.md describes each key."""

from typing import Any, Literal

from attrs import field, frozen, validators

from fpad_sdk.model.schema import Component, Pooling


def _between(default: float, low: float, high: float = float("inf")) -> Any:
    return field(default=default, validator=[validators.ge(low), validators.le(high)])


@frozen(kw_only=True)
class Augmentation:
    """The largest change of each kind. Without `mirror`, patches keep their ridges' direction."""

    mirror: bool = True
    turns: bool = False
    crop: float = _between(0.0, 0, 0.9)
    sharpness: float = _between(0.0, 0, 2)
    gamma: float = _between(0.0, 0, 2)
    contrast: float = _between(0.0, 0, 2)
    brightness: float = _between(0.0, 0, 1)
    noise: float = _between(0.0, 0, 255)


@frozen(kw_only=True)
class Recipe:
    """A training method. The defaults here are the plainest choices; the named recipes build on them."""

    description: str = ""
    dpi: float = _between(500.0, 50, 4000)
    extractor: Component = field(factory=lambda: Component("spread"))
    encoder: Component = field(factory=lambda: Component("ridgenet"))
    pretrained: str = ""
    heads: Literal["per-reader", "shared", "fused"] = "per-reader"
    pooling: Pooling = "mean"
    generator: Component | None = None
    objective: Component | None = None

    views: int = _between(0, 0)
    degraded_share: float = _between(0.0, 0, 0.5)
    synthetic_share: float = _between(0.0, 0, 0.5)
    leave_out: tuple[str, ...] = ()
    augmentation: Augmentation = Augmentation()

    steps: int = _between(1000, 0)
    epochs: float = _between(0.0, 0)
    batch: int = _between(64, 2, 65536)
    optimiser: Literal["adamw", "adam", "muon", "rmsprop"] = "adamw"
    learning_rate: float = _between(1e-3, 1e-9, 10)
    weight_decay: float = _between(0.0, 0, 10)
    schedule: Literal["one-cycle", "constant"] = "one-cycle"
    label_smoothing: float = _between(0.0, 0, 0.4)

    folds: int = _between(5, 2, 20)
    cross_validate: bool = False
    fold_steps: int = _between(0, 0)
    live_budget: float = _between(0.03, 0.001, 0.5)

    @property
    def is_frozen(self) -> bool:
        """Whether a parent's features stay as they are, and only heads are fitted to them."""
        return not (self.steps or self.epochs)
