"""What a folder is for, going by its name, in the languages of providers and mail readers."""

import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress

_USES = {
    "spam": """junk, spam, junk e-mail, junk email, junk mail, junk-e-mail, junkmail, spamverdacht,
        unerwünscht, courrier indésirable, indésirables, indésirable, pourriel, pourriels,
        correo no deseado, no deseado, posta indesiderata, indesiderata, lixo eletrônico,
        lixo eletrónico, ongewenste e-mail, ongewenst, skräppost, søppelpost, uønsket mail,
        roskaposti, wiadomości-śmieci, nevyžádaná pošta, levélszemét, önemsiz, istenmeyen, спам,
        нежелательная почта, 迷惑メール, 垃圾邮件, 垃圾郵件, 스팸함, 스팸 메일함""",
    "bulk": "bulk, bulk mail",  # Yahoo's spam, and other people's newsletters
    "trash": """trash, bin, deleted, deleted items, deleted messages, papierkorb, gelöscht,
        gelöschte elemente, corbeille, éléments supprimés, papelera, elementos eliminados, cestino,
        prullenbak, lixeira, kosz, papperskorg, корзина, ゴミ箱, 已删除邮件, 휴지통""",
    "sent": """sent, sent mail, sent items, sent messages, sent-mail, gesendet, gesendete elemente,
        envoyés, éléments envoyés, enviados, posta inviata, verzonden, отправленные""",
    "all": "all mail",
    "archive": "ham, not spam, notspam, archive, archives",
    "own": """drafts, draft, entwürfe, brouillons, borradores, outbox, templates, notes, snoozed,
        scheduled, calendar, contacts, tasks, journal, sync issues, conversation history""",
}
_USE_OF = {name.strip(): use for use, names in _USES.items() for name in names.split(",")}
UNWANTED = ("spam", "bulk", "trash")


def decoded(name: str) -> str:
    if "&" in name:  # RFC 3501 5.1.3, as Dovecot and mbsync keep it on disk
        from imapclient import imap_utf7

        with suppress(UnicodeError):
            name = imap_utf7.decode(name.encode())
    return name


def use_of(name: str) -> str:
    return _USE_OF.get(unicodedata.normalize("NFC", decoded(name)).lower(), "")


def of_use(use: str) -> list[str]:
    return [name for name, its_use in _USE_OF.items() if its_use == use]


def uses_of(steps: Sequence[str]) -> list[str]:
    """The use of each component of a path, skipping the containers INBOX and [Gmail]."""
    steps = [x for x in steps[:-1] if not x.startswith("[")] + [*steps[-1:]]
    return [use_of(step) for step in steps if step and step.lower() != "inbox"]


def used_for(use: str, folders: Mapping[str, list[str]]) -> list[str]:
    """Top-level folders with this use. Deeper, "Spam" may be a topic and "Junk/Not" good mail."""
    found = [path for path, uses in folders.items() if uses == [use]]
    return found or (used_for("bulk", folders) if use == "spam" else [])
