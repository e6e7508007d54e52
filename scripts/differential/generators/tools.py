"""The tools whose option tables are tried: their operands, sensible values, and the options to stay away from.

Options are avoided where the answer depends on the clock, the disk or chance, or where the command would not end.
"""
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Tool:
    # Alternatives, apart at `|`, in which «text» is a text file and «path» is any kind of file.
    operands: str = "«text»|<«text»|«text» «text»"
    # The values of options, by long name or letter. Others get VALUES by the name of their value.
    values: dict[str, str] = field(default_factory=dict)
    avoided: str = ""
    # Whether it needs links to look at, and whether the files are listed after it.
    linked: bool = False
    changes: bool = False
    first: str = ""


NUMBERS = "2 1 3 0 5 12"
VALUES = {
    "FILE": "left empty nope", "DIR": "dir nope", "DIRECTORY": "dir hollow nope", "SIZE": "10 1 1K 0", "WHEN": "never always auto",
    "GLOB": "w* *.txt t?ble sub", "PATTERN": "w* *.txt sub", "STRING": ": ab ''", "SEP": ", : ''", "CHAR": ", a", "TEXT": "@ {}",
    "SUFFIX": ".x s", "CONTROL": "numbered simple none existing", "MODE": "600 u+x go-r a=rX 1777", "LIST": "1 2,3 2- -2 4,8 3-1",
    "[-]NUM": "2 -2 0 -0 99 1k", "[+]NUM": "2 +2 0 +0 99 -3", "RADIX": "d o x", "NAME": "n", "WIDTH": "10 20 1 40",
}
GREP = {"regexp": "foo a ^$ b.", "binary-files": "text binary without-match", "directories": "skip read", "devices": "skip"}
PAIR = "«path» «path»|«path» new|«path» «path» dir|«path» hollow/|«path» new/"
PATHS = "«path»|«path» «path»"

