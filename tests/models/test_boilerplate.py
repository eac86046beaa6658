"""What good mail shares with spam through no choice of its writer is no evidence."""

import pytest

from spamfilter import Filter
from tests.support.mail import HAM, SAMPLES, SPAM, multipart, note, part
from tests.support.running import run

DISCLAIMER = (
    "\n\n-- \nHarbour and Stone Ltd, 14 Quay Street, Bristol. This email and any attachments are "
    "confidential and intended solely for the addressee. If you have received it in error please "
    "notify the sender immediately and delete it from your system. Any copying, disclosure or "
    "distribution is prohibited. We accept no liability for damage caused by viruses."
)
OFFER = "Save 20% on all conveyancing, this month only. Book now to claim your discount."
NOTES = "Thanks, see you Tuesday.", "Yes, that works.", "Can you call me?", "Agreed."
PITCHES = (
    "We will lift your site to the top of every search. Ask for a free audit and our prices.",
    "Cheap backlinks and guest posts, with guaranteed growth in traffic.",
    "Our offshore team builds apps at half the usual rate. May I send you a quote?",
)


def mail(sender, subject, body, headers=""):
    domain = sender.rpartition("@")[2].rstrip(">")
    route = f"Received: from out.{domain} (out.{domain} [198.51.100.7]) by mx.example.net; today\n"
    return (
        f"{route}From: {sender}\nTo: sam@example.net\nSubject: {subject}\n{headers}".encode() + body
    )


def firms(writer, text):
    return mail(f"{writer}@harbourstone.com", "Tuesday", part((text + DISCLAIMER).encode()))


def form(visitor, text):
    text = f"Name: {visitor}\n\n{text}\n\n-- \nThis came through the enquiry form of Sam's Cycles."
    reply = f"Reply-To: {visitor}@post.example\nX-Mailer: FormMailer 4\n"
    return mail("Sam's Cycles <www@cycles.example>", "A new enquiry", part(text.encode()), reply)


def picture(sender, subject="", caption=b""):
    body = multipart(part(caption), part(b"/9j/4AAQ", 'image/jpeg; name="a.jpg"', "base64"))
    return mail(sender, subject, body)


@pytest.fixture(params=[(), ("Ham",), ("Ham", "Spam")], ids=str)
def spamfilter(request, empty_store):
    for name in request.param:
        run("train", f"--{name.lower()}", SAMPLES / name)
    with Filter() as opened:
        yield opened


def test_junking_a_firms_offer_does_not_junk_notes_from_someone_there(spamfilter):
    spamfilter.learn(firms("offers", OFFER), "spam")
    assert "spam" not in {spamfilter.classify(firms("bob", x)).verdict for x in NOTES}
    assert spamfilter.classify(firms("offers", OFFER + " Ref 5512")).verdict == "spam"


def test_a_disclaimer_makes_no_near_copy_even_from_the_same_address(spamfilter):
    spamfilter.learn(firms("bob", OFFER), "spam")
    assert "corrected" not in {spamfilter.classify(firms("bob", x)).reason for x in NOTES}


def test_a_form_is_judged_by_what_its_visitor_wrote(spamfilter):
    for number, pitch in enumerate(PITCHES):
        spamfilter.learn(form(f"sales{number}", pitch), "spam")
    enquiry = form("jo", "Could you true a buckled rear wheel by Friday? I ride it to work.")
    assert spamfilter.classify(enquiry).verdict != "spam"
    assert spamfilter.classify(form("max", PITCHES[0])).verdict == "spam"


def test_a_junked_writer_gets_no_such_allowance(store):
    with Filter() as spamfilter:
        spamfilter.learn(firms("offers", OFFER), "spam")
        again, new = (spamfilter.classify(firms(x, "Wills for less.")) for x in ("offers", "bob"))
    assert again.verdict == "spam" != new.verdict


def test_a_friends_picture_is_not_spam_because_pictures_were_junked(spamfilter):
    for sender in ("xk2@qwrt.top", "lina88@mailbz.ru", "info@zzdeal.icu"):
        spamfilter.learn(picture(sender, "Look"), "spam")
    friends = [picture("Kim <kim@parkfamily.net>", *x) for x in [(), ("Photo", b"From my phone")]]
    assert "spam" not in {spamfilter.classify(raw).verdict for raw in friends}
    assert spamfilter.classify(picture("xk2@qwrt.top", "Look")).verdict == "spam"


def test_a_footer_on_all_mail_turns_no_verdict(empty_store):
    with Filter() as spamfilter:
        for name in ("Ham", "Spam"):
            for path in sorted(SAMPLES.glob(f"{name}/cur/*")):
                spamfilter.learn(path.read_bytes() + DISCLAIMER.encode(), name.lower())
        found = [spamfilter.classify(raw + DISCLAIMER.encode()).verdict for raw in (SPAM, HAM)]
        assert found == ["spam", "ham"]
        assert "spam" not in {spamfilter.classify(firms("bob", x)).verdict for x in NOTES}


def test_a_footer_that_good_mail_has_makes_no_near_copy_of_an_empty_spam(empty_store):
    with Filter() as spamfilter:
        for path in sorted(SAMPLES.glob("Ham/cur/*")):
            spamfilter.learn(path.read_bytes() + DISCLAIMER.encode(), "ham")
        spamfilter.learn(SPAM + DISCLAIMER.encode(), "spam")
        spamfilter.learn(note(DISCLAIMER, ""), "spam")
        assert spamfilter.classify(note(DISCLAIMER, "")).verdict == "spam"
        assert spamfilter.classify(note(NOTES[0] + DISCLAIMER, "Plans")).reason != "corrected"


def test_a_strange_lists_fields_and_footer_do_not_vouch_for_a_post(store):
    footer = b"-- \nYou joined this group. To leave it, or to read its archive, visit the page.\n"

    def posted(raw, name):
        fields = f"List-Id: <{name}.example>\nList-Post: <mailto:a@{name}.example>\n"
        return f"{fields}Precedence: list\n".encode() + raw + footer

    with Filter() as spamfilter:
        for path in SAMPLES.glob("Ham/cur/*"):
            spamfilter.learn(posted(path.read_bytes(), "pears"), "ham")
        mail = SPAM, posted(SPAM, "offers"), posted(SPAM, "pears")
        plain, strange, usual = (spamfilter.classify(raw).score for raw in mail)
    assert strange == pytest.approx(plain, abs=1) and usual < strange - 1
