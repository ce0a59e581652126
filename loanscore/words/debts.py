"""Tell from a name whether more of an input is surely more debt.

Such an input is bound to raise the risk against all evidence, so a wrong guess ruins the model.
One word can turn a name around, as in `debt_reduction` or `EBITDA/Debt`. So a name is a debt only
if every one of its words is known.
"""

import re
from enum import Enum, auto
from itertools import takewhile

from pydantic import BaseModel, ConfigDict

from loanscore.words.phrases import UNSPACED_LETTERS, Listed

_WORD = re.compile(rf"[{UNSPACED_LETTERS}]|[^ {UNSPACED_LETTERS}]+")
"""In a script that has no spaces, any letter may begin a word."""
_MOST_WORDS_IN_A_PHRASE = 7
_DIVIDING_SIGN = re.compile(r"[/\\÷]|^1\s*-")
"""It also matches the start of `1 - ltv`, which turns a debt around as `1 / ltv` does."""


class Role(Enum):
    """The part that a phrase plays in a name. debts.toml has the phrases of each."""

    DEBT = auto()
    SUM = auto()
    QUANTITY = auto()
    DIVIDER = auto()
    RATIO = auto()
    QUALIFIER = auto()
    UNKNOWN = auto()


def with_signs_as_words(name: str) -> str:
    """Turn `debt/income` into `debt over income`, since splitting a name drops its signs."""
    return _DIVIDING_SIGN.sub(" over ", name)


class DebtWords(BaseModel):
    """The lists in debts.toml. Each method takes a name as spoken words."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    names: Listed
    whole_names: Listed
    sums: Listed
    quantities: Listed
    dividers: Listed
    ratios: Listed
    qualifiers: Listed

    def is_on_top(self, name: str) -> bool:
        """Whether the name is surely a debt, or a ratio with a debt on top."""
        if self.whole_names.equal(name):
            return True
        roles = self._roles(name)
        if Role.UNKNOWN in roles:
            return False

        parts = [role for role in roles if role not in (Role.QUALIFIER, Role.RATIO)]
        top = list(takewhile(lambda role: role in (Role.DEBT, Role.SUM), parts))
        bottom = parts[len(top) :]
        if Role.DEBT not in top:
            return False
        if bottom:
            is_a_ratio = Role.DIVIDER in roles or Role.RATIO in roles
            return is_a_ratio and Role.QUANTITY in bottom and Role.DEBT not in bottom
        # In `payment_debt_ratio`, the second of the two sums is underneath.
        return len(top) == 1 or Role.RATIO not in roles

    def is_underneath(self, name: str) -> bool:
        """Whether the name divides something else by a debt, or takes a debt from it."""
        roles = self._roles(name)
        if Role.DEBT not in roles:
            return False
        before_the_debt = roles[: roles.index(Role.DEBT)]
        return Role.QUANTITY in before_the_debt or Role.DIVIDER in before_the_debt

    def _roles(self, name: str) -> list[Role]:
        """The role of each phrase in the name. Where phrases overlap, the longest counts."""
        words = list(_WORD.finditer(name))
        roles = []
        while words:
            for length in range(min(len(words), _MOST_WORDS_IN_A_PHRASE), 0, -1):
                role = self._role_of(name[words[0].start() : words[length - 1].end()])
                if role is not Role.UNKNOWN:
                    break
            roles.append(role)
            words = words[length:]
        return roles

    def _role_of(self, phrase: str) -> Role:
        lists = {
            Role.DEBT: self.names,
            Role.SUM: self.sums,
            Role.QUANTITY: self.quantities,
            Role.DIVIDER: self.dividers,
            Role.RATIO: self.ratios,
            Role.QUALIFIER: self.qualifiers,
        }
        for role, phrases in lists.items():
            if phrases.equal(phrase):
                return role
        return Role.UNKNOWN
