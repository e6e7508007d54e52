//! `hermitsh install`: builds the ready runtimes from their makers' source, or takes them from a finished archive.
//!
//! A runtime is a directory that holds `main.wasm`, the checksum of its recipe, and the mark of its edition. `sources`
//! and `recipes` say what is built; `fetch` and `build` do it. The host needs no tools: the compiler is one of the
//! downloads, and scripts run in our own sandbox.

mod build;
mod fetch;
mod finished;
mod packages;
mod progress;
mod recipes;
mod sources;
mod staging;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fetch::Fetcher;
use hermitsh::{Builder, Exec, Limits, NoticeKind, Output, Sandbox, Wasi};
use progress::say;
use recipes::{RUNTIMES, Runtime};
use sha2::{Digest, Sha256};
use staging::Staging;

use crate::Failure;
use crate::network::NetworkOptions;
use crate::options::InstallOptions;
use crate::wasi::{cache_dir, cached};

/// Every failure here is for a person to read.
type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Does what the options ask, in the runtimes' directory.
pub fn run(
    options: &InstallOptions,
    network: &NetworkOptions,
    dir: Option<&Path>,
) -> std::result::Result<(), Failure> {
    let is_known = |name: &String| RUNTIMES.iter().any(|runtime| runtime.name == name);
    let asks_nothing = options.names.is_empty() && options.from.is_empty() && options.packages.is_empty();
    if asks_nothing || !options.names.iter().all(is_known) {
        return Err("install takes python3, sqlite3 or js".into());
    }
    let dir = dir.ok_or("install needs --runtimes DIR")?;
    if let Some(file) = &options.to
        && (file.is_dir() || !std::path::absolute(file)?.parent().is_some_and(Path::is_dir))
    {
        return Err(format!("--to {}: expected a file in a directory that exists", file.display()).into());
    }
    install(options, network, dir).map_err(|error| Failure::io(format!("install: {error}")))
}

fn install(options: &InstallOptions, network: &NetworkOptions, dir: &Path) -> Result {
    let staging = Staging::begin(dir)?;
    let mut fetcher = Fetcher::new(cache_dir().map(|dir| dir.join("downloads")));
    let archive = take_files(&options.from, &mut fetcher, &staging)?;

    let is_wanted = |runtime: &&Runtime| {
        options.names.iter().any(|name| name == runtime.name)
            || (options.names.is_empty() && staging.new.join(runtime.name).exists())
            || (runtime.name == "python3" && !options.packages.is_empty())
    };
    let wanted: Vec<_> = RUNTIMES.iter().filter(is_wanted).collect();
    if wanted.is_empty() {
        return Err("name what to install: python3, sqlite3 or js".into());
    }
    let mut missing = Vec::new();
    for &runtime in &wanted {
        let (name, place, recipe) = (runtime.name, dir.join(runtime.name), build::recipe(runtime)?);
        if let Some(archive) = archive.filter(|_| staging.new.join(name).exists()) {
            finished::check_recipe(&staging.new.join(name), &recipe)
                .map_err(|error| format!("{name} in {}: {error}", archive.display()))?;
        }
        if finished::check_recipe(&place, &recipe).is_ok() && check(runtime, dir).is_ok() {
            say(format_args!("{name}: already installed, in {}", place.display()));
        } else if let Some(archive) = archive.filter(|_| !staging.new.join(name).exists()) {
            return Err(format!("{} has no {name}", archive.display()).into());
        } else if is_someone_elses(&place) {
            return Err(format!("{} is in the way, and is not a runtime", place.display()).into());
        } else {
            missing.push(runtime);
        }
    }

    if archive.is_none() && !missing.is_empty() {
        build::build(&missing, &fetcher, &staging)?;
    }
    for runtime in &missing {
        say(format_args!("{}: checking that it runs", runtime.name));
        check(runtime, &staging.new).map_err(|error| format!("{} does not run: {error}", runtime.name))?;
    }
    staging.commit(&missing.iter().map(|runtime| runtime.name).collect::<Vec<_>>())?;
    for Runtime { name, .. } in missing {
        say(format_args!("{name}: ready, in {}", dir.join(name).display()));
    }

    let mut names: Vec<_> = wanted.iter().map(|runtime| runtime.name).collect();
    if names.contains(&"python3") {
        packages::add(&options.packages, network, &staging)?;
        names.extend(dir.join(Wasi::PACKAGES).is_dir().then_some(Wasi::PACKAGES));
    }
    if let Some(file) = &options.to {
        finished::write(file, dir, &names)?;
        say(format_args!("wrote {}, with {}", file.display(), names.join(", ")));
    }
    Ok(())
}

