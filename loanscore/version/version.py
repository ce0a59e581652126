"""What one training run produces."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property

from loanscore.arrays import Floats
from loanscore.errors import NotFound, quoted
from loanscore.lifetime.curve import Life, LifeCurve
from loanscore.lifetime.economy import Economy
from loanscore.schema.schema import Schema
from loanscore.scoring.model import Model
from loanscore.version.baseline import Baseline
from loanscore.version.figures import Metrics
from loanscore.version.profiles import InputProfile
from loanscore.version.scale import Scale
from loanscore.version.screen import Segment
from loanscore.version.summary import TrainingSummary
from loanscore.version.wording import Wording


@dataclass(frozen=True, eq=False)
class Version:
    name: str
    schema: Schema
    scale: Scale
    segments: tuple[Segment, ...]
    """The kinds of loan that the audit kept out of training. Such applications are referred."""
    models: Mapping[str, Model]
    cutoffs: Mapping[str, float]
    """The cutoff that each model was trained with. A promotion can put another in force."""
    champion: str
    baseline: Baseline
    wording: Mapping[str, Wording]
    summary: TrainingSummary
    profiles: Mapping[str, InputProfile] | None = None
    """Each input's figures on the training rows. Versions from before 0.3.0 have none."""
    life_curve: LifeCurve | None = None
    """Only a version that was trained with the months of its loans has one."""
    economy: Economy | None = None
    """How the economy moves that curve. Only forecasts use it."""

    @cached_property
    def life(self) -> Life:
        return Life(self.life_curve, self.summary.horizon_months)

    @property
    def training_sample(self) -> Floats:
        """The largest of the sets of real training rows that the models keep for explanations."""
        return max((model.reference for model in self.models.values()), key=len)

    def model(self, name: str) -> Model:
        if name not in self.models:
            raise NotFound(
                f"Version {self.name} has no model {quoted(name)}. "
                f"Choose one of: {', '.join(self.models)}."
            )
        return self.models[name]

    def metrics(self) -> Metrics:
        models = {name: asdict(figures) for name, figures in self.summary.models.items()}
        return {"version": self.name, "champion": self.champion, "models": models}
