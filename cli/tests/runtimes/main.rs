//! The real python3, sqlite3 and js. `scripts/test-runtimes` installs what these tests need, and runs them.
//!
//! The first run fetches, builds and compiles the runtimes, under `target/tmp`. To skip that, name a directory of
//! ready runtimes in `HERMITSH_TEST_RUNTIMES`.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

mod bytecode;
mod install;
mod js;
mod live;
mod network;
mod packages;
mod processes;
mod python;
#[allow(dead_code, reason = "the tests of curl use the rest")]
#[path = "../../../tests/network/server.rs"]
mod server;
mod sqlite;
mod time;
#[path = "../../../tests/network/untidy.rs"]
mod untidy;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;
use std::time::Duration;

use hermitsh::{Builder, Limit, Limits, Sandbox, Wasi};

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

/// The directory of the runtimes, which are installed when it is first asked for.
fn runtimes() -> PathBuf {
    static INSTALL: Once = Once::new();
    if let Some(ready) = std::env::var_os("HERMITSH_TEST_RUNTIMES") {
        return ready.into();
    }
    let [data, cache] = ["data", "cache"].map(|name| Path::new(SCRATCH).join(name));
    INSTALL.call_once(|| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hermitsh"));
        command.env("XDG_DATA_HOME", &data).env("XDG_CACHE_HOME", &cache);
        assert!(command.args(["install", "python3", "sqlite3", "js"]).status().unwrap().success());
    });
    data.join("hermitsh")
}

fn wasi() -> Wasi {
    Wasi::new().runtimes(runtimes()).cache(Path::new(SCRATCH).join("cache/hermitsh"))
}

fn builder() -> Builder {
    Sandbox::builder().wasi(wasi())
}

/// Runs each script in a new sandbox, and compares all that it prints.
fn check(cases: &[(&str, &str)]) {
    for (script, expected) in cases {
        let output = builder().build().unwrap().exec(format!("exec 2>&1\n{script}")).blocking();
        assert_eq!((&*output.stdout_text(), output.notices.as_slice()), (*expected, &[][..]), "{script}");
    }
}

#[test]
#[ignore = "run by scripts/test-runtimes"]
fn endless_loops_and_allocations_end_in_a_named_limit() {
    const COUNT: &str = "with recursive n(i) as (select 1 union all select i + 1 from n)";
    let runtimes = [
        ("python3 -c", "while True: pass", "a = []\nwhile True: a.append([0] * 9999)", "print(6 * 7)"),
        (
            "js -p",
            "for (;;) try { for (;;); } catch {}",
            "a = []; for (;;) try { a.push(Array(9999).fill(0)) } catch {}",
            "6 * 7",
        ),
        (
            "sqlite3 db",
            &format!("begin; create table t(a); {COUNT} select count(*) from n"),
            &format!("{COUNT} select group_concat(hex(zeroblob(9999))) from n"),
            "create table t(a); select 6 * 7",
        ),
    ];
    let mut limits = Limits::default();
    limits.memory = 64 << 20;
    for (command, spin, hoard, answer) in runtimes {
        let sandbox = builder().limits(limits.clone()).build().unwrap();
        let exec = |program: &str| sandbox.exec(format!("{command} \"$1\"")).args([program]);
        assert_eq!(exec(hoard).blocking().limit, Some(Limit::Memory), "{command}");
        assert_eq!(
            exec(spin).timeout(Duration::from_secs(1)).blocking().limit,
            Some(Limit::Time),
            "{command}"
        );
        assert_eq!(exec(answer).blocking().stdout_text(), "42\n", "{command}");
        assert!(sandbox.memory_used() < 1 << 20, "{command}");
    }
}
