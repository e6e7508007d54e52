//! Building a runtime from C.

use std::path::Path;
use std::process::Command;

use super::{Result, say};

const DEFAULT: &str = "clang --target=wasm32-wasi --sysroot=/usr";
const ADVICE: &str = "it needs a C compiler for WASI. On Debian or Ubuntu: apt-get install clang lld wasi-libc \
                      libclang-rt-dev-wasm32. Elsewhere, set WASI_CC to wasi-sdk's clang";

/// The stack comes first in memory, so that overflowing it traps. The export lets hermitsh set the directory, which
/// wasi-libc heeds only in a program that has `chdir`.
const ALWAYS: &str =
    "-Os -D_GNU_SOURCE -Wl,--stack-first,--strip-all,--export=__wasilibc_cwd,--undefined=chdir";

fn compile<'a>(dir: &Path, arguments: impl Iterator<Item = &'a str>) -> Result {
    let compiler = std::env::var("WASI_CC").unwrap_or(DEFAULT.into());
    let mut words = compiler.split_whitespace();
    let program = words.next().ok_or("WASI_CC is empty")?;
    let mut command = Command::new(program);
    command.args(words).args(arguments).args(["-o", "main.wasm"]).current_dir(dir);
    let output = command.output().map_err(|error| format!("{program}: {error}"))?;
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).trim().into()) }
}

/// Fails early, and with advice, if nothing can be compiled and linked.
pub fn check(scratch: &Path) -> Result {
    std::fs::write(scratch.join("check.c"), "#include <stdio.h>\nint main(void) { return puts(\"\"); }\n")?;
    compile(scratch, ["check.c"].into_iter()).map_err(|error| format!("{ADVICE}\n{error}").into())
}

pub fn build(files: &[(&str, &str)], arguments: &str, sources: &Path, built: &Path) -> Result {
    say("  building, which takes up to a minute");
    // A script is included in C as the list of its bytes.
    for (name, text) in files.iter().filter(|(name, _)| name.ends_with(".js")) {
        let bytes: String = text.bytes().map(|byte| format!("{byte},")).collect();
        std::fs::write(sources.join(format!("{name}.inc")), bytes)?;
    }
    let ours = files.iter().map(|file| file.0).filter(|name| name.ends_with(".c"));
    compile(sources, ours.chain(arguments.split_whitespace()).chain(ALWAYS.split_whitespace()))?;
    Ok(std::fs::rename(sources.join("main.wasm"), built.join("main.wasm"))?)
}
