//! Embeds the runtimes' sources, and has the linker pack the binary's relocations, which saves over a megabyte.
#![allow(clippy::disallowed_methods, clippy::disallowed_types, reason = "a build script runs on the host")]

use std::env::var;
use std::process::Command;

fn glibc_version() -> Option<(u32, u32)> {
    let output = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
    let mut numbers = str::from_utf8(&output.stdout).ok()?.trim().strip_prefix("glibc ")?.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

/// Writes `ours.rs`: a table of the files under `runtimes`, each with its deflated bytes.
#[cfg(feature = "wasi")]
fn embed_runtimes() -> std::io::Result<()> {
    use std::io::Read;
    use std::path::{Path, PathBuf};

    let (mut pending, mut rows) = (vec![PathBuf::new()], Vec::new());
    while let Some(dir) = pending.pop() {
        for entry in std::fs::read_dir(Path::new("runtimes").join(&dir))? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with('.') || name.ends_with('~') || name == "__pycache__" {
                continue;
            } else if entry.path().is_dir() {
                pending.push(dir.join(name));
                continue;
            }
            let (file, mut bytes) = (std::fs::File::open(entry.path())?, Vec::new());
            flate2::read::DeflateEncoder::new(file, flate2::Compression::best()).read_to_end(&mut bytes)?;
            rows.push(format!("({:?}, b\"{}\"),\n", dir.join(name), bytes.escape_ascii()));
        }
    }
    rows.sort();
    let out = var("OUT_DIR").map_err(std::io::Error::other)?;
    println!("cargo::rerun-if-changed=runtimes");
    std::fs::write(Path::new(&out).join("ours.rs"), format!("&[{}]", rows.concat()))
}

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "wasi")]
    embed_runtimes()?;
    // Only glibc 2.36 and later can load such a binary, so this is done only when building for the machine itself.
    if var("HOST") == var("TARGET") && glibc_version() >= Some((2, 36)) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    Ok(())
}
