"""How training joins a list, judges its fields, and finds inputs in it."""

import tomllib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import loanscore
from loanscore.errors import InvalidSetting, UnreadableTable, UnusableData
from loanscore.registry.declarations import declarations
from loanscore.statistics import auc
from loanscore.tables.typed import from_frame
from loanscore_training.audit.audit import audit
from loanscore_training.audit.derived import choosing
from loanscore_training.data.book import open_book
from loanscore_training.data.loans import Loans
from loanscore_training.data.simulated_lists import carried, earlier_loans
from loanscore_training.data.simulation import DATE, ID, TARGET, simulate
from loanscore_training.data.sources import read_sources
from loanscore_training.fitting.run import run_book
from loanscore_training.inheritance import inherit
from loanscore_training.settings import Settings
from tests.books import public, records

pytestmark = pytest.mark.long

QUICK = {"target": TARGET, "search": "none", "only": ["boosted"]}
NO_SEARCH = {"earlier": {"search": 0}}


@pytest.fixture(scope="module")
def loans():
    return simulate(1500).table[[ID, DATE, "income", "loan_amount", "bureau_score", "sex", TARGET]]


@pytest.fixture(scope="module")
def earlier(loans):
    return earlier_loans(loans)


def book_of(loans, earlier=None, **settings):
    chosen = Settings(**QUICK | settings)
    lists = {} if earlier is None else {"earlier": from_frame(earlier, source="earlier.csv")}
    return open_book(read_sources(chosen, from_frame(loans), lists=lists).loans, chosen)


def findings(loans, earlier=None, **settings):
    withheld = audit(book_of(loans, earlier, **settings)).withheld
    return {finding.column: finding.kind for finding in withheld}


def of_the_loan(column, loans, earlier):
    return earlier[ID].map(loans.set_index(ID)[column])


@pytest.fixture(scope="module")
def trained(loans, earlier):
    return loanscore.train(loans, lists={"earlier": earlier}, **QUICK)


def scores(version, loans, earlier):
    return version.score(loans.assign(earlier=carried(loans, earlier)))["probability"]


def test_what_is_found_is_about_lateness_and_has_a_label_and_a_direction(trained):
    summary = trained.summary
    assert 0 < len(summary.derived) <= 20
    assert all("e.repaid" in formula for formula in list(summary.derived.values())[:3])
    directions = {chosen.column: chosen.direction for chosen in summary.directions}
    assert directions[next(iter(summary.derived))] == "raises"
    assert {directions[name] for name in summary.derived} <= {"raises", "lowers"}
    assert not set(summary.derived) & set(summary.undescribed)


def test_a_found_input_can_be_excluded_or_given_a_label(trained, loans, earlier):
    first, second, *others = trained.summary.derived
    fields = {second: {"label": "Lateness"}}
    schema = audit(book_of(loans, earlier, exclude=[first], fields=fields)).schema
    assert list(schema.derived) == [second, *others]
    assert schema.fields[schema.names.index(second)].wording.label == "Lateness"
    with pytest.raises(InvalidSetting, match=f"the nearest name is '{first}'"):
        audit(book_of(loans, earlier, exclude=[first + "x"]))


def test_a_reason_that_rests_on_a_bare_name_is_undescribed_until_that_is_described(loans, earlier):
    coded = earlier.rename(columns={"repaid": "zq"})
    told = {
        "derived": {"x1": "sum(e.amount for e in earlier)"},
        "lists": {"earlier": {"date": "opened"}},
    }
    assert audit(book_of(loans, coded, **told)).undescribed == ["x1", "earlier.zq"]
    descriptions = {"x1": "Total borrowed before", "earlier.zq": "Date of repayment"}
    audited = audit(book_of(loans, coded, **told, descriptions=descriptions))
    assert not audited.undescribed
    labels = [field.wording.label for field in audited.schema.fields]
    assert "Total borrowed before" in labels
    assert "from the due date to the date of repayment" in " ".join(labels)


