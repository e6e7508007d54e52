//! Following the recipes: from archives to runtimes that wait in the staging directory.

use std::cmp::Reverse;
use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use hermitsh::{Access, Builder, Sandbox, Wasi};
use sha2::{Digest, Sha256};

use super::fetch::Fetcher;
use super::progress::{Progress, say};
use super::recipes::{LAYER, LIBRARIES, LIBRARY, LINK, Runtime, Unit};
use super::sources::{Source, ZIG, toolchain};
use super::staging::{Staging, run_program};
use super::{Result, run_script};
use crate::wasi::cached;

/// The files under `cli/runtimes`: each one's path there, and its deflated bytes.
const OURS: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/ours.rs"));

/// The time that `__DATE__` gives, so that every build is the same. It is the day of CPython's release.
const BUILD_TIME: &str = "1749600000";

fn inflate(deflated: &[u8]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    flate2::read::DeflateDecoder::new(deflated).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A checksum of all that decides what a runtime is: its recipe, and the directories of ours that the recipe names.
/// It is the same on every host.
pub fn recipe(runtime: &Runtime) -> Result<String> {
    let text = format!("{runtime:?} {LAYER:?} {LIBRARIES:?} {LINK} {} {ZIG:?} {}", ZIG.title, Wasi::EDITION);
    let mut hasher = Sha256::new_with_prefix(&text);
    for (path, deflated) in OURS {
        if path.split_once('/').is_some_and(|(dir, _)| text.contains(&format!("ours/{dir}"))) {
            let bytes = inflate(deflated)?;
            hasher.update(format!("\0{path}\0{}\0", bytes.len()));
            hasher.update(bytes);
        }
    }
    Ok(format!("{:x}", hasher.finalize()))
}

/// Builds the runtimes, each in its directory under `staging.new`.
pub fn build(runtimes: &[&Runtime], fetcher: &Fetcher, staging: &Staging) -> Result {
    let toolchain = toolchain().ok_or(
        "building needs Linux or macOS, on x86-64 or ARM64; run `hermitsh install --to FILE` on such a machine, \
         and give that file here with --from FILE",
    )?;
    let sources = distinct(runtimes.iter().flat_map(|runtime| runtime.sources).chain([&toolchain]));
    let archives = sources.into_iter().map(|source| Ok((source, fetcher.get(source)?)));
    let mut archives = archives.collect::<Result<Vec<_>>>()?;
    archives.sort_by_key(|(_, bytes)| Reverse(bytes.len()));

    say("building");
    let work = Work { dir: &staging.make_dir("build")?, staging };
    work.unpack(archives)?;
    let units = runtimes.iter().flat_map(|runtime| runtime.units).chain(&LAYER).chain(&LIBRARIES);
    let objects = work.compile(&distinct(units))?;
    for runtime in runtimes {
        let place = staging.make_dir(staging.new.join(runtime.name))?;
        work.link(runtime, &objects, &place)?;
        fs::write(place.join(Wasi::EDITION), "")?;
        work.finish(runtime, &place)?;
        fs::write(place.join("recipe"), recipe(runtime)?)?;
    }
    Ok(())
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.fold(Vec::new(), |mut kept, item| {
        if !kept.contains(&item) {
            kept.push(item);
        }
        kept
    })
}

/// Does the jobs in order, on every core. After a failure no more are started.
fn on_all_cores<T: Send>(jobs: Vec<T>, work: impl Fn(T) -> Result + Sync) -> Result {
    let queue = Mutex::new(jobs.into_iter());
    let next = || queue.lock().ok()?.next();
    let worker = || {
        let outcome = std::iter::from_fn(next).try_for_each(&work);
        while next().is_some() {}
        outcome
    };
    std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(worker)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().map_err(|_| "a thread failed")?)
    })
}

/// A compiled file: its unit, and its path in the build.
type Object<'a> = (&'a Unit, String);

/// The directory of a build. Every path that the toolchain is given is relative to it, so none of the host's ends up
/// in a module.
struct Work<'a> {
    dir: &'a Path,
    staging: &'a Staging,
}

