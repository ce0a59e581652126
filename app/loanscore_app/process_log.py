"""The process log: one JSON object a line, on standard error. No applicant's value goes in it."""

import json
import logging
from datetime import UTC, datetime
from typing import Any

logger = logging.getLogger("loanscore")


class JsonLines(logging.Formatter):
    """A record's `details`, if it is given any through `extra`, become members of their own."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "process": record.process,
            "message": record.getMessage(),
            **getattr(record, "details", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


def configuration(*loggers: str) -> dict[str, Any]:
    """For `logging.config.dictConfig`."""
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"json": {"()": JsonLines}},
        "handlers": {"json": {"class": "logging.StreamHandler", "formatter": "json"}},
        "loggers": {
            n: {"handlers": ["json"], "level": "INFO", "propagate": False} for n in loggers
        },
    }