def test_found_formulas_can_be_copied_into_a_config_file(trained, loans, earlier, tmp_path):
    file = trained.save(tmp_path / "models") / "derived.toml"
    assert tomllib.loads(file.read_text())["derived"] == trained.summary.derived
    again = loanscore.train(loans, lists={"earlier": earlier}, config=file, **QUICK)
    assert again.summary.derived == trained.summary.derived
    assert again.summary.directions == [
        replace(chosen, why="The lender declared it.")
        if chosen.column in again.summary.derived
        else chosen
        for chosen in trained.summary.directions
    ]


def altered_futures(loans, earlier):
    """Add, change and remove what happened after each application, to tell its outcome."""
    applied, defaulted = (of_the_loan(name, loans, earlier) for name in (DATE, TARGET))
    is_later = earlier.opened >= applied
    added = loans[loans[TARGET] == 1][[ID, DATE]].rename(columns={DATE: "opened"})
    yield pd.concat([added.assign(kind="recovery", amount=-5.0), earlier])
    yield earlier.assign(amount=earlier.amount.mask(is_later, 1e6 * defaulted))
    yield earlier[~is_later]
    yield earlier.assign(repaid=earlier.repaid.mask((earlier.repaid >= applied) & (defaulted == 1)))


def test_later_records_change_no_score_in_training_or_in_use(trained, loans, earlier):
    expected = scores(trained, loans, earlier)
    for altered in altered_futures(loans, earlier):
        assert scores(trained, loans, altered).equals(expected)
        retrained = loanscore.train(loans, lists={"earlier": altered}, **QUICK)
        assert scores(retrained, loans, earlier).equals(expected)


def test_later_records_change_no_score_on_xente():
    loans = pd.read_csv(public("linked/xente/loans.csv.gz")).dropna(subset="IsDefaulted")
    loans = loans.sort_values("IssuedDateLoan").groupby("CustomerId").head(3)
    payments = pd.read_csv(public("linked/xente/transactions.csv.gz"))
    when = pd.to_datetime(payments.TransactionStartTime, format="%d/%m/%y %H:%M:%S")
    last_loan = pd.to_datetime(loans.groupby("CustomerId").IssuedDateLoan.max())
    is_later = when >= payments.CustomerId.map(last_loan)
    assert is_later.mean() > 0.2

    def scored(records):
        settings = QUICK | {"target": "IsDefaulted"}
        derived = {"spent": "sum(p.Amount for p in payments)"}
        version = loanscore.train(loans, lists={"payments": records}, derived=derived, **settings)
        return version.score(loans, lists={"payments": records})["probability"]

    expected = scored(payments)
    assert scored(payments[~is_later]).equals(expected)
    assert scored(payments.assign(Amount=payments.Amount.mask(is_later, 1))).equals(expected)
    assert scored(pd.concat([payments, payments[is_later]])).equals(expected)


def test_the_test_rows_have_no_say_in_the_choice(loans, earlier):
    is_test = np.arange(len(loans)) % 5 == 0
    flipped = loans.assign(**{TARGET: np.where(is_test, 1 - loans[TARGET], loans[TARGET])})
    is_tested = earlier[ID].isin(loans[ID][is_test])
    scrambled = earlier.assign(
        amount=earlier.amount.mask(is_tested, -1), kind=earlier.kind.mask(is_tested, "new")
    )
    first, second = (
        audit(book_of(*tables).tested_on(is_test))
        for tables in ((loans, earlier), (flipped, scrambled))
    )
    assert first.schema == second.schema
    np.testing.assert_array_equal(first.loans.X, second.loans.X)


def noise(loans, seed=0):
    random = np.random.default_rng(seed)
    owners = loans[ID].repeat(4).to_numpy()
    numbers = {
        f"figure {letter}": random.normal(size=len(owners))
        for letter in "abcdefghijklmnopqrstuvwxyz"
    }
    return pd.DataFrame({ID: owners, "date": "2020-01-01", **numbers})


def test_nothing_is_found_in_noise(loans):
    audited = audit(book_of(loans, noise(loans)))
    assert audited.lists[0].candidates > 150
    assert not audited.schema.derived
    assert "earlier" not in audited.schema.sent_names


