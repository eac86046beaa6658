"""Paths with `{user}` and `{domain}` in them, which stand for one folder for each user."""

import re
from collections.abc import Iterator

_PLACEHOLDER = re.compile(r"\{(user|domain)\}")


def is_pattern(maildir: str) -> bool:
    return "{user}" in maildir


def maildir_of(pattern: str, user: str, address: str) -> str | None:
    """The user's maildir, or None if the name is unsafe in a path. `address` has the domain."""
    if not is_pattern(pattern):
        return pattern
    local, domain = user.rpartition("@")[0] or user, (user if "@" in user else address)
    domain = domain.rpartition("@")[2]
    names = {"{user}": local if "{domain}" in pattern else user, "{domain}": domain.lower()}

    def is_safe(name: str) -> bool:
        return 0 < len(name.encode()) < 256 and not name.startswith(".") and "/" not in name

    if not all(is_safe(name) for mark, name in names.items() if mark in pattern):
        return None
    return re.sub(r"\{user\}|\{domain\}", lambda mark: names[mark[0]], pattern)


def users_in(pattern: str) -> Iterator[tuple[str, str]]:
    """Yield each path that matches the pattern, with the name of its user."""
    import glob  # `check` is spared it

    for path in glob.glob(as_glob(pattern)) if is_pattern(pattern) else ():
        if user := user_of(pattern, path):
            yield path, user


def user_of(pattern: str, path: str) -> str | None:
    pieces = _PLACEHOLDER.split(pattern)
    if not (match := re.fullmatch("([^/]+)".join(map(re.escape, pieces[::2])), path)):
        return None
    names = dict(zip(pieces[1::2], match.groups(), strict=True))
    return "@".join(names[part] for part in ("user", "domain") if part in names)


def home_in(pattern: str) -> str:
    """The start of the pattern, as far as the folder that is one user's own."""
    return pattern[: pattern.rindex("}")] + pattern[pattern.rindex("}") :].partition("/")[0]


def as_glob(pattern: str) -> str:
    import glob

    return "*".join(map(glob.escape, _PLACEHOLDER.split(pattern)[::2]))
