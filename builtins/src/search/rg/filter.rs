//! Decides which of the files that ripgrep finds it searches: by `-g`, ignore files, types and hiddenness.

use bstr::ByteSlice;
use hermitsh_engines::git_files::linked_git_dir;
use hermitsh_kernel::{Args, Charge, Metering, OuterIgnores, Process, Result, Stop, Surroundings, path};

use super::config::enabled;
use super::os_error;
use super::rules::{Rules, Verdict};
use super::types::Types;

/// The ignore files of a directory, from the one that overrides the others down. The last two are git's.
const IGNORE_FILES: [&str; 4] = [".rgignore", ".ignore", ".gitignore", ".git/info/exclude"];
const EXCLUDE: usize = 3;

pub struct Filter {
    globs: Rules,
    only_globs: bool,
    types: Rules,
    only_types: bool,
    hidden: bool,
    /// Which of [`IGNORE_FILES`] are read.
    reads: [bool; 4],
    reads_parents: bool,
    requires_git: bool,
    nocase: bool,
    quiet: bool,
    global: Rules,
    /// Those of `--ignore-file`.
    extra: Rules,
    cwd: Vec<u8>,
    /// The directories that the walk is in, from the root of the filesystem down.
    layers: Vec<Layer>,
}

struct Layer {
    /// The length of its absolute path, with a final slash.
    prefix_len: usize,
    /// For a directory of the host above a mount: the way from it to the mount, whose length `prefix_len` then is.
    lead: Vec<u8>,
    /// Whether it lies outside a mount, and came with the next.
    is_outer: bool,
    rules: [Rules; 4],
    is_repository: bool,
    charge: Charge,
}

impl Layer {
    fn new(p: &Process, prefix_len: usize, is_repository: bool) -> Self {
        let (lead, rules) = Default::default();
        Self { prefix_len, lead, is_outer: false, rules, is_repository, charge: p.meter().charge() }
    }

    fn set(&mut self, index: usize, rules: Rules) -> Result<(), Stop> {
        self.rules[index] = rules;
        self.charge.set(self.rules.iter().map(Rules::len).sum::<usize>() * Rules::RULE_BYTES)
    }
}

/// Where `info/exclude` is for a linked work tree, whose `.git` is a file.
async fn linked_excludes(p: &mut Process, directory: &[u8]) -> Option<Vec<u8>> {
    let link = p.read_file(&path::join(directory, b".git")).await.ok()?;
    let dir = p.named_from(directory, linked_git_dir(&link)?);
    let common = p.read_file(&path::join(&dir, b"commondir")).await.ok()?;
    Some(path::join(&p.named_from(&dir, common.trim_ascii_end()), b"info/exclude"))
}

impl Filter {
    pub async fn new(p: &mut Process, args: &Args) -> Result<Self> {
        let mut globs = Rules::default();
        for (key, nocase) in [("glob", args.has("glob-case-insensitive")), ("iglob", true)] {
            args.values(key).try_for_each(|glob| globs.add(glob, nocase, p.meter()))?;
        }
        let typed = args.options.iter().any(|given| given.key.starts_with("type"));
        let ignores = !enabled(args, "no-ignore", "ignore") && !args.has("unrestricted");
        let (dot, git) = (ignores && !args.has("no-ignore-dot"), ignores && !args.has("no-ignore-vcs"));
        let mut filter = Self {
            only_globs: globs.lists_any(),
            globs,
            types: if typed { Types::new(args)?.rules(args, p.meter())? } else { Rules::default() },
            only_types: args.has("type"),
            hidden: enabled(args, "hidden", "no-hidden") || args.count("unrestricted") >= 2,
            reads: [dot, dot, git, git && !args.has("no-ignore-exclude")],
            reads_parents: !args.has("no-ignore-parent"),
            requires_git: !args.has("no-require-git"),
            nocase: args.has("ignore-file-case-insensitive"),
            quiet: args.has("no-ignore-messages") || args.has("no-messages"),
            global: Rules::default(),
            extra: Rules::default(),
            cwd: p.fs().cwd().unwrap_or_default(),
            layers: Vec::new(),
        };
        let home = || p.env().get("HOME").map(|home| path::join(home, b".config"));
        if let Some(config) = p.env().get("XDG_CONFIG_HOME").map(<[u8]>::to_vec).or_else(home)
            && git
            && !args.has("no-ignore-global")
        {
            let own = path::join(&config, b"git/ignore");
            let file = if p.stat(&own).await.is_ok() { &own[..] } else { b"/etc/git/ignore" };
            filter.global = filter.read(p, file, Rules::default()).await?;
        }
        for name in args.values("ignore-file").filter(|_| !args.has("no-ignore-files")) {
            if let Err(errno) = p.stat(name).await {
                filter.complain(p, os_error(name, errno)).await;
            }
            let so_far = std::mem::take(&mut filter.extra);
            filter.extra = filter.read(p, name, so_far).await?;
        }
        Ok(filter)
    }

