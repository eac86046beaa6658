"""A server that is set up by the README alone, under the real systemd."""

import json
import random
import re

import pytest

from benchmarks import fortnight
from tests.support.machine import ACCOUNTS, DOMAIN, LMTP, VIRTUAL, Machine
from tests.support.mail import DOUBTFUL, GTUBE, SAMPLES, crlf, note, recipe, sent_by, stored_in
from tests.support.programs import need
from tests.support.running import eventually

ADA = f"ada@{DOMAIN}"
APPLY, DOCTOR = "spamfilter init --site --apply", f"spamfilter doctor --to info@{DOMAIN}"
FILES = (
    "cat /etc/postfix/main.cf /etc/dovecot/dovecot.conf /etc/procmailrc; ls /etc/dovecot/spamfilter"
)
ODD_MAILBOXES = f"""
printf '%s {DOMAIN}/ada/Maildir/\\n' sales@{DOMAIN} @{DOMAIN} >> /etc/postfix/mailboxes
echo 'ada-lee@{DOMAIN} {DOMAIN}/ada-lee/Maildir/' >> /etc/postfix/mailboxes
postmap /etc/postfix/mailboxes && postconf -e recipient_delimiter=-
sed -i /^eve/d /etc/dovecot/users
"""
MBOX = "postconf -e home_mailbox= && sed -i /mail_location/d /etc/dovecot/local.conf\n"
PROCMAIL = "postconf -e mailbox_command=procmail && echo LOGABSTRACT=no > /etc/procmailrc\n"


def newest(machine):
    return json.loads(machine.run("spamfilter log --json --limit 1").stdout or "{}")


def each_gets_their_own_verdict(machine, domain):
    """Ada blocks the sender, Bob allows them, and Kim, who is in Bcc, junks everything."""
    machine.run("spamfilter senders --user ada --block friend@example.com")
    machine.run("spamfilter senders --user bob --allow friend@example.com")
    machine.run("spamfilter users --user kim --spam-threshold 1e-30")
    raw = sent_by("friend@example.com", note(subject="Reunion"), to=f"team@{DOMAIN}")
    machine.send(crlf(raw), ["team", "kim"]), machine.wait_for_delivery()
    for name, place in {"ada": "Junk", "bob": "INBOX", "kim": "Junk"}.items():
        fetch = f"doveadm fetch -u {name}{domain} hdr mailbox {place} subject Reunion"
        head = machine.run(fetch).stdout
        assert f"X-Spam-User: {name}{domain}\n" in head and ("kim" in head.replace("dkim", "")) == (
            name == "kim"
        )
        log = f"spamfilter log --json --user {name} Reunion"
        verdict = '"verdict": "spam"' if place == "Junk" else '"verdict": "ham"'
        eventually(lambda log=log, verdict=verdict: verdict in machine.run(log).stdout)
        row = json.loads(machine.run(log).stdout)
        assert row["recipient"] == f"{'kim' if name == 'kim' else 'team'}@{DOMAIN}"
        digest = machine.run(f"spamfilter digest --user {name}").stdout
        assert ("Reunion" in digest) == (place == "Junk")


def cron_mails_the_digest(machine):
    """By the manual's script and crontab line. Only the time is changed."""
    machine.run(f"spamfilter senders --user {ADA} --block pest@example.com")
    machine.send(crlf(sent_by("pest@example.com", note(subject="Windfall"))), ["ada"])
    eventually(lambda: newest(machine)["subject"] == "Windfall")
    script, line = (recipe("docs/web.md", "The digest", x) for x in ("sendmail", "/etc/cron.d"))
    machine.path("/usr/local/bin/mail-digest").write_text(script)
    machine.path("/etc/cron.d/spamfilter").write_text(line.replace("0 7 * * *", "@reboot"))
    machine.run("chmod +x /usr/local/bin/mail-digest; systemctl start cron")
    fetch = f"doveadm fetch -u {ADA} text mailbox INBOX subject Junked"
    text = eventually(lambda: machine.run(fetch).stdout)
    assert "* Windfall" in text and f"To: {ADA}" in text and "Cron" not in text


def the_page_names_the_command_that_sets_the_threshold(machine):
    """The unit keeps the daemon from writing its own config file."""
    page = machine.run("spamfilter status").stdout.split("Page:")[1].strip()
    address, _, token = page.partition("/?token=")
    for value in ("0.999", "0.3"):
        curl = f"curl -sH 'Authorization: Bearer {token}' {address}/rules?spam_threshold={value}"
        machine.run(re.search("<code>sudo (.*?)</code>", machine.run(curl).stdout)[1])
    assert "spam from 30%" in machine.run(curl).stdout and "<code>" not in machine.run(curl).stdout
    machine.run("systemctl restart spamfilter")


