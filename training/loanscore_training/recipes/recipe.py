"""What a model must provide in order to be searched, fitted and compiled."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from sklearn.model_selection import ParameterSampler

from loanscore.scoring.encoding import Encoding
from loanscore.scoring.scorer import Scorer
from loanscore.version.summary import CardInput
from loanscore_training.data.loans import Loans
from loanscore_training.recipes.study import Params, Study, Trial
from loanscore_training.recipes.tree import Tree
from loanscore_training.settings import Settings

_RANDOM_CANDIDATES = 10


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitted:
    """A model that has been fitted on all the training loans, and is not yet calibrated."""

    encoding: Encoding
    scorer: Scorer
    bound: bool
    """Whether the model is sure to follow the direction of every input."""
    pipeline: Any = None
    """For the papers' models, this is the same model as a scikit-learn pipeline."""
    trees: tuple[Tree, ...] | None = None
    """What `scorer` was compiled from, if it is a sum of trees on all the inputs."""
    library: Any = None
    """The fitting library's own model, against which `scorer` can be checked."""
    card: tuple[CardInput, ...] = ()
    """For a scorecard, these are its bins and their points."""


class Recipe:
    """How to make one kind of model.

    The search asks a recipe for its `candidates`, has it run their `trials`, and lastly has it
    `fit` the best of them. In all three, `best` holds the best trial of each recipe so far.
    """

    name: ClassVar[str]
    served: ClassVar[bool] = True
    """Whether a version holds the model. If not, it serves as a part or as a comparison."""
    raw_is_a_share: ClassVar[bool] = True
    """Whether the raw output lies from 0 to 1. If not, it is on the scale of log-odds."""
    tunable: ClassVar[bool] = True
    """Whether it has settings to search. If not, it is not tried on a large table's sample."""
    needs: ClassVar[tuple[str, ...]] = ()
    """The recipes whose best trials this one builds on. They must come before it in RECIPES."""

    def suits(self, loans: Loans) -> bool:
        """Whether the recipe may be used on these loans. Only a part of the blend may say no."""
        return True

    def candidates(self, settings: Settings, best: Mapping[str, Trial]) -> list[Params]:
        """List the settings to try."""
        raise NotImplementedError

    def trials(
        self, study: Study, candidates: list[Params], best: Mapping[str, Trial]
    ) -> list[Trial]:
        """Cross-validate each candidate on the study's folds."""
        raise NotImplementedError

    def parts(self, trial: Trial) -> tuple[str, ...]:
        """Name the recipes among `needs` that must be fitted before this trial can be."""
        return self.needs

    def fit(self, study: Study, best: Mapping[str, Trial], fitted: Mapping[str, Fitted]) -> Fitted:
        """Fit `best[self.name]` on all of the study's loans. `fitted` holds the model's parts."""
        raise NotImplementedError


def search_space(
    settings: Settings, *, untuned: Params, grid: list[Params], ranges: Mapping[str, list[Any]]
) -> list[Params]:
    """List the candidates that `--search` asks for. A random search draws them from `ranges`."""
    if settings.search == "grid":
        return grid
    if settings.search == "random":
        return list(ParameterSampler(ranges, _RANDOM_CANDIDATES, random_state=settings.seed))
    return [untuned]
