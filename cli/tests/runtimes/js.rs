use hermitsh::NoticeKind;

use crate::{builder, check};

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn runs_scripts_modules_and_timers() {
    check(&[
        ("js -p '6 * 7'; js -e 'console.log(scriptArgs)' a 'b c'", "42\n[ '[eval]', 'a', 'b c' ]\n"),
        (
            "echo '{\"a\": [1, 2]}' | js -p 'JSON.stringify(JSON.parse(std.in.readAsString()).a)' | jq add",
            "3\n",
        ),
        (
            "mkdir -p d/lib; cd d; echo 'export const x = 2' > lib/x.js
            printf '\\xef\\xbb\\xbfimport { x } from \"./lib/x.js\";\\r\\n' > a.js
            echo 'std.writeFile(\"out\", os.getcwd()[0] + await x)' >> a.js; js a.js; cat out",
            "/home/user/d2",
        ),
        (
            "js <<< 'setTimeout(console.log, 5, 3); Promise.resolve(2).then(print); y = 1; print(y)'",
            "1\n2\n3\n",
        ),
        (
            "js -e 'console.log(\"%s=%d\", \"n\", 1, {a: [1n, null], \"b c\": new Map([[1, new Set]])}, -0)'",
            "n=1 { a: [ 1n, null ], 'b c': Map(1) { 1 => Set(0) {} } } -0\n",
        ),
        ("js -e 'for (;;) console.log(1)' | head -1; js -e 'console.error(1)' 2>/dev/null", "1\n"),
    ]);
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn every_kind_of_failure_has_a_status() {
    let first_line = "t() { js \"$@\" 2>err; echo $? $(head -1 err); }";
    for (arguments, expected) in [
        ("-e 'throw new Error(\"no\")'", "1 Error: no\n"),
        ("-m -e 'throw 5'", "1 5\n"),
        ("-e '(function f(n) { n && f(n - 1) })(10000)'", "0\n"),
        ("-e 'await 1; throw 5'", "1 Possibly unhandled promise rejection: 5\n"),
        ("-e 'setTimeout(() => { throw 5 })'", "1 5\n"),
        ("-e '(function f() { f() })()'", "1 RangeError: Maximum call stack size exceeded\n"),
        ("-e 'JSON.parse(\"[\".repeat(1e6))'", "134 js: wasm trap: call stack exhausted\n"),
        ("-e 'std.exit(7)'", "7\n"),
        ("none.js", "1 js: none.js: No such file or directory\n"),
        ("--inspect", "2 js: unrecognized option: --inspect\n"),
    ] {
        check(&[(&format!("{first_line}; t {arguments}"), expected)]);
    }
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn it_starts_commands_and_gives_files_their_modes() {
    check(&[
        (
            "js -p 'os.exec([\"sh\", \"-c\", \"pwd; echo $A; exit 3\"], {cwd: \"/tmp\", env: {A: 1}})'",
            "/tmp\n1\n3\n",
        ),
        (
            "js -p '[os.exec([\"none\"]), os.exec([\"true\"], {cwd: \"none\"}), os.exec([\"true\"])]'",
            "[ 127, 127, 0 ]\n",
        ),
        (
            "js -p 'p = os.exec([\"sleep\", \"99\"], {block: false}); os.kill(p, os.SIGTERM); os.waitpid(p, 0)[1]'",
            "15\n",
        ),
        ("js -p 'std.popen(\"echo a | tr a b\", \"r\").getline()'", "b\n"),
        (
            "js -e 'os.signal(os.SIGUSR1, () => print(1)); os.kill(os.getpid(), os.SIGUSR1); setTimeout(print, 20, 2)'",
            "1\n2\n",
        ),
        (
            "js -e 'os.mkdir(\"d\", 0o700); os.open(\"f\", os.O_CREAT | os.O_WRONLY, 0o600)'; stat -c %a d f",
            "700\n600\n",
        ),
    ]);
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn workers_and_native_modules_are_refused() {
    for script in ["echo 'new os.Worker(\"./a.js\")' >a.js; js a.js", "js -e 'import \"./a.so\"'"] {
        let output = builder().build().unwrap().exec(script).blocking();
        let kinds: Vec<_> = output.notices.iter().map(|notice| notice.kind).collect();
        assert_eq!((output.exit_code, &kinds[..]), (1, &[NoticeKind::Unsupported][..]), "{output:?}");
    }
}
