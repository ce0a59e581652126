"""Settings under which the service must not start."""

from loanscore.errors import InvalidSetting
from loanscore_app.log.database import Database
from loanscore_app.settings import ServiceSettings


def check_settings(settings: ServiceSettings) -> None:
    Database(settings.url).close()
    if settings.shortest_key < (settings.min_key_length or 0):
        raise InvalidSetting(
            f"A key in the settings is shorter than LOANSCORE_MIN_KEY_LENGTH, "
            f"{settings.min_key_length}."
        )