impl Work<'_> {
    fn sandbox(&self, access: Access) -> Builder {
        Sandbox::builder().mount_dir("/build", self.dir, access).cwd("/build")
    }

    fn unpack(&self, archives: Vec<(&Source, Vec<u8>)>) -> Result {
        for (path, deflated) in OURS {
            let path = self.dir.join("ours").join(path);
            self.staging.make_dir(path.parent().unwrap_or(self.dir))?;
            fs::write(path, inflate(deflated)?)?;
        }
        let progress = Progress::new("unpacked", archives.len() as u64);
        on_all_cores(archives, |(source, bytes)| {
            let Source { title, dir, unpack, .. } = source;
            let sandbox = self.sandbox(Access::ReadWrite).file("/archive", bytes);
            run_script(sandbox, &format!("mkdir {dir}; cd {dir}\n{unpack}"))
                .map_err(|error| format!("unpacking {title}: {error}"))?;
            progress.add(1);
            Ok(())
        })
    }

    fn expand(&self, words: &[&str]) -> Result<Vec<String>> {
        let script = format!("shopt -s extglob failglob\nprintf '%s\\n' {}", words.join(" "));
        Ok(run_script(self.sandbox(Access::ReadOnly), &script)?.lines().map(String::from).collect())
    }

    /// The toolchain, with none of the variables by which a user configures a compiler.
    fn zig(&self, arguments: &[String]) -> Command {
        let mut command = Command::new(self.dir.join("zig/zig"));
        command.args(arguments).current_dir(self.dir).env_clear().env("SOURCE_DATE_EPOCH", BUILD_TIME);
        command
    }

    fn compile<'a>(&self, units: &[&'a Unit]) -> Result<Vec<Object<'a>>> {
        /// Starting the compiler and reading headers takes about as long as compiling this many bytes.
        const OVERHEAD: u64 = 4096;
        self.staging.make_dir(self.dir.join("objects"))?;
        let (mut objects, mut jobs) = (Vec::new(), Vec::new());
        for &unit in units {
            let flags = self.expand(unit.flags)?;
            for file in self.expand(&[unit.files])? {
                let (mut command, object) = (self.zig(&flags), format!("objects/{}.o", objects.len()));
                if file.ends_with(".zig") {
                    command.arg(&file).arg(format!("-femit-bin={object}"));
                } else {
                    command.args(["-c", &file, "-o", &object]);
                }
                let size = self.dir.join(&file).metadata().map_err(super::about(file.as_ref()))?.len();
                jobs.push((size.min(1 << 20) + OVERHEAD, file, command));
                objects.push((unit, object));
            }
        }
        // The largest go first, so that no core is left with one at the end.
        jobs.sort_by_key(|job| Reverse(job.0));
        say(format_args!("  compiling {} files", jobs.len()));
        let progress = Progress::new("compiled", jobs.iter().map(|job| job.0).sum());
        on_all_cores(jobs, |(weight, file, mut command)| {
            run_program(&mut command).map_err(|error| format!("compiling {file}: {error}"))?;
            progress.add(weight);
            Ok(())
        })?;
        Ok(objects)
    }

    fn link(&self, runtime: &Runtime, objects: &[Object], place: &Path) -> Result {
        let of = |units: &'static [Unit]| {
            units.iter().flat_map(|unit| objects.iter().filter(move |it| it.0 == unit).map(|it| &it.1))
        };
        say(format_args!("  linking {}", runtime.name));
        let mut command = self.zig(&self.expand(&[LINK, runtime.link])?);
        command.args(of(runtime.units)).args(of(&LAYER));
        command.arg("--start-lib").args(of(&LIBRARIES)).args(["--end-lib", "-o", "main.wasm"]);
        run_program(&mut command).map_err(|error| format!("linking {}: {error}", runtime.name))?;
        Ok(fs::rename(self.dir.join("main.wasm"), place.join("main.wasm"))?)
    }

    /// Adds the licences, and what the recipe's last step makes.
    fn finish(&self, runtime: &Runtime, place: &Path) -> Result {
        let licences = self.staging.make_dir(place.join("licences"))?;
        for source in runtime.sources.iter().chain([&ZIG]) {
            fs::copy(self.dir.join(source.dir).join("LICENSE"), licences.join(source.dir))?;
        }
        if runtime.finish.is_empty() {
            return Ok(());
        }
        say(format_args!("  compiling {} for this machine, and then its library", runtime.name));
        // A script cannot write in the directory of its own runtime, so the results are moved there afterwards.
        let out = self.staging.make_dir(self.dir.join("out").join(runtime.name))?;
        let sandbox = (self.sandbox(Access::ReadOnly).wasi(cached().runtimes(&self.staging.new)))
            .mount_dir(LIBRARY, self.staging.make_dir(out.join("lib"))?, Access::ReadWrite)
            .mount_dir("/out", &out, Access::ReadWrite);
        run_script(sandbox, runtime.finish)
            .map_err(|error| format!("finishing {}: {error}", runtime.name))?;
        for entry in fs::read_dir(out)? {
            let entry = entry?;
            fs::rename(entry.path(), place.join(entry.file_name()))?;
        }
        Ok(())
    }
}
