"""What a lifetime's figures take for granted, where training could not show it."""

from loanscore.lifetime.curve import Life


def assumptions_of(life: Life, term: float) -> dict[str, str]:
    """A sentence for each assumption about a loan of this term, by the code that answers give."""
    curve, assumed = life.curve, {}
    if not curve and life.horizon and term > life.horizon:
        assumed["risk_goes_on"] = (
            f"The version knows only the first {life.horizon} months of a loan. The monthly chance "
            "of default is taken to stay the same after them."
        )
    elif not curve:
        assumed["even_risk"] = (
            "The version does not know when loans default, so its probability is spread evenly "
            "over the term."
        )
    elif term > curve.oldest_age:
        assumed["unseen_ages"] = (
            f"Training saw too few loans older than {curve.oldest_age} months. Later months are "
            "assumed to go on alike."
        )
    if curve and life.horizon and term < life.horizon:
        assumed["short_term"] = (
            f"The probability is about {life.horizon} months. All of it is taken to fall within a "
            "term that is shorter."
        )
    if not (curve and curve.repayment):
        assumed["no_early_repayment"] = "No loan is taken to be repaid early."
    return assumed
