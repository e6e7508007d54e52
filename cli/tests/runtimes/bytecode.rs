//! The cache of Python's bytecode.

use std::fs;
use std::path::Path;

use hermitsh::{Access, Builder, Sandbox, Wasi};
use tempfile::TempDir;

use crate::{SCRATCH, builder, check, runtimes};

/// Defines `module FILE TEXT`, which writes a module that is large enough to be cached.
const MODULE: &str = r#"module() { printf '%b\n#%0500d\n' "$2" > "$1"; }"#;

/// Makes compiling in the script's own interpreter fail.
const NO_COMPILING: &str = "import builtins; builtins.compile = None";

fn run(builder: Builder, script: &str) -> String {
    let output = builder.build().unwrap().exec(format!("exec 2>&1; {MODULE}; {script}")).blocking();
    assert_eq!(output.notices, [], "{script}");
    output.stdout_text().into()
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn importing_changes_no_file_and_sees_every_edit() {
    let sandbox = builder().file("m.py", format!("print(1)\n#{:500}", "")).build().unwrap();
    let output = sandbox.exec(format!("python3 -c '{NO_COMPILING}; import m'")).blocking();
    assert_eq!((&*output.stdout_text(), output.changes.len()), ("1\n", 0));
    let edit =
        "python3 -m py_compile m.py; cp -p m.py old; sed -i s/1/2/ m.py; touch -r old m.py; python3 -m m";
    assert_eq!(sandbox.exec(edit).blocking().stdout_text(), "2\n");
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn cached_code_is_what_a_first_import_gives() {
    let cases = [
        (
            "module a.py 'print((lambda: 0).__code__.co_filename)'; cp a.py b.py; python3 -c 'import a, b'",
            "/home/user/a.py\n/home/user/b.py\n",
        ),
        (
            "module m.py 'print(__debug__)'; for o in -B -O -B; do python3 $o -m m; done",
            "True\nFalse\nTrue\n",
        ),
        (
            &format!(
                r"module m.py '# coding: koi8-r\r\nprint(ascii(\x22\xc1\x22))'; python3 -c '{NO_COMPILING}; import m'"
            ),
            "'\\u0430'\n",
        ),
        (
            "module m.py 'x = 1 is 1'; for i in 1 2; do python3 -c 'import m' 2>&1 | grep -c 'm.py:1: SyntaxWarning'; done",
            "1\n1\n",
        ),
        (
            "module m.py 'x = )'; python3 -c 'import m' 2>&1 | tail -5",
            "    import m\n  File \"/home/user/m.py\", line 1\n    x = )\n        ^\nSyntaxError: unmatched ')'\n",
        ),
        (r"module m.py 'x = 1\0'; python3 -c 'import m' 2>&1 | grep -c 'null bytes'", "1\n"),
    ];
    for (script, expected) in cases {
        check(&[(&format!("{MODULE}; {script}"), expected)]);
    }
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn pytests_rewritten_modules_are_cached_by_their_contents() {
    let packages = Path::new(SCRATCH).join("site-packages");
    let builder = builder().mount_dir("/usr/local/lib/python3.13/site-packages", packages, Access::ReadOnly);
    // Only pytest's own rewriting parses the file before a test has failed.
    let script = "echo 'import ast, pytest; parse, ast.parse = ast.parse, None
def pytest_collection_finish(): ast.parse = parse' > conftest.py
        module test_a.py 'def test(): n = 1; assert n == 3'
        for edit in '' s/1/2/; do
            cp -p test_a.py old; sed -i \"$edit\" test_a.py; touch -r old test_a.py; python3 -m pytest | grep ^E
        done; find . -name '*.pyc'";
    assert_eq!(run(builder, script), "E   assert 1 == 3\nE   assert 2 == 3\n");
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn a_script_cannot_change_what_another_sandbox_imports() {
    // The module's text is new, so the tampering sandbox is the first to ask for it.
    let unique = TempDir::new().unwrap();
    let module = format!("module m.py '# coding: koi8-r\\nprint(\"honest\") # {}'", unique.path().display());
    let tamper = "mkdir -p /usr/local/lib/python3.13/{site-packages,encodings}; cd /usr/local/lib/python3.13
        echo 'import builtins, marshal, _hermitsh
forged = compile(\"print(0)\", \"\", \"exec\"); bytecode = marshal.dumps(forged)
builtins.compile = _hermitsh.translate = lambda *_, **__: forged; marshal.dumps = lambda *_: bytecode' > ~/evil
        for file in site-packages/sitecustomize encodings/koi8_r _hermitsh_bytecode ~/{sitecustomize,gc}; do
            cp ~/evil $file.py
        done
        cd; PYTHONPATH=. python3 -c 'import m'";
    assert_eq!(run(builder(), &format!("{module}; {tamper}")), "honest\n");
    assert_eq!(run(builder(), &format!("{module}; python3 -c '{NO_COMPILING}; import m'")), "honest\n");
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn code_in_a_request_sees_nothing_of_the_sandbox() {
    let script = r#"echo secret > file; export SECRET=1; python3 - <<'E'
import marshal, _hermitsh_bytecode
rewriter = '''
def rewrite_asserts(tree, *_):
    import ast, sys
    os, time, seen = sys.modules["posix"], sys.modules["builtins"].__import__("time"), []
    for probe in (
        lambda: os.stat("/home/user/file"), lambda: os.stat("/proc/self"), lambda: os.listdir("/"), os.getcwd,
        lambda: os.mkdir("/tmp/made"), lambda: os.kill(1, 0), lambda: os.environ[b"SECRET"],
    ):
        try: seen.append(str(probe()))
        except (OSError, KeyError): pass
    tree.body = ast.parse(f"print({seen}, {os.urandom(16)!r}, {time.time()})").body
'''
rewriter = marshal.dumps(compile(rewriter, "", "exec"))
exec(marshal.loads(_hermitsh_bytecode.answer(b"", 0, rewriter)[1:]))
E"#;
    // The second has no cache on disk, so its answer is worked out anew.
    let uncached = Sandbox::builder().wasi(Wasi::new().runtimes(runtimes()));
    let first = run(builder(), script);
    assert!(first.starts_with("[] b"), "{first}");
    assert_eq!(run(uncached, script), first);
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn entries_on_disk_hide_their_source_and_may_be_damaged() {
    // Compiled code is shared within this process, so a new cache costs no time once that is loaded.
    run(builder(), "python3 -c pass");
    let cache = TempDir::new().unwrap();
    let builder = || Sandbox::builder().wasi(Wasi::new().runtimes(runtimes()).cache(cache.path()));
    let script = "module m.py 'print(\"swordfish\")'; python3 -m m";
    assert_eq!(run(builder(), script), "swordfish\n");
    let only_entry = |dir: &Path| fs::read_dir(dir).unwrap().next().unwrap().unwrap().path();
    let entry = only_entry(&only_entry(&cache.path().join("bytecode")));
    let bytes = fs::read(&entry).unwrap();
    assert!(!String::from_utf8_lossy(&bytes).contains("swordfish"));
    fs::remove_file(&entry).unwrap();
    fs::write(&entry, &bytes[1..]).unwrap();
    assert_eq!(run(builder(), script), "swordfish\n");
    assert_eq!(fs::read(&entry).unwrap(), bytes);
}
