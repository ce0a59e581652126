import numpy as np
import pandas as pd
import pytest

from loanscore.deciding.decider import Decider
from loanscore.offline.file_scoring import FileScorer
from loanscore.tables.sheet import ReadOptions
from tests.books import small_book, train_on


def with_terms(frame):
    """The book with a category in its first column, and a duration."""
    terms = np.where(frame.amount % 300, "36 months", "60 months")
    return frame[["home", *frame.columns.drop("home")]].assign(term=terms)


@pytest.fixture(scope="package")
def plain_version(tmp_path_factory):
    models = tmp_path_factory.mktemp("plain") / "models"
    return train_on(with_terms(small_book()), models, id=None, only=["scorecard"], report=False)


@pytest.fixture
def applicants():
    return with_terms(small_book(30, seed=2)).drop(columns="defaulted")


@pytest.fixture
def scores_of(plain_version, tmp_path):
    """Scores the bytes of a file, as `loanscore score` does."""

    def scores_of(content, **options):
        (tmp_path / "in").write_bytes(content if isinstance(content, bytes) else content.encode())
        scorer = FileScorer(Decider(plain_version.version), ReadOptions(**options))
        scored = scorer.score(tmp_path / "in", tmp_path / "out.parquet")
        scores = pd.read_parquet(tmp_path / "out.parquet")
        scores.attrs["skipped"] = scored.skipped
        return scores

    return scores_of