def test_a_site_catches_spam_from_the_first_day_and_one_users_move_protects_all():
    runs = [
        [(label, path.read_bytes()) for path in sorted(SAMPLES.glob(f"{label.title()}/cur/*"))]
        for label in ("spam", "ham")
    ]
    need("cron")
    with Machine(VIRTUAL, LMTP) as machine:
        assert fortnight.set_up(machine, seconds_a_day=1) == 3
        counts = fortnight.tally(
            fortnight.play(machine, fortnight.dealt(runs, random.Random(1)), 1)
        )
        first, second = (counts[week, "junked"] / counts[week, "all"] for week in (1, 2))
        assert min(first, second) >= 0.5 and counts["good", "junked"] == 0
        learned = json.loads(machine.run("spamfilter status --json").stdout)["messages"]
        assert learned["spam"] >= 3 and learned["ham"] >= 15
        assert not machine.run("spamfilter lessons --label spam --origin left").stdout

        def verdict(*to):
            before = newest(machine)
            machine.send(crlf(DOUBTFUL), to)
            return eventually(lambda: (row := newest(machine)) != before and row)

        untaught = verdict("info")
        assert untaught["verdict"] != "spam"
        machine.wait_for_delivery()
        (client := machine.imap(ADA)).select_folder("INBOX")
        client.move(client.search("UNSEEN"), "Junk")
        eventually(lambda: (row := verdict("info"))["verdict"] == "spam" and row["user"] == ADA)
        eventually(lambda: verdict("kim", "sam")["score"] > untaught["score"] + 1)

        machine.send(crlf(note(headers="Message-ID: <a@b>\n")), ["eve"], ADA, f"bob@{DOMAIN}")
        answer = f"printf 'From: eve@{DOMAIN}\\nIn-Reply-To: <a@b>\\n\\n' | spamfilter check --json"
        eventually(lambda: '"reply"' in machine.run(f"{answer} --user bob@{DOMAIN}").stdout)
        assert '"reply"' not in machine.run(f"{answer} --user {ADA}").stdout
        each_gets_their_own_verdict(machine, f"@{DOMAIN}")
        cron_mails_the_digest(machine)
        the_page_names_the_command_that_sets_the_threshold(machine)


@pytest.mark.parametrize(
    "set_up",
    [[ACCOUNTS], [ACCOUNTS, MBOX], [ACCOUNTS, MBOX, PROCMAIL]],
    ids=["accounts", "mbox", "procmail"],
)
def test_each_kind_of_server_passes_and_is_put_back(set_up):
    with Machine(*set_up) as machine:
        before = machine.run(FILES, None).stdout
        assert "+smtpd_milters" in machine.run("spamfilter init --site").stdout
        assert machine.run(FILES, None).stdout == before
        machine.run(APPLY)
        said = machine.run(DOCTOR).stdout
        assert "moves to and from Junk are learned" in said and "(system) answers" in said
        assert "Learned: 0 spam, 0 ham" in machine.run("spamfilter status").stdout
        assert not machine.run("doveadm search -u ada all").stdout
        each_gets_their_own_verdict(machine, "")
        teach = (
            "printf 'Subject: a\\n\\nb\\n' | setpriv --reuid ada --regid spamfilter --clear-groups"
        )
        teach += " spamc -U /run/spamfilter/sieve.sock -L spam -u"
        said = [machine.run(f"{teach} {name}", None).stdout for name in ("bob", "root", "ada")]
        assert ["successfully" in text for text in said] == [False, False, True]
        nobodys = teach.replace("--reuid ada", "--reuid www-data")
        assert "successfully" not in machine.run(f"{nobodys} www-data", None).stdout
        assert "spamfilter" not in machine.run("doveconf mail_access_groups").stdout
        machine.run("spamfilter init --site --undo")
        assert machine.run(FILES, None).stdout == before


def test_only_mailboxes_that_dovecot_would_store_in_the_same_place_are_handed_to_it():
    with Machine(VIRTUAL, ODD_MAILBOXES) as machine:
        before = machine.run(FILES, None).stdout
        broken = "printf 'service lmtp {\\n executable = /bin/false\\n}\\n'"
        said = machine.run(f"{broken} > /etc/dovecot/conf.d/99.conf; {APPLY}", 78).stderr
        assert "as they were" in said and machine.run(FILES, None).stdout == before
        said = machine.run(f"rm /etc/dovecot/conf.d/99.conf; {APPLY}").stdout
        assert f"not filed for @{DOMAIN}, ada-lee@{DOMAIN}, eve@{DOMAIN}, sales@{DOMAIN}:" in said
        for name in ("sales", "anyone", "ada-shop", "ada-lee", "eve"):
            machine.send(crlf(note(f"{name} {GTUBE}")), [name])
        machine.wait_for_delivery()
        home = machine.path(f"/var/vmail/{DOMAIN}")
        places = ("ada/Maildir", "ada/Maildir/.Junk", "ada-lee/Maildir", "eve/Maildir")
        assert [len(stored_in(home / place)) for place in places] == [2, 1, 1, 1]
        machine.run(DOCTOR)
        eventually(lambda: "nothing files spam" in machine.run("spamfilter status").stdout)
        said = machine.run("spamfilter status").stdout
        assert "Learned: 0 spam, 0 ham" in said and "nothing files spam" in said


def test_doctor_names_the_link_that_is_broken():
    with Machine(VIRTUAL, LMTP) as machine:

        def finding(breaking=":"):
            said = machine.run(f"{breaking}; {DOCTOR}", 78).stdout
            return "\n".join(re.findall("^wrong .*", said, re.M))

        machine.run("spamfilter init --site")
        assert "not stamped" in finding()
        machine.run(APPLY)
        assert "needed no change" in machine.run(APPLY).stdout
        after = machine.run("systemctl show -p After postfix@-").stdout
        assert "spamfilter.service" in after
        assert "verdicts from another store" in finding("export SPAMFILTER_DATA_DIR=/root/store")
        assert "not stamped for each" in finding("chmod -x /etc/dovecot/spamfilter/*-stamp")
        machine.run("chmod +x /etc/dovecot/spamfilter/*-stamp")
        sieve = "/etc/dovecot/spamfilter/file.sieve"
        assert "not filed" in finding(f"echo 'keep;' > {sieve}; sievec {sieve}")
        assert "moves not learned" in finding(f"{APPLY} --maildir '/srv/{{user}}'")

        machine.run("systemctl stop spamfilter")
        machine.send(crlf(note(GTUBE)), ["kim"]), machine.wait_for_delivery()
        assert machine.run(f"doveadm search -u kim@{DOMAIN} mailbox INBOX").stdout
