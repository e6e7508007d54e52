"""awk programs, whose only loops are counted."""
from shlex import quote

from ..choices import Choices
from . import regexes

LEAVES = '$1 $2 $0 $NF NF NR x y 0 1 2 3 -1 0.5 1e6 2^53 0.1 "" "a" "10" "3x" "é" a[1] a[$1] FILENAME RSTART RLENGTH'.split()
OPERATIONS = [
    "«e» + «e»", "«e» - «e»", "«e» * «e»", "«e» / 3", "«e» % 3", "«e» ^ 2", "(«e» «e»)", "(«e» < «e»)", "(«e» == «e»)",
    "(«e» >= «e»)", "(«e» && «e»)", "(«e» || «e»)", "!«e»", "(- «e»)", "(«e» ? «e» : «e»)", "(«e» ~ «r»)", "((«e») in a)",
    "(«v» = «e»)", "(«v» += «e»)", "(«v»++)", "(--«v»)", "length(«e»)", "substr(«e», «e»)", "substr(«e», «e», «e»)",
    "index(«e», «e»)", "int(«e»)", "toupper(«e»)", "match(«e», «r»)", "split(«e», a)", "split(«e», a, «fs»)",
    "split(«e», a, «r»)", "sub(«r», «to»)", "gsub(«r», «to», «v»)", 'gensub(«r», «to», "g", «e»)', "gensub(«r», «to», 2)",
    "sprintf(«format», «e»)", "length(a)", "strtonum(«e»)", "typeof(«v»)", "(getline)", '(getline y < "left")',
]
STATEMENTS = [
    "print «e»", "print «e», «e»", "print", "«v» = «e»", 'printf «format» "\\n", «e»', "if («e») «s»", "if («e») «s»; else «s»",
    "for (i = 0; i++ < 2;) print i, «e»", "NF = «n»", "$«n» = «e»", "$1 = $1", "$0 = «e»", "delete a[«e»]", "delete a", "next",
    "exit «n»", "FS = «fs»", 'OFS = "-"', 'CONVFMT = "%.2g"', 'OFMT = "%.2f"', "RS = «fs»", "n = asort(a, b); print n, b[1]",
]


def script(c: Choices) -> str:
    depth = 0

    def nested(templates: list[str], leaves: list[str]) -> str:
        nonlocal depth
        if depth > 3 or not c.chance(90 - 25 * depth):
            return c.pick(leaves)
        depth += 1
        text = c.fill(c.pick(templates), rules)
        depth -= 1
        return text

    rules = {
        "e": lambda: nested(OPERATIONS, LEAVES),
        "s": lambda: nested(STATEMENTS[:5] + STATEMENTS[7:-1], ["print"]),
        "v": lambda: c.word("x y $1 $2 $0 a[1] a[$1]"),
        "n": lambda: c.word("1 2 0 5"),
        "r": lambda: f"/{regexes.pattern(c, 'awk', 0)}/",
        "to": lambda: c.word(r'"X" "[&]" "\\&" "" "&&"'),
        "fs": lambda: c.pick(['","', '" "', '""', '"\\t"', '"[ ,]+"', '"."', '"|"']),
        "format": lambda: c.word('"%s" "%d" "%5.2f" "%c" "%-6s|" "%x" "%e" "%g" "%03d" "%.2s" "%+i" "%5s"'),
    }

    def rule() -> str:
        pattern = c.fill(c.pick(["", "", "«e» ", "«r» ", "NR == 2, «r» "]), rules)
        return pattern + "{ " + "; ".join(c.some(lambda: c.fill(c.pick(STATEMENTS), rules), 1, 3)) + " }"

    program = "\n".join(c.some(rule, 1, 2)) + c.pick(["", " 1", " END { print x, y, NR, NF, $0 }"])
    # gawk takes a name that length() sees first for a scalar, and fails when it is then used as an array.
    program = "BEGIN { delete a } " + program if "(a" in program else program
    return f"awk {c.pick(['', '-F, ', '-v x=010 '])}{quote(program)} {c.word('left numbers table words')}"
