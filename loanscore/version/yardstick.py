"""The part of a version that its traffic is compared with."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from loanscore.arrays import Array
from loanscore.schema.schema import Schema
from loanscore.version.baseline import Baseline, count_bins
from loanscore.version.profiles import InputProfile, input_profiles
from loanscore.version.scale import Scale
from loanscore.version.version import Version


@dataclass(frozen=True, eq=False, kw_only=True)
class Yardstick:
    """It holds no model, so those of many versions can be kept in memory."""

    version: str
    schema: Schema
    scale: Scale
    baseline: Baseline
    inputs: Mapping[str, int]
    """The position of each input that is scored, by name."""
    score_counts: Mapping[str, Array]
    """For each model, the counts by bin that its live scores should resemble."""
    profiles: Mapping[str, InputProfile]
    sampled: bool
    """Whether the profiles are those of a sample of the training rows."""


def yardstick_of(version: Version) -> Yardstick:
    """A version that has no profiles gets those of the rows that its explanations use."""
    schema, baseline = version.schema, version.baseline
    profiles, sampled = version.profiles, False
    if profiles is None:
        reference = version.training_sample
        profiles = input_profiles(schema, reference)
        sampled = bool(len(reference) < baseline.counts[0].sum())
    return Yardstick(
        version=version.name,
        schema=schema,
        scale=version.scale,
        baseline=baseline,
        inputs={name: at for at, name in enumerate(schema.names) if name != schema.loan_date},
        score_counts={model: _score_counts(baseline, model) for model in version.models},
        profiles=profiles,
        sampled=sampled,
    )


def _score_counts(baseline: Baseline, model: str) -> Array:
    probabilities = baseline.expected(model).reshape(-1, 1).copy()
    return np.asarray(count_bins(probabilities, baseline.score_edges(model))[0])
