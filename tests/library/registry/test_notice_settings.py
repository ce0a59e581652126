"""The table `[notice]` in a config file."""

import re

import pytest

from loanscore.errors import InvalidSetting
from loanscore.registry.notice_settings import NoticeSettings, read_notice_settings
from loanscore_training.settings import Settings


def test_the_starter_shows_every_setting_and_training_takes_them(trained, tmp_path):
    starter = (trained.path.parent / "config.toml").read_text()
    example = re.search(r"^# \[notice].*?^#$", starter, re.DOTALL | re.MULTILINE)[0]
    file = tmp_path / "config.toml"
    file.write_text(re.sub(r"^# ?", "", example, flags=re.MULTILINE))
    settings = read_notice_settings(file)
    assert settings.model_fields_set == set(NoticeSettings.model_fields)
    assert settings.addressee_fields == ("full_name", "street", "city", "state", "zip")
    assert Settings.of({"target": "defaulted"}, file) == Settings(target="defaulted")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('creditr = "A"', "notice: creditr: there is no such setting"),
        ("bureau = true", "bureau: must be a table of settings, or false"),
        ('bureau = "none"', "bureau: must be a table of settings, or false"),
        ('addressee = ["name"]', "addressee: must be a table of settings, or false"),
        ("offer_days = 0", "offer_days: Input should be greater than or equal to 1"),
        ("offer_days = true", "offer_days: Input should be a valid integer"),
    ],
)
def test_a_wrong_setting_is_named(line, message, tmp_path):
    (file := tmp_path / "config.toml").write_text(f"[notice]\n{line}")
    with pytest.raises(InvalidSetting, match=message):
        read_notice_settings(file)
    with pytest.raises(InvalidSetting, match=message):
        Settings.of({"target": "defaulted"}, file)
