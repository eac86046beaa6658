"""Regular expressions that are compiled when they are first used.

`check` starts anew for each message, and most messages need few of these. Compiling them all would
take several times as long as scoring.
"""

import re
from typing import Any, AnyStr, cast


class _Lazy:
    def __init__(self, pattern: Any, flags: int) -> None:
        self._source = pattern, flags

    def __getattr__(self, name: str) -> Any:
        """Each method is looked up here once, and is then an attribute like any other."""
        found = vars(self)[name] = getattr(re.compile(*self._source), name)
        return found


def lazy(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    return cast(re.Pattern[AnyStr], _Lazy(pattern, flags))
