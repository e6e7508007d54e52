"""find expressions, over trees whose order is fixed."""
from ..choices import Choices
from ..world import SETUP

PRIMARIES = [
    "-name '*.txt'", "-type f", "-type d", "-type l,f", "-xtype l", "-iname 'D*'", "-name '.*'", "-path '*/sub*'", "-empty",
    "-regex '.*/[a-s]+'", "-size -1", "-size +10c", "-size -1k", "-perm 644", "-perm -u+x", "-perm /o+w", "-links 1", "-lname 'w*'",
    "-readable", "-executable", "-samefile words", "-user user", "-prune", "-false", "-print", "-quit", "-print0",
    "-printf '%p %f %h %P %d %y %Y %m\\n'", "-printf '%-8f|%5d|%H|%l\\n'", "-exec echo x{} \\;", "-exec test -d {} \\;",
    "-exec echo {} +", "-execdir echo {} \\;",
]
STARTS = ["deep", "dir/", "words", "link", "dirlink", "broken", "empty", "hollow", "./deep/sub", "nope"]


def expression(c: Choices, depth: int) -> str:
    def term() -> str:
        negation = "! " if c.chance(15) else ""
        return negation + (f"\\( {expression(c, depth - 1)} \\)" if depth and c.chance(15) else c.pick(PRIMARIES))

    # GNU find reorders bare tests across a comma, which changes the answer.
    return c.pick([" -o ", " -print , "]).join(c.some(lambda: " ".join(c.some(term, 1, 2)), 1, 2))


def script(c: Choices) -> str:
    links, scope = c.pick(["", "", "-L ", "-H "]), c.pick(["", "", "-maxdepth 1 ", "-mindepth 1 ", "-depth "])
    return f"{SETUP}find {links}{' '.join(c.some(lambda: c.pick(STARTS), 1, 3))} {scope}{expression(c, 1)}"
