"""The name of each weight in a score, as `explain` and `Filter.explain` give it: "kind: what"."""

from spamfilter.engine.wording import checks
from spamfilter.features.groups import Group
from spamfilter.models.explanation import Cause, Term, Weight
from spamfilter.verdict import Reason

_OF_THE_MODEL: dict[Cause, str] = {
    Term.BASELINE: "baseline: where any message starts, with so many lessons",
    Term.PRIOR: "baseline: how common each label is",
    Term.LESSONS: "lessons: how it compares with the spam and good mail that were taught",
    Term.NOVELTY: "novelty: how unlike it is to the good mail that was taught",
    Term.LIKENESS: "likeness: how like it is to the spam that was taught",
    Term.ALLOWANCE: "lessons: the allowance for what good mail usually scores",
    Term.MEANING: "meaning: what it says, in any words",
    Term.FAMILIARITY: "familiarity: its sender has sent good mail before",
    Term.WORDING: "wording: its words, going by mail in general",
    Term.CONDUCT: "conduct: how its sender behaves",
    Term.CREDIT: "credit: it claims an established or consistent sender",
    Term.CAUTION: "caution: it is judged by one passage alone",
    Term.COPY_OF_SPAM: "correction: it is a near copy of mail taught as spam",
    Term.COPY_OF_HAM: "correction: it is a near copy of mail taught as good",
    Term.OLD_OTHER: "other: ",
}
OF_THE_SENDER: dict[Cause, str] = {
    Reason.DIGEST: "it is spamfilter's own digest",
    Reason.EXEMPT: "the client or recipient is exempt",
    Reason.GTUBE: "it holds the GTUBE test string",
    Reason.BLOCKED: "a rule blocks the sender",
    Reason.ALLOWED: "a rule allows the sender",
    Reason.REPLY: "it answers a message that you sent to this address",
    Reason.BOUNCE: "it is a bounce or an automatic answer to a message that you sent",
    Reason.FORGED: "it fails a check of who sent it that real mail from there should pass",
    Reason.ATTACHMENT: "it brings a program, and its sender is not trusted",
    Reason.CORRESPONDENT: "you have written to this address",
    Reason.ANSWER: "it names a message that you sent lately",
    Reason.KNOWN: "it is authenticated, and has a record of good mail",
    Term.CONFIRMED: "SPF or DKIM confirms who sent it",
    Term.DENIED: "DMARC denies who sent it",
    Term.UNPROVEN: "neither SPF nor DKIM shows who sent it",
    Term.LISTED_HOST: "the host that sent it is listed by {}",
    Term.LISTED_DOMAIN: "a domain in it is listed by {}",
    Term.FLAGGED: "{} called it spam",
    Term.NAMESAKE: "it has a correspondent's name, on a strange address",
    Term.LOOKALIKE: "its domain is one letter from a correspondent's",
    Term.STRANGER: "a stranger wrote it, through a service that has brought spam",
    Term.OLD_SENDER: "",
}
_GROUPS = {Group.OPENING: "word", Group.FIELD: "header"}  # the others go by their own names


def name_of(weight: Weight) -> str:
    return f"{kind_of(weight)}: {text_of(weight)}"


def kind_of(weight: Weight) -> str:
    cause = weight.cause
    if isinstance(cause, Group):
        return _GROUPS.get(cause) or cause.name.lower().replace("_", " ")
    return "sender" if cause in OF_THE_SENDER else _OF_THE_MODEL[cause].partition(": ")[0]


def text_of(weight: Weight) -> str:
    cause = weight.cause
    if isinstance(cause, Group) or cause in (Term.OLD_SENDER, Term.OLD_OTHER):
        return weight.token
    if cause in OF_THE_SENDER:
        return OF_THE_SENDER[cause].format(checks.name_of(weight.token))
    return _OF_THE_MODEL[cause].partition(": ")[2]
