"""Making a starter from a store's lessons, for a site to hand on."""

import os

from spamfilter.errors import UsageError
from spamfilter.models.starter import files, fitting
from spamfilter.store.store import Store
from spamfilter.system.data_folder import DataFolder

_NEWEST = 5_000  # lessons of each kind


def write_starter(store: Store, setting: str, owner: str, path: str) -> int:
    """Fit the lessons on top of the current starter. Returns how many lessons were used."""
    if os.path.lexists(path):
        raise UsageError(f"{path} exists; name a new file")
    folder, name = os.path.split(os.path.abspath(path))
    if not os.path.isdir(folder):
        raise UsageError(f"there is no folder {folder}; make it, or name another file")
    examples = [
        fitting.Example(taught.features.keys, taught.label == "spam", sender)
        for taught, sender in store.replayer.newest(owner, _NEWEST)
    ]
    for is_spam, kind in ((True, "spam"), (False, "good mail")):
        senders = {each.sender for each in examples if each.is_spam == is_spam}
        if len(senders) < fitting.FEWEST_SENDERS:
            needed = f"{kind} from at least {fitting.FEWEST_SENDERS} senders"
            remedy = "`spamfilter train` more, and again what an older release learned"
            raise UsageError(f"a starter needs {needed}; {remedy}")
    base = files.read(setting)
    table = fitting.fit(examples, base.table)
    with DataFolder(folder).draft(name, replace=False) as draft:
        files.write(draft, files.with_table(base, table))
        os.chmod(draft, 0o644)
    return len(examples)
