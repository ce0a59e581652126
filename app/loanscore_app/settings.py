"""The service's settings, from `LOANSCORE_*` environment variables."""

from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from loanscore.config import invalid_setting
from loanscore.registry.registry import Registry
from loanscore.tables.sheet import Limits

_MIB = 1 << 20
_DAYS_IN_A_CENTURY = 36_500
USUAL_APPLICATION_DAYS = 30


class ServiceSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LOANSCORE_", env_ignore_empty=True, frozen=True)

    models: Path = Path("models")
    config: Path | None = None
    state: Path | None = None
    """A local, writable folder for the SQLite log and the request counters."""
    database_url: SecretStr | None = None

    api_keys: SecretStr = SecretStr("")
    """Keys that have every scope, separated by commas."""
    read_keys: SecretStr = SecretStr("")
    """Keys that have only the scope `read`."""
    metrics_keys: SecretStr = SecretStr("")
    """Keys that have only the scope `metrics`."""
    rate_limit: PositiveFloat | None = None
    """Requests a second, in each worker, for a key that has no limit of its own."""

    demo: bool = False
    migrate: bool = True
    """Whether the service brings the log's tables up to date itself."""
    database_timeout: PositiveFloat = 5
    """The seconds for which the service waits for the log's database."""
    transfer_timeout: PositiveFloat = 10
    """The seconds for which a caller may stall while it sends a request or takes its reply."""
    retention_days: NonNegativeFloat = 793
    """The default is 25 months from a notice, which may be sent 30 days after its decision."""
    application_days: NonNegativeFloat = Field(USUAL_APPLICATION_DAYS, le=_DAYS_IN_A_CENTURY)
    """An id that has had no decision for so long begins a new application. With 0, each does."""
    log_fields: str = ""
    """An application's other fields that the decision log keeps, separated by commas."""

    period: Literal["day", "week", "month"] = "week"
    horizon_days: NonNegativeFloat | None = Field(None, le=_DAYS_IN_A_CENTURY)
    """How old a loan must be before its outcome is judged. By default, the version says."""

    max_body_bytes: PositiveInt = 32 * _MIB
    max_batch_bytes: PositiveInt = 256 * _MIB
    max_batch_rows: PositiveInt = Field(250_000, le=2_000_000)
    max_batch_cells: PositiveInt = 20_000_000
    max_batch_reasons: PositiveInt | None = None
    """The most rows of a batch with reasons. The default depends on the model's speed."""
    max_buffered_bytes: PositiveInt = 512 * _MIB
    """The most memory for the large bodies and replies that are arriving, waiting or leaving."""
    max_waiting_requests: PositiveInt = 4096
    max_waiting_explanations: PositiveInt = 128
    max_waiting_batches: PositiveInt = 8

    def horizon(self, version_days: float) -> float:
        """Give the days after which an outcome is judged: this setting, or else the version's."""
        return version_days if self.horizon_days is None else self.horizon_days

    @property
    def batch_limits(self) -> Limits:
        return Limits(
            bytes=self.max_batch_bytes, rows=self.max_batch_rows, cells=self.max_batch_cells
        )

    @property
    def state_folder(self) -> Path:
        """All products share it, so it is in the default product's registry."""
        return self.state or Registry(self.models).home.root / "log"

    @property
    def given_keys(self) -> dict[str, list[str]]:
        """The keys that these settings hold, by their scope."""
        given = {"metrics": self.metrics_keys, "read": self.read_keys, "admin": self.api_keys}
        return {scope: comma_separated(keys.get_secret_value()) for scope, keys in given.items()}

    @property
    def url(self) -> str:
        """The address of the decision log's database."""
        if self.database_url:
            return self.database_url.get_secret_value()
        return sqlite_url(self.state_folder / "decisions.sqlite")


def sqlite_url(file: Path) -> str:
    return f"sqlite:///{quote(str(file.absolute()))}"


def service_settings(**given: Any) -> ServiceSettings:
    """Read the settings from the environment. Any that are `given` override it."""
    try:
        return ServiceSettings(**given)
    except ValidationError as error:
        raise invalid_setting(error, "LOANSCORE_* settings") from None


def comma_separated(text: str) -> list[str]:
    parts = [part.strip() for part in text.split(",")]
    return [part for part in parts if part]
