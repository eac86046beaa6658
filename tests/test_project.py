"""The promises that the docs make about the code."""

import ast
import re
import sys

import spamfilter
from spamfilter.config import FIELDS
from tests.support.mail import ROOT, SPAM, recipe
from tests.support.running import run

LAYERS = [
    *("errors", "addresses", "settings", "config", "credentials", "mail", "features", "models"),
    *("store", "verdict", "engine", "filter", "mailboxes", "pages", "evaluation", "servers", "cli"),
]


def test_imports_point_one_way():
    for path in (ROOT / "spamfilter").rglob("*.py"):
        layer = path.relative_to(ROOT).parts[1].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())) if layer in LAYERS else ():
            if isinstance(node, ast.ImportFrom) and node.module.startswith("spamfilter"):
                used = node.module.split(".")[1:2] or [alias.name for alias in node.names]
                assert {*used} <= {"__version__", *LAYERS[: LAYERS.index(layer) + 1]}, path


def test_every_setting_is_documented_with_its_default():
    page = (ROOT / "docs/settings.md").read_text()
    documented = dict(re.findall(r"^\| `(\w+)` \| (.*?) \|", page, re.M))
    assert documented.keys() == FIELDS.keys()
    for name, field in FIELDS.items():
        assert (
            not isinstance(field.default, int | float)
            or str(field.default).lower() in documented[name]
        )


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            assert not anchor or f"# {anchor.replace('-', ' ')}\n" in path.read_text().lower()


def test_the_python_example_runs_on_the_whole_public_api(store, folder):
    assert spamfilter.__all__ == ["Filter", "SpamfilterError", "Verdict"]
    (folder / "msg.eml").write_bytes(SPAM)
    example = recipe("docs/python.md", "The Python API", "import")
    assert run("-c", example, command=[sys.executable], cwd=folder).stdout.startswith(b"spam 0.99")
