//! The names and exclusions of a command line, under the options that affect only what follows them.

use bstr::ByteSlice;
use hermitsh_engines::glob::{self, Glob};
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Charge, Errno, Error, Given, Process, Result, Stop, path};

use super::options::Mode;
use super::{Job, cannot_open, cited, fatal};

const VERSION_CONTROL: &str = "CVS .cvsignore RCS SCCS .svn .git .gitignore .gitattributes .gitmodules \
    .arch-ids {arch} =RELEASE-ID =meta-update =update .bzr .bzrignore .bzrtags .hg .hgignore .hgtags _darcs";
const BACKUPS: &str = ".#* *~ #*#";

/// How later patterns match. What is unsaid differs between names and exclusions.
#[derive(Clone, Copy, Default)]
struct Matching {
    wildcards: Option<bool>,
    anchored: Option<bool>,
    ignore_case: bool,
    stops_at_slash: bool,
    no_recursion: bool,
}

struct Pattern {
    literal: Vec<u8>,
    glob: Option<Glob>,
    anchored: bool,
    matching: Matching,
}

impl Pattern {
    fn new(p: &Process, text: &[u8], matching: Matching, is_exclusion: bool) -> Result<Self, Stop> {
        let options = glob::Options {
            nocase: matching.ignore_case,
            pathname: matching.stops_at_slash,
            ..Default::default()
        };
        let is_glob = matching.wildcards.unwrap_or(is_exclusion) && glob::has_magic(text, false);
        let literal = path::trim_slashes(text);
        // `--exclude=dir/` matches nothing, since names are compared without their final slash.
        let literal = if is_exclusion { text } else { literal };
        let glob = is_glob.then(|| Glob::new(literal, options, p.meter())).transpose()?;
        Ok(Self {
            literal: literal.to_vec(),
            glob,
            anchored: matching.anchored.unwrap_or(!is_exclusion),
            matching,
        })
    }

