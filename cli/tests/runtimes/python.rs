use std::fs;
use std::path::Path;

use hermitsh::Access;
use tempfile::TempDir;

use crate::{SCRATCH, builder, check};

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn reads_a_lazy_csv_from_a_pipe_and_writes_json_for_jq() {
    let csv = || async { Ok("city,people\r\n\"Köln, DE\",11\r\nOslo,7\r\n") };
    let script = "cat cities.csv | python3 -c '
import csv, json, sys
json.dump([dict(row, people=int(row[\"people\"])) for row in csv.DictReader(sys.stdin)], sys.stdout)
' | jq -c '[.[0].city, (map(.people) | add)]'";
    let output = builder().lazy_file("cities.csv", csv).build().unwrap().exec(script).blocking();
    assert_eq!(output.stdout_text(), "[\"Köln, DE\",18]\n");
}

/// Runs a project's tests, which fail; then repairs it in the sandbox and runs them again.
fn test_project(test_file: &str, command: &str, summaries: [&str; 2]) {
    const BROKEN: &str = "def add(a, b):\n    return a - b\n";
    let dir = TempDir::new().unwrap();
    fs::create_dir(dir.path().join("tests")).unwrap();
    for (name, text) in [("calc.py", BROKEN), ("tests/__init__.py", ""), ("tests/test_calc.py", test_file)] {
        fs::write(dir.path().join(name), text).unwrap();
    }
    let packages = Path::new(SCRATCH).join("site-packages");
    let builder = builder().mount_dir("/usr/local/lib/python3.12/site-packages", packages, Access::ReadOnly);
    let sandbox = builder.root(&dir).build().unwrap();
    for ((before, status), summary) in
        [(":", 1), ("sed -i 's/a - b/a + b/' calc.py", 0)].into_iter().zip(summaries)
    {
        let output = sandbox.exec(format!("{before}; {command} 2>&1")).blocking();
        let text = output.stdout_text();
        assert!(output.exit_code == status && text.contains(summary) && output.notices.is_empty(), "{text}");
    }
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 2);
    assert_eq!(fs::read_to_string(dir.path().join("calc.py")).unwrap(), BROKEN);
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn unittest_runs_a_project() {
    let tests = "import unittest\nfrom calc import add\n
class Sums(unittest.TestCase):
    def test_zero(self): self.assertEqual(add(1, 0), 1)
    def test_two(self): self.assertEqual(add(1, 2), 3)\n";
    test_project(tests, "python3 -m unittest", ["FAILED (failures=1)", "\nOK\n"]);
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn pytest_runs_a_project() {
    let tests = "import os, pytest\nfrom calc import add\n
@pytest.mark.parametrize('b', [0, 2])
def test_add(b): assert add(1, b) == 1 + b

def test_fixtures(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    open('a', 'w').write('text')
    os.write(1, (tmp_path / 'a').read_bytes())
    assert capfd.readouterr().out == 'text'\n";
    test_project(tests, "python -m pytest", ["1 failed, 2 passed in", " 3 passed in"]);
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn paths_and_files_are_the_sandboxs() {
    check(&[
        (
            "mkdir -p 'é b/tmp' lib; cd 'é b'; echo here > tmp/f; echo there > /tmp/f; echo 'x = 1' > ../lib/m.py
            echo 'import os, m; print(os.getcwd(), __file__, open(\"tmp/f\").read() + open(\"/tmp/f\").read(), end=\"\")' > s.py
            PYTHONPATH=../lib python3 s.py; env -i python3 -IS -c 'import os; print(os.getcwd())'",
            "/home/user/é b /home/user/é b/s.py here\nthere\n/home/user/é b\n",
        ),
        (
            "printf '#!/usr/bin/env python3\\r\\nimport sys\\r\\nsys.exit(len(sys.argv))' > s; sed -i '1s/\\r//' s
            chmod +x s; ./s a b; echo $?; python3 -c 'import os; print(os.path.isfile(\"/usr/bin/jq\"))'",
            "3\nTrue\n",
        ),
        (
            "python3 - <<'E'
import os, shutil, pathlib, tempfile
os.makedirs('a/b')
for i in range(300): pathlib.Path(f'a/b/{i:040}').write_text(str(i))
os.symlink('b', 'a/l'); os.link('a/b/' + '0' * 40, 'h'); os.utime('h', (5, 86400))
shutil.copytree('a', 'c', symlinks=True); shutil.rmtree('a'); os.rename('c', 'd')
with open('h', 'a') as f: f.write('123')
with open('h', 'r+b') as f: f.seek(2); f.write(b'x'); f.truncate(); print(os.pread(f.fileno(), 9, 1))
with tempfile.TemporaryFile() as f: f.write(b'gone'); f.seek(0); print(f.read())
shutil.copy('h', 'i'); os.chmod('i', os.stat('i').st_mode | 0o111); os.chmod('h', 0o600)
try: open('/etc/passwd', 'w')
except OSError as error: print(type(error).__name__)
E
            ls; ls d/l/ | wc -l; stat -c %a h i d/b; stat -c %Y d/b/$(printf %040d 0)",
            "b'1x'\nb'gone'\nPermissionError\nd\nh\ni\n300\n600\n755\n755\n86400\n",
        ),
        (
            "python3 -c 'import sqlite3; c = sqlite3.connect(\"db\"); c.execute(\"create table t as select 5 a\"); c.close()'
            sqlite3 db 'select a from t'",
            "5\n",
        ),
    ]);
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn modes_are_seen_and_kept() {
    const SETUP: &str = "mkdir -m 750 d; echo s > d/key; echo r > d/run; chmod 600 d/key; chmod 755 d/run";
    let cases = [
        ("shutil.copy('d/key', 'a'); shutil.copy2('d/run', 'b')", "a b", "600 755"),
        ("shutil.copytree('d', 'c')", "c c/key c/run", "750 600 755"),
        (
            "os.replace(tempfile.mkstemp(dir='.')[1], 'd/key'); os.rename(tempfile.mkdtemp(dir='.'), 't')",
            "d/key t",
            "600 700",
        ),
        (
            "f, n = tempfile.mkstemp(dir='.'); os.fchmod(f, os.stat('d/run').st_mode); os.replace(n, 'a')",
            "a",
            "755",
        ),
        (
            "os.open('a', os.O_CREAT | os.O_WRONLY, 0o640); os.makedirs('m/n', 0o700); open('b', 'w')",
            "a m m/n b",
            "640 755 700 644",
        ),
        (
            "pathlib.Path('a').touch(0o600); os.chmod('d/run', os.stat('d/run').st_mode & ~0o077)",
            "a d/run",
            "600 700",
        ),
        (
            "d, f = os.open('d', 0), open('d/run'); os.rename('d', 'e'); os.fchmod(f.fileno(), 0o700); \
             os.chmod('key', 0o640, dir_fd=d)",
            "e/run e/key",
            "700 640",
        ),
        ("os.chmod('d/run', 0o044); os.chmod('d/key', 0)", "d/run d/key", "44 0"),
        (
            "shutil.unpack_archive(shutil.make_archive('a', 'gztar', '.', 'd'), 'x', filter='tar')",
            "x/d x/d/key x/d/run",
            "750 600 755",
        ),
    ];
    for (code, paths, modes) in cases {
        // Neither leaving out `site` nor a project's own `sitecustomize` may bring the fault back.
        for python in ["python3", "python3 -S", "touch sitecustomize.py; PYTHONPATH=. python3"] {
            let script = format!(
                "{SETUP}; {python} -c \"import os, pathlib, shutil, tempfile; {code}\"; echo $(stat -c %a {paths})"
            );
            check(&[(&script, &format!("{modes}\n"))]);
        }
    }
    check(&[
        (
            &format!(
                "{SETUP}; python3 -m tarfile -c a.tar d; python3 -W ignore -m zipfile -c a.zip d; tar tvf a.tar | cut -d' ' -f1,2
                unzip -qd x a.zip; stat -c %a x/d/key x/d/run"
            ),
            "drwxr-x--- user/user\n-rw------- user/user\n-rwxr-xr-x user/user\n600\n755\n",
        ),
        (
            &format!(
                "{SETUP}; python3 -c 'import os
print([os.access(p, m) for p in (\"d/key\", \"d/run\", \"/etc/passwd\", \"no\") for m in (os.W_OK, os.X_OK)])'"
            ),
            "[True, False, True, True, False, False, False, False]\n",
        ),
        (
            "js -e 'os.open(\"f\", os.O_CREAT | os.O_WRONLY, 0o600); os.mkdir(\"d\", 0o700); std.writeFile(\"g\", \"g\")'
            stat -c %a f d g",
            "600\n700\n644\n",
        ),
    ]);
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn it_streams_waits_and_fails_as_python_does() {
    check(&[
        (
            "python3 -c 'while 1: print(1)' 2>err | head -1; grep -m1 Error: err",
            "1\nBrokenPipeError: [Errno 32] Broken pipe\n",
        ),
        ("yes | python3 -c 'print(input())'", "y\n"),
        ("python3 -c 'import sys; print(open(sys.argv[1]).read())' <(printf p)", "p\n"),
        ("timeout 0.5 python3 -c 'import time; time.sleep(99)'; echo $?", "124\n"),
        (
            "mkfifo go; { read < go; echo late; } | python3 -c '
from select import select
print(select([0], [], [], 0.01)[0]); open(\"go\", \"w\").close(); print(select([0], [], [])[0], input())'",
            "[]\n[0] late\n",
        ),
        (
            "python3 -c 'def f(): f()\nf()' 2>&1 | tail -1",
            "RecursionError: maximum recursion depth exceeded\n",
        ),
        (
            "python3 -c 'import asyncio\nasync def f(): return await asyncio.sleep(0.01, 1)\nprint(asyncio.run(f()))'",
            "1\n",
        ),
    ]);
}
