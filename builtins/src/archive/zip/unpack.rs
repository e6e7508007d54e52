//! `unzip`: list, test, print and extract members.

use bstr::ByteSlice;
use hermitsh_kernel::{
    Args, Contents, Descriptor, Errno, Error, Metadata, OpenOptions, Opt, Process, Result, Spec, Status,
    Stop, path,
};
use rawzip::CompressionMethod;

use super::entry::{Entry, Listing};
use super::{Filter, info, list, repeat_list_options, visible};
use crate::archive::codec::Fault;
use crate::archive::target::{self, Target};

pub const SPEC: Spec = Spec::new("unzip", "list, test or extract the members of a zip archive")
    .operands("ARCHIVE [PATTERN]... [-x PATTERN...]")
    .options(&[
        Opt::flag("l", "", "list the members"),
        Opt::flag("v", "", "list them with methods and checksums"),
        Opt::flag("Z", "", "as the first option, be zipinfo"),
        Opt::flag("t", "", "test them"),
        Opt::flag("p", "", "print their data"),
        Opt::flag("c", "", "print their names and data"),
        Opt::value("d", "", "DIR", "extract into DIR"),
        Opt::value("x", "", "PATTERN", "leave out what matches the patterns that follow"),
        Opt::flag("C", "", "match patterns in either case"),
        Opt::flag("j", "", "extract without directories"),
        Opt::flag("o", "", "replace files without asking"),
        Opt::flag("n", "", "never replace files"),
        Opt::flag("u", "", "extract only what is missing or newer"),
        Opt::flag("f", "", "only replace files that are older"),
        Opt::flag("D", "", "do not restore the times of directories; twice, nor of files"),
        Opt::flag("q", "", "say less; twice, less still"),
        Opt::refused("a", "", "convert line endings afterwards with sed"),
        Opt::refused("P", "", ""),
        Opt::refused("L", "", ""),
        Opt::refused("z", "", "-l shows the comment"),
        Opt::refused(":", "", "nothing is extracted outside the target"),
    ])
    .version("UnZip 6.00")
    .statuses(10, 50)
    .rewrite(prepare_words);

/// After a leading `-Z` every word is zipinfo's, and so is passed on as an operand.
fn prepare_words(words: &mut Vec<Vec<u8>>) {
    let Some(letters) = words.first().and_then(|first| first.strip_prefix(b"-Z")) else {
        return repeat_list_options(words);
    };
    let rest = (!letters.is_empty()).then(|| [b"-", letters].concat());
    words.splice(..1, [b"-Z".to_vec(), b"--".to_vec()].into_iter().chain(rest));
}

pub const WARNING: u8 = 1;
const DAMAGED: u8 = 2;
pub const NO_ARCHIVE: u8 = 9;
pub const NO_MATCH: u8 = 11;
const CANNOT_WRITE: u8 = 50;
/// The longest target of a symbolic link.
const PATH_MAX: usize = 4096;

struct Unzip {
    args: Args,
    name: String,
    quiet: usize,
    /// Whether to replace files, once that need not be asked.
    replaces: Option<bool>,
    has_warned_of_backslashes: bool,
    status: u8,
}

pub async fn find_archive(p: &mut Process, given: &[u8]) -> Option<(String, Contents)> {
    for suffix in ["", ".zip", ".ZIP"] {
        let name = [given, suffix.as_bytes()].concat();
        if name != b"-"
            && let Ok(contents) = p.read_file(&name).await
        {
            return Some((name.to_str_lossy().into(), contents));
        }
    }
    None
}

/// Fails if `given`, which names no archive, is a pattern for several.
pub fn refuse_pattern(given: &[u8]) -> Result<()> {
    match given.find_byteset(b"*?[") {
        Some(_) => Err(Error::unsupported("a pattern for the archive").with_hint("run it in a for loop")),
        None => Ok(()),
    }
}

