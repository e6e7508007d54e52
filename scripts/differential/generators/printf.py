"""printf formats, for the builtin, the command and awk."""
from shlex import quote

from ..choices import Choices

VALUES = ["1", "abc", "-42", "0", "3.75", "", "0x1F", "010", "1e3", "0.0001", "123456789", "é日", "'A", "2.5", " 7", "12x",
          "a b", "a\\tb", "it's", "-0.5", "99999999999999999999", "inf"]
TEXTS = ["|", "%%", "\\n", "\\t", "\\101", "\\x41", "\\u00e9", "\\\\", "\\q", "\\0101", "\\e", '\\"']


def script(c: Choices) -> str:
    program = c.pick(["printf", "printf", "env printf", "awk"])

    def piece() -> str:
        if c.chance(20):
            return c.pick(TEXTS[:5] if program == "awk" else TEXTS)
        flags = "".join(c.some(lambda: c.pick("-0+ #'"), 0, 2))
        width, precision = c.pick(["", "", "6", "1", "12"]), c.pick(["", "", ".2", ".0", ".", ".9"])
        return f"%{flags}{width}{precision}{c.pick('sdfxcegiuoXEG' + ('' if program == 'awk' else 'bq'))}|"

    template = "".join(c.some(piece, 1, 3))
    values = c.some(lambda: c.pick(VALUES), 3 if program == "awk" else 0, 4)
    if program == "awk":
        return f"awk {quote('BEGIN { printf ARGV[1], ARGV[2], ARGV[3], ARGV[4] }')} {' '.join(map(quote, [template, *values]))}"
    return f"{program} {' '.join(map(quote, [template, *values]))}"
