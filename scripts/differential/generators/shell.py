"""Shell expansions, arithmetic, tests and the builtins that split and assign."""
from ..choices import Choices

SETTINGS = {
    "s": "s='a b  c'", "p": "p=/usr/lib/x.tar.gz", "e": "e=", "n": "n=3", "g": "g='t*'", "w": "w=' É:é,x: '", "r": "r=p",
    "a": "a=(x 'y z' '' Ab); a[7]=q", "h": "declare -A h=([k]='v w')", "i": "declare -i i=5", "@": "set -- 1 '2 3' ''",
}
MODES = ["IFS=:", "IFS=", "IFS=' ,'", "set -u", "set -f", "shopt -s nullglob", "shopt -s nocasematch", "set -e"]
PARAMETERS = "s p e u n g w r a a[@] a[*] a[1] a[-1] h[k] h[@] @ * 1 2 i".split()
OPERATORS = [
    "", ":-«w»", "-«w»", ":+«w»", "+«w»", ":=«w»", "#«p»", "##«p»", "%«p»", "%%«p»", "/«p»/«w»", "//«p»/«w»", "/#«p»/«w»",
    "/%«p»/«w»", "//«p»", "/«p»/<&>", ":«n»", ":«n»:«n»", "^", "^^", ",,", "^^«p»", "@Q", "@A", "@a", "@U", "@E", "@K",
]
PATTERNS = ["a", "*", "?", "*/", ".*", "[a-c]", "[!a]", "[[:space:]]", "' '", '"*"', "$g", '"$g"', "\\/", "+([a-z])", "@(a|x)", "!(a)", "é", ""]
LITERALS = ["x", "'a b'", '""', "\\ ", "$'\\t'", "t*", "~", "{a,b}", "{1..3}", "{05..1..2}", "{a,}", "[lr]*t", ":", "=~", '"\\$"', "$#"]
NUMBERS = "1 0 2 n -1 7 e u i 010 0x1f 2#101 a[9] $n 9223372036854775807".split()
SUMS = [f"«a» {operator} «a»" for operator in "+ - * / % ** << >> & | ^ < == != && || ,".split()]
SUMS += ["(«a»)", "!«a»", "~«a»", "- «a»", "«a» ? «a» : «a»", "n++", "--n", "(n += «a»)", "(u = «a»)"]
COMMANDS = [
    "printf '<%s>' «w»", "printf '<%s>' «w» «w»", "v=«w»; declare -p v", "v=(«w» «w»); declare -p v", "echo $((«a»)) $n",
    "[[ «w» == «p»«p» ]]; echo $?", "[[ «w» «test» «w» ]]; echo $?", "[ «w» «test» «w» ]; echo $?",
    "case «w» in «p»x | «p»*) echo y ;; *) echo n ;; esac", "read «read» x y <<<«w»; declare -p x y",
    "read -ra v <<<«w»; declare -p v", "for v in «w»; do echo \"[$v]\"; done", "cat <<E\n«w»\nE", "a+=(«w»); declare -p a",
    "declare «attribute» v=«w»; v+=«w»; declare -p v", "f() { local v=«w»; echo \"$# $v\"; }; f «w»", "a[«a»]=«w»; echo ${!a[@]}",
    "unset 'a[«n»]'; echo \"${a[@]:«n»}\"", "mapfile «mapfile» v <left; declare -p v", "h[«w»]=1; echo ${#h[@]}",
]


def script(c: Choices) -> str:
    depth = 0
    used: set[str] = set()

    def deeper(template: str) -> str:
        nonlocal depth
        depth += 1
        text = c.fill(template, rules)
        depth -= 1
        return text

    def parameter() -> str:
        name = c.pick(PARAMETERS)
        used.update({"*": "@", "1": "@", "2": "@", "r": "rp"}.get(name, name[0]))
        prefix = c.pick("#!") if c.chance(12) else ""
        return deeper(f"${{{prefix}{name}{'' if prefix == '#' else c.pick(OPERATORS)}}}")

    def part() -> str:
        if depth > 2 or not c.chance(80 - 25 * depth):
            return c.pick(LITERALS)
        return deeper(c.pick(["«x»", '"«x»"', "«x»", '"«x»"', '"<«x»>"', "$(echo «x»)", "$((«a»))"]))

    def arithmetic() -> str:
        used.update("ni")
        return deeper(c.pick(SUMS)) if depth < 3 and c.chance(60) else c.pick(NUMBERS)

    rules = {
        "w": lambda: "".join(c.some(part, 1, 1 if depth else 2)),
        "x": parameter,
        "a": arithmetic,
        "p": lambda: c.pick(PATTERNS),
        "n": lambda: c.pick(["1", "0", "2", " -1", " -3", "9"]),
        "test": lambda: c.word("= != -eq -lt"),
        "read": lambda: c.pick(["", "-r", "-n 3", "-N 2", "-d :"]),
        "attribute": lambda: c.word("-- -i -l -u -a -x"),
        "mapfile": lambda: c.pick(["", "-t", "-n 2", "-s 1 -t", "-O 2", "-d ' '"]),
    }
    command = c.fill(c.pick(COMMANDS), rules)
    used.update(name for name, sign in (("g", "$g"), ("a", "a["), ("a", "a+"), ("h", "h[")) if sign in command)
    settings = [setting for name, setting in SETTINGS.items() if name in used]
    settings += [c.pick(MODES)] if c.chance(25) else []
    settings += ["shopt -s extglob"] if any(group in command for group in ("+([", "@(a", "!(a)")) else []
    return "; ".join(settings) + "\n" + command
