"""The service's settings, from `LOANSCORE_*` environment variables."""

from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, SecretStr, ValidationError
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
    """Like `api_keys`, with only the scope `read`."""
    metrics_keys: SecretStr = SecretStr("")
    rate_limit: PositiveFloat | None = None
    """Requests a second, in each worker, for a key that has no limit of its own."""
    demo: bool = False
    migrate: bool = True
    """Whether the service brings the log's tables up to date itself."""
    database_timeout: PositiveFloat = 5
    transfer_timeout: PositiveFloat = 10
    """How long a caller may stall while it sends a request or takes its reply."""
    retention_days: NonNegativeFloat = 793
    """25 months from the notice, which may come 30 days after the decision."""
    log_fields: str = ""
    """Keys besides the inputs that the decision log keeps, comma-separated."""

    period: Literal["day", "week", "month"] = "week"
    horizon_days: NonNegativeFloat | None = Field(None, le=36_500)
    """How old a loan must be before its outcome is judged. By default, the version says."""

    max_body_bytes: PositiveInt = _MIB
    max_batch_bytes: PositiveInt = 256 * _MIB
    max_batch_rows: PositiveInt = Field(250_000, le=2_000_000)
    max_batch_cells: PositiveInt = 20_000_000
    max_batch_reasons: PositiveInt | None = None
    """By default, it depends on how quickly the model explains."""
    max_buffered_bytes: PositiveInt = 512 * _MIB
    """Of large bodies and replies, which are arriving, waiting or leaving."""
    max_waiting_requests: PositiveInt = 4096
    max_waiting_explanations: PositiveInt = 128
    max_waiting_batches: PositiveInt = 8

    def horizon(self, version_days: float) -> float:
        return version_days if self.horizon_days is None else self.horizon_days

    @property
    def state_folder(self) -> Path:
        return self.state or self.models / "log"

    @property
    def given_keys(self) -> dict[str, list[str]]:
        """By scope."""
        given = {"metrics": self.metrics_keys, "read": self.read_keys, "admin": self.api_keys}
        return {scope: comma_separated(keys.get_secret_value()) for scope, keys in given.items()}

    @property
    def url(self) -> str:
        if self.database_url:
            return self.database_url.get_secret_value()
        return sqlite_url(self.state_folder / "decisions.sqlite")


def sqlite_url(file: Path) -> str:
    return f"sqlite:///{quote(str(file.absolute()))}"


def service_settings(**given: Any) -> ServiceSettings:
    try:
        return ServiceSettings(**given)
    except ValidationError as error:
        raise invalid_setting(error, "LOANSCORE_* settings") from None


def comma_separated(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]
