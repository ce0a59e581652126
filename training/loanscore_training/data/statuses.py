"""What the words of a status say of a loan that has not defaulted: is it repaid, or running?

A running loan that is taken for a repaid one lowers every probability. One word can make the
difference, as in `Being repaid`. So a status is sure only if every one of its words is known.
"""

from enum import Enum, auto

from loanscore.words.phrases import Phrases, spoken


class Stage(Enum):
    REPAID = auto()
    CLOSED = auto()
    """The loan has ended, and the words do not say how."""
    RUNNING = auto()
    PERHAPS_ENDED = auto()
    """A word for repaid or closed stands among others that may change its sense."""
    UNSAID = auto()
    """The status is a code, or a word such as "good"."""


# The words are model-written.
_REPAID = Phrases(
    """paid, repaid, prepaid, paid off, paid out, paid back, fully paid, pif, p i f, payoff,
    early repayment, prepayment, redeemed, pagado, pagada, prepagado, prepagada, pago, liquidado,
    liquidada, quitado, quitada, rembourse, remboursee, getilgt, zuruckgezahlt, rimborsato,
    rimborsata, afgelost, splacony, splacona, odendi, lunas, погашен, погашена, погашено, 结清,
    已结清, 提前结清, 正常结清, 完済, 完済済み, 완납"""
)
_CLOSED = Phrases(
    """closed, settled, complete, completed, finished, matured, ended, refinanced, cancelado,
    cancelada, cerrado, cerrada, encerrado, encerrada, solde, soldee, cloture, cloturee, beendet,
    erledigt, estinto, estinta, закрыт, закрыта, закрыто"""
)
_RUNNING = Phrases(
    """current, active, open, running, ongoing, live, performing, to date, so far, as agreed,
    on time, ahead, grace, late, part*, being, to be, still, not * paid, not * repaid,
    not * closed, not * settled, repaying, in repayment, vigente, al dia, activo, ativo, em dia,
    no pagado, nao pago, parcial*, en cours, non rembourse, laufend, nicht, teilweise, активн*,
    не погашен*, частично, 正常, 未结清, 部分"""
)
_CHANGING_NOTHING = Phrases(
    """fully, in, full, completely, early, at, maturity, loan, account, status, and, totalmente,
    anticipadamente, integralement, vollstandig, vorzeitig, полностью, досрочно"""
)


def stage_of(status: str) -> Stage:
    said = spoken(status)
    telling = [word for word in said.split() if not _CHANGING_NOTHING.equal(word)]
    # "Closed" adds nothing to `Closed - paid in full`.
    beside_closed = " ".join(word for word in telling if not _CLOSED.equal(word))
    if _REPAID.equal(said) or _REPAID.equal(beside_closed):
        return Stage.REPAID
    if telling and not beside_closed:
        return Stage.CLOSED
    if _RUNNING.within(said):
        return Stage.RUNNING
    if _REPAID.within(said) or _CLOSED.within(said):
        return Stage.PERHAPS_ENDED
    return Stage.UNSAID
