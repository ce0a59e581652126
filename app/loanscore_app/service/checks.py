"""Settings under which the service must not start."""

from loanscore.errors import InvalidSetting
from loanscore_app.log.database import Database
from loanscore_app.settings import ServiceSettings

_LEAST_KEY_LENGTH = 24


def check_settings(settings: ServiceSettings) -> None:
    """Raise if the log's URL cannot be used, or if a key is short enough to be guessed."""
    Database(settings.url).close()
    for scope, keys in settings.given_keys.items():
        if any(len(key) < _LEAST_KEY_LENGTH for key in keys):
            variable = "API_KEYS" if scope == "admin" else f"{scope.upper()}_KEYS"
            raise InvalidSetting(
                f"LOANSCORE_{variable} has a key of under {_LEAST_KEY_LENGTH} characters, which "
                "could be guessed. Replace it with a longer one, such as the output of: "
                "openssl rand -hex 32"
            )
