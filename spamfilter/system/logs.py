"""One line an event, on standard error. Whatever a sender wrote stays on that line, as text."""

import json
import logging
import time
from functools import partial

_LOG = logging.getLogger("spamfilter")


def _write(level: int, event: str, /, **facts: object) -> None:
    """`is_bug=True` adds the traceback of the exception that is being handled."""
    _LOG.log(level, event, exc_info=bool(facts.pop("is_bug", False)), extra={"facts": facts})


info, warning, error = (partial(_write, x) for x in (logging.INFO, logging.WARNING, logging.ERROR))


class _Formatter(logging.Formatter):
    def __init__(self, is_json: bool) -> None:
        super().__init__()
        self._is_json = is_json

    def format(self, record: logging.LogRecord) -> str:
        facts = dict(getattr(record, "facts", {}))
        if record.exc_info:
            facts["traceback"] = self.formatException(record.exc_info)
        stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
        level, event = record.levelname.lower(), record.getMessage()
        if self._is_json:
            return json.dumps({"time": stamp, "level": level, "event": event, **facts}, default=str)
        pairs = (f"{name}={_quoted(str(value))}" for name, value in facts.items())
        event = event if event.isprintable() else repr(event)
        return " ".join([stamp, event if level == "info" else f"{level}: {event}", *pairs])


def _quoted(text: str) -> str:
    return text if text and text.isprintable() and not set(text) & set(" '\"") else repr(text)


def set_up(log_format: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(log_format == "json"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    _LOG.setLevel(logging.INFO)
    logging.getLogger("mail.log").setLevel(logging.ERROR)  # aiosmtpd logs clients' mistakes