/// Sorts out what `--from` names. Sources go to the fetcher. A finished archive is unpacked, and its path returned.
fn take_files<'a>(
    paths: &'a [PathBuf],
    fetcher: &mut Fetcher,
    staging: &Staging,
) -> Result<Option<&'a Path>> {
    let pinned = RUNTIMES.iter().flat_map(|runtime| runtime.sources).copied();
    let pinned: Vec<_> = pinned.chain(sources::toolchain()).collect();
    let mut archive = None;
    for path in paths {
        if path.is_dir() {
            for entry in fs::read_dir(path).map_err(about(path))? {
                let file = entry?.path();
                if file.is_file() {
                    fetcher.offer(&file, &pinned).map_err(about(&file))?;
                }
            }
        } else if !path.metadata().map_err(about(path))?.is_file() {
            return Err(format!("{}: not a regular file", path.display()).into());
        } else if !fetcher.offer(path, &pinned).map_err(about(path))? {
            finished::unpack(path, staging).map_err(|error| {
                let path = path.display();
                format!("{path} has the SHA-256 of no source, and is not a whole finished archive: {error}")
            })?;
            archive = Some(&**path);
        }
    }
    Ok(archive)
}

/// Whether something is at a runtime's place that an install must not replace.
fn is_someone_elses(place: &Path) -> bool {
    let is_runtime = ["main.wasm", Wasi::EDITION].iter().any(|name| place.join(name).exists());
    place.exists() && !is_runtime && !fs::read_dir(place).is_ok_and(|mut entries| entries.next().is_none())
}

/// Runs the runtime that is in `dir`. That also leaves its native code in the cache, so that its first use is quick.
fn check(runtime: &Runtime, dir: &Path) -> Result {
    run_script(Sandbox::builder().wasi(cached().runtimes(dir)), runtime.check).map(drop)
}

/// A call in which every command must succeed, with time to compile its modules.
fn call(builder: Builder, script: &str) -> Result<Exec> {
    let mut limits = Limits::default();
    limits.time = Duration::from_secs(3600);
    Ok(builder.limits(limits).build()?.exec(script).errexit(true))
}

/// Shows a call's notices, except the one that says it wrote to the host.
fn report(output: Output) -> Output {
    output.notices.iter().filter(|notice| notice.kind != NoticeKind::Shared).for_each(say);
    output
}

/// Gives the output of a script that must succeed.
fn run_script(builder: Builder, script: &str) -> Result<String> {
    let output = report(call(builder, script)?.blocking());
    let (stdout, stderr) = (output.stdout_text(), output.stderr_text());
    match output.exit_code {
        0 => Ok(stdout.into()),
        status => Err(format!("status {status}\n{stdout}{stderr}").trim_end().into()),
    }
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// Adds a path to an error's message.
fn about(path: &Path) -> impl Fn(std::io::Error) -> String {
    move |error| format!("{}: {error}", path.display())
}

/// A directory and everything beneath it, in order, with each directory before what it holds. A link is an error.
fn files_under(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = vec![dir.to_owned()];
    for entry in fs::read_dir(dir).map_err(about(dir))? {
        let entry = entry?;
        match entry.file_type()? {
            kind if kind.is_dir() => paths.extend(files_under(&entry.path())?),
            kind if kind.is_file() => paths.push(entry.path()),
            _ => return Err(format!("{}: not a file or a directory", entry.path().display()).into()),
        }
    }
    paths.sort();
    Ok(paths)
}
