from itertools import product

from loanscore_app.log.attempts import NO_HOLD, Attempt, Hold, HoldKind, as_a_repeat, mark

ENTRY, FIRST, HELD_ON = "c" * 30, "a" * 30 + "-3", "b" * 30 + "-12"


def test_a_repeat_keeps_its_own_answer_and_the_stronger_hold():
    for own_kind, earlier_kind in product(HoldKind, HoldKind):
        text = f"7,{mark(2, '0123abcd', own_kind)}"
        first = Attempt.parse(ENTRY + text)
        earlier = Hold(earlier_kind, HELD_ON) if earlier_kind else NO_HOLD
        stronger = earlier if earlier_kind > own_kind else first.hold

        repeat = as_a_repeat(text, FIRST, earlier)

        assert Attempt.parse(ENTRY + repeat) == first._replace(application=FIRST, hold=stronger)
        assert Attempt.parse(ENTRY + repeat).text == repeat