    /// Whether it matches `name`, or a directory that `name` is in.
    fn matches(&self, p: &Process, name: &[u8]) -> Result<bool, Stop> {
        let name = path::trim_slashes(name);
        let slashes = || memchr::memchr_iter(b'/', name);
        for start in [0].into_iter().chain(slashes().map(|at| at + 1).take_while(|_| !self.anchored)) {
            let ends = slashes().filter(|&at| at >= start).take_while(|_| !self.matching.no_recursion);
            for part in ends.chain([name.len()]).map(|end| &name[start..end]) {
                hermitsh_kernel::Metering::spend(p.meter(), 1)?;
                let is_match = match &self.glob {
                    Some(glob) => glob.matches(part, p.meter())?,
                    None if self.matching.ignore_case => part.eq_ignore_ascii_case(&self.literal),
                    None => part == self.literal,
                };
                if is_match {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

/// Where `-C` has led.
#[derive(Clone, PartialEq)]
pub struct Directory {
    absolute: Vec<u8>,
    given: Vec<u8>,
}

impl Directory {
    pub async fn enter(&self, p: &mut Process) -> Result<()> {
        p.fs_mut().chdir(&self.absolute).await.map_err(|errno| cannot_open(&self.given, errno))
    }
}

pub struct Name {
    pub text: Vec<u8>,
    pub directory: Directory,
    /// How many exclusions came before it.
    pub exclusions: usize,
    pattern: Pattern,
    /// How many members it has matched, not counting those inside a directory that it names.
    found: u32,
}

impl Name {
    pub fn recurses(&self) -> bool {
        !self.pattern.matching.no_recursion
    }
}

pub struct Names {
    pub list: Vec<Name>,
    /// Whether there was a `-T`, even of an empty file.
    pub has_files_from: bool,
    /// Which of the members that have a name is wanted, if not all are.
    occurrence: Option<u32>,
    exclusions: Vec<Pattern>,
    directory: Directory,
    matching: Matching,
    null: bool,
    verbatim: bool,
    /// The positional options that no name has followed.
    idle: Vec<String>,
    charge: Charge,
}

impl Names {
    pub async fn gather(p: &mut Process, args: &Args, occurrence: Option<u32>) -> Result<Self> {
        let mut names = Self {
            list: Vec::new(),
            has_files_from: args.has("files-from"),
            occurrence,
            exclusions: Vec::new(),
            directory: Directory { absolute: p.fs().cwd()?, given: b".".to_vec() },
            matching: Matching::default(),
            null: false,
            verbatim: false,
            idle: Vec::new(),
            charge: p.meter().charge(),
        };
        let mut options = args.options.iter().peekable();
        for position in 0..=args.operands.len() {
            while let Some(given) = options.next_if(|given| given.position == position) {
                names.apply(p, given).await?;
            }
            if let Some(operand) = args.operands.get(position) {
                names.add(p, operand)?;
            }
        }
        Ok(names)
    }

    async fn apply(&mut self, p: &mut Process, given: &Given) -> Result<()> {
        let (value, is_on) = (given.bytes(), !given.key.starts_with("no-"));
        match given.key.strip_prefix("no-").unwrap_or(given.key) {
            "directory" => self.change_directory(value),
            "files-from" => return self.add_from(p, value).await,
            "add-file" => return Ok(self.add(p, value)?),
            "exclude" => self.exclude(p, [value])?,
            "exclude-vcs" => self.exclude(p, VERSION_CONTROL.split(' ').map(str::as_bytes))?,
            "exclude-backups" => self.exclude(p, BACKUPS.split(' ').map(str::as_bytes))?,
            "exclude-from" => {
                let lines = p
                    .read_file(value)
                    .await
                    .map_err(|errno| fatal(format_args!("{}: {errno}", cited(value))))?;
                self.exclude(p, lines.lines().map(<[u8]>::trim_ascii_end).filter(|line| !line.is_empty()))?;
            }
            "null" => self.null = true,
            "verbatim-files-from" => self.verbatim = true,
            "wildcards" => self.matching.wildcards = Some(is_on),
            "anchored" => self.matching.anchored = Some(is_on),
            "ignore-case" => self.matching.ignore_case = is_on,
            "wildcards-match-slash" => self.matching.stops_at_slash = !is_on,
            "recursion" => self.matching.no_recursion = !is_on,
            _ => return Ok(()),
        }
        let option = if given.key == "directory" { "-C".into() } else { format!("--{}", given.key) };
        let value = given.value.as_deref().map(|value| format!(" {}", quote::curly(value)));
        self.idle.push(option + &value.unwrap_or_default());
        Ok(())
    }

    fn change_directory(&mut self, to: &[u8]) {
        let from: &[u8] = if to.starts_with(b"/") { b"" } else { &self.directory.absolute };
        self.directory = Directory { absolute: path::join(from, to), given: to.to_vec() };
    }

    fn exclude<'a>(&mut self, p: &Process, patterns: impl IntoIterator<Item = &'a [u8]>) -> Result<(), Stop> {
        for text in patterns {
            self.charge.grow(size_of::<Pattern>() + 32 * text.len())?;
            self.exclusions.push(Pattern::new(p, text, self.matching, true)?);
        }
        Ok(())
    }

    fn add(&mut self, p: &Process, text: &[u8]) -> Result<(), Stop> {
        self.charge.grow(2 * (size_of::<Name>() + text.len() + self.directory.absolute.len()))?;
        let pattern = Pattern::new(p, text, self.matching, false)?;
        let (directory, exclusions) = (self.directory.clone(), self.exclusions.len());
        self.list.push(Name { text: text.to_vec(), directory, exclusions, pattern, found: 0 });
        self.idle.clear();
        Ok(())
    }

    async fn add_from(&mut self, p: &mut Process, file: &[u8]) -> Result<()> {
        let unreadable = |errno: Errno| fatal(format_args!("{}: Cannot stat: {errno}", cited(file)));
        let mut input = p.open_input(file).await.map_err(unreadable)?;
        let terminator = if self.null { 0 } else { b'\n' };
        while let Some(line) = input.next_record(p, terminator).await.map_err(unreadable)? {
            match line.strip_suffix(&[terminator]).unwrap_or(line) {
                [] => {}
                name if self.null || self.verbatim => self.add(p, name)?,
                [b'-', b'C', directory @ ..] if !directory.is_empty() => {
                    self.change_directory(directory.trim_ascii_start())
                }
                option @ [b'-', _, ..] => {
                    let refusal = Error::unsupported(format_args!("'{}' in a -T file", option.as_bstr()));
                    return Err(refusal.with_hint("--verbatim-files-from takes it as a name"));
                }
                names => names
                    .split_str("\0")
                    .filter(|name| !name.is_empty())
                    .try_for_each(|name| self.add(p, name))?,
            }
        }
        self.idle.clear();
        Ok(())
    }

    /// Whether one of the first `count` exclusions matches.
    pub fn excludes(&self, p: &Process, name: &[u8], count: usize) -> Result<bool, Stop> {
        for exclusion in self.exclusions.iter().take(count) {
            if exclusion.matches(p, name)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether `--occurrence` has been satisfied for every name.
    pub fn are_all_found(&self) -> bool {
        self.occurrence.is_some_and(|wanted| self.list.iter().all(|name| name.found >= wanted))
    }

    /// The directory for a member, if it is wanted.
    pub fn select(&mut self, p: &Process, member: &[u8]) -> Result<Option<&Directory>, Stop> {
        let mut first = None;
        for (index, name) in self.list.iter_mut().enumerate() {
            if (first.is_none() || name.found == 0) && name.pattern.matches(p, member)? {
                let is_inside = member
                    .get(name.pattern.literal.len()..)
                    .is_some_and(|rest| matches!(rest, [b'/', _, ..]));
                name.found = name.found.saturating_add(u32::from(name.found == 0 || !is_inside));
                if self.occurrence.is_none_or(|wanted| wanted == name.found) {
                    first = first.or(Some(index));
                }
            }
        }
        if self.excludes(p, member, usize::MAX)? {
            return Ok(None);
        }
        Ok(if self.list.is_empty() {
            Some(&self.directory)
        } else {
            first.map(|index| &self.list[index].directory)
        })
    }

    /// Reports the options that came too late or, when reading, the names that matched nothing.
    pub async fn report_unused(&self, p: &mut Process, job: &mut Job) {
        if matches!(job.config.mode, Mode::Create | Mode::Append | Mode::Update) {
            for option in &self.idle {
                let explanation = "The following options were used after any non-optional arguments in archive create \
                    or update mode.  These options are positional and affect only arguments that follow them.  \
                    Please, rearrange them properly.";
                job.warn_once(p, explanation.into()).await;
                p.warn(format!("{option} has no effect")).await;
                job.status = 2;
            }
            return;
        }
        for name in self.list.iter().filter(|name| name.found < self.occurrence.unwrap_or(1)) {
            if name.pattern.matching.wildcards.is_none() && glob::has_magic(&name.text, false) {
                let advice = "Pattern matching characters used in file names\n\
                    tar: Use --wildcards to enable pattern matching, or --no-wildcards to suppress this warning";
                job.warn_once(p, advice.into()).await;
            }
            let what = if name.found == 0 {
                "Not found in archive"
            } else {
                "Required occurrence not found in archive"
            };
            job.fail(p, &name.text, what).await;
        }
    }
}
