"""A loan's chances, in each month of its life, of defaulting and of being repaid early."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from loanscore.arrays import Floats, kernel

LONGEST_TERM = 600
"""In months. A longer term is taken for a mistake, and gets no figures."""
REFERENCE_TERM = 36
_MOST_STEPS = 60
_TOLERANCE = 1e-12
_LARGEST_LOG_ODDS = 30.0


def features_of(probability: Floats, term: Floats) -> Floats:
    """What a curve knows of each loan, in the shape (loans, 4).

    They are 1, the log-odds of its served probability, and its term in two forms. Weighted by the
    age, the last of them says how much of the term has passed.
    """
    features = np.ones((len(probability), 4))
    features[:, 1] = np.log(probability / (1 - probability))
    features[:, 2] = np.log(term / REFERENCE_TERM)
    features[:, 3] = REFERENCE_TERM / term
    return features


@dataclass(frozen=True, kw_only=True)
class LifeCurve:
    """What a version has learnt of when loans end.

    Each table has a row for each age from 1 up, and its last row holds for all later ages. A row
    times `features_of` a loan gives the log-odds of that ending, against going on for a month more.
    """

    default: list[list[float]]
    repayment: list[list[float]] | None
    """It is None if the training loans did not show early repayments."""
    oldest_age: int
    """The last age at which enough training loans were seen. Later ones are assumed."""
    usual_term: int
    """It stands in where a loan's term is not known."""


class Chances(NamedTuple):
    """Both have the shape (loans, months). Column 0 is the month in which a loan's age becomes 1.

    Each is the chance of that ending in that month, for a loan that has lasted until then.
    """

    default: Floats
    repayment: Floats


class Life:
    """How a version's probabilities are spread over time."""

    def __init__(self, curve: LifeCurve | None, horizon: float | None) -> None:
        """With no `horizon`, a probability is a whole life's. With no `curve`, months are alike."""
        self.curve = curve
        self.horizon = max(math.floor(horizon), 1) if horizon else None
        self.usual_term = curve.usual_term if curve else max(REFERENCE_TERM, self.horizon or 0)
        self._default = np.array(curve.default if curve else [[0.0] * 4], np.float64)
        repayment = curve.repayment if curve else None
        self._repayment = np.array(repayment or [], np.float64).reshape(-1, 4)

    def months_judged(self, term: Floats) -> Floats:
        """The months that each loan's served probability is about."""
        return np.minimum(term, self.horizon) if self.horizon else term

    def chances(self, probability: Floats, term: Floats) -> Chances:
        """`term` holds whole months from 1 up. Past its term, a loan's chances are 0.

        Each loan's odds of default are scaled alike in all months, so that its chance of defaulting
        within the horizon is exactly its served probability.
        """
        term = np.ascontiguousarray(term, np.float64)
        default, repayment = _chances(
            self._default,
            self._repayment,
            features_of(probability, term),
            np.ascontiguousarray(probability, np.float64),
            term,
            self.months_judged(term),
        )
        return Chances(default, repayment)


@kernel
def _chances(
    default_table: Floats,
    repayment_table: Floats,
    features: Floats,
    probability: Floats,
    term: Floats,
    months_judged: Floats,
) -> tuple[Floats, Floats]:
    """The members of `Chances`. With no rows in `repayment_table`, no loan repays early."""
    longest = int(term.max()) if len(term) else 0
    default = np.zeros((len(term), longest))
    repayment = np.zeros((len(term), longest))
    for loan in range(len(term)):
        months = int(term[loan])
        # The two rows first hold odds, and are then turned into chances.
        default_odds, repayment_odds = default[loan, :months], repayment[loan, :months]
        _fill_with_odds(default_odds, default_table, features[loan])
        _fill_with_odds(repayment_odds, repayment_table, features[loan])
        judged = int(months_judged[loan])
        scale = _scale_for(probability[loan], default_odds[:judged], repayment_odds[:judged])
        for month in range(months):
            scaled_odds = scale * default_odds[month]
            all_odds = 1 + scaled_odds + repayment_odds[month]
            default_odds[month] = scaled_odds / all_odds
            repayment_odds[month] /= all_odds
    return default, repayment


@kernel
def _fill_with_odds(odds: Floats, table: Floats, features: Floats) -> None:
    for month in range(len(odds) if len(table) else 0):
        if month >= len(table):
            odds[month] = odds[month - 1]
            continue
        log_odds = 0.0
        for place in range(len(features)):
            log_odds += table[month, place] * features[place]
        odds[month] = math.exp(min(max(log_odds, -_LARGEST_LOG_ODDS), _LARGEST_LOG_ODDS))


@kernel
def _scale_for(probability: float, default_odds: Floats, repayment_odds: Floats) -> float:
    """The multiple of the odds of default at which these months' defaults add up to `probability`.

    The sum rises with the multiple ever more slowly, so Newton's method climbs to it from 0 and
    never overshoots.
    """
    scale = 0.0
    for _ in range(_MOST_STEPS):
        lasting, lasting_slope = 1.0, 0.0
        defaults, slope = 0.0, 0.0
        for month in range(len(default_odds)):
            odds = default_odds[month]
            goes_on = 1 / (1 + scale * odds + repayment_odds[month])
            lasting_slope = (lasting_slope - lasting * odds * goes_on) * goes_on
            lasting *= goes_on
            # A loan defaults `scale * odds` times as often as it goes on.
            defaults += lasting * scale * odds
            slope += (lasting_slope * scale + lasting) * odds
        shortfall = probability - defaults
        if abs(shortfall) < _TOLERANCE or slope <= 0:
            break
        scale += shortfall / slope
    return scale
