"""Regular expressions, and the tools that take them."""
from shlex import quote

from ..choices import Choices

ATOMS = r"a b o c foo . [a-c] [^a] [[:alpha:]] [[:digit:]] [[:space:]] [[:upper:]] []x] [^[:alnum:]] \w \W \s \S \. é , 1".split()
ANCHORS = r"^ $ \b \B \< \>".split()
PERL_ATOMS = r"\d \D [\w-] \h \p{L} \x61".split()


def pattern(c: Choices, syntax: str, depth: int = 2) -> str:
    """`syntax` is basic, extended, awk or perl."""
    mark = "\\" if syntax == "basic" else ""

    def piece() -> str:
        if c.chance(12):
            return c.pick(ANCHORS[:2] if syntax == "awk" else ANCHORS[:4] if syntax == "perl" else ANCHORS)
        if depth and c.chance(25):
            opening = c.word("( (?: (?= (?! (?>") if syntax == "perl" else f"{mark}("
            atom = f"{opening}{pattern(c, syntax, depth - 1)}{mark})"
        else:
            atom = c.pick(ATOMS + PERL_ATOMS if syntax == "perl" else ATOMS)
        if c.chance(35):
            atom += c.word("* %+ %? %{2%} %{1,2%} %{0,1%} %{2,%}").replace("%", mark)
            atom += c.pick(["", "?", "+"]) if syntax == "perl" else ""
        return atom

    return f"{mark}|".join(c.some(lambda: "".join(c.some(piece, 1, 4)), 1, 2))


def script(c: Choices) -> str:
    syntax, template = c.pick([
        ("extended", "grep -noE «r» words"),
        ("basic", "grep -n «flag» «r» words table"),
        ("extended", "sed -E «s» words"),
        ("basic", "sed «s» words"),
        ("perl", "grep -noP «r» words"),
        ("extended", "r=«r»; while IFS= read -r l; do [[ $l =~ $r ]]; echo \"$? ${BASH_REMATCH[@]@Q}\"; done <words"),
    ])
    regex = pattern(c, syntax)
    if "(" in regex and syntax != "perl" and c.chance(15):
        regex += r"\1"
    return c.fill(template, {
        "r": lambda: quote(regex),
        "flag": lambda: c.word("-o -w -x -io -ow -v -c -ob"),
        "s": lambda: quote(f"s/{regex}/<&>/" + c.pick(["g", "", "2", "gI"])),
    })