    async fn complain(&self, p: &mut Process, message: String) {
        if !self.quiet {
            p.write_stderr((message + "\n").as_bytes()).await;
        }
    }

    /// Adds the lines of a file, if it can be read, to `rules`.
    async fn read(&self, p: &mut Process, name: &[u8], mut rules: Rules) -> Result<Rules> {
        let Ok(contents) = p.read_file(name).await else { return Ok(rules) };
        for (line, number) in contents.lines().zip(1u64..) {
            p.tick().await;
            match rules.add(line, self.nocase, p.meter()) {
                Err(error) if error.is_stop() => return Err(error),
                Err(error) => {
                    self.complain(
                        p,
                        format!("{}: line {number}: {}", name.as_bstr(), error.message().as_bstr()),
                    )
                    .await
                }
                Ok(()) => {}
            }
        }
        Ok(rules)
    }

    /// Gets ready to walk the directory at the absolute path `root`, by reading what is above it.
    pub async fn start(&mut self, p: &mut Process, root: &[u8]) -> Result<()> {
        self.layers.clear();
        if root != b"/" && self.reads.contains(&true) {
            for slash in memchr::memchr_iter(b'/', root) {
                let reads = self.reads_parents;
                self.enter(p, &root[..slash.max(1)], |name| reads || name == b".git").await?;
            }
        }
        Ok(())
    }

    /// Takes on the ignore files of the directory at an absolute path. `may_hold` rules names out cheaply.
    pub async fn enter(
        &mut self,
        p: &mut Process,
        directory: &[u8],
        may_hold: impl Fn(&[u8]) -> bool,
    ) -> Result<()> {
        let git = if may_hold(b".git") { p.stat(&path::join(directory, b".git")).await.ok() } else { None };
        let prefix_len = directory.len() + usize::from(directory != b"/");
        let mut layer = Layer::new(p, prefix_len, git.is_some());
        for (index, name) in IGNORE_FILES.iter().enumerate().filter(|(index, _)| self.reads[*index]) {
            let file = match &git {
                Some(git) if index == EXCLUDE && git.is_file() => linked_excludes(p, directory).await,
                Some(_) if index == EXCLUDE => Some(path::join(directory, name.as_bytes())),
                _ => may_hold(name.as_bytes()).then(|| path::join(directory, name.as_bytes())),
            };
            if let Some(file) = file {
                layer.set(index, self.read(p, &file, Rules::default()).await?)?;
            }
        }
        self.enter_mount(p, directory, &mut layer)?;
        self.layers.push(layer);
        Ok(())
    }

