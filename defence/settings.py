"""Settings of a defence. The defaults are those of InsCAT's section 4.1, and ours where it gives none."""

from dataclasses import dataclass, field

from ..checks import check_number, choose
from ..errors import SettingError
from .purifiers.names import PURIFIERS

# Whether each has SICA's pull, its push, and the Guard: InsCAT's table 5.
PARTS = {
    "inscat": (True, True, True),
    "inscat_cpu": (True, True, True),
    "fresh_render": (True, True, True),
    "at_mix": (False, False, True),
    "ablation_a": (False, False, False),
    "ablation_b": (True, False, False),
    "ablation_c": (True, True, False),
    "ablation_d": (False, False, True),
    "ablation_e": (True, True, True),
    "linf": (False, False, False),
    "pbcat": (False, False, False),
}
METHODS = (*PARTS, *PURIFIERS)


def _check_ranges(settings: object, section: str, **ranges: tuple[float, float]) -> None:
    for name, (lowest, highest) in ranges.items():
        if (value := getattr(settings, name)) is not None:
            check_number(f"{section}.{name}", value, lowest, highest)


@dataclass
class RopoSettings:
    """The online texture, and the renders that are reused."""

    share: float = 0.3  # Rho: buffered renders as a share of a batch, and the share of photos pasted on.
    buffer: int = 120  # m
    refresh_steps: int = 20  # f_i
    scenes: int = 4  # n_r
    texture_steps: int = 5  # n_p
    snapshot_share: float = 0.7  # p_s
    snapshots: int = 32  # k; ours.
    texture_px: int = 128  # Ours.

    def __post_init__(self) -> None:
        _check_ranges(
            self,
            "defence.ropo",
            share=(0.01, 1),
            buffer=(1, 4000),
            refresh_steps=(1, 10_000),
            scenes=(1, 64),
            texture_steps=(0, 1000),
            snapshot_share=(0, 1),
            snapshots=(1, 1000),
            texture_px=(16, 512),
        )


@dataclass
class SicaSettings:
    """The contrastive loss of equations 9 to 11."""

    weight: float = 0.3  # Lambda.
    form: str = "gap"  # Or "infonce".
    layer: str | None = None  # Such as "p4". By default "p5", or else the coarsest.
    pull: float = 0.05  # w_pos
    gap_weight: float = 0.8  # w_gap
    push: float = 0.8  # w_neg
    gap: float = 0.35  # Delta.
    margin: float = 0.1  # m_neg
    temperature: float = 0.1  # Tau; ours.

    def __post_init__(self) -> None:
        self.form = choose("defence.sica.form", self.form, ["gap", "infonce"])
        weights = dict.fromkeys(("weight", "pull", "gap_weight", "push"), (0.0, 100.0))
        _check_ranges(self, "defence.sica", gap=(0, 2), margin=(-1, 1), temperature=(0.001, 100), **weights)


@dataclass
class GuardSettings:
    """The three regimes' weights of the clean loss, the buffered adversarial loss, and SICA."""

    clean_tolerance: float = 0.03  # Epsilon_c.
    adversarial_tolerance: float = 0.03  # Epsilon_a.
    warm_up: list[float] = field(default_factory=lambda: [1.0, 1.0, 1.0])  # Ours.
    robust: list[float] = field(default_factory=lambda: [0.5, 2.0, 1.5])
    guarded: list[float] = field(default_factory=lambda: [0.3, 3.0, 2.0])  # Ours.

    def __post_init__(self) -> None:
        _check_ranges(self, "defence.guard", clean_tolerance=(0, 1), adversarial_tolerance=(0, 1))
        for name in ("warm_up", "robust", "guarded"):
            if len(weights := getattr(self, name)) != 3:
                raise SettingError(
                    f"defence.guard.{name}: expected [clean, adversarial, sica], got {weights}"
                )
            for weight in weights:
                check_number(f"defence.guard.{name}", weight, 0, 100)


@dataclass
class DefenceSettings:
    method: str = "inscat"
    epochs: int = 100
    samples: int | None = None  # Training pictures in all. If set, an epoch is an equal share of them.
    patience: int | None = 10  # Epochs without a better validation score, after which training stops.
    batch_size: int = 64
    learning_rate: float = 1e-4  # Of Adam; ours. It falls to zero along a cosine.
    backbone_rate: float = 0.0  # The backbone's, as a share of that. With 0 it is frozen.
    precision: str = "auto"
    held_out: float = 0.15  # Share of a data set with no train split that is kept for the report.
    locator_samples: int | None = None  # Crops that a purifier's locator trains on.
    ropo: RopoSettings = field(default_factory=RopoSettings)
    sica: SicaSettings = field(default_factory=SicaSettings)
    guard: GuardSettings = field(default_factory=GuardSettings)

    def __post_init__(self) -> None:
        self.method = choose("defence.method", self.method, METHODS)
        self.precision = choose("defence.precision", self.precision, ["auto", "fp32", "bf16"])
        _check_ranges(
            self,
            "defence",
            epochs=(1, 10_000),
            samples=(1, 10**10),
            locator_samples=(1, 10**10),
            patience=(1, 10_000),
            batch_size=(1, 1024),
            learning_rate=(1e-8, 1),
            backbone_rate=(0, 10),
            held_out=(0.01, 0.9),
        )

    @property
    def trains(self) -> bool:
        """Whether it changes the detector's weights, and is no purifier."""
        return self.method in PARTS