/// What is said of a file that is no archive. The last lines have a program's name and the file's, if they are given.
pub fn no_directory(names: Option<(&str, &str)>) -> String {
    let last = names.map(|(program, name)| {
        let indent = " ".repeat(program.len());
        format!(
            "{program}:  cannot find zipfile directory in one of {name} or\n\
            {indent}   {name}.zip, and cannot find {name}.ZIP, period.\n"
        )
    });
    format!(
        "  End-of-central-directory signature not found.  Either this file is not\n  \
        a zipfile, or it constitutes one disk of a multi-part archive.  In the\n  \
        latter case the central directory and zipfile comment will be found on\n  \
        the last disk(s) of this archive.\n{}",
        last.unwrap_or_default()
    )
}

pub async fn run(p: &mut Process, mut args: Args) -> Result<Status> {
    if args.has("Z") && args.options.len() == 1 {
        return info::SPEC.dispatch(p, args.operands, |p, args| Box::pin(info::run(p, args))).await;
    } else if args.has("Z") {
        return Err(Error::usage("-Z must be the first option"));
    }
    args.take_defaults(p, "UNZIP")?;
    let given = args.operands.first().ok_or_else(|| Error::usage("missing archive"))?;
    let quiet = args.count("q") + 2 * usize::from(args.has("p"));
    let Some((name, bytes)) = find_archive(p, given).await else {
        refuse_pattern(given)?;
        if !args.has("p") {
            p.warn(format!(" cannot find or open {0}, {0}.zip or {0}.ZIP.", given.as_bstr())).await;
        }
        return Ok(Status(NO_ARCHIVE));
    };
    let mut filter = Filter::for_reading(p, &args)?;
    let replaces = if args.has("n") { Some(false) } else { args.has("o").then_some(true) };
    let mut unzip = Unzip { args, name, quiet, replaces, has_warned_of_backslashes: false, status: 0 };
    unzip.note(p, format!("Archive:  {}\n", unzip.name)).await?;
    let Some(listing) = Listing::read(p, &bytes).await? else { return Ok(unzip.reject(p).await) };
    if listing.entries.is_empty() {
        p.write_stderr(format!("warning [{}]:  zipfile is empty\n", unzip.name).as_bytes()).await;
        return Ok(Status(WARNING));
    } else if !listing.comment.is_empty() {
        let comment = listing.comment.replace("\r", "");
        unzip.note(p, format!("{}\n", comment.strip_suffix(b"\n").unwrap_or(&comment).as_bstr())).await?;
    }
    if let Some(warning) = listing.prefix_warning(&unzip.name) {
        unzip.complain(p, 0, warning).await?;
    }
    let mut chosen = Vec::new();
    for entry in &listing.entries {
        chosen.extend(filter.admits(p, &entry.name)?.then_some(entry));
        p.tick().await;
    }
    unzip.act(p, &chosen, &filter).await?;
    if listing.prefix > 0 {
        unzip.status = unzip.status.max(WARNING);
    }
    Ok(Status(if chosen.is_empty() { unzip.status.max(NO_MATCH) } else { unzip.status }))
}

impl Unzip {
    async fn note(&self, p: &mut Process, text: impl AsRef<[u8]>) -> Result<()> {
        if self.quiet == 0 { p.write(text.as_ref()).await } else { Ok(()) }
    }

    /// A test's report is all on standard output.
    async fn complain(&mut self, p: &mut Process, status: u8, text: String) -> Result<()> {
        self.status = self.status.max(status);
        if self.args.has("t") {
            return p.write(text.as_bytes()).await;
        }
        p.write_stderr(text.as_bytes()).await;
        Ok(())
    }

    async fn reject(&mut self, p: &mut Process) -> Status {
        let name = &self.name;
        let mut text = if self.quiet > 0 { format!("[{name}]\n") } else { String::new() };
        text += &no_directory(Some(("unzip", &name[..])).filter(|_| !self.args.has("p")));
        let _ = self.complain(p, NO_ARCHIVE, text).await;
        Status(NO_ARCHIVE)
    }

