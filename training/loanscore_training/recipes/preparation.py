"""The papers' steps before a classifier: fill, scale, resample and select, once for each fold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from imblearn.over_sampling import ADASYN, SMOTE, BorderlineSMOTE
from imblearn.pipeline import Pipeline

from loanscore.arrays import Array, Floats
from loanscore.errors import UnusableData
from loanscore.estimators import ApplicationReader, Encoder, InformationSelector, RadiusSMOTE
from loanscore.scoring.encoding import Encoding
from loanscore.scoring.scorer import Scorer
from loanscore_training.data.splitting import assign_folds
from loanscore_training.parallel import in_parallel
from loanscore_training.recipes.recipe import Fitted, Rows, Study

RESAMPLERS = {
    "smote": SMOTE,
    "r-smote": RadiusSMOTE,
    "borderline": BorderlineSMOTE,
    "adasyn": ADASYN,
}
PART_ROWS, PART_RARER_ROWS = 100_000, 2_000
"""The least that a part of a table has, of all rows and of the rarer outcome."""


@dataclass(frozen=True, eq=False)
class Prepared:
    steps: list[tuple[str, Any]]
    encoding: Encoding
    X: Floats
    y: Array


def unfitted_steps(rows: Rows) -> list[tuple[str, Any]]:
    settings = rows.settings
    categorical = tuple(np.compress(rows.categorical, rows.columns).tolist())
    resampler = RESAMPLERS.get(settings.resampler)
    features = None if settings.features == "all" else settings.features
    return [
        ("encode", Encoder(tuple(rows.columns), categorical)),
        ("resample", resampler(random_state=settings.seed) if resampler else "passthrough"),
        ("select", InformationSelector(features, settings.seed)),
    ]


def prepare(rows: Rows) -> Prepared:
    steps = unfitted_steps(rows)
    encoder, selector = steps[0][1], steps[2][1]
    X, y = encoder.fit_transform(rows.X), rows.y
    if (resampler := unfitted_steps(rows)[1][1]) != "passthrough":
        try:
            X, y = _resampled(resampler, X, y, rows.settings.seed)
        except (ValueError, RuntimeError) as error:
            raise UnusableData(
                f"--resampler {rows.settings.resampler} cannot work on these rows ({error}) "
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
    if "folds" not in study.shared:
        # Preparing all rows now, beside the folds, keeps a core from standing idle.
        parts = [study.rows] * study.final + [fit for fit, _ in study.folds]
        prepared = in_parallel(prepare, [(rows,) for rows in parts])
        if len(prepared) > study.fold_count:
            study.shared["whole"] = prepared.pop(0)
        study.shared["folds"] = [
            (fold, fold.encoding.apply(held.X))
            for fold, (_, held) in zip(prepared, study.folds, strict=True)
        ]
    folds: list[tuple[Prepared, Floats]] = study.shared["folds"]
    return folds


def prepared_whole(study: Study) -> Prepared:
    whole: Prepared = study.shared["whole"]
    return whole


def fitted_paper_model(study: Study, classifier: Any, scorer: Scorer) -> Fitted:
    rows, whole = study.rows, prepared_whole(study)
    directed = {at for at, sign in zip(rows.columns, rows.directions, strict=True) if sign}
    steps = [("read", ApplicationReader(rows.schema)), *whole.steps, ("model", classifier)]
    names = [rows.schema.names[at] for at in rows.columns]
    details = {
        "information": dict(zip(names, whole.steps[2][1].scores_.tolist(), strict=True)),
        "resampled": np.bincount(whole.y).tolist(),
    }
    keeps = directed.isdisjoint(whole.encoding.columns)
    return Fitted(whole.encoding, scorer, keeps, Pipeline(steps), details=details)