    /// If a directory is a mount of the host's, takes on the files of the repository that it is part of there.
    fn enter_mount(&mut self, p: &Process, directory: &[u8], own: &mut Layer) -> Result<()> {
        let mount =
            p.host_directory(directory).filter(|mount| mount.at == directory && self.reads.contains(&true));
        let Some(Surroundings { top: Some(_), ignores }) =
            mount.map(|mount| (mount.look_around)(&mount.path))
        else {
            return Ok(());
        };
        let outer = |lead, is_repository| Layer {
            lead,
            is_outer: true,
            ..Layer::new(p, own.prefix_len, is_repository)
        };
        let mut layers = vec![outer(Vec::new(), true)];
        let mut excludes = None;
        for OuterIgnores { name, lead, text } in ignores.into_iter().filter(|_| self.reads_parents) {
            let Some(index) =
                IGNORE_FILES.iter().position(|known| *known == name).filter(|&it| self.reads[it])
            else {
                continue;
            };
            let mut rules = Rules::default();
            for line in text.lines() {
                // A line that is no glob is not shown, since it is outside what the script was granted.
                rules
                    .add(line, self.nocase, p.meter())
                    .or_else(|it| if it.is_stop() { Err(it) } else { Ok(()) })?;
            }
            if lead.is_empty() {
                excludes = Some(rules);
            } else {
                layers.push(outer(lead, false));
                layers.last_mut().map_or(Ok(()), |layer| layer.set(index, rules))?;
            }
        }
        self.layers.extend(layers);
        Ok(excludes.map_or(Ok(()), |rules| own.set(EXCLUDE, rules))?)
    }

    pub fn leave(&mut self) {
        self.layers.pop();
        while self.layers.pop_if(|layer| layer.is_outer).is_some() {}
    }

    /// `shown` is the path as it would be printed, and `absolute` the same from the root.
    pub fn admits(
        &self,
        shown: &[u8],
        absolute: &[u8],
        is_dir: bool,
        meter: &impl Metering,
    ) -> Result<bool, Stop> {
        let from_cwd = shown.strip_prefix(&self.cwd[..]).and_then(|rest| rest.strip_prefix(b"/"));
        let relative = shown.strip_prefix(b"./").or(from_cwd).unwrap_or(shown);
        match self.globs.verdict(relative, is_dir, meter)? {
            Some(verdict) => return Ok(verdict == Verdict::Listed),
            None if self.only_globs && !is_dir => return Ok(false),
            None => {}
        }
        let ignored = self.ignored(relative, absolute, is_dir, meter)?;
        let name = path::basename(shown);
        Ok(match if is_dir { None } else { self.types.verdict(name, false, meter)? } {
            _ if ignored == Some(Verdict::Listed) => false,
            Some(verdict) => verdict == Verdict::Listed,
            None if self.only_types && !is_dir => false,
            None => ignored.is_some() || self.hidden || !name.starts_with(b"."),
        })
    }

    fn ignored(
        &self,
        relative: &[u8],
        absolute: &[u8],
        is_dir: bool,
        meter: &impl Metering,
    ) -> Result<Option<Verdict>, Stop> {
        meter.spend(self.layers.len())?;
        // Git's files count from the top of the nearest repository down.
        let repository =
            self.layers.iter().rposition(|layer| layer.is_repository).or((!self.requires_git).then_some(0));
        for (index, name) in IGNORE_FILES.iter().enumerate() {
            let top = if name.starts_with(".git") { repository.unwrap_or(self.layers.len()) } else { 0 };
            for layer in self.layers[top..].iter().rev().filter(|layer| layer.rules[index].len() > 0) {
                let inner = &absolute[layer.prefix_len..];
                let led = layer.is_outer.then(|| path::join(&layer.lead, inner));
                if let verdict @ Some(_) =
                    layer.rules[index].verdict(led.as_deref().unwrap_or(inner), is_dir, meter)?
                {
                    return Ok(verdict);
                }
            }
        }
        match self.global.verdict(relative, is_dir, meter)?.filter(|_| repository.is_some()) {
            None => self.extra.verdict(relative, is_dir, meter),
            verdict => Ok(verdict),
        }
    }
}
