import pytest

from tests.app.monitoring.lender import lending


@pytest.fixture
def lender(models, tmp_path):
    with lending(models, tmp_path) as lender:
        yield lender
