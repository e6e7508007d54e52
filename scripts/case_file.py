"""Reads and writes files of cases. docs/testing.md describes the format.

A case is a dictionary with `id` and `script`, and any of `fixture`, `memory`, `refused`, `setup` (scripts by name),
`files`, `differs`, `limit`, `stdout`, `stderr` and `status`. It has `stderr` only if it compares standard error.
Bytes that are not UTF-8 are held as Python's `surrogateescape` holds them.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Case = dict[str, Any]

# What a reader could not see, an editor would strip or the parser would take for a marker.
NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\xa0\u2028\u2029\ufeff\udc80-\udcff]|[ \t]$|^#(?=## |> )", re.MULTILINE)
SECTION = re.compile(r"(\w+) ?([^\n]*?)(?: ?\(([^(\n]*)\))?\n(.*)", re.DOTALL)
NAMED_ESCAPES = {b"\\": b"\\", b"r": b"\r", b"t": b"\t"}


@dataclass
class CaseFile:
    introduction: str = ""
    setups: dict[str, str] = field(default_factory=dict)
    cases: list[Case] = field(default_factory=list)


def files(path: Path) -> list[Path]:
    return sorted(path.rglob("*.txt")) if path.is_dir() else [path]


def whole_script(case: Case) -> str:
    """The setup blocks and the script as one script."""
    return "\n".join([*case.get("setup", {}).values(), case["script"]])


def read(path: Path) -> CaseFile:
    introduction, *blocks = re.split(r"(?m)^### ", path.read_bytes().decode())
    file = CaseFile(introduction.strip("\n"))
    for block in blocks:
        head, *sections = re.split(r"(?m)^#> ", block.rstrip("\n") + "\n")
        heading, _, script = head.rstrip("\n").partition("\n")
        name, *marks = heading.split()
        if name == "setup" and not sections:
            file.setups[marks[0]] = script
            continue
        case: Case = {"id": name, "script": script}
        for mark in marks:
            read_mark(case, mark, file.setups)
        for section in sections:
            read_section(case, section)
        file.cases.append(case)
    return file


def read_mark(case: Case, mark: str, setups: dict[str, str]) -> None:
    match mark.split("=", 1):
        case ["stderr" | "refused" as key]:
            case[key] = ""
        case ["fixture" | "memory" as key, value]:
            case[key] = value
        case ["setup", names] if set(names.split(",")) <= setups.keys():
            case["setup"] = {name: setups[name] for name in names.split(",")}
        case _:
            raise SystemExit(f"{case['id']}: unknown mark or setup {mark}")


def read_section(case: Case, section: str) -> None:
    parts = SECTION.fullmatch(section)
    match parts.groups("") if parts else None:
        case ("file", name, flags, body):
            case.setdefault("files", {})[name] = decode(body, flags)
        case ("stdout" | "stderr" as stream, "", flags, body) if stream == "stdout" or stream in case:
            case[stream] = decode(body, flags)
        case ("differs" | "limit" as title, _, _, ""):
            case[title] = section.removeprefix(title).strip()
        case ("status", status, "", ""):
            case.update(status=int(status), stdout=case.get("stdout", ""))
        case _:
            raise SystemExit(f"{case['id']}: cannot read the section {section.splitlines()[0]}")


def decode(body: str, flags: str) -> str:
    data = body.encode()
    for flag in filter(None, flags.split(", ")):
        if flag == "escaped":
            data = re.sub(rb"\\(x..|.)", lambda it: NAMED_ESCAPES.get(it[1]) or bytes.fromhex(it[1][1:].decode()), data)
        elif flag == "no final newline":
            data = data[:-1]
        else:
            raise SystemExit(f"unknown flag ({flag})")
    return data.decode(errors="surrogateescape")


def escape(match: re.Match[str]) -> str:
    hexadecimal = "".join(f"\\x{byte:02x}" for byte in match[0].encode(errors="surrogateescape"))
    return {"\r": "\\r", "\t": "\\t"}.get(match[0], hexadecimal)


def section_text(title: str, body: str) -> str:
    flags = []
    if NEEDS_ESCAPE.search(body):
        flags.append("escaped")
        body = NEEDS_ESCAPE.sub(escape, body.replace("\\", "\\\\"))
    if body and not body.endswith("\n"):
        flags.append("no final newline")
        body += "\n"
    return f"#> {title} ({', '.join(flags)})\n{body}" if flags else f"#> {title}\n{body}"


def answer_text(case: Case) -> str:
    if "status" not in case:
        return ""
    streams = [section_text(stream, case[stream]) for stream in ("stdout", "stderr") if case.get(stream)]
    return "".join(streams) + f"#> status {case['status']}\n"


def case_text(case: Case) -> str:
    marks = [f"{key}={case[key]}" for key in ("fixture", "memory") if key in case]
    marks += [f"setup={','.join(case['setup'])}"] if case.get("setup") else []
    marks += [key for key in ("stderr", "refused") if key in case]
    parts = [" ".join(["###", case["id"], *marks]) + f"\n{case['script']}\n"]
    parts += [section_text(f"file {name}", text) for name, text in case.get("files", {}).items()]
    parts += [f"#> {title} {case[title]}\n" for title in ("differs", "limit") if title in case]
    return "".join(parts) + answer_text(case)


def write(path: Path, file: CaseFile) -> None:
    """Write the file, with each setup block before the first case that names it."""
    blocks = [file.introduction + "\n"] if file.introduction else []
    unwritten = dict(file.setups)
    for case in file.cases:
        blocks += [f"### setup {name}\n{unwritten.pop(name)}\n" for name in case.get("setup", {}) if name in unwritten]
        blocks.append(case_text(case))
    blocks += [f"### setup {name}\n{script}\n" for name, script in unwritten.items()]
    path.write_bytes("\n".join(blocks).encode())
