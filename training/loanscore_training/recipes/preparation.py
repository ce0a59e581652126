"""The papers' steps before a classifier: fill, scale, resample and select, once for each fold."""

from typing import Any

import numpy as np
from imblearn.over_sampling import ADASYN, SMOTE, BorderlineSMOTE
from imblearn.pipeline import Pipeline

from loanscore.arrays import Array, Floats
from loanscore.errors import UnusableData
from loanscore.estimators import ApplicationReader, Encoder, InformationSelector, RadiusSMOTE
from loanscore.scoring.scorer import Scorer
from loanscore_training.data.loans import Loans
from loanscore_training.data.splitting import assign_folds
from loanscore_training.parallel import in_parallel
from loanscore_training.recipes.recipe import Fitted, Prepared, Study
from loanscore_training.settings import Settings

RESAMPLERS = {
    "smote": SMOTE,
    "r-smote": RadiusSMOTE,
    "borderline": BorderlineSMOTE,
    "adasyn": ADASYN,
}
PART_ROWS, PART_RARER_ROWS = 100_000, 2_000
"""The least size of a part that is resampled by itself: all rows, and the rarer outcome's."""


def unfitted_steps(loans: Loans, settings: Settings) -> list[tuple[str, Any]]:
    categorical = tuple(np.compress(loans.categorical, loans.columns).tolist())
    resampler = RESAMPLERS.get(settings.resampler)
    features = None if settings.features == "all" else settings.features
    return [
        ("encode", Encoder(tuple(loans.columns), categorical)),
        ("resample", resampler(random_state=settings.seed) if resampler else "passthrough"),
        ("select", InformationSelector(features, settings.seed)),
    ]


def prepare(loans: Loans, settings: Settings) -> Prepared:
    steps = unfitted_steps(loans, settings)
    encoder, selector = steps[0][1], steps[2][1]
    X, y = encoder.fit_transform(loans.X), loans.y
    if (resampler := unfitted_steps(loans, settings)[1][1]) != "passthrough":
        try:
            X, y = _resampled(resampler, X, y, settings.seed)
        except (ValueError, RuntimeError) as error:
            raise UnusableData(
                f"--resampler {settings.resampler} cannot work on these rows ({error}) "
                "Choose another, or none."
            ) from None
    kept = selector.fit(X, y).get_support()
    return Prepared(steps, encoder.encoding_.select(kept), np.ascontiguousarray(X[:, kept]), y)


def _resampled(resampler: Any, X: Floats, y: Array, seed: int) -> tuple[Floats, Array]:
    """A large table goes in random parts, since a search for neighbours grows as its square."""
    parts = min(len(y) // PART_ROWS, int(np.bincount(y).min()) // PART_RARER_ROWS) or 1
    part_of = assign_folds(y, np.arange(len(y)), seed, parts)
    grown = [resampler.fit_resample(X[part_of == at], y[part_of == at]) for at in range(parts)]
    return np.concatenate([X for X, _ in grown]), np.concatenate([y for _, y in grown])


def prepared_folds(study: Study) -> list[tuple[Prepared, Floats]]:
    """Each fold's prepared rows, and its held-out rows under the same encoding."""
    shared = study.shared
    if not shared.folds:
        # The final fit's rows are prepared now too, since five folds would leave a core idle.
        parts = [study.loans] * study.final + [fit for fit, _ in study.folds]
        prepared = in_parallel(prepare, [(loans, study.settings) for loans in parts])
        if study.final:
            shared.whole = prepared.pop(0)
        shared.folds = [
            (fold, fold.encoding.apply(held.X))
            for fold, (_, held) in zip(prepared, study.folds, strict=True)
        ]
    return shared.folds


def prepared_whole(study: Study) -> Prepared:
    study.shared.whole = study.shared.whole or prepare(study.loans, study.settings)
    return study.shared.whole


def fitted_paper_model(study: Study, classifier: Any, scorer: Scorer) -> Fitted:
    schema, whole = study.loans.schema, prepared_whole(study)
    steps = [("read", ApplicationReader(schema)), *whole.steps, ("model", classifier)]
    bound = not any(schema.fields[at].direction for at in whole.encoding.columns)
    return Fitted(whole.encoding, scorer, bound, Pipeline(steps))
