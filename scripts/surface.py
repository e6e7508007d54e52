#!/usr/bin/env python3
"""Writes what users program against into tests/surface/; with --check, fails if it has changed.

A line that is added is a new promise. One that is changed or removed may break a user's program.
It needs the binary (HERMITSH, or the debug build) and the built npm package.
"""
import difflib
import html
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent
HERMITSH = os.environ.get("HERMITSH", str(TOP / "target/debug/hermitsh"))


def text(markup: str) -> str:
    markup = re.sub(r'<summary class="hideme">.*?</summary>|<a href="#" class="tooltip".*?</a>', "", markup)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", re.sub(r"</?div[^>]*>", " ", markup))).split())


def declarations(page: str) -> Iterator[str]:
    """A rustdoc page's item, its own methods, the traits that it implements, and whether it can cross threads."""
    own, _, _ = page.partition('id="blanket-implementations"')
    own, _, automatic = own.partition('id="synthetic-implementations"')
    own, _, traits = own.partition('id="trait-implementations"')
    item, _, methods = own.partition('id="implementations"')
    yield from map(text, re.findall(r'<pre class="rust item-decl">(.*?)</pre>', item, re.S))
    yield from sorted(map(text, re.findall(r'<h4 class="code-header">(.*?)</h4>', methods, re.S)))
    headers = r'<h3 class="code-header">(.*?)</h3>'
    yield from sorted(map(text, re.findall(headers, traits, re.S)))
    yield from (line for line in map(text, re.findall(headers, automatic, re.S)) if re.search(r" (Send|Sync) for", line))


def rust() -> Iterator[str]:
    command = "cargo doc --quiet --locked --workspace --all-features --no-deps --lib".split()
    subprocess.run(command, cwd=TOP, env=os.environ | {"RUSTDOCFLAGS": "-D warnings"}, check=True)
    metadata = json.loads(subprocess.check_output("cargo metadata --no-deps --format-version 1".split(), cwd=TOP))
    yield from (f"feature {name}" for package in metadata["packages"] if package["name"] == "hermitsh" for name in sorted(package["features"]))
    pages = Path(metadata["target_directory"]) / "doc/hermitsh"
    for link, name in re.findall(r'<li><a href="([^"#]+)">([\w:]+)</a>', (pages / "all.html").read_text()):
        yield f"\n{name}"
        yield from (f"    {line}" for line in declarations((pages / link).read_text()))


def fields(value: object, path: str = "") -> set[str]:
    if isinstance(value, dict):
        return {field for key, inner in value.items() for field in fields(inner, f"{path}.{key}")}
    if isinstance(value, list):
        return {field for inner in value for field in fields(inner, f"{path}[]")}
    return {f"{path}: {type(value).__name__}"}


def command_line() -> Iterator[str]:
    def run(*words: str) -> str:
        done = subprocess.run([HERMITSH, *words], cwd=TOP / "tests/fixtures", stdin=subprocess.DEVNULL, capture_output=True, text=True)
        return done.stdout or done.stderr

    usage = run("--help")
    yield from re.findall(r"^(?:Usage:| {6}) (hermitsh .*)", usage, re.M)
    yield from (f"    {form}" for form in re.findall(r"^  (-.*?)(?:  |$)", usage, re.M))
    documents = {
        "a result": ["--json", "--diff", "--max-output", "9", "-c", r": > new; gerp; printf '\377' | tee /dev/stderr; yes"],
        "a failure": ["--json", "--timeout", "never"],
        "the commands": ["schema"],
        "one command": ["schema", "sort"],
    }
    for name, words in documents.items():
        yield f"JSON of {name}"
        yield from (f"    {field}" for field in sorted(fields(json.loads(run(*words)))))


def typescript() -> Iterator[str]:
    yield from subprocess.check_output(["node", "scripts/surface.js"], cwd=TOP / "npm", text=True).splitlines()


def main() -> int:
    changed = False
    for name, lines in [("rust.txt", rust), ("command-line.txt", command_line), ("typescript.txt", typescript)]:
        path, now = TOP / "tests/surface" / name, "".join(f"{line}\n" for line in lines())
        if "--check" not in sys.argv:
            path.write_text(now)
        elif (recorded := path.read_text()) != now:
            sys.stdout.writelines(difflib.unified_diff(recorded.splitlines(True), now.splitlines(True), name, "now"))
            changed = True
    if changed:
        print("The public surface has changed. If that was meant, record it with scripts/surface.py.", file=sys.stderr)
    return changed


sys.exit(main())
