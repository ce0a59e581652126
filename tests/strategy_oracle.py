"""Random strategies, and a plain row-by-row reading of them that shares no code with the product.

An expression is made as a pair: its text, and a Python function that gives None for "undecided".
"""

import math
import operator
from datetime import date

NUMBERS = {
    "income": 50_000,
    "loan_amount": 12_000,
    "debt_to_income": 25,
    "bureau_score": 690,
    "years_employed": 4,
    "savings": 3000,
}
LABELS = {"purpose": ["car", "wedding", "medical", "yacht"], "channel": ["web", "broker"]}
ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
SUMS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def value(row, name):
    return None if (name, row[name]) == ("bureau_score", -9) else row[name]


def lifted(function, *parts):
    def of(row):
        values = [part(row) for part in parts]
        return None if None in values else function(*values)

    return of


def number(random, depth=1):
    """Also gives a typical value."""
    name = random.choice(list(NUMBERS))
    own = name, lambda row: value(row, name), NUMBERS[name]
    if not depth or random.random() < 0.5:
        return own
    text, other, usual = number(random, depth - 1)
    sign = random.choice([*SUMS, "min", "max"])
    if sign == "/":
        text, other, usual = f"abs({text}) + 1", lifted(lambda x: abs(x) + 1, other), abs(usual) + 1
    function = SUMS.get(sign) or {"min": min, "max": max}[sign]
    written = f"{name} {sign} ({text})" if sign in SUMS else f"{sign}({name}, {text})"
    return written, lifted(function, own[1], other), function(own[2], usual)


def months_between(first, last):
    first, last = date.fromisoformat(first), date.fromisoformat(last)
    return 12 * (last.year - first.year) + last.month - first.month - (last.day < first.day)


def condition(random, depth=2):
    kind = random.choice(
        ["order", "order", "label", "other"] + ["and", "and", "or", "not"] * bool(depth)
    )
    if kind == "order":
        (text, left, usual), sign = number(random), random.choice(list(ORDERS))
        bound = round(usual * random.choice([1.5, 2] if ">" in sign else [0.5, 0.9]))
        return f"{text} {sign} {bound}", lifted(lambda x: ORDERS[sign](x, bound), left)
    if kind == "label":
        name = random.choice(list(LABELS))
        some = random.sample(LABELS[name], random.choice([1, 1, 2]))
        text = f"{name} in {some}" if len(some) > 1 else f"`{name.upper()}` == {some[0]!r}"
        return text, lifted(some.__contains__, operator.itemgetter(name))
    if kind == "other":
        dates = map(operator.itemgetter, ["first_credit_line", "applied_on"])
        return random.choice(
            [
                ("missing(bureau_score)", lambda row: value(row, "bureau_score") is None),
                ("bureau_score == -9", lambda row: row["bureau_score"] == -9),
                ("flagged", operator.itemgetter("flagged")),
                ("score < 530", lambda row: row["score"] < 530),
                (
                    "years_between(first_credit_line, applied_on) < 5",
                    lifted(lambda *both: months_between(*both) < 60, *dates),
                ),
            ]
        )
    (text, first), (other, second) = (condition(random, depth - 1) for _ in range(2))
    if kind == "not":
        return f"not ({text}) AND loan_amount > 15000", joined(
            False, lifted(operator.not_, first), lambda row: row["loan_amount"] > 15_000
        )
    return f"({text}) {kind} ({other})", joined(kind == "or", first, second)


def joined(settling, *parts):
    def of(row):
        values = [part(row) for part in parts]
        return settling if settling in values else None if None in values else not settling

    return of


class RandomStrategy:
    def __init__(self, random):
        self.cutoff = random.uniform(0.1, 0.4)
        self.review_from = self.cutoff * random.choice([0.7, 1])
        self.rules = [
            (f"R{n}", *condition(random), random.choice(["decline", "refer"]))
            for n in range(random.randrange(4))
        ]
        limits = [
            (None, lambda row: math.inf),
            (15_000, lambda row: 15_000),
            (
                "min(30000, income / 4)",
                lifted(lambda x: min(30_000, x / 4), operator.itemgetter("income")),
            ),
        ]
        belows = sorted(random.uniform(0.02, 0.5) for _ in range(random.randrange(4)))
        self.grades = [(f"G{n}", below, *random.choice(limits)) for n, below in enumerate(belows)]
        if self.grades and self.grades[-1][2] and belows[-1] < self.review_from:
            # Nobody may be approved past a last grade that has a limit.
            name, _, *limit = self.grades[-1]
            self.grades[-1] = (name, self.review_from, *limit)
        self.step = random.choice([100, 1000])

    def file(self):
        return {
            "cutoff": self.cutoff,
            "review_from": self.review_from,
            "amount": "Loan Amount",
            "loss_given_default": 0.5,
            "rules": [
                {"code": code, "when": text, "then": then, "text": f"Because {code}"}
                for code, text, _, then in self.rules
            ],
            "grades": [
                {"name": name, "below": below, "rate": below / 2}
                | ({"limit": text} if text else {})
                for name, below, text, _ in self.grades
            ],
            "offer": {"least": 1000, "step": self.step},
        }

    def _at(self, row, probability):
        """The grade, the codes that fire, and whether anything is undecided."""
        row = row | {"score": round(600 - 20 * math.log2(50 * probability / (1 - probability)))}
        grade = next((grade for grade in self.grades if probability < grade[1]), None)
        limit = grade[3](row) if grade else math.inf
        results = {code: holds(row) for code, _, holds, _ in self.rules}
        results["OVER_LIMIT"] = None if limit is None else row["loan_amount"] > limit
        return grade and grade[0], [c for c in results if results[c]], None in results.values()

    def answer(self, row, probability, unjudged, worst):
        grade, fired, undecided = self._at(row, probability)
        if any(code in fired for code, *_, then in self.rules if then == "decline"):
            decision = "decline"
        elif unjudged:
            decision = "refer"
        elif probability >= self.cutoff or "OVER_LIMIT" in fired:
            decision = "decline"
        elif fired or undecided or worst >= self.review_from or any(self._at(row, worst)[1:]):
            decision = "refer"
        else:
            decision = "approve"
        return decision, grade, fired
