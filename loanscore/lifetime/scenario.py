"""What a forecast supposes of the months to come: a path for the economy, or a multiple."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.errors import InvalidSetting
from loanscore.lifetime.economy import Economy, Effect
from loanscore.lifetime.series import Series, read_series
from loanscore.names import match_names, name_key, suggestion
from loanscore.tables.sheet import ReadOptions
from loanscore.tape.rows import month_name

LARGEST_MULTIPLE = 100
_NAMES_OF_MULTIPLES = {
    name_key(f"{kind} {word}")
    for kind in ("", "hazard", "default")
    for word in ("multiple", "multiples", "multiplier")
}
_RATIO_OF_OTHER_UNITS = 10


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """With nothing given, the months to come are like the training years."""

    name: str = ""
    paths: Mapping[str, Series] = field(default_factory=dict)
    multiple: Series | None = None
    """Of each month's chance of default. Before its first month, it is 1."""
    constant: float = 1.0
    """A multiple for all months alike, in the place of that."""

    def multiple_at(self, months: Array) -> Floats:
        if not self.multiple:
            return np.full(len(months), self.constant)
        return np.where(months < self.multiple.first_month, 1.0, self.multiple.at(months))

    def paths_for(self, economy: Economy) -> dict[str, Series]:
        """Each series that the economy knows: its history, and then any path that is given."""
        headings = match_names(list(economy.effects), self.paths)
        paths = {name: effect.history for name, effect in economy.effects.items()}
        for name, heading in headings.items():
            self._check_units(heading, economy.effects[name])
            paths[name] = paths[name].followed_by(self.paths[heading])
        return paths

    def check_against(self, economies: Sequence[Economy]) -> None:
        """Refuse a scenario whose paths would do nothing, or that misspells a series."""
        known = list(_effects_of(economies))
        found = match_names(known, self.paths)
        unknown = [heading for heading in self.paths if heading not in found.values()]
        does_nothing = not found and not self.multiple
        if unknown and does_nothing and not known:
            raise InvalidSetting(
                f"{self.name} has paths for {', '.join(unknown)}, but no version in use has learnt "
                "the economy. Train one with --economy and promote it, or give a multiple of the "
                "hazard: a number such as 1.5, or a column named multiple."
            )
        for heading in unknown:
            nearest = suggestion(heading, [name for name in known if name not in found])
            if nearest or does_nothing:
                raise InvalidSetting(
                    f"{self.name} has the series {heading!r}, which no version in use has learnt"
                    f"{nearest}. A scenario may have: {', '.join([*known, 'multiple'])}."
                )

    def notes(self, economies: Sequence[Economy], first_month: int, last_month: int) -> list[str]:
        """What is assumed where the scenario says nothing, in a forecast of these months."""
        notes = []
        effects = _effects_of(economies) if self.paths else {}
        found = match_names(list(effects), self.paths)
        if unused := [heading for heading in self.paths if heading not in found.values()]:
            notes.append(
                f"No version in use has learnt {', '.join(unused)}, which changes nothing."
            )
        for name, effect in effects.items():
            if name in found:
                path = self.paths[found[name]]
                notes += _notes_on_the_start(name, effect.history, path, first_month)
                notes += _notes_on_the_end(name, path, last_month)
            else:
                notes.append(
                    f"The scenario has no {name}, so that follows what training was given."
                )
                notes += _notes_on_the_end(name, effect.history, last_month)
        if self.multiple and self.multiple.first_month > first_month:
            notes.append(f"Before {month_name(self.multiple.first_month)}, the multiple is 1.")
        if self.multiple:
            notes += _notes_on_the_end("the multiple", self.multiple, last_month)
        return notes

    def _check_units(self, heading: str, effect: Effect) -> None:
        given, history = self.paths[heading].values, effect.history.values
        is_far_below = max(given) * _RATIO_OF_OTHER_UNITS < min(history)
        is_far_above = min(given) > max(history) * _RATIO_OF_OTHER_UNITS
        has_no_logarithm = effect.in_logs and min(given) <= 0
        if has_no_logarithm or (min(history) > 0 and (is_far_below or is_far_above)):
            raise InvalidSetting(
                f"In {self.name}, {heading} runs from {min(given):g} to {max(given):g}, and in "
                f"training from {min(history):g} to {max(history):g}. Give it in the same units."
            )


def constant_multiple(multiple: float) -> Scenario:
    _check_multiple(multiple)
    return Scenario(name=f"{multiple:g} times the hazard", constant=multiple)


def read_scenario(path: Path, options: ReadOptions, *, as_of: int) -> Scenario:
    """Months that are numbered count from `as_of`, so that 1 is the forecast's first."""
    paths = read_series(path, options, month_zero=as_of)
    last_month = max((series.last_month for series in paths.values()), default=as_of)
    if last_month < as_of:
        raise InvalidSetting(
            f"{path.name} ends in {month_name(last_month)}, and the forecast begins in "
            f"{month_name(as_of + 1)}. To replay a past recession, number its months from 1."
        )
    heading = next((name for name in paths if name_key(name) in _NAMES_OF_MULTIPLES), None)
    multiple = paths.pop(heading) if heading else None
    for value in multiple.values if multiple else ():
        _check_multiple(value)
    return Scenario(name=path.name, paths=paths, multiple=multiple)


def _check_multiple(multiple: float) -> None:
    if not 0 <= multiple <= LARGEST_MULTIPLE:
        raise InvalidSetting(
            f"A multiple of the hazard is from 0 to {LARGEST_MULTIPLE}, and not {multiple:g}. "
            "For half as many defaults again each month, give 1.5."
        )


def _effects_of(economies: Sequence[Economy]) -> dict[str, Effect]:
    """Of several for one series, the last counts."""
    return {name: effect for economy in economies for name, effect in economy.effects.items()}


def _notes_on_the_start(name: str, history: Series, path: Series, first_month: int) -> list[str]:
    notes = []
    starts = month_name(path.first_month)
    if path.first_month > history.last_month + 1:
        notes.append(
            f"Training knew {name} until {month_name(history.last_month)}, and the scenario starts "
            f"in {starts}. A straight line is assumed between them. Add the missing months."
        )
    elif path.first_month > first_month:
        notes.append(f"Until {starts}, {name} follows what training was given.")

    own = np.array(history.values)
    largest_move = np.abs(own - history.at(history.first_month + np.arange(len(own)) - 12)).max()
    (before,) = history.at(np.array([path.first_month - 1]))
    if path.first_month <= history.last_month + 12 and abs(path.values[0] - before) > largest_move:
        notes.append(
            f"In {starts}, {name} jumps from {before:g} to {path.values[0]:g}, which is more than "
            "it ever moved in a year. Check that the scenario has the same base and units."
        )
    return notes


def _notes_on_the_end(name: str, path: Series, last_month: int) -> list[str]:
    if path.last_month >= last_month:
        return []
    return [
        f"After {month_name(path.last_month)}, {name} is assumed to stay at {path.values[-1]:g}."
    ]
