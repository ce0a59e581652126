"""The service's settings, from `LOANSCORE_*` environment variables."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from loanscore.config import invalid_setting

_MIB = 1 << 20


class ServiceSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LOANSCORE_", env_ignore_empty=True, frozen=True)

    models: Path = Path("models")
    config: Path | None = None
    state: Path | None = None
    """A local, writable folder for the SQLite log and the request counters."""
    database_url: SecretStr | None = None
    api_keys: SecretStr = SecretStr("")
    read_keys: SecretStr = SecretStr("")
    """Like `api_keys`, with only the scope `read`: for a scraper."""
    log_fields: str = ""
    """Keys besides the inputs that the decision log keeps, comma-separated."""

    period: Literal["day", "week", "month"] = "week"
    horizon_days: NonNegativeFloat = Field(365, le=36_500)
    """How old a loan must be before its outcome is judged."""

    max_body_bytes: PositiveInt = _MIB
    max_batch_bytes: PositiveInt = 256 * _MIB
    max_batch_rows: PositiveInt = Field(250_000, le=2_000_000)
    max_batch_cells: PositiveInt = 20_000_000
    max_batch_reasons: PositiveInt = 10_000
    max_waiting_requests: PositiveInt = 4096
    max_waiting_explanations: PositiveInt = 128
    max_waiting_batches: PositiveInt = 8

    @property
    def state_folder(self) -> Path:
        return self.state or self.models / "log"

    @property
    def url(self) -> str:
        if self.database_url:
            return self.database_url.get_secret_value()
        return f"sqlite:///{(self.state_folder / 'decisions.sqlite').absolute()}"


def service_settings(**given: Any) -> ServiceSettings:
    try:
        return ServiceSettings(**given)
    except ValidationError as error:
        raise invalid_setting(error, "LOANSCORE_* settings") from None


def comma_separated(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]
