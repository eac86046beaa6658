"""Finding and checking settings. A flag beats the environment, which beats the TOML file."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any

from spamfilter.config import kinds
from spamfilter.config.settings import THRESHOLDS, Settings
from spamfilter.errors import ConfigError, SpamfilterError, UsageError
from spamfilter.system.data_folder import LEDGER_NAME, signature

FIELDS = {field.name: field for field in fields(Settings) if field.metadata}


def config_places() -> list[str]:
    """The paths to try for a config file: the user's first, and then the site's."""
    import platformdirs  # slow to import

    folders = (platformdirs.user_config_dir, platformdirs.site_config_dir)
    places = [os.path.join(folder("spamfilter"), "config.toml") for folder in folders]
    return [*places, "/etc/spamfilter/config.toml"]


def file_for(settings: Settings) -> str:
    """The config file that was read, or else the one to make."""
    return settings.config or config_places()[0]


def data_places() -> list[str]:
    import platformdirs

    folders = (platformdirs.user_data_dir, platformdirs.site_data_dir)
    return [*(folder("spamfilter") for folder in folders), "/var/lib/spamfilter"]


def load(flags: Mapping[str, Any]) -> Settings:
    """Settings from `flags` (where None means not given), the environment and the file."""
    path = flags.get("config") or os.environ.get("SPAMFILTER_CONFIG")
    path = os.fspath(path or next(filter(os.path.exists, config_places()), ""))
    followed = os.path.abspath(path or config_places()[0])
    text, state = b"", _state_of(followed)
    if path:
        try:
            with open(path, "rb") as file:
                text = file.read()
        except OSError as error:
            message = f"cannot read the config file {path}: {error.strerror}; check the path"
            raise ConfigError(message) from None
    settings = combine(followed if path else "", text, os.environ, flags)
    return replace(settings, followed=(followed, state))


class SiteThresholds:
    """They follow the config file, so that a change needs no reload, in any process."""

    def __init__(self, settings: Settings) -> None:
        self._path, self._state = settings.followed
        self._now = {name: getattr(settings, name) for name in THRESHOLDS}
        self._fixed = {name: x for name, x in self._now.items() if name in settings.overridden}

    def now(self) -> dict[str, float]:
        """While the file is wrong or gone, or has no settings left, they stay as they were."""
        if self._path and (state := _state_of(self._path)) != self._state:
            with suppress(OSError), open(self._path, "rb") as file:
                text = file.read()
                with suppress(SpamfilterError):
                    if (found := combine(self._path, text, {}, self._fixed)).in_file:
                        self._now = {name: getattr(found, name) for name in THRESHOLDS}
                self._state = state
        return self._now


def _state_of(path: str) -> object:
    with suppress(OSError):
        return signature(path)
    return None


def combine(
    path: str, text: bytes, environment: Mapping[str, str], flags: Mapping[str, Any]
) -> Settings:
    error: type[SpamfilterError] = ConfigError
    where = f"{path}: "
    try:
        values, where = kinds.table_of(Settings, _parse(path, text), os.path.dirname(path)), ""
        given: dict[str, Any] = {}
        for name, field in FIELDS.items():
            if value := environment.get(variable := f"SPAMFILTER_{name.upper()}"):
                given[name] = kinds.named(variable, field.type, value)
        error = UsageError
        for name, field in FIELDS.items():
            if flags.get(name) is not None:
                given[name] = kinds.named("--" + name.replace("_", "-"), field.type, flags[name])
    except ValueError as problem:
        raise error(f"{where}{problem}") from None
    in_file, values = frozenset(values), values | given
    for one, other in (("relay", "deliver"), ("deliver", "relay")):
        if flags.get(one) and not flags.get(other):
            values.pop(other, None)
    values["data_dir"] = values.get("data_dir") or _data_dir()
    settings = Settings(**values, config=path, in_file=in_file, overridden=frozenset(given))
    if settings.ham_threshold > settings.spam_threshold:
        raise ConfigError("ham_threshold is above spam_threshold; lower it")
    return settings


def _data_dir() -> str:
    """The user's own store if there is one, or else the site's if they have access to it."""
    own, *sites = data_places()
    if os.path.exists(os.path.join(own, LEDGER_NAME)):
        return own
    return next((site for site in sites if os.access(site, os.X_OK)), own)


def decoded(text: bytes) -> str:
    import webencodings  # slow to import, as is tomllib

    found: str = webencodings.decode(text, "utf-8", "surrogateescape")[0]
    return found.replace("\r\n", "\n").replace("\r", "\n")


def _parse(path: str, text: bytes) -> dict[str, Any]:
    if not text:
        return {}
    import tomllib

    try:
        return tomllib.loads(decoded(text))
    except ValueError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}") from None
