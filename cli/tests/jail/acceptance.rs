//! Real toolchains on a copy-on-write root: a planted bug is found and fixed, and the host's copy never changes.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::{Outcome, Project};

/// Where `scripts/test-jail` installs the packages that `packages/` pins.
const PACKAGES: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/jail");

/// A library, its test and their makefile. The library has a bug.
const C_PROJECT: &str = r#"
echo 'int add(int a, int b) { return a - b; }' > add.c
cat > check.c <<'END'
#include <stdio.h>
int add(int, int);
int main(void) { printf("2 + 3 = %d\n", add(2, 3)); return add(2, 3) != 5; }
END
printf 'test: check\n\t./check\ncheck: check.o add.o\n' > Makefile
printf '*.o\n/check\n/build\n' > .gitignore"#;

/// A project whose root has a copy of one of the installed directories, after `setup`.
fn with_installed(name: &str, setup: &str) -> Project {
    let project = Project::new("");
    let run = |command: &mut Command| assert!(command.status().unwrap().success(), "run scripts/test-jail");
    run(Command::new("cp").arg("-a").arg(format!("{PACKAGES}/{name}")).arg(project.path("root")));
    if let Some(user) = project.user {
        run(Command::new("chown").args(["-hR", &format!("{user}:{user}")]).arg(project.path("root")));
    }
    project.real(setup);
    project
}

/// A project whose root must stay as it is now.
struct Watched(Project, String);

impl Watched {
    fn new(project: Project) -> Self {
        let listing = project.listing();
        Self(project, listing)
    }

    /// Runs a script, which must end with this status and leave the host's copy alone.
    #[track_caller]
    fn call(&self, options: &str, script: &str, status: i32) -> Outcome {
        let outcome = self.0.call(options, script);
        assert_eq!(outcome.status, status, "{script}\n{}{}", outcome.stdout, outcome.stderr);
        assert!(self.0.listing() == self.1, "{script} changed the host's copy");
        outcome
    }
}

#[test]
#[ignore = "needs bubblewrap and npm"]
fn a_bug_in_an_npm_package_fails_its_tests_until_sed_fixes_it() {
    let plant =
        "cp -a node_modules/deep-is/. .; sed -i 's/return isNumberNaN(exp/return !isNumberNaN(exp/' index.js";
    let project = Watched::new(with_installed("node_modules", plant));
    let options = "--jail npm --state ~/state";
    assert!(project.call(options, "npm test", 1).stdout.contains("\nnot ok "));
    project.call(options, "sed -i 's/!isNumberNaN/isNumberNaN/' index.js", 0);
    assert!(project.call(options, "npm test", 0).stdout.contains("\n# tests 14\n# pass  14\n"));
    assert_eq!(project.0.real("$H --state ~/state status"), "modify index.js\n");
    // Without that state, the bug is still there. The project's own executables run too.
    assert!(project.call("--jail '*'", "node_modules/.bin/tape test/*.js", 1).stdout.contains("\nnot ok "));
}

#[test]
#[ignore = "needs bubblewrap, make and cc"]
fn a_bug_in_c_fails_make_until_sed_fixes_it() {
    // The second user is root, where the tests run as root.
    for project in [Project::new(C_PROJECT), Project::of(None, C_PROJECT)].map(Watched::new) {
        let options = "--jail make --state ~/state";
        assert!(project.call(options, "make", 2).stdout.contains("2 + 3 = -1\n"));
        let fixed = project.call(options, "sed -i 's/a - b/a + b/' add.c; make", 0).stdout;
        assert!(fixed.ends_with("2 + 3 = 5\n") && !fixed.contains("check.c"), "{fixed}");
        let by_hand = project.call("--jail '*' --state ~/state", "cc -o /tmp/c *.c && /tmp/c && ./check", 0);
        assert_eq!(by_hand.stdout, "2 + 3 = 5\n".repeat(2));
    }
}

#[test]
#[ignore = "needs bubblewrap and a virtual environment"]
fn a_bug_under_pandas_fails_pytest_until_sed_fixes_it() {
    let setup = format!(
        r#"grep -lIF '{PACKAGES}' .venv/bin/* | xargs sed -i "s|{PACKAGES}|$PWD|g"
cat > sales.py <<'END'
def totals(frame):
    return frame.groupby("shop")["price"].mean()
END
cat > test_sales.py <<'END'
import pandas
from sales import totals
def test_totals():
    frame = pandas.DataFrame(dict(shop=["a", "a", "b"], price=[1, 2, 4]))
    assert totals(frame).to_dict() == dict(a=3, b=4)
END"#
    );
    let project = Watched::new(with_installed(".venv", &setup));
    for (options, pytest) in [
        ("--jail '*'", ".venv/bin/pytest"),
        ("--jail '*'", ".venv/bin/python -m pytest"),
        ("--jail '*'", "source .venv/bin/activate; pytest"),
        ("--jail pytest=.venv/bin/pytest", "pytest"),
    ] {
        let script = format!("{pytest} -q; echo status $?; sed -i 's/mean()/sum()/' sales.py; {pytest} -q");
        let output = project.call(options, &script, 0).stdout;
        let (before, after) = output.split_once("status 1\n").expect(&output);
        assert!(
            before.contains("{'a': 1.5}") && before.contains("1 failed") && after.contains("1 passed"),
            "{output}"
        );
    }
}

