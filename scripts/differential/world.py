"""The files that every script starts with.

No directory but the top has two entries, because the real tools walk a directory in no fixed order.
"""
FILES = {
    "words": "foo bar\nFoo  baz qux\n\nabc abc\naab\tb\nfoo bar\n  café É\nx=1, y=22\n\n\na.b*c [z]\nlast",
    "table": "b,2,x\na,10,y\nc,,z\na,10,y\nB,-3.5\nplain\nd,1K,\"q,r\"\n",
    "numbers": "10 b\n9 a\n-1 Feb\n2.50 jan\n1e3 x\n 007\n2K v1.10\n1024 v1.9\n9 a\n",
    "left": "a 1\nb 2\nb 3\nd 4 four\n",
    "right": "a 1\nb x\nc y\nd\n",
    "odd": "\ufeffone\r\ntwo\0nul\r\n\t日本\x1b\b\r\n",
    "empty": "",
    "dir/a b.txt": "foo\nbar\n",
    "deep/sub/.hidden": "abc\n",
}
TEXTS = ["words", "table", "numbers", "left", "right", "odd", "empty"]

# A script that starts with SETUP changes files, and so is run in a copy of them.
SETUP = "ln -s words link; ln -s dir dirlink; ln -s nope broken; mkdir hollow; "
STATE = "; echo $?; find . -printf '%p %M %n %l\\n' -type f -printf '%p %s\\n' | sort"
