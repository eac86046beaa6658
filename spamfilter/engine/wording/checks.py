"""What the look-ups, or a trusted server, found: a sentence for each result."""

from spamfilter.engine.wording import shortened
from spamfilter.lookups.findings import CLEAR, LISTED, NO_ANSWER, Findings, Method

_OF_SPF = {
    "pass": "{domain} permits {host} to send its mail",
    "fail": "{domain} forbids {host} to send its mail",
    "softfail": "{domain} doubts that {host} sends its mail",
    "neutral": "{domain} does not say whether {host} sends its mail",
    "none": "{domain} does not say which hosts send its mail",
    "permerror": "the record of {domain} is faulty",
}
_OF_DKIM = {
    "pass": "{domain} signed it, and it is unchanged",
    "fail": "the signature of {domain} does not match it",
    "none": "it is not signed",
    "permerror": "the signature of {domain} is faulty or expired, or its key is gone",
}
_OF_DMARC = {
    "pass": "it is really from {domain}",
    "fail": "nothing shows that it is from {domain}{asks}",
    "none": "{domain} has no DMARC record",
}
_WORDS = {
    Method.SPF: _OF_SPF,
    Method.DKIM: _OF_DKIM,
    Method.DMARC: _OF_DMARC,
    Method.HOST: {
        LISTED: "it lists {domain}, the sending host",
        CLEAR: "it does not list the host",
    },
    Method.DOMAIN: {LISTED: "it lists {domain}", CLEAR: "it lists none of the message's domains"},
    Method.FILTER: {LISTED: "it called this spam", CLEAR: "it did not call this spam"},
}
_ASKS = {
    "reject": ", which asks that such mail be refused",
    "quarantine": ", which asks that such mail be junked",
}
_PEERS = {"rspamd": "Rspamd", "spamassassin": "SpamAssassin"}


def sentences(findings: Findings) -> list[str]:
    said = []
    for each in findings:
        is_a_witness = each.result in (LISTED, CLEAR)
        who = name_of(each.detail) if is_a_witness else f"{each.method.upper()} {each.result}"
        other = "no answer came in time about {domain}" if each.result == NO_ANSWER else "{domain}"
        text = (
            _WORDS[each.method]
            .get(each.result, other)
            .format(
                domain=shortened(each.domain, 80) or "the sender's domain",
                host=each.detail or "the sending host",
                asks=_ASKS.get(each.detail, ""),
            )
        )
        said.append(f"{who}: {text}.")
    return said


def name_of(witness: str) -> str:
    return _PEERS.get(witness, witness)
