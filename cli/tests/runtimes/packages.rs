//! pip, virtual environments, the packages that every sandbox has, and native code.

use std::fs;
use std::os::unix::fs::symlink;

use hermitsh::{Output, Sandbox};
use tempfile::TempDir;

use crate::{builder, check, runtimes, wasi};

/// Defines `wheel NAME VERSION [TAG]`, which makes in /tmp/wheels a package whose command prints its version.
/// It depends on `$NEEDS`, if that is set.
pub const WHEEL: &str = r#"
export PIP_NO_INDEX=1 PIP_FIND_LINKS=/tmp/wheels
wheel() (
    info=$1-$2.dist-info tag=${3:-py3-none-any}
    mkdir -p /tmp/wheels; cd "$(mktemp -d)"; mkdir $info
    echo "def main(): print('$1', $2)" > $1.py
    printf 'Metadata-Version: 2.1\nName: %s\nVersion: %s\n' $1 $2 > $info/METADATA
    [[ -z $NEEDS ]] || echo "Requires-Dist: $NEEDS" >> $info/METADATA
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: %s\n' $tag > $info/WHEEL
    printf '[console_scripts]\n%s = %s:main\n' $1 $1 > $info/entry_points.txt
    printf '%s,,\n' $1.py $info/{METADATA,WHEEL,entry_points.txt,RECORD} > $info/RECORD
    zip -qr /tmp/wheels/$1-$2-$tag.whl .
)"#;

fn run(sandbox: &Sandbox, script: &str) -> Output {
    sandbox.exec(format!("exec 2>&1\n{WHEEL}\n{script}")).blocking()
}

fn expect(sandbox: &Sandbox, script: &str, expected: &str) -> Output {
    let output = run(sandbox, script);
    assert_eq!((&*output.stdout_text(), output.notices.as_slice()), (expected, &[][..]), "{script}");
    output
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn pip_installs_in_the_sandbox_and_leaves_no_litter() {
    let sandbox = builder().build().unwrap();
    expect(&sandbox, "wheel tool 1; echo tool > list", "");
    let installed = expect(&sandbox, "pip install -qr list", "");
    let paths: Vec<_> = installed.changes.iter().map(|change| &change.path[..]).collect();
    assert!(paths.contains(&"/usr/local/lib/python3.13/site-packages/tool.py"), "{paths:?}");
    assert!(paths.iter().all(|path| path.starts_with("/usr/local/") && !path.contains("pyc")), "{paths:?}");
    expect(
        &sandbox,
        "tool; pip3 freeze; python3 -m pip uninstall -qy tool; ls /usr/local/{bin,lib/*/site-packages}/* 2>&-",
        "tool 1\ntool==1\n",
    );
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn pip_builds_a_project_in_isolation() {
    let script = r#"
wheel helper 1; wheel built 3; mv /tmp/wheels/built* .
printf '[build-system]\nrequires = ["helper"]\nbuild-backend = "backend"\nbackend-path = ["."]' > pyproject.toml
echo 'import helper, importlib.util, shutil
assert not importlib.util.find_spec("outside")
def build_wheel(to, *_, **__): return shutil.copy("built-3-py3-none-any.whl", to).rpartition("/")[2]' > backend.py
mkdir -p /usr/local/lib/python3.12/site-packages; touch $_/outside.py
pip install -q . && built && python3 -c 'import outside'; command -v helper"#;
    expect(&builder().build().unwrap(), script, "built 3\n");
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn a_virtual_environment_has_pip_and_its_own_packages() {
    let script = "wheel tool 1; python -m venv 'my env'; (($(find . | wc -l) < 30)) || echo large
        . 'my env/bin/activate'; pip install -q tool; tool; command -v tool; deactivate
        python -c 'import tool' 2>&1 | tail -1";
    let expected = "tool 1\n/home/user/my env/bin/tool\nModuleNotFoundError: No module named 'tool'\n";
    expect(&builder().build().unwrap(), script, expected);
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn a_virtual_environment_of_the_hosts_lends_its_packages() {
    const MADE: &str = "mkdir -p env/bin env/lib/python3.11/site-packages; echo 'print(5)' > $_/five.py
        echo 'home = /usr/bin' > env/pyvenv.cfg; ln -s /usr/bin/python3 env/bin/python
        echo 'export VIRTUAL_ENV=/srv/app/env PATH=/srv/app/env/bin:$PATH' > env/bin/activate";
    check(&[
        (&format!("{MADE}; env/bin/python -c 'import five'"), "5\n"),
        (&format!("{MADE}; . env/bin/activate; mkdir src; cd src; python -c 'import five'"), "5\n"),
    ]);
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn shared_packages_come_after_the_sandboxs_own_and_stay_as_they_are() {
    let dir = TempDir::new().unwrap();
    symlink(runtimes().join("python3"), dir.path().join("python3")).unwrap();
    for (path, text) in [
        ("bin/tool", "#!/usr/bin/python3\nimport sys, tool\ntool.main(); print(sys.argv[1:])"),
        ("bin/greet", "#!/bin/sh\necho hello $1"),
        ("bin/cat", "#!/usr/bin/python3\nprint('not cat')"),
        ("lib/python3.13/site-packages/tool.py", "def main(): print('tool', 1)"),
        ("lib/python3.13/site-packages/tool-1.dist-info/METADATA", "Name: tool\nVersion: 1\n"),
        ("lib/python3.13/site-packages/tool-1.dist-info/RECORD", "tool.py,,\n"),
        ("lib/python3.13/site-packages/mark.pth", "import sys; sys.mark = 7"),
    ] {
        let path = dir.path().join("python3-packages").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let new = || Sandbox::builder().wasi(wasi().runtimes(dir.path())).build().unwrap();
    expect(
        &new(),
        "greet you | cat; ls /usr/local; python3 -c 'import os, sys, tool
print(sys.mark, os.access(tool.__file__, os.W_OK))'; wheel tool 2; pip install -qU tool; /usr/bin/tool",
        "hello you\nbin\n7 False\ntool 2\n[]\n",
    );
    expect(&new(), "tool -x 'a b'", "tool 1\n['-x', 'a b']\n");
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn native_code_leaves_a_notice_unless_it_is_optional() {
    const FILES: &str = "mkdir fast; touch {top,fast/_c}.cpython-313-x86_64-linux-gnu.so
        printf 'try: from . import _c\\nexcept ImportError: pass' > fast/__init__.py
        cp -r fast needy; echo 'from . import _c' > needy/__init__.py";
    let quietly = |module: &str| format!("python3 -c 'try: import {module}\nexcept ImportError: pass'");
    for (script, subject) in [
        ("python3 -c 'import top'".into(), Some("top")),
        (quietly("top"), Some("top")),
        (quietly("needy"), Some("needy._c")),
        ("python3 -c 'import curses'".into(), Some("_curses")),
        ("wheel big 1 cp313-cp313-linux_x86_64; pip install big".into(), Some("the package big")),
        (quietly("readline"), None),
        ("python3 -c 'import fast, uuid, importlib.util as u; assert not u.find_spec(\"top\")'".into(), None),
    ] {
        let output = run(&builder().build().unwrap(), &format!("{FILES}; {script}"));
        match (subject, output.notices.as_slice()) {
            (None, []) => assert_eq!(output.stdout_text(), ""),
            (Some(subject), [notice]) => {
                assert!(notice.message.starts_with(&format!("python3: {subject} is native")), "{notice:?}");
                assert!(notice.hint.as_ref().unwrap().contains("jail"));
            }
            (_, notices) => panic!("{script}: {notices:?}"),
        }
    }
}
