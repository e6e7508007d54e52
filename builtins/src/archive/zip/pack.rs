//! `zip`: add, replace and delete members. The new archive takes the old one's place only when it is whole.

use std::collections::HashMap;

use bstr::ByteSlice;
use hermitsh_engines::glob;
use hermitsh_engines::time::TimeZone;
use hermitsh_kernel::{
    Args, Contents, Descriptor, Errno, Error, Metering, OpenOptions, Process, Result, Status, path,
};

use super::entry::{DIRECTORY, Entry, FILE, Listing, SYMLINK};
use super::gather::{Source, gather, relative};
use super::record::Record;
use super::write::ZipWriter;
use super::{Filter, Patterns};

const NOTHING_TO_DO: u8 = 12;
const STORED_SUFFIXES: [&str; 6] = [".Z", ".zip", ".zoo", ".arc", ".lzh", ".arj"];

/// A member of the new archive, or one that is left out of it.
enum Item<'a> {
    Keep(&'a Entry<'a>),
    Delete(&'a Entry<'a>),
    Replace(&'a Entry<'a>, &'a Source),
    Add(&'a Source),
}

struct Zip {
    args: Args,
    /// The archive as it was named, perhaps without its suffix.
    given: Vec<u8>,
    name: Vec<u8>,
    zone: TimeZone,
    status: u8,
}

pub async fn run(p: &mut Process, mut args: Args) -> Result<Status> {
    args.take_defaults(p, "ZIPOPT")?;
    if args.has("filesync") && ["update", "freshen", "delete"].iter().any(|key| args.has(key)) {
        return Err(Error::usage("can't use -d, -f, -u, -U, or -g with filesync -FS"));
    } else if args.operands.is_empty() {
        args.operands = vec![b"-".to_vec(); 2];
    }
    let given = args.operands.remove(0);
    let mut name = given.clone();
    if name != b"-" && !path::basename(&name).contains(&b'.') {
        name.extend(b".zip");
    }
    let mut charge = p.meter().charge();
    if args.has("names-stdin") {
        let names = p.read_file(b"-").await?;
        charge.set(names.len().saturating_add(32 * names.lines().count()))?;
        args.operands.splice(..0, names.lines().filter(|line| !line.is_empty()).map(<[u8]>::to_vec));
    }
    Zip { args, given, name, zone: p.time_zone(), status: 0 }.run(p).await
}

/// Whether a member has its file's size and time. A DOS time is rounded up to an even second.
fn is_current(entry: &Entry, Source { metadata, .. }: &Source) -> bool {
    matches!(entry.modified.seconds.saturating_sub(metadata.modified.seconds), 0 | 1)
        && (metadata.is_dir() || metadata.size == entry.size)
}

impl Zip {
    /// zip talks on standard output, unless the archive goes there.
    async fn say(&self, p: &mut Process, text: String) -> Result<()> {
        if self.name == b"-" {
            p.write_stderr(text.as_bytes()).await;
            return Ok(());
        }
        p.write(text.as_bytes()).await
    }

    async fn note(&self, p: &mut Process, text: String) -> Result<()> {
        if self.args.has("quiet") { Ok(()) } else { self.say(p, text + "\n").await }
    }

    async fn fail(&self, p: &mut Process, status: u8, problem: &str, detail: &[u8]) -> Result<Status> {
        self.say(p, format!("\nzip error: {problem} ({})\n", detail.as_bstr())).await?;
        Ok(Status(status))
    }

    async fn old_bytes(&self, p: &mut Process) -> Result<Option<Contents>, Errno> {
        if self.name == b"-" || p.stat(&self.name).await.is_err() {
            return Ok(None);
        }
        p.read_file(&self.name).await.map(Some)
    }

    /// The patterns of `-x` or `-i`, where `@FILE` stands for those on the lines of a file.
    async fn patterns(&self, p: &mut Process, option: &str) -> Result<Patterns> {
        let mut patterns = Patterns(Vec::new());
        for value in self.args.values(option).map(|value| value.strip_prefix(b"=").unwrap_or(value)) {
            let more = if let Some(name) = value.strip_prefix(b"@") {
                let list =
                    p.read_file(name).await.map_err(|errno| Error::about(name, errno).with_status(18))?;
                p.meter().admit(list.len().saturating_mul(128))?;
                Patterns::new(p, list.lines().filter(|line| !line.is_empty()).map(relative), false)?
            } else {
                Patterns::new(p, [relative(value)], false)?
            };
            patterns.0.extend(more.0);
        }
        Ok(patterns)
    }

    async fn run(mut self, p: &mut Process) -> Result<Status> {
        let bytes =
            self.old_bytes(p).await.map_err(|errno| Error::about(&self.name, errno).with_status(15))?;
        let listing = if let Some(bytes) = &bytes { Listing::read(p, bytes).await? } else { None };
        if bytes.is_some() && listing.is_none() {
            let warning = "\tzip warning: missing end signature--probably not a zip file (did you\n\
                \tzip warning: remember to use binary mode when you transferred it?)\n\
                \tzip warning: (if you are trying to read a damaged archive try -F)";
            self.note(p, warning.into()).await?;
            return self.fail(p, 3, "Zip file structure invalid", &self.name).await;
        }
        let changes_old = ["update", "freshen", "delete"].iter().any(|key| self.args.has(key));
        if listing.is_none() && changes_old {
            self.note(p, format!("\tzip warning: {} not found or empty", self.name.as_bstr())).await?;
        }
        let (old, comment) = listing.as_ref().map_or((&[][..], &[][..]), |old| (&old.entries, &old.comment));
        if old.iter().any(Entry::is_encrypted) {
            return Err(Error::unsupported("changing an encrypted archive"));
        }
        let mut filter = Filter {
            included: self.patterns(p, "include").await?,
            excluded: self.patterns(p, "exclude").await?,
        };
        if self.args.has("delete") {
            let items = self.plan_deletion(p, old, &mut filter).await?;
            return self.carry_out(p, &items, comment).await;
        }
        let takes_all = changes_old && self.args.operands.is_empty();
        let everything: Vec<_> = old.iter().filter(|_| takes_all).map(|entry| entry.name.clone()).collect();
        let paths = if takes_all { everything } else { self.paths(p, old).await? };
        let mut found = gather(p, &self.args, &paths, &mut filter).await?;
        for missing in found.missing.iter().filter(|_| !takes_all) {
            self.note(p, format!("\tzip warning: name not matched: {}", missing.as_bstr())).await?;
        }
        if let Ok(archive) = p.stat(&self.name).await {
            found.sources.retain(|source| !source.metadata.is_same_file(&archive));
        }
        match self.plan(old, &found.sources) {
            Ok(items)
                if self.args.has("filesync")
                    && !found.sources.is_empty()
                    && items.iter().all(|item| matches!(item, Item::Keep(_))) =>
            {
                self.note(p, "Archive is current".into()).await.map(|()| Status::SUCCESS)
            }
            Ok(items) => self.carry_out(p, &items, comment).await,
            Err(warning) => {
                self.note(p, warning).await?;
                self.fail(p, 16, "Invalid command arguments", b"cannot repeat names in zip file").await
            }
        }
    }

    /// The operands. One that names no file stands for the files of the members that it matches.
    async fn paths(&self, p: &mut Process, old: &[Entry<'_>]) -> Result<Vec<Vec<u8>>> {
        let (mut paths, mut charge) = (Vec::new(), p.meter().charge());
        for operand in &self.args.operands {
            let count = paths.len();
            if !old.is_empty() && glob::has_magic(operand, false) && p.lstat(operand).await.is_err() {
                let mut pattern = Patterns::new(p, [relative(operand)], false)?;
                for Entry { name, .. } in old {
                    if pattern.matches(p, name)? && p.lstat(name).await.is_ok() {
                        charge.grow(64 + name.len())?;
                        paths.push(name.clone());
                    }
                }
            }
            if paths.len() == count {
                paths.push(operand.clone());
            }
        }
        Ok(paths)
    }

    async fn plan_deletion<'a>(
        &self,
        p: &mut Process,
        old: &'a [Entry<'a>],
        filter: &mut Filter,
    ) -> Result<Vec<Item<'a>>> {
        let mut doomed = Patterns::new(p, self.args.operands.iter().map(|text| relative(text)), false)?;
        let mut items = Vec::new();
        for entry in old {
            let is_doomed = (doomed.spells(&entry.name) || doomed.matches(p, &entry.name)?)
                && filter.admits(p, &entry.name)?;
            items.push(if is_doomed { Item::Delete(entry) } else { Item::Keep(entry) });
            p.tick().await;
        }
        for pattern in doomed.unmatched() {
            self.note(p, format!("\tzip warning: name not matched: {}", pattern.as_bstr())).await?;
        }
        Ok(items)
    }

    /// Fails, with the warning, if two files would have one name.
    fn plan<'a>(&self, old: &'a [Entry<'a>], sources: &'a [Source]) -> Result<Vec<Item<'a>>, String> {
        let mut new: HashMap<&[u8], &Source> = HashMap::new();
        for source in sources {
            let first = *new.entry(&source.name).or_insert(source);
            if !first.metadata.is_same_file(&source.metadata) {
                let (first, second, name) =
                    (first.path.as_bstr(), source.path.as_bstr(), source.name.as_bstr());
                let (first, second, indent) = (first.min(second), first.max(second), " ".repeat(21));
                let advice = if self.args.has("junk-paths") {
                    format!("\n{indent}this may be a result of using -j")
                } else {
                    String::new()
                };
                return Err(format!(
                    "\tzip warning:   first full name: {first}\n{indent} second full name: {second}\n\
                    {indent}name in zip file repeated: {name}{advice}"
                ));
            }
        }
        let only_newer = self.args.has("update") || self.args.has("freshen");
        // With no files at all there is nothing to do, rather than everything to delete.
        let syncs = self.args.has("filesync") && !sources.is_empty();
        let revise = |entry: &'a Entry| match new.remove(&entry.name[..]) {
            None if syncs => Item::Delete(entry),
            Some(source) if syncs && is_current(entry, source) => Item::Keep(entry),
            Some(source) if !only_newer || source.metadata.modified.seconds > entry.modified.seconds => {
                Item::Replace(entry, source)
            }
            _ => Item::Keep(entry),
        };
        let mut items: Vec<_> = old.iter().map(revise).collect();
        if !self.args.has("freshen") {
            items.extend(sources.iter().filter_map(|source| new.remove(&source.name[..])).map(Item::Add));
        }
        Ok(items)
    }

    async fn carry_out(&mut self, p: &mut Process, items: &[Item<'_>], comment: &[u8]) -> Result<Status> {
        let has_changes = items.iter().any(|item| !matches!(item, Item::Keep(_)));
        if self.args.has("show-files") {
            return self.show(p, items, has_changes).await;
        } else if !has_changes && (items.is_empty() || !self.args.has("test")) {
            return self.nothing_to_do(p).await;
        } else if has_changes && self.name == b"-" {
            self.write(p, p.fd(1)?.clone(), items, comment).await?;
        } else if has_changes && let Err(errno) = self.replace(p, items, comment).await? {
            self.say(p, format!("zip I/O error: {errno}")).await?;
            return self.fail(p, 15, "Could not create output file", &self.name).await;
        }
        if self.args.has("test") && self.name != b"-" {
            let words = [&b"unzip"[..], b"-tqq", b"--", &self.name].map(<[u8]>::to_vec);
            let unzip = p.spawn(p.fork()?, words.into()).await?;
            if !p.wait(&unzip).await.status().is_success() {
                return self
                    .fail(p, 8, "Zip file invalid, could not spawn unzip, or wrong unzip", &self.name)
                    .await;
            }
            self.note(p, format!("test of {} OK", self.name.as_bstr())).await?;
        }
        if self.args.has("move") && self.status == 0 {
            self.remove_sources(p, items).await?;
        }
        Ok(Status(self.status))
    }

    async fn nothing_to_do(&self, p: &mut Process) -> Result<Status> {
        if self.args.has("update") || self.args.has("freshen") {
            return Ok(Status(NOTHING_TO_DO));
        }
        let mut detail = self.name.clone();
        if self.args.has("recurse-paths")
            && !self.args.has("exclude")
            && !self.args.has("include")
            && !self.args.operands.is_empty()
        {
            let flags = if self.args.has("quiet") { "-qr" } else { "-r" };
            let name = self.given.as_bstr();
            detail =
                format!("try: zip {flags} {name} . -i {}", self.args.operands.join(&b' ').as_bstr()).into();
        }
        self.fail(p, NOTHING_TO_DO, "Nothing to do!", &detail).await
    }

    async fn show(&self, p: &mut Process, items: &[Item<'_>], has_changes: bool) -> Result<Status> {
        let heading = match (has_changes, self.args.has("delete")) {
            (false, _) => "Archive contains:",
            (true, true) => "Would Delete:",
            (true, false) => "Would Add/Update:",
        };
        self.note(p, heading.into()).await?;
        let (mut count, mut total) = (0, 0u64);
        for item in items {
            let (name, size) = match item {
                Item::Keep(_) if has_changes => continue,
                Item::Keep(entry) | Item::Delete(entry) => (&entry.name, entry.size),
                Item::Replace(_, source) | Item::Add(source) => {
                    let size = p.fs().exact_size(&source.metadata).await?;
                    (&source.name, if source.metadata.is_dir() { 0 } else { size })
                }
            };
            (count, total) = (count + 1, total.saturating_add(size));
            self.note(p, format!("  {}", name.as_bstr())).await?;
        }
        self.say(p, format!("Total {count} entries ({total} bytes)\n")).await?;
        Ok(Status::SUCCESS)
    }

    async fn replace(
        &mut self,
        p: &mut Process,
        items: &[Item<'_>],
        comment: &[u8],
    ) -> Result<Result<(), Errno>> {
        let name = p.fs().canonicalize(&self.name).await.unwrap_or_else(|_| self.name.clone());
        let mut random = [0; 4];
        p.random(&mut random);
        let temporary =
            path::join(path::dirname(&name), format!("zi{:08x}", u32::from_le_bytes(random)).as_bytes());
        let mode = p.stat(&name).await.map_or(0o666, |old| old.mode & 0o777);
        let written = match p.open(&temporary, OpenOptions { mode, ..OpenOptions::CREATE_NEW }).await {
            Ok(file) => self.write(p, file, items, comment).await,
            Err(errno) => return Ok(Err(errno)),
        };
        let renamed = if written.is_ok() { p.fs().rename(&temporary, &name).await } else { Ok(()) };
        if written.is_err() || renamed.is_err() {
            let _ = p.fs().unlink(&temporary).await;
        }
        written.map(|()| renamed)
    }

    async fn write(
        &mut self,
        p: &mut Process,
        file: Descriptor,
        items: &[Item<'_>],
        comment: &[u8],
    ) -> Result<()> {
        let mut writer = ZipWriter::new(p, file, &self.name);
        for item in items {
            match item {
                Item::Keep(entry) => writer.copy(p, entry).await?,
                Item::Delete(entry) => self.note(p, format!("deleting: {}", entry.name.as_bstr())).await?,
                Item::Add(source) => drop(self.add(p, &mut writer, source, "  adding").await?),
                Item::Replace(entry, source) => {
                    let verb = if self.args.has("freshen") { "freshening" } else { "updating" };
                    if !self.add(p, &mut writer, source, verb).await? {
                        writer.copy(p, entry).await?;
                    }
                }
            }
        }
        if items.iter().all(|item| matches!(item, Item::Delete(_))) {
            self.note(p, "\tzip warning: zip file empty".into()).await?;
        }
        writer.finish(p, comment).await
    }

    fn level(&self, name: &[u8]) -> u32 {
        let level = |key: &str| if key == "store" { Some(0) } else { key.parse().ok() };
        let level = self.args.options.iter().rev().find_map(|given| level(given.key)).unwrap_or(6);
        if level < 9 && STORED_SUFFIXES.iter().any(|suffix| name.ends_with_str(suffix)) { 0 } else { level }
    }

    /// Says whether the file could be read.
    async fn add(
        &mut self,
        p: &mut Process,
        writer: &mut ZipWriter,
        source: &Source,
        verb: &str,
    ) -> Result<bool> {
        let Source { path, name, metadata } = source;
        let link = if metadata.is_symlink() { p.fs().read_link(path).await? } else { Vec::new() };
        let kind = if metadata.is_dir() {
            DIRECTORY
        } else if metadata.is_symlink() {
            SYMLINK
        } else {
            FILE
        };
        let mut record = Record::new(name, kind | metadata.mode & 0o7777, metadata.modified, &self.zone);
        if !self.args.has("strip-extra") {
            record.add_unix_time(metadata.modified);
        }
        let name = name.as_bstr();
        if kind == FILE {
            match p.open_input(path).await {
                Ok(input) => writer.add(p, &mut record, input, self.level(name)).await?,
                Err(errno) => {
                    self.status = 18;
                    let warning =
                        format!("zip warning: {errno}\n\tzip warning: could not open for reading: {name}");
                    return self.note(p, format!("{verb}: {name}\n{warning}")).await.map(|()| false);
                }
            }
        } else {
            writer.add_bytes(p, &mut record, &link, 0).await?;
        }
        let method = if record.is_stored() { "stored" } else { "deflated" };
        self.note(p, format!("{verb}: {name} ({method} {}%)", saving(record.size, record.packed)))
            .await
            .map(|()| true)
    }

    async fn remove_sources(&self, p: &mut Process, items: &[Item<'_>]) -> Result<()> {
        for item in items.iter().rev() {
            let (Item::Add(source) | Item::Replace(_, source)) = item else { continue };
            if source.metadata.is_dir() {
                // One that still holds something stays.
                let _ = p.fs().rmdir(&source.path).await;
            } else if source.path != b"-" && p.fs().unlink(&source.path).await.is_err() {
                self.note(p, format!("\tzip warning: error deleting {}", source.path.as_bstr())).await?;
            }
            p.tick().await;
        }
        Ok(())
    }
}

/// How much smaller `packed` is than `plain`, in percent.
fn saving(plain: u64, packed: u64) -> i64 {
    if plain == 0 { 0 } else { (100.0 * (plain as f64 - packed as f64) / plain as f64).round() as i64 }
}
