"""A lender that uses a running service month by month, and keeps its own books.

It learns nothing from the service but the answers to its applications.
"""

from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit

from tests.books import records, small_book

ROLLS_ON = 0.7
"""The chance that a loan which is behind falls another month behind. Otherwise it catches up."""
REPAYS = 0.025
"""The chance that a loan which is up to date is repaid in a month."""
UNDERWRITERS = ("Ada", "Ben")
_REASON = "Your income is too low for the amount"


def chance_of_slipping(income, utilisation, amount):
    """The chance that a loan which is up to date misses a month's payment."""
    return 0.3 * expit(utilisation / 45 - 1.2 * np.log(income / 40_000) + amount / 11_000 - 4.2)


def chance_of_default(slipping, months=12):
    """The exact chance of falling three payments behind within so many months."""
    up_to_date = np.ones_like(slipping)
    one_behind = two_behind = defaulted = np.zeros_like(slipping)
    for _ in range(months):
        paying = up_to_date * (1 - slipping) + (one_behind + two_behind) * (1 - ROLLS_ON)
        defaulted = defaulted + two_behind * ROLLS_ON
        two_behind = one_behind * ROLLS_ON
        one_behind = up_to_date * slipping
        up_to_date = paying * (1 - REPAYS)
    return defaulted


def past_loans(rows):
    loans = small_book(rows)
    slipping = chance_of_slipping(loans.income, loans.utilisation, loans.amount)
    defaulted = np.random.default_rng(0).random(rows) < chance_of_default(slipping.to_numpy())
    return loans.assign(defaulted=defaulted.astype(int))


@dataclass
class Application:
    sent: dict
    answers: list = field(default_factory=list)
    state: str = ""
    ruling: str | None = None
    loan: "Loan | None" = None

    @property
    def answer(self):
        return self.answers[-1]


@dataclass
class Loan:
    application: Application
    origin: str
    amount: float
    underwriter: str | None
    booked: pd.Period
    days: list = field(default_factory=lambda: [0])
    """The days past due at each age."""
    status: str = "open"

    @property
    def default_age(self):
        return self.days.index(90) if 90 in self.days else None

    @property
    def loss(self):
        return self.amount / 2 if self.status == "written off" else 0

    @property
    def balance(self):
        return round(self.amount * (1 - len(self.days) / 60)) if self.status == "open" else 0

    def defaulted_by(self, age):
        return self.default_age is not None and self.default_age <= age

    def in_arrears_at(self, age):
        return self.defaulted_by(age) or (age < len(self.days) and self.days[age] > 0)


def _headers_of_a_new_key(server, name):
    key = server.run("keys", "create", name, "--scope", "review").stdout.split()[0]
    return {"Authorization": f"Bearer {key}"}


