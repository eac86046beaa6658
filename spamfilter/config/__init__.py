"""Finding and checking settings. A flag beats the environment, which beats the TOML file."""

import os
from collections.abc import Mapping
from dataclasses import Field, fields
from ipaddress import ip_network
from typing import Any

from spamfilter.config.addresses import Address
from spamfilter.config.settings import MODELS, Settings
from spamfilter.errors import ConfigError, SpamfilterError, UsageError
from spamfilter.system.data_folder import LEDGER_NAME

FIELDS = {field.name: field for field in fields(Settings) if field.metadata}
_CHOICES = {"MODEL": MODELS, "TLS": ("none", "starttls", "tls"), "FORMAT": ("text", "json")}
_SWITCH = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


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
    text = b""
    if path:
        try:
            with open(path, "rb") as file:
                text = file.read()
        except OSError as error:
            message = f"cannot read the config file {path}: {error.strerror}; check the path"
            raise ConfigError(message) from None
    return combine(os.path.abspath(path) if path else "", text, os.environ, flags)


def combine(
    path: str, text: bytes, environment: Mapping[str, str], flags: Mapping[str, Any]
) -> Settings:
    error: type[SpamfilterError] = ConfigError
    where = f"{path}: "
    try:
        values, where = _table(Settings, _parse(path, text), os.path.dirname(path)), ""
        in_file = frozenset(values)
        for name, field in FIELDS.items():
            if value := environment.get(variable := f"SPAMFILTER_{name.upper()}"):
                values[name] = _checked(field, value, "", variable)
        error = UsageError
        for name, field in FIELDS.items():
            if flags.get(name) is not None:
                values[name] = _checked(field, flags[name], "", "--" + name.replace("_", "-"))
    except ValueError as problem:
        raise error(f"{where}{problem}") from None
    for given, other in (("relay", "deliver"), ("deliver", "relay")):
        if flags.get(given) and not flags.get(other):
            values.pop(other, None)
    values["data_dir"] = values.get("data_dir") or _data_dir()
    settings = Settings(**values, config=path, in_file=in_file)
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
    import webencodings  # slow to import, as are the others below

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


def _table(kind: type, table: Any, base: str) -> dict[str, Any]:
    known = {field.name: field for field in fields(kind) if field.metadata}
    if not isinstance(table, dict):
        raise ValueError("must be tables, each under a line with its name in [[ and ]]")
    for name in table.keys() - known.keys():
        import difflib

        near = difflib.get_close_matches(name, known, 1)
        remedy = f"did you mean {near[0]!r}?" if near else "docs/settings.md lists them all"
        raise ValueError(f"there is no setting {name!r}; {remedy}")
    return {name: _checked(known[name], value, base, name) for name, value in table.items()}


def _checked(field: Field[Any], value: Any, base: str, where: str) -> Any:
    check = _each if isinstance(field.default, tuple) else _one
    try:
        return check(field.metadata["kind"], value, base)
    except ValueError as problem:
        raise ValueError(f"{where} {problem}") from None


def _each(kind: str | type, value: Any, base: str) -> tuple[Any, ...]:
    items = value if isinstance(value, list | tuple) else [value]
    if kind == "HOST":  # a variable can list several
        items = [name for x in items for name in _one(kind, x, base).replace(",", " ").split()]
    return tuple(_one(kind, item, base) for item in items)


def _one(kind: str | type, value: Any, base: str) -> Any:
    if isinstance(kind, type):
        return kind(**_table(kind, value, base))
    if kind == "P":
        return probability(str(value))
    if kind in ("N", "DAYS"):
        return _number(kind, value)
    if kind == "SWITCH":
        if str(value).lower() not in _SWITCH:
            raise ValueError("must be true or false")
        return _SWITCH[str(value).lower()]
    if kind in ("NAMES", "FOLDERS", "PLACES"):
        if not isinstance(value, dict):
            raise ValueError('must be a table, such as { "name" = "value" }')
        if kind == "NAMES":
            return {key.casefold(): _one("NAME", item, base) for key, item in value.items()}
        if kind == "PLACES":
            return {key: _one("NAME", item, base) for key, item in value.items()}
        return {key: _each("DIR", item, base) for key, item in value.items()}
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if not isinstance(value, str) or "\0" in value:
        raise ValueError("must be text in quotes")
    return _text(kind, value, base)


def _text(kind: str, value: str, base: str) -> str:
    if kind in _CHOICES and value not in _CHOICES[kind]:
        raise ValueError(f"must be one of {', '.join(_CHOICES[kind])}, not {value!r}")
    is_folder = value.startswith(("/", ".", "~")) or os.path.isdir(os.path.join(base, value))
    if kind == "STARTER" and value.lower() in ("", "none"):
        return value.lower()
    if kind in ("DIR", "FILE", "STARTER") or (kind == "SENTENCES" and value and is_folder):
        if not value:
            raise ValueError("is empty; give a path")
        return os.path.abspath(os.path.join(base, os.path.expanduser(value)))
    if kind == "ADDRESS" and value:
        Address.parse(value)
    elif kind == "URL" and value and not value.startswith(("postgresql://", "postgres://")):
        raise ValueError("must start with postgresql://; leave it out to use SQLite")
    elif kind == "MODE" and (len(value) not in (3, 4) or value.strip("01234567")):
        raise ValueError('must be octal, such as "660"')
    elif kind == "NAME" and not value.isprintable():
        raise ValueError("must not hold control characters")
    elif kind == "NETWORK":
        try:
            ip_network(value, strict=False)
        except ValueError:
            raise ValueError(f"must be like 192.0.2.7 or 192.0.2.0/24, not {value!r}") from None
    return value


def _number(kind: str, value: Any) -> float:
    try:
        number = int(str(value)) if kind == "N" else float(str(value))
    except ValueError:
        number = -1
    if kind == "N" and number < 1:
        raise ValueError(f"must be a whole number above 0, not {value!r}")
    if not number >= 0:
        raise ValueError(f"must be a number of days, not {value!r}")
    return number


def probability(text: str) -> float:
    """Parse `97%`, `0.97` or `0,97`. A ValueError's text is worded to follow a setting's name."""
    digits, sign, rest = text.replace(",", ".").partition("%")
    try:
        number = -1 if rest.strip() else float(digits.strip() + "e-2" * bool(sign))
    except ValueError:
        number = -1
    if not 0 < number < 1:
        forms = f"{number:g}%" if 1 < number < 100 and not sign else "97% or 0.97"
        wanted = f"a probability between 0 and 1, such as {forms}"
        raise ValueError(f"must be {wanted}, not {text[:40]!r}")
    return number
