"""Changing thresholds. The site's are in the config file, and a user's own in the ledger.

`Values` are by the settings' names. For one that is missing, an owner has the site's present one.
"""

import shlex
from collections.abc import Mapping

from spamfilter import config
from spamfilter.config import editing, running
from spamfilter.config.owners import SITE, Owner
from spamfilter.config.settings import Settings
from spamfilter.engine import Engine
from spamfilter.errors import ConfigError, UsageError
from spamfilter.verdict import Thresholds

Values = Mapping[str, float]


def of(engine: Engine, owner: Owner) -> dict[str, float]:
    """The owner's own."""
    return engine.thresholds(SITE)._asdict() if owner.is_site else engine.rules(owner).thresholds()


def resulting(engine: Engine, values: Values) -> Thresholds:
    return engine.thresholds(SITE)._replace(**values)


def change(engine: Engine, owner: Owner, values: Values) -> None:
    spam, ham = resulting(engine, values)
    if ham > spam and (owner.is_site or "ham_threshold" in values):
        raise UsageError(f"ham would end at {ham}, above where spam starts, {spam}; lower it")
    if not owner.is_site:
        return engine.rules(owner).set_thresholds(values)
    if problem := obstacle(engine, values):
        raise ConfigError(problem)
    editing.change(config.file_for(engine.settings), _differing(engine, values), {})
    return None


def obstacle(engine: Engine, values: Values) -> str:
    """What keeps this process from giving the site these values, with the remedy."""
    settings, values = engine.settings, _differing(engine, values)
    ours, path = running.thresholds_from(settings), config.file_for(settings)
    for sources in [ours, *running.daemons_thresholds_from(engine.folder)]:
        for name in values.keys() & sources.keys():
            if not sources[name]:
                given = f"--{name.replace('_', '-')} or SPAMFILTER_{name.upper()}"
                whose = "" if sources is ours else "the running daemon's "
                return f"{whose}{given} beats the config file; change it there, or leave it out"
            if sources[name] != ours[name]:
                return f"the daemon reads {sources[name]}; give that file with --config"
    if values and not editing.is_writable(path):
        return f"{path} cannot be written from here; run `{command(settings, SITE, values)}`"
    return ""


def command(settings: Settings, owner: Owner, values: Values) -> str:
    """One that a person can paste, to set these values."""
    path, words = config.file_for(settings), ["spamfilter", "thresholds"]
    for name, value in values.items():
        words += [f"--{name.removesuffix('_threshold')}", str(value)]
    is_sudo = owner.is_site and not editing.is_writable(path)
    is_usual = path in config.config_places()[is_sudo:]
    words += [] if is_usual else ["--config", path]
    if not owner.is_site:
        words += [f"--user={owner}"]
        words += ["--data-dir", settings.data_dir] if "data_dir" in settings.overridden else []
    return shlex.join(["sudo", *words] if is_sudo else words)


def _differing(engine: Engine, values: Values) -> dict[str, float]:
    return {name: x for name, x in values.items() if x != getattr(engine.thresholds(SITE), name)}