def test_the_choice_does_not_flatter_the_out_of_fold_figures(monkeypatch):
    """Noise is let through here, so that a choice made on all the rows would seem to help."""
    monkeypatch.setattr(choosing, "_FALSE_DISCOVERIES", 2.0)

    def out_of_fold_auc():
        areas = []
        for seed in range(4):
            bare = simulate(500, seed=seed).table[[ID, DATE, TARGET]]
            run = run_book(book_of(bare, noise(bare, seed)), lambda step: None)
            assert len(run.audit.schema.derived) == 20
            areas.append(auc(run.search.study.y, run.search.best["boosted"].raw).value)
        return np.mean(areas)

    # The standard error of that mean is about 0.02.
    assert abs(out_of_fold_auc() - 0.5) < 0.05
    monkeypatch.setattr(Loans, "for_fold", lambda loans, fold: loans)
    assert out_of_fold_auc() > 0.62


def test_a_customers_loans_stay_on_one_side_and_no_loan_is_in_its_own_history(loans):
    table = loans.rename(columns={ID: "loan_id"}).assign(customer_id=np.arange(len(loans)) // 3)
    # The ledger dates each loan a day before the table does.
    opened = pd.to_datetime(table[DATE]) - pd.Timedelta(days=1)
    history = table[["customer_id", "loan_id"]].assign(opened=opened, lost=table[TARGET])
    for ledger, settings in (
        (history, {}),
        (history.rename(columns={"loan_id": "contract"}), {}),
    ):
        book = book_of(table, ledger, derived={"n": "count(earlier)"}, lists=NO_SEARCH, **settings)
        audited = audit(book)
        assert audited.lists[0].key == "customer_id"
        assert audited.lists[0].own == len(audited.loans)
        assert set(audited.loans.X[:, -1]) == {0, 1, 2}
        tested = set(book.split.test.sheet.table["customer_id"].to_pylist())
        assert tested.isdisjoint(table.customer_id.iloc[book.split.training])


def test_a_formula_inherits_what_is_found_of_its_fields_even_if_they_are_excluded():
    table = simulate(1500).table
    table["balance_due"] = np.where(table[TARGET] == 1, table.loan_amount, 0)
    derived = {
        "per_year": "loan_amount / age",
        "is_woman": "sex == 'female'",
        "chained": "per_year + 1",
        "recovered": "recoveries / loan_amount",
        "unnamed": "balance_due + income",
        "burden": "loan_amount / income",
    }
    exclude = ["age", "recoveries", "balance_due", "loan_amount"]
    audited = audit(book_of(table, derived=derived, exclude=exclude))
    found = {finding.column: finding.kind for finding in audited.withheld}
    assert [found.get(name) for name in derived] == [*["protected"] * 3, "leak", "leak", None]
    assert "loan_amount" not in audited.schema.names
    assert "loan_amount" in audited.schema.sent_names
    assert not {"age", "sex", "recoveries"} & set(audited.schema.sent_names)


def test_protected_fields_and_kinds_of_record_are_never_used(loans, earlier):
    random = np.random.default_rng(0)
    defaulted, sex = (of_the_loan(name, loans, earlier) for name in (TARGET, "sex"))
    kinds = random.choice(["State pension", "CHILD_BENEFIT", "welfare", "8661"], len(earlier))
    is_marked = random.random(len(earlier)) < 0.02 + 0.3 * defaulted
    is_gambling = random.random(len(earlier)) < 0.05 + 0.3 * defaulted
    telling = earlier.assign(
        kind=earlier.kind.mask(is_marked, kinds).mask(is_gambling, "gambling"),
        holder=sex,
        borrower_age=40 - 15 * defaulted + random.integers(0, 20, len(earlier)),
    )
    derived = {"pensions": "count(e for e in earlier if e.kind == 'state pension')"}
    audited = audit(book_of(loans, telling, derived=derived))
    found = {finding.column for finding in audited.withheld if finding.kind == "protected"}
    assert found == {"sex", "pensions", "earlier.holder", "earlier.borrower_age"}
    formulas = " ".join(audited.schema.derived.values()).lower()
    assert "gambling" in formulas
    assert not any(
        word in formulas for word in ("pension", "benefit", "welfare", "8661", "age", "holder")
    )
    assert not {"holder", "borrower_age"} & set(audited.schema.derivation.lists[0].names)


def test_fields_that_were_updated_since_the_application_are_leaks(loans, earlier):
    is_open = earlier.repaid > "2023-06-01"
    exported = earlier.assign(
        repaid=earlier.repaid.mask(is_open),
        f1=np.where(is_open, "a", "b"),
        f2=(pd.to_datetime(earlier.repaid) - pd.to_datetime(earlier.due)).dt.days.clip(0),
        balance=np.random.default_rng(0).integers(0, 900, len(earlier)),
    ).rename(columns={"repaid": "closed_on"})
    found = findings(loans, exported, lists=NO_SEARCH)
    assert {name for name in found if found[name] == "leak"} == {
        "earlier.f1",
        "earlier.f2",
        "earlier.balance",
    }
    assert "earlier.f1" not in findings(loans, exported, lists=NO_SEARCH, keep=["earlier.f1"])


def test_after_a_later_update_only_the_fields_that_are_fixed_stay(loans, earlier):
    random = np.random.default_rng(0)
    updated = np.datetime64("2025-01-01") + random.integers(0, 300, len(earlier))
    pulled_later = earlier[[ID, "kind", "amount", "opened"]].assign(
        last_updated=updated.astype(str), worst_rating=random.integers(0, 5, len(earlier))
    )
    found = findings(loans, pulled_later, lists=NO_SEARCH)
    leaks = {name for name in found if found[name] == "leak"}
    assert leaks == {"earlier.last_updated", "earlier.worst_rating"}


def test_a_field_that_tells_only_where_a_record_ended_later_is_a_leak(loans, earlier):
    random = np.random.default_rng(0)
    applied, defaulted = (of_the_loan(name, loans, earlier) for name in (DATE, TARGET))
    ended_later = earlier.repaid >= applied
    rated = earlier.assign(
        f1=random.normal(1.5 * defaulted * ended_later), f2=random.normal(0.7 * defaulted)
    )
    found = findings(loans, rated, lists=NO_SEARCH)
    assert [name for name in found if found[name] == "leak"] == ["earlier.f1"]


def test_a_loan_in_its_own_history_with_no_id_stops_training(loans, earlier):
    opened = (pd.to_datetime(loans[DATE]) - pd.Timedelta(days=2)).dt.strftime("%Y-%m-%d")
    own = loans[[ID]].assign(amount=loans.loan_amount, opened=opened)
    ledger = pd.concat([earlier[own.columns], own])
    with pytest.raises(InvalidSetting, match=r"100% of the loans .* most likely the loan itself"):
        audit(book_of(loans, ledger, lists=NO_SEARCH))
    assert audit(book_of(loans, ledger, lists={"earlier": {"search": 0, "as_of": DATE}})).lists


def test_a_rare_kind_is_found_and_no_kind_stands_in_for_a_protected_one(loans):
    random = np.random.default_rng(0)
    owners = loans.loc[loans.index.repeat(12)]
    is_retired = (random.random(len(loans)) < 0.1 + 0.3 * loans[TARGET]).repeat(12).to_numpy()
    kinds = random.choice([*"abcdefgh", "salary", "salary"], len(owners)).astype(object)
    kinds[is_retired & (kinds == "salary")] = "pension"
    kinds[random.random(len(owners)) < 0.005 + 0.04 * owners[TARGET]] = "returned payment"
    amounts = -random.lognormal(4, 1, len(owners)) * np.where(kinds == "salary", -1, 1)
    payments = owners[[ID]].assign(date="2020-01-01", kind=kinds, amount=amounts)
    audited = audit(book_of(loans, payments))
    formulas = " ".join(audited.schema.derived.values())
    assert "returned payment" in formulas
    assert "salary" not in formulas
    assert "(e.amount for e in earlier if e.kind == 'returned payment')" not in formulas
    assert audited.lists[0].protected_kinds == ["pension"]


def test_with_no_later_date_an_updated_status_is_found_by_the_outcome(loans, earlier):
    random = np.random.default_rng(0)
    defaulted = of_the_loan(TARGET, loans, earlier)
    is_lost = (defaulted == 1) & (random.random(len(earlier)) < 0.4)
    accounts = earlier[[ID, "opened", "amount"]].assign(
        status=np.where(is_lost, "written off", "good"),
        recoveries=random.poisson(0.2 + 0.3 * defaulted),
    )
    derived = {"lost": "any(e.status == 'written off' for e in earlier)"}
    audited = audit(book_of(loans, accounts, derived=derived))
    leaks = {finding.column for finding in audited.withheld if finding.kind == "leak"}
    assert leaks == {"earlier.status", "lost"}
    assert "recoveries" in next(iter(audited.schema.derived.values()))
    assert not any("status" in formula for formula in audited.schema.derived.values())


def test_neither_more_debt_nor_less_income_helps_through_a_found_input(loans, earlier):
    random = np.random.default_rng(0)
    defaulted = of_the_loan(TARGET, loans, earlier)
    looks_safer = earlier.assign(
        debt=random.lognormal(7 - defaulted, 1),
        cash=random.lognormal(7 + defaulted, 1),
        savings=random.lognormal(7 - defaulted, 1),
    )
    schema = audit(book_of(loans, looks_safer[[ID, "opened", "debt", "cash", "savings"]])).schema
    fields = [field for field in schema.fields if field.name in schema.derived]
    assert fields
    for field in fields:
        above, _, below = schema.derived[field.name].partition(" / ")
        assert "e.debt" not in above or field.direction == 1
        assert not ("debt" in below or "loan_amount" in below) or field.direction == -1
        assert "income" not in below or field.direction == 1


def test_a_list_with_no_date_stops_training_until_all_of_it_is_said_to_be_known(loans, earlier):
    undated = earlier[[ID, "amount"]]
    with pytest.raises(InvalidSetting, match=r"has no date.*\[lists.earlier\].*all_known = true"):
        book_of(loans, undated)
    with pytest.raises(InvalidSetting, match=r"date of the application.*as_of"):
        book_of(loans.drop(columns=DATE), earlier)
    known = {"earlier": {"all_known": True, "search": 0}}
    audited = audit(book_of(loans, undated, lists=known, derived={"n": "count(earlier)"}))
    counts = loans[ID].map(undated[ID].value_counts()).fillna(0)
    np.testing.assert_array_equal(audited.loans.X[:, -1], counts.iloc[audited.rows])


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda own: own.assign(seen=own.due), {}, "not plain which date.*opened, seen"),
        (lambda own: own.rename(columns={ID: "who"}), {}, "shares no column of ids"),
        (lambda own: own.assign(**{ID: "X" + own[ID]}), {}, "No loan has a record.*'XSIM"),
        (lambda own: own.head(0), {}, "has no records"),
        (
            lambda own: own.assign(opened="21" + own.opened.str[2:]),
            {},
            "from before its application",
        ),
        (None, {"lists": {"later": {}}}, "lists.later: there is no such list"),
        (None, {"derived": {"x": "count(later)"}}, "derived, x: there is no list later"),
        (None, {"derived": {"x": "sum(e.amont for e in earlier)"}}, "nearest name is 'amount'"),
        (None, {"derived": {"x": "incme / 2"}}, "nearest name is 'income'"),
        (None, {"derived": {"x": "defaulted + 1"}}, "is the outcome"),
        (None, {"derived": {"Income": "1"}}, "has this name already"),
        (None, {"derived": {"x": "count(e.kind == 'overdraf' for e in earlier)"}}, "nearest is"),
    ],
)
def test_a_mistake_names_its_cause(loans, earlier, change, settings, message):
    with pytest.raises((InvalidSetting, UnusableData), match=message):
        audit(book_of(loans, change(earlier) if change else earlier, **settings))


