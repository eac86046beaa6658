"""Messages of under 100 KB that are made to be slow to read."""

from tests.support.mail import multipart, page

SIZE = 99_000
MARKUP = [
    *("<div>", "</div>", "<b>", "</p>", "<p class='a b'>x", "<a href=http://a.example/>", "<td>"),
    *("<table>", "<i id=%d style='color:rgb(%d,0,0)'>", "<font size=1 color=red>", "<!--", "&amp;"),
    *("<p a%d b c d>", "<svg>", "<", "word ", "wоrd%d ", "a\u0301\u0316", "http://a.example/%d "),
]
RULES = [
    *(
        "div ",
        "div > ",
        "* ",
        "b ~ ",
        ".a",
        "[a%d]",
        ",",
        "{display:none}",
        "{color:#%d}",
        "{",
        "}",
    ),
    *("@media screen{", "/*", "p.a%d{font-size:0}", "\\61", ";color:red"),
]
HEADERS = [
    "\nReceived: from a%d (",
    "\nAuthentication-Results: a; (",
    "\nTo: a%d@b, ",
    "=?utf-8?q?a?=",
    "\nSubject: ",
]


def repeated(pieces, size):
    unit = "".join(pieces)
    return "".join(unit.replace("%d", str(n)) for n in range(size // (len(unit.encode()) + 4)))


def costly(markup, rules, fields, sheet, parts):
    """The first three are pieces to repeat. `sheet` is the size of all its style sheets."""
    style = f"<style>{repeated(rules, sheet // parts)}{{display:none}}</style>"
    html = page(style + repeated(markup, (SIZE - 9_000 - sheet) // parts))
    head = f"From: a@a.example {repeated(fields, 4_000)}".rstrip("\n")
    return f"{head}\n".encode() + multipart(*[html] * parts)
