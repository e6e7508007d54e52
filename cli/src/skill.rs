//! `hermitsh skill`: a guide for agents, in the Agent Skills format.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::Failure;

/// Where agents look for a project's skills.
const PLACES: [&str; 2] = [".agents/skills", ".claude/skills"];
/// An existing guide is replaced only if it has this line.
const MARK: &str = "Written by `hermitsh skill`";

pub fn guide() -> String {
    include_str!("skill.md").replace("{VERSION}", env!("CARGO_PKG_VERSION"))
}

/// Writes the guide under `dir`, or in the usual places, and gives the files' paths.
pub fn install(dir: Option<&Path>) -> Result<Vec<PathBuf>, Failure> {
    let dirs = dir.map_or(PLACES.map(Path::new).to_vec(), |dir| vec![dir]);
    let files: Vec<_> = dirs.iter().map(|dir| dir.join("hermitsh/SKILL.md")).collect();
    let failed = |file: &Path, error: io::Error| Failure::io(format!("{}: {error}", file.display()));
    for file in &files {
        match fs::read(file) {
            Ok(old) if !String::from_utf8_lossy(&old).contains(MARK) => {
                return Err(format!("{} is not hermitsh's own; nothing was written", file.display()).into());
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(failed(file, error)),
            _ => {}
        }
    }
    for file in &files {
        let written =
            file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(file, guide()));
        written.map_err(|error| failed(file, error))?;
    }
    Ok(files)
}