def test_a_list_in_the_tables_own_cells_trains_as_one_in_a_file(trained, loans, earlier):
    in_cells = loanscore.train(loans.assign(earlier=carried(loans, earlier)), **QUICK)
    assert in_cells.summary.derived == trained.summary.derived
    assert scores(in_cells, loans, earlier).equals(scores(trained, loans, earlier))


def test_dates_with_two_digits_for_the_year_are_read(loans, earlier):
    def short(dates):
        return pd.to_datetime(dates).dt.strftime("%y%m%d").astype(int)

    settings = {"derived": {"n": "count(earlier)"}, "lists": NO_SEARCH}
    long_dates = earlier[[ID, "opened"]]
    short_dates = long_dates.assign(opened=short(earlier.opened))
    expected = audit(book_of(loans, long_dates, **settings)).loans.X
    found = audit(book_of(loans.assign(**{DATE: short(loans[DATE])}), short_dates, **settings))
    np.testing.assert_array_equal(found.loans.X, expected)


def test_dates_that_a_spreadsheet_saved_as_numbers_are_read(loans, earlier):
    day_numbers = {
        name: (pd.to_datetime(earlier[name]) - pd.Timestamp("1899-12-30")).dt.days
        for name in ("opened", "due", "repaid")
    }
    derived = {"late": "sum(days_between(e.due, e.repaid) for e in earlier)"}
    expected, found = (
        audit(book_of(loans, table, derived=derived, lists=NO_SEARCH)).loans.X
        for table in (earlier, earlier.assign(**day_numbers))
    )
    np.testing.assert_array_equal(found, expected)


