"""An option in a message is written as its reader would write it, and other text is left alone."""

import pickle

import pytest

import loanscore
from loanscore.errors import InvalidApplication, InvalidSetting, LoanscoreError
from loanscore.messages import Interface, Message, Option, worded
from tests.books import small_book
from tests.running import loanscore as run_command

RAGGED = "income,amount\n1,2\n3,4\n5,6,7\n8,9\n"


@pytest.mark.parametrize(
    ("interface", "expected"),
    [
        (Interface.COMMAND, "In --raw, pass --decimal point or --use-protected."),
        (Interface.HTTP, "In --raw, pass ?decimal=point or ?use_protected=."),
        (Interface.PYTHON, 'In --raw, pass decimal="point" or `use_protected=`.'),
    ],
)
def test_an_error_keeps_its_options_on_its_way_from_another_process(interface, expected):
    remedy = Message("pass ", Option("decimal", "point"), " or ", Option("use_protected"))
    error = pickle.loads(pickle.dumps(InvalidSetting("In --raw, ", remedy, ".")))
    assert worded(error.message, interface) == expected
    assert str(error) == worded(error.message, Interface.PYTHON)


def test_an_application_keeps_its_faults_on_its_way_from_another_process():
    error = pickle.loads(pickle.dumps(InvalidApplication({"income": "is absent"})))
    assert (error.faults, str(error)) == ({"income": "is absent"}, "income: is absent")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"exclude": ["--raw"]}, "`exclude=`: there is no column '--raw'"),
        ({"id": "a --raw b"}, "`id=`: there is no column 'a --raw b'"),
        ({"horizon": 12}, "give `months=` and `horizon=` together"),
        ({"protected": ["home"], "keep": ["home"]}, "It was named with `protected=`. If"),
        ({"id": "income", "exclude": ["home", "amount", "utilisation"]}, "named with `exclude=`."),
    ],
)
def test_python_is_told_of_keywords_and_its_own_text_is_not_rewritten(options, said):
    with pytest.raises(LoanscoreError) as raised:
        loanscore.train(small_book(400), "defaulted", **options)
    assert said in str(raised.value)


def test_one_fault_in_a_file_names_the_option_of_each_interface(server, fresh, tmp_path):
    table = tmp_path / "book.csv"
    table.write_text(RAGGED)
    with pytest.raises(LoanscoreError, match='pass ragged="skip" to'):
        loanscore.train(table, "amount")
    audit = run_command("audit", table, "--target", "amount", models=tmp_path, code=2)
    assert "pass --ragged skip to" in audit.stderr

    body = fresh[:3].to_csv(index=False) + "1," * 40 + "1\n"
    headers = {"Content-Type": "text/csv"}
    reply = server.post("/predict/batch?trial=true", content=body, headers=headers)
    assert "pass ?ragged=skip to" in reply.text
    reply = server.post("/predict/batch?trial=true&encoding=x", content=body, headers=headers)
    assert "Try ?encoding=cp1252" in reply.json()["detail"]