TOOLS = {
    "grep": Tool("foo «text»|a «text» «text»|'b.*' «path»|'' <«text»|'a\\|1' «text» dir", GREP, "recursive dereference-recursive", True),
    "rg": Tool("foo «text»|a «text» «text»|'b.*' dir deep|'(a)|1' - <«text»", GREP | {"type": "txt", "type-not": "txt", "replace": "X [$0] $1"},
               "h sort sortr threads stats json debug trace pre type-list  pcre2-version no-sort-files files", first="-j1"),
    "sort": Tool(values={"key": "1 2 2,2 1,1r 2n 1.2 2,2g 2b,2 1,1f 2V 1h 2M 1.2,1.3", "sort": "numeric month version", "check": "quiet"},
                 avoided="random-sort random-source output buffer-size temporary-directory parallel"),
    "uniq": Tool("«text»|<«text»", {"all-repeated": "none prepend separate", "group": "separate prepend append both"}),
    "cut": Tool("-f2 «text»|-c2-4 «text»|«text»|-d, -f1,3 «text» «text»", {"delimiter": ", ' ' ''"}),
    "head": Tool(), "tail": Tool(avoided="f follow F retry pid sleep-interval 0"), "cat": Tool(), "tac": Tool(), "wc": Tool(),
    "nl": Tool(values={"body-numbering": "a t n pfoo", "header-numbering": "a", "footer-numbering": "a", "number-format": "ln rn rz"}),
    "tr": Tool("a-z A-Z <«text»|ab <«text»|'[:space:]' _ <«text»|'[:upper:]' '[:lower:]' <«text»|'a-f\\n' 'x[y*]' <«text»|abc '' <«text»"),
    "paste": Tool("«text» «text»|- - <«text»|«text»", {"delimiters": ", ,: '\\n' '' '\\0'"}),
    "join": Tool("left right|«text» «text»", {"o": "auto 0,1.2 2.2,1.1", "a": "1 2", "v": "1 2"}),
    "comm": Tool("left right|«text» «text»"), "fold": Tool(), "fmt": Tool(), "expand": Tool(), "unexpand": Tool(avoided="stops"),
    "column": Tool("words|table|-t numbers|-t -s, table", {"separator": ", ' '", "table-columns": "A,B,C"}),
    "od": Tool(values={"format": "x1 c d2 a o1z u4 x2", "endian": "big little", "width": "8 4 16"}),
    "xxd": Tool("«text»|<«text»", avoided="r"), "hexdump": Tool(avoided="format format-file"),
    "base64": Tool("«text»|<<<Zm9vYg==|<<<'Zm 9v!'"), "md5sum": Tool(), "cksum": Tool(values={"algorithm": "md5 crc sha1 bsd sysv"}),
    "strings": Tool(values={"encoding": "s S l"}),
    "seq": Tool("3|8 11|1 0.5 3|5 -2 -3|0.10 0.1 0.3|1e1 12", {"format": "%g %03g %.2f x%ey"}),
    "numfmt": Tool("1024 999999|5K 2Mi|-- -1500|<numbers", {"to": "si iec iec-i", "from": "si iec auto", "format": "%8f %.1f %-8f| %08f",
                   "round": "up down nearest", "invalid": "warn ignore fail", "delimiter": ",", "field": "1 2 -", "suffix": "B"}),
    "xargs": Tool("<«text»|echo @ {} <«text»|printf '<%s>' <«text»", {"max-chars": "30 99", "E": "b", "eof": "b"}, "max-procs interactive open-tty show-limits"),
    "basename": Tool("a/b.x|a/b.x .x|/ s/|''"), "dirname": Tool("a/b|/ a// ''|//a"),
    "date": Tool("|+%s|'+%-d %b %e %j %U %I%p %Z'", {"date": "2024-02-29 @86400 '2024-01-31T10:00:00+02:00' '2024-01-31 +1 month' 'Mar 5 2020 3pm'",
                 "iso-8601": "seconds date hours", "rfc-3339": "date ns"}, "file reference debug resolution", first="-d@1700000000"),
    "ls": Tool("words table dir|deep|dir deep «text»|nope empty", {"format": "commas across single-column", "sort": "size extension version",
               "indicator-style": "slash classify", "time-style": "iso long-iso +%F", "quoting-style": "c shell escape"},
               "inode size c u time all f U l g o n numeric-uid-gid full-time S sort"),
    "stat": Tool(PATHS, {"format": "%n:%F %A%a %N %U%G", "printf": "'%n\\t%h\\n' %10a|%-8F|"}, "terse file-system", True, first="-c%n"),
    "readlink": Tool(PATHS, linked=True), "realpath": Tool(PATHS, linked=True),
    "tree": Tool("dir|deep|deep dir|dirlink", {"sort": "name version"}, "inodes device D timefmt s h si du o c", True),
    "cp": Tool(PAIR, {"preserve": "mode links all", "no-preserve": "mode", "reflink": "auto never"}, "update", changes=True),
    "mv": Tool(PAIR, avoided="update", changes=True), "ln": Tool(PAIR, changes=True),
    "install": Tool(PAIR, {"owner": "user", "group": "user"}, changes=True),
    "rm": Tool(PATHS, {"interactive": "never once"}, changes=True), "rmdir": Tool(PATHS, changes=True),
    "mkdir": Tool("«path»|new/a/b|new «path»", changes=True), "chmod": Tool("u+x «path»|640 «path» «path»|a=rX,+t «path»", avoided="mode", changes=True),
    "truncate": Tool("-s3 «path»|«path»", {"size": "+3 -3 %8 /8 1K"}, "io-blocks", changes=True),
    "split": Tool("words|-l3 «text» p", {"number": "3 l/3 r/2 2/3 l/2/3", "filter": "'wc -c'", "bytes": "20 1K", "line-bytes": "20"}, changes=True),
    "csplit": Tool("words 3|words /foo/ '{*}'|words %abc% /x/+1", {"suffix-format": "%03d.x", "prefix": "p"}, changes=True),
    "diff": Tool("--label=a --label=b «text» «text»", {"ignore-matching-lines": "^a foo", "show-function-line": "^a", "width": "40 60"}, "label"),
    "cmp": Tool("«text» «text»"),
    "gzip": Tool(PATHS, avoided="stdout verbose", linked=True),
    "tar": Tool("-cvf new.tar deep «path»|-cf new.tar «path» «path»; tar tf new.tar", {"transform": "s/^/x/ s/e/E/g", "format": "gnu ustar", "sort": "name",
                "mtime": "@0", "owner": "0", "group": "g:5", "files-from": "empty", "newer-mtime": "@0", "use-compress-program": "gzip"},
                "file verbose utc to-stdout", True),
}