def test_a_lists_only_date_is_taken_whatever_its_name_unless_it_is_a_birth(loans, earlier):
    balances = earlier[[ID, "amount"]].assign(balance_date=earlier.opened, born="1980-01-02")
    assert book_of(loans, balances).lists["earlier"].date == "balance_date"
    with pytest.raises(InvalidSetting, match="has no date"):
        book_of(loans, balances.drop(columns="balance_date"))


@pytest.mark.parametrize("blank", ["1900-01-01", "0000-00-00 00:00:00", "Open"])
def test_a_placeholder_among_closing_dates_is_read_as_an_empty_cell(loans, earlier, blank):
    is_open = np.random.default_rng(0).random(len(earlier)) < 0.3
    derived = {"still_open": "count(missing(e.repaid) for e in earlier)"}
    expected, found = (
        audit(book_of(loans, table, derived=derived, lists=NO_SEARCH))
        for table in (
            earlier.assign(repaid=earlier.repaid.mask(is_open, one)) for one in (None, blank)
        )
    )
    np.testing.assert_array_equal(found.loans.X, expected.loans.X)
    record = {"opened": "2020-01-01", "repaid": blank}
    assert found.schema.parse_one(found.schema.example() | {"earlier": [record]}).X[0, -1] == 1


def test_a_month_that_is_written_as_its_first_day_counts_only_once_it_is_over(loans):
    months = pd.to_datetime(loans[DATE]).dt.to_period("M")
    statements = pd.concat(
        loans[[ID]].assign(statement_month=(months - ago).dt.start_time, owed=loans.index)
        for ago in (0, 1)
    )
    (summary,) = audit(book_of(loans, statements, lists=NO_SEARCH)).lists
    assert (summary.records, summary.later) == (1200, 1200)


