"""Public tables of loans that come with lists of records, all in one shape."""

from dataclasses import dataclass

import pandas as pd

from benchmarks.setting import PUBLIC, TABLES

LINKED = PUBLIC.parent / "linked"

# These give away sex, age, marriage, children or an income from benefits.
HOME_CREDIT_PROTECTED = (
    "code_gender",
    "days_birth",
    "name_family_status",
    "name_type_suite",
    "cnt_children",
    "cnt_fam_members",
    "name_income_type",
)


@dataclass(frozen=True, eq=False)
class LinkedTable:
    """Loans, with the records that the lender had when each was applied for."""

    name: str
    loans: pd.DataFrame
    """A row for each loan: its key, its application's date, its target and its own columns."""
    lists: dict[str, pd.DataFrame]
    key: str
    """The column by which a record names its loan."""
    applied_on: str
    """The loans' column that has the application's date."""
    target: str
    """The loans' column that is 1 for a default, and otherwise 0."""
    list_dates: dict[str, str]
    """For each list, the column that says when a record came to exist."""
    list_ids: dict[str, tuple[str, ...]]
    """For each list, the columns beside the key that name something and measure nothing."""

    @property
    def own_columns(self) -> list[str]:
        """The inputs that a model has without the lists."""
        not_inputs = (self.key, self.applied_on, self.target)
        return [column for column in self.loans.columns if column not in not_inputs]


def berka() -> LinkedTable:
    """A Czech bank's loans, with the transactions of each borrower's account."""
    loans = pd.read_csv(LINKED / "berka" / "loans.csv", sep=";")
    loans["date"] = _from_yymmdd(loans["date"])
    loans["bad"] = loans["status"].isin(["B", "D"]).astype(int)
    transactions = pd.read_csv(LINKED / "berka" / "transactions.csv.gz", sep=";", na_values=" ")
    transactions["date"] = _from_yymmdd(transactions["date"])
    return LinkedTable(
        name="berka",
        loans=loans.drop(columns=["loan_id", "status"]),
        lists={"transactions": transactions},
        key="account_id",
        applied_on="date",
        target="bad",
        list_dates={"transactions": "date"},
        # `account` is the number of the other party's account.
        list_ids={"transactions": ("trans_id", "account")},
    )


def home_credit() -> LinkedTable:
    """Consumer loans, with each borrower's accounts at the bureau and months of credit cards."""
    loans = _home_credit_file("application")
    other_dates = loans.select_dtypes("datetime").columns.drop("target_date")
    return LinkedTable(
        name="home_credit",
        loans=loans.drop(columns=[*HOME_CREDIT_PROTECTED, *other_dates]),
        lists={
            "bureau": _home_credit_file("bureau"),
            "cards": _home_credit_file("credit_card_balance"),
        },
        key="sk_id_curr",
        applied_on="target_date",
        target="target",
        list_dates={"bureau": "date_credit", "cards": "date_balance"},
        list_ids={"bureau": ("sk_id_bureau",), "cards": ("sk_id_prev",)},
    )


def taiwan() -> LinkedTable:
    """Card holders, with their six months of columns reshaped into a list of statements."""
    file, target = TABLES["taiwan"]
    holders = pd.read_csv(PUBLIC / file)
    # The table has no dates, so these are made up. Its columns count back from the latest month.
    applied_on = pd.Timestamp("2005-10-01")
    statuses = ("PAY_0", "PAY_2", "PAY_3", "PAY_4", "PAY_5", "PAY_6")
    months = [
        pd.DataFrame(
            {
                "id": holders["ID"],
                "date": applied_on - pd.DateOffset(months=months_ago) + pd.Timedelta(days=14),
                "status": holders[status],
                "bill": holders[f"BILL_AMT{months_ago}"],
                "payment": holders[f"PAY_AMT{months_ago}"],
            }
        )
        for months_ago, status in enumerate(statuses, start=1)
    ]
    loans = pd.DataFrame(
        {
            "id": holders["ID"],
            "applied_on": applied_on,
            "LIMIT_BAL": holders["LIMIT_BAL"],
            "EDUCATION": holders["EDUCATION"],
            "default": holders[target],
        }
    )
    return LinkedTable(
        name="taiwan",
        loans=loans,
        lists={"statements": pd.concat(months).sort_values(["id", "date"], ignore_index=True)},
        key="id",
        applied_on="applied_on",
        target="default",
        list_dates={"statements": "date"},
        list_ids={"statements": ()},
    )


def _from_yymmdd(numbers: pd.Series) -> pd.Series:
    return pd.to_datetime(numbers.astype(str), format="%y%m%d")


def _home_credit_file(name: str) -> pd.DataFrame:
    """Reads a file with NumPy's types, in which whole numbers with gaps are floats."""
    frame = pd.read_parquet(LINKED / "home_credit" / f"{name}.parquet")
    whole_numbers = frame.select_dtypes("Int64")
    return frame.astype({c: float if frame[c].hasnans else int for c in whole_numbers.columns})
