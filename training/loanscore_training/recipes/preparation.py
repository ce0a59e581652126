"""The papers' steps before a classifier: fill, scale, resample and select, once for each fold."""

from typing import Any

import numpy as np
from imblearn.over_sampling import ADASYN, SMOTE, BorderlineSMOTE
from imblearn.pipeline import Pipeline

from loanscore.arrays import Array, Floats
from loanscore.errors import UnusableData
from loanscore.estimators import ApplicationReader, Encoder, InformationSelector, RadiusSMOTE
from loanscore.messages import Option
from loanscore.scoring.scorer import Scorer
from loanscore_training.data.loans import Loans
from loanscore_training.data.splitting import assign_folds
from loanscore_training.parallel import in_parallel
from loanscore_training.recipes.recipe import Fitted
from loanscore_training.recipes.study import Prepared, PreparedFold, Study
from loanscore_training.settings import Settings

RESAMPLERS = {
    "smote": SMOTE,
    "r-smote": RadiusSMOTE,
    "borderline": BorderlineSMOTE,
    "adasyn": ADASYN,
}
PART_ROWS = 100_000
"""A large table is resampled in parts, each of at least this many rows."""
PART_RARER_ROWS = 2_000
"""Each part also has at least this many rows of the rarer outcome."""


def unfitted_steps(loans: Loans, settings: Settings) -> list[tuple[str, Any]]:
    """Make the named steps of a pipeline that stand between its reader and its classifier."""
    categorical = np.compress(loans.categorical, loans.columns).tolist()
    features = None if settings.features == "all" else settings.features
    return [
        ("encode", Encoder(columns=tuple(loans.columns), categorical=tuple(categorical))),
        ("resample", _resampler(settings) or "passthrough"),
        ("select", InformationSelector(k=features, random_state=settings.seed)),
    ]


def _resampler(settings: Settings) -> Any:
    """Make the resampler that the settings ask for, or return None."""
    kind = RESAMPLERS.get(settings.resampler)
    return kind(random_state=settings.seed) if kind else None


def prepare(loans: Loans, settings: Settings) -> Prepared:
    """Fit the steps on these loans, and take the loans through them."""
    steps = unfitted_steps(loans, settings)
    encoder = dict(steps)["encode"]
    selector = dict(steps)["select"]

    X, y = _resampled(encoder.fit_transform(loans.X), loans.y, settings)
    is_kept = selector.fit(X, y).get_support()
    return Prepared(
        steps=steps,
        encoding=encoder.encoding_.select(is_kept),
        X=np.ascontiguousarray(X[:, is_kept]),
        y=y,
    )


def _resampled(X: Floats, y: Array, settings: Settings) -> tuple[Floats, Array]:
    # This is not the pipeline's own resampler. That one plays no part in predicting, and is left
    # unfitted so that it saves no rows.
    resampler = _resampler(settings)
    if resampler is None:
        return X, y
    try:
        return _resampled_in_parts(resampler, X, y, settings.seed)
    except (ValueError, RuntimeError) as error:
        raise UnusableData(
            Option("resampler"),
            f" {settings.resampler} cannot work on these rows ({error}) Choose another, or none.",
        ) from None


def _resampled_in_parts(resampler: Any, X: Floats, y: Array, seed: int) -> tuple[Floats, Array]:
    """Deal a large table into random parts, since a search for neighbours grows as its square."""
    rarer_rows = int(np.bincount(y).min())
    part_count = max(1, min(len(y) // PART_ROWS, rarer_rows // PART_RARER_ROWS))
    each_row_alone = np.arange(len(y))
    part_of_row = assign_folds(y, each_row_alone, seed, part_count)

    grown_rows = []
    grown_outcomes = []
    for part in range(part_count):
        is_in_part = part_of_row == part
        rows, outcomes = resampler.fit_resample(X[is_in_part], y[is_in_part])
        grown_rows.append(rows)
        grown_outcomes.append(outcomes)
    return np.concatenate(grown_rows), np.concatenate(grown_outcomes)


def prepared_folds(study: Study) -> list[PreparedFold]:
    """Give the study's folds after the papers' steps. They are prepared only once."""
    shared = study.shared
    if shared.folds:
        return shared.folds

    tables = [fold.training for fold in study.folds]
    if study.final:
        # The final fit's rows are prepared now too, since five folds would leave a core idle.
        tables.insert(0, study.loans)
    prepared = in_parallel(prepare, [(loans, study.settings) for loans in tables])
    if study.final:
        shared.whole = prepared.pop(0)

    shared.folds = [
        PreparedFold(training, held_out=training.encoding.apply(fold.held_out.X))
        for training, fold in zip(prepared, study.folds, strict=True)
    ]
    return shared.folds


def prepared_whole(study: Study) -> Prepared:
    """Give all the study's loans after the papers' steps. They are prepared only once."""
    if study.shared.whole is None:
        study.shared.whole = prepare(study.loans, study.settings)
    return study.shared.whole


def fitted_paper_model(study: Study, classifier: Any, scorer: Scorer) -> Fitted:
    """Put the papers' steps before a classifier that was fitted on `prepared_whole`."""
    schema = study.loans.schema
    whole = prepared_whole(study)
    steps = [("read", ApplicationReader(schema)), *whole.steps, ("model", classifier)]
    # These models cannot be held to a direction, so they are bound only if no input has one.
    has_directions = any(schema.fields[column].direction for column in whole.encoding.columns)
    return Fitted(
        encoding=whole.encoding, scorer=scorer, bound=not has_directions, pipeline=Pipeline(steps)
    )