def test_a_bank_export_needs_no_settings_and_loses_no_field_to_its_stamp(loans, earlier):
    posted = (pd.to_datetime(earlier.opened) + pd.Timedelta(days=2)).dt.date
    payments = earlier[[ID]].assign(
        transaction_date=earlier.opened,
        value_date=posted,
        balance=earlier.amount,
        exported_at="2025-06-30",
    )
    audited = audit(book_of(loans, payments, lists=NO_SEARCH))
    assert audited.lists[0].date == "value_date"
    assert not [finding for finding in audited.withheld if finding.kind == "leak"]
    assert book_of(loans, earlier.drop(columns="opened")).lists["earlier"].date == "due"


def test_keys_that_lost_their_leading_zeros_are_refused(loans, earlier):
    padded = loans.assign(**{ID: loans[ID].str[-4:]})
    stripped = earlier.assign(**{ID: earlier[ID].str[-4:].astype(int)})
    with pytest.raises(UnreadableTable, match="different leading zeros"):
        audit(book_of(padded, stripped))


def test_records_from_between_the_application_and_the_payout_are_left_out(loans, earlier):
    paid_out = loans.assign(disbursed=pd.to_datetime(loans[DATE]) + pd.Timedelta(days=40))
    (summary,) = audit(book_of(paid_out, earlier, lists=NO_SEARCH)).lists
    assert summary == audit(book_of(loans, earlier, lists=NO_SEARCH)).lists[0]


