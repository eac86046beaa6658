"""How soon a row of the review page follows a key, beside the same form without scripts."""

import argparse
import os
import shutil
import smtplib
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.common import SPAMFILTER, engine_in, free_port, load, row, server, teach
from spamfilter.config import running
from spamfilter.mailboxes import delivering

_ROWS = 60
# Resolves to the milliseconds from the key until the next frame is drawn, and until the answer.
_WATCH = """() => { window.timed = new Promise((done) => addEventListener("keydown", (key) => {
  const row = document.activeElement;
  let drawn = NaN;
  const since = () => performance.now() - key.timeStamp;
  requestAnimationFrame(() => setTimeout(() => (drawn = since())));
  if (row.ariaBusy !== "true") throw Error("the row did not change");
  new MutationObserver(() => row.ariaBusy === "false" && done([drawn, since()]))
    .observe(row, { attributes: true });
}, { once: true })); }"""


def mark(page, number, key):
    page.locator("#recent li").nth(number).focus()
    page.evaluate(_WATCH)
    page.keyboard.press(key)
    return page.evaluate("window.timed")


def mark_without_scripts(page, number, name):
    button = page.locator("#recent li").nth(number).get_by_role("button", name=name)
    button.focus()
    started = time.perf_counter()
    with page.expect_navigation():
        page.keyboard.press("Enter")
    return 1_000 * (time.perf_counter() - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", help="a TREC index; all but its last messages are taught")
    parser.add_argument("--inbox", type=int, default=50_000, help="old messages in the maildir")
    args = parser.parse_args()
    mail, smtp, web = load(args.index), free_port(), free_port()
    with tempfile.TemporaryDirectory() as folder, engine_in(f"{folder}/store") as engine:
        teach(engine, mail[:-_ROWS])
        delivering.create(inbox := f"{folder}/mail")
        for number in range(args.inbox):
            Path(f"{inbox}/cur/{1_500_000_000 + number}.old:2,S").write_text("Subject: Old\n\nA\n")
        flags = ["--listen", f"127.0.0.1:{smtp}", "--web", f"127.0.0.1:{web}", "--deliver", inbox]
        command = [SPAMFILTER, "serve", "--data-dir", f"{folder}/store", *flags]
        with server(command, web), sync_playwright() as playwright:
            with smtplib.SMTP("127.0.0.1", smtp) as client:
                for _, raw in mail[-_ROWS:]:
                    client.sendmail("", ["sam@example.net"], raw.replace(b"\n", b"\r\n"))
            time.sleep(3)
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), chromium_sandbox=os.geteuid() != 0
            )
            page, plain = (browser.new_page(java_script_enabled=x) for x in (True, False))
            for each in (page, plain):
                each.goto(f"http://127.0.0.1:{web}/?token={running.token(engine.folder)}")
            times = []
            for number in range(0, 40, 2):
                key, name = ("s", "Spam") if number % 4 else ("h", "Ham")
                times += [(*mark(page, number, key), mark_without_scripts(plain, number + 1, name))]
    drawn, answered, reloaded = zip(*times, strict=True)
    peer = statistics.median(reloaded)
    row("from a key until its row has changed", statistics.median(drawn), peer, unit=" ms")
    row(f"  the slowest of {len(times)}", max(drawn), max(reloaded), unit=" ms")
    row("until it says what was done", statistics.median(answered), peer, unit=" ms")


if __name__ == "__main__":
    main()
