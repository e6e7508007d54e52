"""sed programs. Branches only go forward, and `D` comes only after `N` and `P`, so that each ends."""
from shlex import quote

from ..choices import Choices

REGEXES = r"foo ^$ a b* . ^ $ [0-9]\+ \w\+ ^. \n ar$ \s\+".split()
REPLACEMENTS = r"X [&] \n \U& \u& && \& \t \L&\E! a\/b".split() + [""]
COMMANDS = [
    "p", "d", "s/«r»/«to»/«flag»", "s/«r»/«to»/«flag»", r"s/\(.\)\(.\)/\2\u\1/«flag»", "s//«to»/", "=", "n", "N", "P", "h",
    "H", "g", "G", "x", "z", "l", "l 6", "F", "q", "q 3", "Q", "y/abé/AB_/", "a text", "i\\  text", "c text", "a\\\none\\\ntwo",
    "a one\\ttwo", "r left", "R left", "r nope", "w /dev/stdout", "W /dev/stdout", "b", "b end", "t end", "T end",
    "{\n«command»\n«command»\n}",
]
ADDRESSES = ["2", "$", "/«r»/", "/«r»/I", "\\,«r»,", "1~3", "0~2", "2,4", "3,1", "2,$", "/«r»/,/«r»/", "0,/«r»/", "/«r»/,+1",
             "2,~4", "/«r»/,3", "1,/«r»/"]


def script(c: Choices) -> str:
    def command() -> str:
        address = c.pick(ADDRESSES) + ("!" if c.chance(15) else "") if c.chance(55) else ""
        return c.fill(address + c.pick(COMMANDS), rules)

    rules = {
        "r": lambda: c.pick(REGEXES),
        "to": lambda: c.pick(REPLACEMENTS),
        "flag": lambda: c.pick(["", "g", "p", "2", "2g", "I", "Mg", "gp"]),
        "command": command,
    }
    program = "\n".join(c.some(command, 1, 4))
    program += "\n:end" if " end" in program else ""
    if c.chance(5):
        program = c.fill("$!N;s/«r»/X/;P;D", rules)
    flags = c.pick(["", "", "-n ", "-s ", "-z ", "-ns "])
    return f"sed {flags}{quote(program)} {c.pick(['left', 'words', 'words left', 'empty table'])}"
