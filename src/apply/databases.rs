//! SQLite databases during an apply. A database is a set of files that make sense only together, and a program that has
//! it open keeps using the files that it opened, even after they are replaced.

use std::io;

use hermitsh_vfs::{Contents, DATABASE_MAGIC, Data, HostDatabase};

use super::about;
use super::host::{Host, Source, is_absent};
use super::select::Items;
use super::transaction::Failure;
use crate::{Kind, Stat};

/// The suffixes of a database's files. The empty one is the database itself.
const SUFFIXES: [&[u8]; 4] = [b"-wal", b"-shm", b"-journal", b""];

/// SQLite's smallest page size. A database's length is a multiple of it.
const PAGE: u64 = 512;

/// The most databases that an apply locks, since each takes an open file. Any others are only checked during planning.
const MOST_LOCKED: usize = 128;

/// The path of the database that `at` would belong to: `at` without a `-wal`, `-shm` or `-journal` suffix.
pub fn database_of(at: &[u8]) -> &[u8] {
    SUFFIXES.iter().find_map(|suffix| at.strip_suffix(*suffix)).unwrap_or(at)
}

pub fn is_database(data: &Data) -> bool {
    let mut start = Vec::new();
    data.read(0, DATABASE_MAGIC.len(), &mut start).is_ok() && start == DATABASE_MAGIC
}

/// The paths of all the files of a database that the sandbox has changed, given any one of them.
///
/// They must be applied together: the log may have been removed because its commits are now in the database.
pub fn companions(items: &Items, at: &[u8]) -> Vec<Vec<u8>> {
    let name = database_of(at);
    let is_one = items.get(name).is_some_and(|item| {
        matches!(item.node.as_ref().map(|node| &node.contents), Some(Contents::Bytes(data)) if is_database(data))
            || item.base.as_ref().and_then(|base| base.contents.as_ref()).is_some_and(is_database)
    });
    let all = SUFFIXES.iter().map(|suffix| [name, suffix].concat());
    all.filter(|at| is_one && items.contains_key(at)).collect()
}

/// Opens the host's file if it is a database.
pub fn open(host: &Host, at: &[u8]) -> io::Result<Option<HostDatabase>> {
    let is_pages = |stat: Stat| stat.kind == Kind::File && stat.size > 0 && stat.size.is_multiple_of(PAGE);
    if !host.stat(at)?.is_some_and(is_pages) {
        return Ok(None);
    }
    let database = match HostDatabase::open(host.root.clone(), at) {
        Err(error) if is_absent(&error) || error.kind() == io::ErrorKind::PermissionDenied => None,
        other => other.map_err(about(at))?,
    };
    let mut start = Vec::new();
    database.as_ref().map(|it| it.file().read(0, DATABASE_MAGIC.len(), &mut start)).transpose()?;
    Ok(database.filter(|_| start == DATABASE_MAGIC))
}

/// Whether another program has the database open. If locks cannot be queried, SQLite is assumed to hold none.
pub fn is_live(database: &HostDatabase) -> bool {
    database.is_in_use().unwrap_or(false) || database.is_open_elsewhere()
}

/// The log and the journal that the host has beside a path, if they have pages that SQLite would read.
pub fn pending_files(host: &Host, at: &[u8]) -> Result<Vec<Vec<u8>>, Failure> {
    let mut found = Vec::new();
    for suffix in [&b"-wal"[..], b"-journal"] {
        let beside = [at, suffix].concat();
        let Some(contents @ Source::Host { .. }) = host.contents(&beside).ok().flatten() else { continue };
        // A journal is done with once its header has been zeroed.
        if contents.first_byte()?.is_some_and(|byte| byte != 0) {
            found.push(beside);
        }
    }
    Ok(found)
}

/// Locks on the host's databases that an apply is changing, so that no program begins a transaction in them.
pub struct Locked<'a>(Vec<(&'a [u8], HostDatabase)>);

impl<'a> Locked<'a> {
    pub fn take(host: &Host, paths: &'a [Vec<u8>]) -> Result<Self, Failure> {
        let mut locked = Vec::new();
        for at in paths.iter().take(MOST_LOCKED) {
            let mut database = open(host, at)?.ok_or_else(|| Failure::Raced(at.clone()))?;
            // Skip the lock for a hard-linked file, which opening for writing would replace. Ignore an error too: a
            // file that cannot be opened for writing has no writer.
            if database.file().as_opened().links == 1
                && matches!(
                    database.reserve().and_then(|has_it| Ok(has_it && database.exclude()?)),
                    Ok(false)
                )
            {
                return Err(Failure::Raced(at.clone()));
            }
            locked.push((&at[..], database));
        }
        Ok(Self(locked))
    }

    /// Fails if a program has opened one of the databases meanwhile. It would go on to use the replaced file.
    pub fn check(&self) -> Result<(), Failure> {
        let live = self.0.iter().find(|(_, database)| is_live(database));
        live.map_or(Ok(()), |(at, _)| Err(Failure::Raced(at.to_vec())))
    }
}
