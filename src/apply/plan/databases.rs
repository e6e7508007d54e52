//! Keeping a plan from harming the host's [SQLite databases](crate::apply::databases).

use std::collections::BTreeMap;

use hermitsh_kernel::path;

use super::{Exclusion, Planner};
use crate::apply::databases::{database_of, is_database, is_live, open, pending_files};
use crate::apply::host::Source;
use crate::apply::parent;
use crate::apply::transaction::Failure;
use crate::{Kind, Side};

/// A path of the host whose file is made, replaced, moved or removed.
struct Touched {
    /// The edit that does it.
    edit: Vec<u8>,
    /// Whether the sandbox's database is put there.
    gets_database: bool,
}

impl Planner<'_> {
    fn touched(&self) -> Result<BTreeMap<Vec<u8>, Touched>, Failure> {
        let mut touched = BTreeMap::new();
        let mut add = |at: &[u8], edit: &[u8], gets_database: bool| {
            let entry = touched.entry(at.to_vec());
            entry.or_insert_with(|| Touched { edit: edit.to_vec(), gets_database }).gets_database |=
                gets_database;
        };
        for put in &self.puts {
            let old = put.old.as_ref().map(|(old, _)| old).filter(|_| put.is_moved);
            if let Some(old) = old {
                add(old, &put.path, false);
                if put.kind == Kind::Directory {
                    self.host.walk(old)?.iter().for_each(|inner| add(inner, &put.path, false));
                }
            }
            let is_written = old.is_some() || put.contents.is_some() || put.link_to.is_some();
            if let Some(Some(dir)) = self.places.get(parent(&put.path)).filter(|_| is_written) {
                let gets_database = match (&put.contents, old) {
                    (Some(Source::Data(data)), _) => is_database(data),
                    (None, Some(old)) => open(self.host, old)?.is_some(),
                    _ => false,
                };
                add(&path::join(dir, path::basename(&put.path)), &put.path, gets_database);
            }
        }
        for removal in &self.removals {
            add(&removal.path, &removal.path, false);
            removal.entries.iter().for_each(|(inner, _)| add(inner, inner, false));
        }
        Ok(touched)
    }

    /// Marks as a conflict each change to a database that is in use, or that would separate a database from its log.
    ///
    /// Returns the host's databases that the plan changes.
    pub(super) fn guard_databases(&mut self) -> Result<Vec<Vec<u8>>, Failure> {
        let (touched, mut databases) = (self.touched()?, Vec::new());
        for (at, Touched { edit, gets_database }) in &touched {
            let name = database_of(at);
            if name != at && touched.contains_key(name) {
                continue;
            }
            let database = open(self.host, name)?;
            if database.as_ref().is_some_and(is_live) {
                // Choosing the sandbox's side would not make it safe.
                if self.options.side_at(edit) == Some(Side::Theirs) {
                    self.exclude(edit, Exclusion::Dropped);
                } else {
                    let reason = "a program on the host has the database open, so stop that first";
                    self.conflicts.insert(edit.clone(), reason.into());
                }
                continue;
            }
            databases.extend(database.as_ref().map(|_| name.to_vec()));
            if name != at || database.is_none() && !gets_database {
                continue;
            }
            for stale in pending_files(self.host, at)?.iter().filter(|it| !touched.contains_key(*it)) {
                let reason =
                    "the host has a log or journal beside it, whose pages belong to the host's database";
                match self.conflict(edit, reason) {
                    Side::Theirs => self.exclude(edit, Exclusion::Dropped),
                    Side::Ours => {
                        self.remove(stale, true)?.into_iter().for_each(|why| self.exclude(edit, why))
                    }
                }
            }
        }
        Ok(databases)
    }
}
