"""A version keeps each input's figures on its training rows."""

import numpy as np
import pytest

from loanscore.registry.storage import load_version
from loanscore.schema.field_parts import ReadingRules
from loanscore.schema.fields import NumberField
from loanscore.schema.schema import Schema
from loanscore.version.profiles import input_profiles


def test_profiles_are_saved_and_loaded_whole(trained):
    assert list(trained.version.profiles) == trained.version.schema.names
    assert load_version(trained.path).profiles == trained.version.profiles


def test_a_profile_leaves_gaps_and_codes_out_of_the_mean_and_follows_weights():
    schema = Schema((NumberField(name="score", reading=ReadingRules(codes=(-9.0, -8.0))),))
    values = np.array([[600], [700], [-9], [-8], [np.nan]])
    profile = input_profiles(schema, values, np.array([1.0, 3, 2, 1, 3]))["score"]
    assert profile.mean == pytest.approx(675)
    assert profile.code_share == pytest.approx(0.3)
    assert profile.value_shares == pytest.approx((0.2, 0.1))
