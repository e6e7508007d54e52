//! Finished archives, with which a team builds once.
//!
//! One is a gzipped tar file of directories as they are installed. They hold WebAssembly and data, which are the same
//! for every host, and no native code.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use hermitsh::Wasi;
use tar::EntryType;

use super::recipes::RUNTIMES;
use super::staging::{Staging, write_whole};
use super::{Result, about, files_under};

/// The most that an archive may unpack to.
const LARGEST: u64 = 2 << 30;

/// Writes the directories of `dir` that have these names.
pub fn write(file: &Path, dir: &Path, names: &[&str]) -> Result {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    archive.mode(tar::HeaderMode::Deterministic);
    archive.sparse(false);
    for name in names {
        for path in files_under(&dir.join(name))? {
            archive.append_path_with_name(&path, path.strip_prefix(dir)?).map_err(about(&path))?;
        }
    }
    write_whole(file, &archive.into_inner()?.finish()?)
}

/// Unpacks an archive in `staging.new`. It may hold only plain files and directories, in the places that we install.
pub fn unpack(file: &Path, staging: &Staging) -> Result {
    let mut archive = tar::Archive::new(GzDecoder::new(File::open(file)?).take(LARGEST));
    let names = RUNTIMES.map(|runtime| runtime.name);
    let mut is_empty = true;
    for entry in archive.entries()? {
        let mut entry = entry?;
        let (path, kind) = (entry.path()?.into_owned(), entry.header().entry_type());
        let is_ours = names.iter().chain([&Wasi::PACKAGES]).any(|name| path.starts_with(name))
            && path.components().all(|part| matches!(part, Component::Normal(_)));
        let place = staging.new.join(&path);
        match (kind, place.parent()) {
            (EntryType::Directory, _) if is_ours => drop(staging.make_dir(&place)?),
            (EntryType::Regular, Some(parent)) if is_ours && parent != staging.new => {
                staging.make_dir(parent)?;
                let mode = if entry.header().mode()? & 0o100 == 0 { 0o644 } else { 0o755 };
                let file = OpenOptions::new().write(true).create_new(true).mode(mode).open(&place);
                io::copy(&mut entry, &mut file.map_err(about(&path))?)?;
            }
            _ => return Err(format!("it holds {path:?}, which is no file of a runtime").into()),
        }
        is_empty = false;
    }
    // Gzip's checksum is at the very end, and is checked only when that is read.
    let mut rest = archive.into_inner();
    io::copy(&mut rest, &mut io::sink())?;
    match (rest.limit(), is_empty) {
        (0, _) => Err("it unpacks to more than 2 GiB".into()),
        (_, true) => Err("it is empty".into()),
        _ => Ok(()),
    }
}

/// Fails unless the unpacked runtime at `place` is the one that this hermitsh would build.
pub fn check_recipe(place: &Path, wanted: &str) -> Result {
    let found = fs::read(place.join("recipe")).unwrap_or_default();
    if found == wanted.as_bytes() && place.join(Wasi::EDITION).is_file() {
        return Ok(());
    }
    Err(format!(
        "it was not made by this version of hermitsh, whose recipe is {wanted}; make it again with --to"
    )
    .into())
}
