"""The process log: one JSON object a line, on standard error. No applicant's value goes in it."""

import json
import logging
from datetime import UTC, datetime
from typing import Any

logger = logging.getLogger("loanscore")


class JsonLines(logging.Formatter):
    """Writes a record as JSON. Any `details` that it was given through `extra` become members."""

    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC)
        line = {
            "time": moment.isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "process": record.process,
            "message": record.getMessage(),
            **getattr(record, "details", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


def configuration(*logger_names: str) -> dict[str, Any]:
    """Give what `logging.config.dictConfig` needs to send these loggers to the process log."""
    loggers = {
        name: {"handlers": ["json"], "level": "INFO", "propagate": False} for name in logger_names
    }
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"json": {"()": JsonLines}},
        "handlers": {"json": {"class": "logging.StreamHandler", "formatter": "json"}},
        "loggers": loggers,
    }