#[test]
#[ignore = "needs bubblewrap and npm"]
fn a_formatters_edits_are_in_the_diff_and_a_rollback_undoes_them() {
    let project = Watched::new(with_installed("node_modules", "echo 'let  a={b:1}' > a.js"));
    let format = "node_modules/.bin/prettier --log-level warn --write a.js";
    let diff = project.call("--jail '*' --diff", format, 0).stdout;
    assert!(diff.ends_with("+++ b/a.js\n@@ -1 +1 @@\n-let  a={b:1}\n+let a = { b: 1 };\n"), "{diff}");

    let options = "--jail '*' --state ~/state --rollback";
    assert_eq!(project.call(options, &format!("{format}; cat a.js; false"), 1).stdout, "let a = { b: 1 };\n");
    assert_eq!(project.0.real("$H --state ~/state diff 2> /dev/null"), "");
    let reread = r#"cat a.js; node -p 'fs.readFileSync("a.js", "utf8").trim()'"#;
    assert_eq!(project.call(options, reread, 0).stdout, "let  a={b:1}\n".repeat(2));

    project.call(options, format, 0);
    assert_eq!(project.0.real("$H --state ~/state apply &> /dev/null; cat a.js"), "let a = { b: 1 };\n");
}

#[test]
#[ignore = "needs bubblewrap, make and cc"]
fn a_second_build_is_incremental_though_its_directory_is_larger_than_memory() {
    let large = r"sed -i 's/a - b/a + b/' add.c
                  printf 'test: build/1 build/2 build/3\nbuild/%%:\n\tmkdir -p build; yes $@ | head -c 30M > $@\n' >> Makefile";
    let project = Watched::new(Project::new(&format!("{C_PROJECT}\n{large}")));
    let options = "--jail make --state ~/state --max-memory 64M";
    assert!(project.call(options, "make", 0).stdout.contains("head -c 30M"));
    assert_eq!(project.call(options, "make", 0).stdout, "./check\n2 + 3 = 5\n");
    let rebuilt = project.call(options, "echo >> add.c; make", 0).stdout;
    assert!(
        rebuilt.contains("add.c") && !rebuilt.contains("check.c") && !rebuilt.contains("head"),
        "{rebuilt}"
    );
    // The state has it all, and the jail's own copy is only a cache.
    project.0.real("chmod -R u+rwx $XDG_CACHE_HOME; rm -r $XDG_CACHE_HOME/*");
    assert_eq!(project.call(options, "make; tail -n 1 build/3", 0).stdout, "./check\n2 + 3 = 5\nbuild/3\n");

    let status = project.0.real("$H --state ~/state status");
    assert!(status.contains("build output: build/ (3 files, 90"), "{status}");
    let applied = project.0.real("$H --state ~/state apply &> /dev/null; ls; wc -l < add.c");
    assert_eq!(applied, "Makefile\nadd.c\ncheck.c\n2\n");
}

#[test]
#[cfg(feature = "mcp")]
#[ignore = "needs bubblewrap, make and cc"]
fn the_mcp_server_describes_the_jail_and_runs_it() {
    let Watched(project, before) = Watched::new(Project::new(C_PROJECT));
    let mut server = project.bash("exec $H mcp --jail make");
    let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut request = |method: &str, mut params: Value| {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        writeln!(server.stdin.as_ref().unwrap(), "{message}").unwrap();
        lines.next().unwrap().unwrap()
    };
    let tools = request("tools/list", json!({}));
    assert!(tools.contains("(make) run in a jail"), "{tools}");
    let mut bash = |script| request("tools/call", json!({"name": "bash", "arguments": {"command": script}}));
    assert!(bash("make").contains("2 + 3 = -1"));
    bash("sed -i 's/a - b/a + b/' add.c");
    assert!(bash("make").contains("2 + 3 = 5"));
    assert!(server.wait().unwrap().success());
    assert_eq!(project.listing(), before);
    project.assert_nothing_runs();
}
