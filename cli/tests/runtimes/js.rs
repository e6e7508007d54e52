use crate::check;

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