def test_a_list_unlike_any_in_training_is_referred(loans, earlier):
    is_earlier = earlier.opened < of_the_loan(DATE, loans, earlier)
    customers = loans[loans[ID].isin(earlier[ID][is_earlier])]
    derived = {"usual": "mean(e.amount for e in earlier if e.kind != 'x')"}
    version = loanscore.train(
        customers, lists={"earlier": earlier}, list_settings=NO_SEARCH, derived=derived, **QUICK
    )
    application = records(loans.dropna().sort_values("bureau_score").tail(50))[0]
    record = {"opened": "2020-12-01", "amount": 900, "kind": "overdraft"}

    def decision(*own, **changes):
        return version.predict(application | {"earlier": list(own)} | changes)["decision"]

    assert decision(record) == decision(record, record | {"kind": "new"}) == "approve"
    assert decision() == "refer"
    assert decision(record, record | {"amount": None}) == "refer"
    assert decision(record | {"kind": "new"}) == "refer"
    assert decision(record, **{DATE: "2099-01-01"}) == "refer"


def test_lists_serve_a_test_table_and_the_applicants_too(loans, earlier):
    applicants = simulate(1500, seed=2).table[loans.columns].drop(columns=TARGET)
    everyones = pd.concat([earlier, earlier_loans(applicants.assign(**{TARGET: 0}))])
    version = loanscore.train(
        loans[:1200],
        test=loans[1200:],
        applications=applicants,
        lists={"earlier": everyones},
        **QUICK,
    )
    assert version.summary.derived
    assert version.summary.applicants.referred_share < 0.1
    tested = auc(loans[TARGET][1200:].to_numpy(), scores(version, loans, earlier)[1200:].to_numpy())
    assert tested.value == pytest.approx(version.summary.models["boosted"].auc)


def test_a_retraining_inherits_formulas_and_the_settings_of_the_lists_that_it_is_given(
    loans, earlier
):
    told = Settings(
        target=TARGET,
        derived={"half": "income / 2", "quarter": "half / 2", "n": "count(earlier)", "x": "gone"},
        directions={"quarter": "lowers"},
        exclude=["earlier.kind"],
        lists={"earlier": {"search": 3}},
    )
    for lists, names in (
        ({}, ["half", "quarter"]),
        ({"earlier": from_frame(earlier)}, ["half", "quarter", "n"]),
    ):
        sheet = read_sources(told, from_frame(loans), lists=lists).loans
        settings, _ = inherit(Settings(target=TARGET), declarations(told, {}), sheet)
        assert list(settings.derived) == names
        assert settings.directions == told.directions
        assert (settings.lists, settings.exclude) == (
            (told.lists, told.exclude) if lists else ({}, ())
        )


def test_an_unknown_list_is_referred_and_an_empty_one_is_judged(trained, loans):
    application = records(loans.dropna().sort_values("bureau_score").tail(50))[0]
    assert trained.predict(application | {"earlier": []})["decision"] == "approve"
    unknown = trained.predict(application | {"earlier": None})
    assert unknown["decision"] == "refer"
    assert "list that is unknown" in unknown["warnings"][0]["refer"]
