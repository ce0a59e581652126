"""What the words of a status say of a loan that has not defaulted: is it repaid, or running?"""

from enum import Enum, auto

from loanscore_training.words.vocabulary import Phrases, spoken


class Stage(Enum):
    REPAID = auto()
    CLOSED = auto()
    """It has ended, and the words do not say how."""
    RUNNING = auto()
    UNSAID = auto()
    """A code, or a word such as "good"."""


# The words are model-written. The first stage whose words are in a status counts.
_WORDS = {
    Stage.RUNNING: Phrases(
        """current, active, open, running, ongoing, live, performing, to date, as agreed, on time,
        ahead, grace, late, part*, not * paid, not * repaid, repaying, in repayment, vigente,
        al dia, activo, ativo, em dia, no pagado, nao pago, en cours, laufend, nicht, активн*,
        не погашен*, 正常, 未结清"""
    ),
    Stage.REPAID: Phrases(
        """paid, repaid, prepaid, paid off, fully paid, pif, p i f, payoff, early repayment,
        prepayment, redeemed, pagad*, prepagad*, pago, liquidad*, quitad*, rembourse*, getilgt,
        zuruckgezahlt, rimborsat*, afgelost, splacon*, odendi, lunas, погашен*, 结清, 完済, 완납"""
    ),
    Stage.CLOSED: Phrases(
        """closed, settled, complete*, finished, matured, ended, refinanced, cancelad*, cerrad*,
        encerrad*, solde*, cloture*, beendet, erledigt, estint*, закрыт*"""
    ),
}


def stage_of(status: str) -> Stage:
    said = spoken(status)
    return next((stage for stage, words in _WORDS.items() if words.within(said)), Stage.UNSAID)