    async fn act(&mut self, p: &mut Process, entries: &[&Entry<'_>], filter: &Filter) -> Result<()> {
        let prints = self.args.has("p") || self.args.has("c");
        if self.args.has("t") || prints {
            for entry in entries {
                if prints { self.print(p, entry).await? } else { self.test(p, entry).await? }
            }
        } else if self.args.has("l") || self.args.has("v") {
            return list::table(p, entries, self.args.has("v") || self.args.count("l") > 1, self.quiet < 2)
                .await;
        } else {
            self.extract_all(p, entries).await?;
        }
        for pattern in filter.included.unmatched() {
            self.complain(p, NO_MATCH, format!("caution: filename not matched:  {}\n", pattern.as_bstr()))
                .await?;
        }
        for pattern in filter.excluded.unmatched() {
            self.complain(p, 0, format!("caution: excluded filename not matched:  {}\n", pattern.as_bstr()))
                .await?;
        }
        if !self.args.has("t") || self.quiet > 1 {
            return Ok(());
        }
        let (name, count) = (&self.name, entries.len());
        let verdict = match (self.status, filter.included.0.len() + filter.excluded.0.len()) {
            (1.., _) => format!("At least one error was detected in {name}.\n"),
            _ if count == 0 => format!("Caution:  zero files tested in {name}.\n"),
            (_, 0) => format!("No errors detected in compressed data of {name}.\n"),
            _ => format!(
                "No errors detected in {name} for the {count} file{} tested.\n",
                if count == 1 { "" } else { "s" }
            ),
        };
        p.write(verdict.as_bytes()).await
    }

    /// Expands a member, into `output` if there is one, and says whether it is sound.
    async fn expand(
        &mut self,
        p: &mut Process,
        entry: &Entry<'_>,
        shown: &[u8],
        output: Option<&Descriptor>,
    ) -> Result<bool> {
        let mut data = entry.data(p)?;
        let problem = loop {
            match (data.next(p).await, output) {
                (Ok([]), _) => return Ok(true),
                (Ok(bytes), Some(output)) => {
                    output.write(p, bytes).await.map_err(|errno| Error::about(&entry.name, errno))?
                }
                (Ok(_), None) => {}
                (Err(Fault::Stop), _) => return Err(Stop.into()),
                (Err(Fault::Checksum), _) => {
                    break format!(" bad CRC {:08x}  (should be {:08x})\n", data.crc.sum(), entry.crc);
                }
                (Err(_), _) => break "\n  error:  invalid compressed data to inflate\n".into(),
            }
        };
        let name = if self.quiet > 0 { line("", shown, " ").to_str_lossy().into() } else { String::new() };
        self.complain(p, DAMAGED, name + &problem).await.map(|()| false)
    }

    async fn test(&mut self, p: &mut Process, entry: &Entry<'_>) -> Result<()> {
        self.note(p, line("    testing: ", &entry.name, "  ")).await?;
        if self.expand(p, entry, &entry.name, None).await? { self.note(p, " OK\n").await } else { Ok(()) }
    }

    async fn print(&mut self, p: &mut Process, entry: &Entry<'_>) -> Result<()> {
        self.note(p, line(verb(entry), &entry.name, "  \n")).await?;
        p.flush().await?;
        self.expand(p, entry, &entry.name, Some(&p.fd(1)?.clone())).await?;
        self.note(p, "\n").await
    }

    async fn extract_all(&mut self, p: &mut Process, entries: &[&Entry<'_>]) -> Result<()> {
        let directory = self.args.value("d").unwrap_or_default().to_vec();
        // This is known before any file makes room for a member.
        entries.iter().try_for_each(|entry| entry.check_readable())?;
        if entries.is_empty() {
            return Ok(());
        } else if !directory.is_empty()
            && let Err(errno) = make_directory(p, &directory).await
        {
            let text = format!(
                "checkdir:  cannot create extraction directory: {}\n           {errno}\n",
                directory.as_bstr()
            );
            return self.complain(p, DAMAGED, text).await;
        }
        let target = Target::new(p, &directory).await?;
        // Links are made last, and directories are given their modes and times after that.
        let (mut links, mut directories, mut charge) = (Vec::new(), Vec::new(), p.meter().charge());
        for &entry in entries {
            let Some(name) = self.safe_name(p, entry).await? else { continue };
            let Some(path) = self.make_room(p, &target, entry, &name).await? else { continue };
            charge.grow(if entry.is_dir() {
                64 + name.len()
            } else {
                usize::from(entry.is_symlink()) * 2 * PATH_MAX
            })?;
            if entry.is_symlink() {
                let link = read_link(p, entry).await?;
                self.note(p, [line("    linking: ", &path, "  -> "), visible(&link), b" \n".into()].concat())
                    .await?;
                links.push((name, path, link));
            } else if !entry.is_dir() {
                self.extract(p, entry, &path).await?;
            } else if p.fs().mkdir(&path, 0o777).await.is_ok() {
                self.note(p, [b"   creating: ", &path[..], b"/\n"].concat()).await?;
                directories.push((name, entry));
            }
        }
        if !links.is_empty() {
            self.note(p, "finishing deferred symbolic links:\n").await?;
        }
        for (name, path, link) in links {
            self.note(p, [line("  ", &path, " -> "), visible(&link), b"\n".into()].concat()).await?;
            if let Err(errno) = async { p.fs().symlink(&link, &target.find(p, &name).await?).await }.await {
                self.cannot_create(p, &path, errno).await?;
            }
        }
        for (name, entry) in directories.iter().rev() {
            target
                .settle(p, name, entry.mode & 0o777, Some(entry.modified).filter(|_| !self.args.has("D")))
                .await?;
        }
        Ok(())
    }

    /// The name without what would lead out of the target, unless nothing is to be extracted.
    async fn safe_name(&mut self, p: &mut Process, entry: &Entry<'_>) -> Result<Option<Vec<u8>>> {
        if entry.uses_backslashes && !std::mem::replace(&mut self.has_warned_of_backslashes, true) {
            let text = format!("warning:  {} appears to use backslashes as path separators\n", self.name);
            self.complain(p, WARNING, text).await?;
        }
        let mut name = entry.path();
        name.retain(|byte| !byte.is_ascii_control());
        // VMS's version number, as in `notes.txt;1`.
        if let Some((stem, version)) = name.rsplit_once_str(";")
            && version.iter().all(u8::is_ascii_digit)
        {
            name.truncate(stem.len());
        }
        let shown = name.as_bstr();
        let components: Vec<_> = path::components(&name).filter(|&component| component != b"..").collect();
        if self.args.has("j") {
            return Ok(components.last().filter(|_| !entry.is_dir()).map(|last| last.to_vec()));
        }
        if name.starts_with(b"/") {
            self.complain(p, WARNING, format!("warning:  stripped absolute path spec from {shown}\n"))
                .await?;
        }
        if target::climbs(&name) && self.quiet == 0 {
            self.status = self.status.max(WARNING);
            self.note(p, format!("warning:  skipped \"../\" path component(s) in {shown}\n")).await?;
        }
        Ok(Some(components.join(&b'/')).filter(|name| !name.is_empty()))
    }

    async fn cannot_create(&mut self, p: &mut Process, path: &[u8], errno: Errno) -> Result<()> {
        self.complain(p, CANNOT_WRITE, format!("error:  cannot create {}\n        {errno}\n", path.as_bstr()))
            .await
    }

    /// Clears the member's path and gives it, unless what is there is to stay.
    async fn make_room(
        &mut self,
        p: &mut Process,
        target: &Target,
        entry: &Entry<'_>,
        name: &[u8],
    ) -> Result<Option<Vec<u8>>> {
        let reached =
            if self.args.has("f") { target.find(p, name).await } else { target.reach(p, name).await };
        let path = match reached {
            Ok(path) => path,
            Err(Errno::ENOENT) if self.args.has("f") => return Ok(None),
            Err(errno) => return self.cannot_create(p, name, errno).await.map(|()| None),
        };
        let Ok(old) = p.lstat(&path).await else { return Ok(Some(path).filter(|_| !self.args.has("f"))) };
        if entry.is_dir() || !self.may_replace(p, entry, &path, &old).await? {
            return Ok(None);
        }
        match target::remove(p, &path, &old).await {
            Ok(()) => Ok(Some(path)),
            Err(errno) => self.cannot_create(p, &path, errno).await.map(|()| None),
        }
    }

    async fn may_replace(
        &mut self,
        p: &mut Process,
        entry: &Entry<'_>,
        path: &[u8],
        old: &Metadata,
    ) -> Result<bool> {
        if (self.args.has("u") || self.args.has("f")) && old.modified.seconds >= entry.modified.seconds {
            return Ok(false);
        }
        while self.replaces.is_none() {
            self.complain(
                p,
                0,
                format!("replace {}? [y]es, [n]o, [A]ll, [N]one, [r]ename: ", path.as_bstr()),
            )
            .await?;
            let mut input = p.stdin()?;
            input.stop_at(b'\n');
            match input.next_line(p).await?.unwrap_or_default() {
                [b'y' | b'Y', ..] => return Ok(true),
                [b'n', ..] => return Ok(false),
                [answer @ (b'A' | b'N'), ..] => self.replaces = Some(*answer == b'A'),
                [b'r' | b'R', ..] => return Err(Error::unsupported("renaming at the prompt")),
                [] => {
                    self.replaces = Some(false);
                    self.complain(
                        p,
                        WARNING,
                        " NULL\n(EOF or read error, treating as \"[N]one\" ...)\n".into(),
                    )
                    .await?;
                }
                other => {
                    self.complain(
                        p,
                        0,
                        format!("error:  invalid response [{}]\n", other.trim_ascii().as_bstr()),
                    )
                    .await?
                }
            }
        }
        Ok(self.replaces == Some(true))
    }

    async fn extract(&mut self, p: &mut Process, entry: &Entry<'_>, path: &[u8]) -> Result<()> {
        let file = match p.open(path, OpenOptions::CREATE_NEW).await {
            Ok(file) => file,
            Err(errno) => return self.cannot_create(p, path, errno).await,
        };
        self.note(p, line(verb(entry), path, "  ")).await?;
        if self.expand(p, entry, path, Some(&file)).await? {
            self.note(p, "\n").await?;
        }
        p.fs().chmod(path, entry.mode & 0o777).await?;
        Ok(p.fs()
            .set_times(path, None, Some(entry.modified).filter(|_| self.args.count("D") < 2), false)
            .await?)
    }
}

/// A name in its column, between two texts.
fn line(before: &str, name: &[u8], after: &str) -> Vec<u8> {
    let mut name = visible(name);
    name.resize(name.len().max(22), b' ');
    [before.as_bytes(), &name, after.as_bytes()].concat()
}

fn verb(entry: &Entry) -> &'static str {
    match entry.method {
        CompressionMethod::STORE => " extracting: ",
        CompressionMethod::BZIP2 => " bunzipping: ",
        _ => "  inflating: ",
    }
}

async fn make_directory(p: &Process, directory: &[u8]) -> Result<(), Errno> {
    if p.stat(directory).await.is_ok_and(|found| found.is_dir()) {
        Ok(())
    } else {
        p.fs().mkdir(directory, 0o777).await
    }
}

async fn read_link(p: &mut Process, entry: &Entry<'_>) -> Result<Vec<u8>> {
    let (mut data, mut link) = (entry.data(p)?, Vec::new());
    loop {
        match data.next(p).await {
            Ok([]) => return Ok(link),
            Ok(bytes) if link.len() + bytes.len() <= PATH_MAX => link.extend_from_slice(bytes),
            _ => return Err(Error::about(&entry.name, "invalid symbolic link").with_status(DAMAGED)),
        }
    }
}