class Lender:
    def __init__(self, server, applications_a_month):
        self.server = server
        self.applications = []
        self.loans = []
        self.stress = 1
        """How many times as often as usual its loans miss a payment."""
        self.month = pd.Timestamp.now("UTC").tz_localize(None).to_period("M")
        self._size = applications_a_month
        self._random = np.random.default_rng(0)
        self._may_return = []
        self._headers = {name: _headers_of_a_new_key(server, name) for name in UNDERWRITERS}

    def run_a_month(self):
        self.month += 1
        running = [loan for loan in self.loans if loan.status == "open"]
        for loan in running:
            self._age(loan)
        # The service hears of the loans that have ended before their borrowers apply again.
        self._send_tape(running)
        self._may_return += [loan.application for loan in running if loan.status == "repaid"]

        new = self._new_applications()
        self._submit(new)
        again = [one for one in new if self._happens(0.08)]
        for application in again:
            application.sent = application.sent | {"income": application.sent["income"] + 6000}
        self._submit(again)
        booked = [loan for loan in map(self._settle, new) if loan]
        self._send_tape(booked)
        self.applications += new
        self.loans += booked

    def default_rate_in_the_end(self, horizon):
        """Follow a copy of every loan to the horizon, and tell the service nothing."""
        loans = deepcopy(self.loans)
        for loan in loans:
            while loan.status == "open" and len(loan.days) <= horizon:
                self._age(loan)
        return np.mean([loan.defaulted_by(horizon) for loan in loans])

    def _happens(self, chance):
        return self._random.random() < chance

    def _post(self, path, body=None):
        reply = self.server.post(path, json=body)
        assert reply.is_success, reply.text
        return reply.json()

    def _new_applications(self):
        """A few are from borrowers who have repaid, and come under their old ids."""
        seed = int(self._random.integers(2, 1 << 30))
        rows = records(small_book(self._size, seed=seed).drop(columns="defaulted"))
        returning = [one.sent["id"] for one in self._may_return[:20]]
        self._may_return = []
        fresh = [f"C{len(self.applications) + number}" for number in range(self._size)]
        ids = [*returning, *fresh]
        return [Application(row | {"id": name}) for row, name in zip(rows, ids, strict=False)]

    def _submit(self, applications):
        answers = self._post("/predict/batch", [one.sent for one in applications])
        states = {"approve": "approved", "decline": "declined", "refer": "referred"}
        for application, answer in zip(applications, answers, strict=True):
            application.answers.append(answer)
            application.state = states[answer["decision"]]

    def _settle(self, application):
        """Take an application to its end for the month, and give its loan if it has one."""
        answer, asked = application.answer, application.sent["amount"]
        underwriter = UNDERWRITERS[int(self._happens(0.5))]
        if application.state != "declined" and self._happens(0.03):
            self._post(f"/decisions/{answer['decision_id']}/withdraw")
            application.state = "withdrawn"
        elif application.state == "approved" and self._happens(0.9):
            return self._book(application, "approval", asked)
        elif application.state == "referred" and self._happens(0.25):
            self._rule(application, underwriter, "decline", reasons=[_REASON])
        elif application.state == "referred" and self._happens(0.7):
            terms = {"amount": round(0.6 * asked)} if self._happens(0.5) else {}
            self._rule(application, underwriter, "approve", **terms)
            return self._book(application, "referral", terms.get("amount", asked), underwriter)
        elif application.state == "declined" and "offer" in answer and self._happens(0.6):
            return self._book(application, "offer", answer["offer"]["amount"])
        elif application.state == "declined" and self._happens(0.15):
            self._rule(application, underwriter, "approve")
            return self._book(application, "override", asked, underwriter)
        return None

    def _rule(self, application, underwriter, decision, **more):
        ruling = {"decision": decision, "why": "Judged by hand", **more}
        path = f"/decisions/{application.answer['decision_id']}/review"
        reply = self.server.post(path, json=ruling, headers=self._headers[underwriter])
        assert reply.is_success, reply.text
        application.ruling = decision
        application.state = {"approve": "approved", "decline": "declined"}[decision]

    def _book(self, application, origin, amount, underwriter=None):
        application.loan = Loan(application, origin, amount, underwriter, self.month)
        application.state = "booked"
        return application.loan

    def _age(self, loan):
        sent, days = loan.application.sent, loan.days[-1]
        slipping = chance_of_slipping(sent["income"], sent["utilisation"], loan.amount)
        days = days + 30 if self._happens(ROLLS_ON if days else self.stress * slipping) else 0
        loan.days.append(days)
        if days == 150:
            loan.status = "written off"
        elif days == 0 and self._happens(REPAYS):
            loan.status = "repaid"
        if loan.status != "open":
            loan.application.state = "closed"

    def _send_tape(self, loans):
        """The tape knows a loan only by its customer's id and its day of booking."""
        rows = [
            {
                "id": loan.application.sent["id"],
                "as_of": str(self.month),
                "booked_on": f"{loan.booked}-15",
                "amount": loan.amount,
                "balance": loan.balance,
                "days_past_due": loan.days[-1],
                "status": loan.status,
                "loss": loan.loss,
            }
            for loan in loans
        ]
        if rows:
            loaded = self._post("/loans", rows)
            assert (loaded["recorded"], loaded["rejected"]) == (len(rows), [])
