"""The promises that the docs make about the code."""

import ast
import re
import sys
from collections import Counter

import spamfilter
from spamfilter.config import FIELDS
from tests.support.mail import ROOT, SPAM, recipe
from tests.support.running import run

# The public face is in three places: `errors` and `verdict` serve all, and `filter` is a front end.
LAYERS = """errors system mail config verdict lookups features models store engine filter mailboxes
    sorting listeners evaluation web daemon setup cli""".split()
BEHIND_THE_ENGINE = {"features", "models", "store"}


def modules():
    for path in (ROOT / "spamfilter").rglob("*.py"):
        layer = path.relative_to(ROOT).parts[1].removesuffix(".py")
        if not layer.startswith("__"):
            yield path, LAYERS.index(layer), list(ast.walk(ast.parse(path.read_text())))


def layers_used(nodes):
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("spamfilter"):
            yield from node.module.split(".")[1:2] or [alias.name for alias in node.names]
        elif isinstance(node, ast.Import):
            yield from (x.name.split(".")[1] for x in node.names if "spamfilter." in x.name)


def test_imports_point_one_way():
    for path, rank, nodes in modules():
        assert {*layers_used(nodes)} <= {"__version__", *LAYERS[: rank + 1]}, path


def test_front_ends_reach_the_store_through_the_engine_alone():
    for path, rank, nodes in modules():
        if rank > LAYERS.index("engine"):
            assert BEHIND_THE_ENGINE.isdisjoint(layers_used(nodes)), path
            assert not [x for x in nodes if getattr(x, "attr", "") in ("store", "_store")], path


def test_the_architecture_page_lists_the_packages_in_that_order_and_names_real_files():
    page = (ROOT / "docs/architecture.md").read_text()
    packages = [x for x in LAYERS if (ROOT / "spamfilter" / x).is_dir()]
    assert re.findall(r"\| `(\w+)/` \|", page) == packages
    named = re.findall(r"`([\w/]+\.py)`", page)
    assert named and [x for x in named if not any((ROOT / "spamfilter").rglob(x))] == []


def test_no_two_classes_share_a_name():
    found = (x.name for _, _, nodes in modules() for x in nodes if isinstance(x, ast.ClassDef))
    assert [name for name, times in Counter(found).items() if times > 1] == []


def files_that_use(attribute):
    """Of another object than `self`."""
    return {
        path.name
        for path, _, nodes in modules()
        for x in nodes
        if isinstance(x, ast.Attribute) and x.attr == attribute and ast.unparse(x.value) != "self"
    }


def test_only_mail_sees_its_parsed_message_and_only_the_scanner_asks_the_policy():
    assert files_that_use("_message") == set()
    assert files_that_use("decide") == {"scanner.py"}


def test_the_changelog_begins_with_this_version():
    first = re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.M)[1]
    assert first == spamfilter.__version__


def test_every_setting_is_documented_with_its_default():
    page = (ROOT / "docs/settings.md").read_text()
    documented = dict(re.findall(r"^\| `(\w+)` \| (.*?) \|", page, re.M))
    assert documented.keys() == FIELDS.keys()
    for name, field in FIELDS.items():
        if isinstance(field.default, int | float):
            assert documented[name].strip("`").split()[0] == str(field.default).lower(), name


def test_links_in_the_docs_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            headings = re.findall("^#+ (.*)", path.read_text().lower(), re.M) if anchor else [""]
            assert anchor in [re.sub("[.,']", "", x).replace(" ", "-") for x in headings], page


def test_the_python_example_runs_on_the_whole_public_api(store, folder):
    assert spamfilter.__all__ == ["Filter", "SpamfilterError", "Verdict"]
    (folder / "msg.eml").write_bytes(SPAM)
    example = recipe("docs/python.md", "The Python API", "import")
    assert run("-c", example, command=[sys.executable], cwd=folder).stdout.startswith(b"spam 0.99")


def test_every_benchmark_can_be_imported():
    """CI runs few of them, so a rename in the source would otherwise break one unnoticed."""
    names = {path.stem for path in ROOT.glob("benchmarks/*.py")} - {"fuzz"}  # it needs atheris
    imports = ", ".join(f"benchmarks.{name}" for name in sorted(names))
    assert run("-c", f"import {imports}", command=[sys.executable], cwd=ROOT).stderr == b""
