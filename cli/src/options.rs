//! The command line.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hermitsh::{Access, ApplyOptions, Exec, Limits, Permissions, Sandbox, Side};
use lexopt::Arg::{Long, Short, Value};
use lexopt::ValueExt;

use crate::Failure;
use crate::network::NetworkOptions;
use crate::outside::{Outside, OutsideOptions};
use crate::wasi::WasiOptions;

pub const HELP: &str = "\
A sandboxed bash. Scripts see a copy-on-write view of a directory, and nothing else unless it is granted.

Usage: hermitsh [OPTIONS] [-c SCRIPT | FILE] [ARG]...
       hermitsh [OPTIONS] status|diff|apply|discard [PATH]...
       hermitsh [OPTIONS] schema [COMMAND]
       hermitsh [OPTIONS] mcp
       hermitsh skill [--install[=DIR]]
       hermitsh install [OPTIONS] [python3|sqlite3|js]...

With no script, it is read from standard input; on a terminal, that is a REPL. ARGs are $1 and on.
`status` lists the changes that wait in a state, `diff` prints them as a patch, `apply` merges them into
the root and `discard` drops them. Without --state, they use the one that `mcp` keeps for the root.
`schema` prints the commands, or one command's options, as JSON. `mcp` serves the sandbox as one bash
tool, over standard input and output. `skill` prints a guide for agents, or installs it in this project.
`install` builds a runtime from source, with a compiler that it fetches; it is then a command of every sandbox.

Files:
  --root DIR                   the directory to show at /home/user/project (default: .)
  --no-root                    show none, and start in /home/user
  --mount SRC:DST[:ro|cow|rw]  show another directory: read-only (default), copy-on-write or read-write

Review:
  --state FILE                 keep the sandbox's files from one invocation to the next
  --rollback                   undo what the script changed, if it fails
  --diff                       afterwards, print the changes under the root as a patch
  --apply                      with --yes, write those changes to the host if the script succeeds
  --build-output               review and apply what jailed programs left at ignored paths too
  --ours                       when applying, settle conflicts for the sandbox's side
  --theirs                     when applying, settle conflicts for the host's side

Permissions:
  --read-only                  change no file, and have no external effect
  --allow-write GLOB           change only the paths that such globs match
  --allow-read GLOB            read such files, though they hold credentials as .env and private keys do
  --deny-read GLOB             read no such file; without a slash, GLOB is for a name at any depth
  --allow-git-settings         let an apply and read-write mounts change .git/hooks and .git/config
  --allow-history-removal      let an apply remove a repository, or its objects
  --allow-command NAME         run only such programs, beside the shell and its builtins
  --yes                        approve external effects, such as a POST
  --dry-run                    show external effects and carry none out
  --audit FILE                 add a line of JSON to FILE for each command and effect

Starting state:
  --cwd DIR                    the directory to start in
  --env NAME=VALUE             set an environment variable; none is inherited
  -e                           start with set -e

Network (off unless granted; each option may be repeated):
  --allow-net URL_PREFIX       allow an origin, or a path beneath it; * is every public address
  --allow-method M             allow a method beside GET and HEAD
  --secret-header URL_PREFIX,HEADER,ENV_VAR
                               send a header from this environment; scripts never see its value
  --allow-proxy                go through the proxy that https_proxy, http_proxy and no_proxy choose

More commands (each option may be repeated):
  --jail NAME[=PATH]           a real program, confined, on the sandbox's files; its writes are changes
  --jail '*'                   all on the host's PATH that is not built in, and the project's executables
  --host-command NAME[=PATH][:ro]
                               a real program, unconfined, in the root; :ro declares that it changes nothing
  --mcp NAME=COMMAND|URL       the tools of an MCP server, as NAME TOOL --FLAG VALUE

WASI programs:
  --wasi NAME=FILE             add a module as the command NAME
  --allow-wasm                 let scripts run modules that are files of the sandbox
  --runtimes DIR               where runtimes are installed (default: ~/.local/share/hermitsh)
  --no-runtimes                use none

Installing:
  --python-package NAME        add a pure-Python package to every sandbox: a pip requirement, or a wheel
  --to FILE                    also write a finished archive, for other machines
  --from PATH                  take a finished archive, or sources fetched by hand: a file, or a directory

Limits:
  --timeout SECONDS            default 60
  --max-memory SIZE            default 1G; a SIZE is bytes, or ends in K, M or G
  --max-disk SIZE              how much a state, or jailed programs, may keep on disk; default 16G
  --max-output SIZE            how much --json captures; default 16M

Output:
  --json                       print one JSON document: stdout, stderr, exitCode, limit, changes, notices
  -h, --help                   print this
  -V, --version                print the version

The status is the script's, or: 2, fix the call; 75, settle a conflict or retry later; 77, needs approval;
124, out of time; 125, another limit.";

#[derive(Clone, Default)]
pub enum Action {
    #[default]
    Stdin,
    Inline(OsString),
    File(OsString),
    Schema(String),
    /// A command that works on a state, with its paths.
    Review(Verb, Vec<PathBuf>),
    Mcp,
    Skill,
    /// `skill --install`, with the directory if one is named.
    InstallSkill(Option<PathBuf>),
    Install(InstallOptions),
    Help,
    Version,
}

#[derive(Clone, Default)]
#[cfg_attr(not(feature = "wasi"), allow(dead_code))]
pub struct InstallOptions {
    pub names: Vec<String>,
    pub from: Vec<PathBuf>,
    pub to: Option<PathBuf>,
    pub packages: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Status,
    Diff,
    Apply,
    Discard,
}

impl Verb {
    fn named(word: &OsStr) -> Option<Self> {
        let verbs = [
            ("status", Self::Status),
            ("diff", Self::Diff),
            ("apply", Self::Apply),
            ("discard", Self::Discard),
        ];
        verbs.into_iter().find_map(|(name, verb)| (word == name).then_some(verb))
    }
}

#[derive(Clone)]
struct Mount {
    source: PathBuf,
    target: Vec<u8>,
    access: Access,
}

#[derive(Clone, Default)]
pub struct Options {
    pub action: Action,
    pub arguments: Vec<OsString>,
    pub errexit: bool,
    pub json: bool,
    pub state: Option<PathBuf>,
    pub diff: bool,
    pub apply: bool,
    pub dry_run: bool,
    rollback: bool,
    git_settings: bool,
    history_removal: bool,
    build_output: bool,
    side: Option<Side>,
    audit: Option<PathBuf>,
    pub wasi: WasiOptions,
    yes: bool,
    read_only: bool,
    writable: Vec<String>,
    readable: Vec<String>,
    unreadable: Vec<String>,
    commands: Vec<String>,
    /// The root, if one is named. Otherwise it is the working directory.
    pub root: Option<PathBuf>,
    pub no_root: bool,
    mounts: Vec<Mount>,
    pub cwd: Option<OsString>,
    env: Vec<(Vec<u8>, Vec<u8>)>,
    limits: Limits,
    pub network: NetworkOptions,
    outside: OutsideOptions,
}

fn size(text: &str) -> Result<usize, &'static str> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let shift = match text[digits.len()..].to_ascii_uppercase().as_str() {
        "" | "B" => Some(0),
        "K" | "KB" | "KIB" => Some(10),
        "M" | "MB" | "MIB" => Some(20),
        "G" | "GB" | "GIB" => Some(30),
        _ => None,
    };
    shift
        .and_then(|shift| digits.parse::<usize>().ok()?.checked_mul(1 << shift))
        .ok_or("expected a size such as 512K, 64M or 1G")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("expected a number of seconds above 0")
}

fn mount(text: &OsStr) -> Result<Mount, String> {
    let mut parts: Vec<_> = text.as_bytes().split(|&byte| byte == b':').collect();
    let access = match parts.pop_if(|last| !last.starts_with(b"/")) {
        None | Some(b"ro") => Some(Access::ReadOnly),
        Some(b"cow") => Some(Access::CopyOnWrite),
        Some(b"rw") => Some(Access::ReadWrite),
        Some(_) => None,
    };
    match (access, &parts[..]) {
        (Some(access), [source @ .., target @ [b'/', ..]]) if !source.is_empty() => Ok(Mount {
            source: OsStr::from_bytes(&source.join(&b':')).into(),
            target: target.to_vec(),
            access,
        }),
        _ => Err(format!(
            "--mount {}: expected SRC:DST[:ro|cow|rw], where DST is an absolute path",
            text.display()
        )),
    }
}

impl Options {
    /// Reads the arguments. Those after FILE, or after the first ARG, are the script's.
    pub fn read(&mut self, words: impl Iterator<Item = OsString>) -> Result<(), Failure> {
        let words: Vec<_> = words.collect();
        let result = self.parse(lexopt::Parser::from_args(&words));
        // A mistake is reported as JSON even if it comes before `--json`.
        self.json |= result.is_err() && words.iter().any(|word| word == "--json");
        result.map_err(|error| format!("{}; see hermitsh --help", error.message))?;
        let words_wanted = match self.action {
            Action::Skill => 1,
            Action::InstallSkill(_) => 2,
            _ => words.len(),
        };
        let verb = if let Action::Review(verb, _) = self.action { Some(verb) } else { None };
        if words.len() > words_wanted {
            return Err("skill takes no option but --install".into());
        } else if matches!(self.action, Action::Mcp) && (self.diff || self.apply || self.json) {
            return Err("mcp takes no --diff, --apply or --json; use hermitsh diff and hermitsh apply".into());
        } else if verb.is_some() && (self.diff || self.apply) {
            return Err("--diff and --apply go with a script".into());
        } else if self.no_root && (self.diff || self.apply || verb.is_some()) {
            return Err("reviewing and applying need a root".into());
        } else if self.side.is_some()
            && !(self.apply || self.diff || verb.is_some_and(|verb| verb != Verb::Discard))
        {
            return Err("--ours and --theirs go with apply".into());
        } else if self.read_only && matches!(verb, Some(Verb::Apply | Verb::Discard)) {
            return Err("apply and discard change files, and so take no --read-only".into());
        } else if self.apply && !self.yes && !self.dry_run {
            let message = "--apply writes to the host, and needs --yes; nothing was run".into();
            return Err(Failure { kind: "approval", status: 77, message });
        }
        Ok(())
    }

    fn parse(&mut self, mut parser: lexopt::Parser) -> Result<(), Failure> {
        while let Some(argument) = parser.next()? {
            match argument {
                Long("install") if matches!(self.action, Action::Skill) => {
                    self.action = Action::InstallSkill(parser.optional_value().map(Into::into))
                }
                Short('c') if matches!(self.action, Action::Stdin) => {
                    self.action = Action::Inline(parser.value()?)
                }
                Short('e') => self.errexit = true,
                Long("root") => (self.root, self.no_root) = (Some(parser.value()?.into()), false),
                Long("no-root") => self.no_root = true,
                Long("mount") => self.mounts.push(mount(&parser.value()?)?),
                Long("cwd") => self.cwd = Some(parser.value()?),
                Long("env") => {
                    let setting = parser.value()?;
                    let bytes = setting.as_bytes();
                    let equals =
                        bytes.iter().position(|&byte| byte == b'=').ok_or("--env needs NAME=VALUE")?;
                    self.env.push((bytes[..equals].into(), bytes[equals + 1..].into()));
                }
                Long("allow-net") => self.network.prefixes.push(parser.value()?.string()?),
                Long("allow-method") => self.network.methods.push(parser.value()?.string()?),
                Long("allow-proxy") => self.network.uses_proxy = true,
                Long("secret-header") => self.network.secrets.push(parser.value()?.string()?),
                Long("host-command") => self.outside.commands.push(parser.value()?.string()?),
                Long("jail") => self.outside.jailed.push(parser.value()?.string()?),
                Long("mcp") => self.outside.servers.push(parser.value()?.string()?),
                Long("wasi") => self.wasi.modules.push(parser.value()?),
                Long("allow-wasm") => self.wasi.runs_files = true,
                Long("runtimes") => self.wasi.runtimes = Some(parser.value()?.into()),
                Long("no-runtimes") => self.wasi.no_runtimes = true,
                Long("from") if let Action::Install(install) = &mut self.action => {
                    install.from.push(parser.value()?.into());
                }
                Long("to") if let Action::Install(install) = &mut self.action => {
                    install.to = Some(parser.value()?.into());
                }
                Long("python-package") if let Action::Install(install) = &mut self.action => {
                    install.packages.push(parser.value()?.string()?);
                }
                Long("timeout") => self.limits.time = parser.value()?.parse_with(seconds)?,
                Long("max-memory") => self.limits.memory = parser.value()?.parse_with(size)?,
                Long("max-disk") => self.limits.disk = parser.value()?.parse_with(size)? as u64,
                Long("max-output") => self.limits.output = parser.value()?.parse_with(size)?,
                Long("state") => self.state = Some(parser.value()?.into()),
                Long("rollback") => self.rollback = true,
                Long("audit") => self.audit = Some(parser.value()?.into()),
                Long("diff") => self.diff = true,
                Long("apply") => self.apply = true,
                Long(name @ ("ours" | "theirs")) => {
                    let side = if name == "ours" { Side::Ours } else { Side::Theirs };
                    if self.side.replace(side).is_some_and(|other| other != side) {
                        return Err(
                            "give --ours or --theirs, and settle the other paths in a second apply".into()
                        );
                    }
                }
                Long("build-output") => self.build_output = true,
                Long("allow-history-removal") => self.history_removal = true,
                Long("read-only") => self.read_only = true,
                Long("allow-write") => self.writable.push(parser.value()?.string()?),
                Long("allow-read") => self.readable.push(parser.value()?.string()?),
                Long("deny-read") => self.unreadable.push(parser.value()?.string()?),
                Long("allow-git-settings") => self.git_settings = true,
                Long("allow-command") => self.commands.push(parser.value()?.string()?),
                Long("yes") => self.yes = true,
                Long("dry-run") => self.dry_run = true,
                Long("json") => self.json = true,
                Short('h') | Long("help") => self.action = Action::Help,
                Short('V') | Long("version") => self.action = Action::Version,
                Value(word) => match &mut self.action {
                    Action::Stdin if word == "schema" => self.action = Action::Schema(String::new()),
                    Action::Stdin if let Some(verb) = Verb::named(&word) => {
                        self.action = Action::Review(verb, Vec::new())
                    }
                    Action::Review(_, paths) => paths.push(word.into()),
                    Action::Stdin if word == "mcp" => self.action = Action::Mcp,
                    Action::Stdin if word == "skill" => self.action = Action::Skill,
                    Action::Mcp | Action::Skill | Action::InstallSkill(_) => {
                        return Err(Value(word).unexpected().into());
                    }
                    Action::Stdin if word == "install" => {
                        self.action = Action::Install(InstallOptions::default())
                    }
                    Action::Install(install) => install.names.push(word.string()?),
                    Action::Schema(name) => *name = format!("{name} {}", word.string()?).trim().into(),
                    action => {
                        match action {
                            Action::Stdin if word == "-" => {}
                            Action::Stdin => *action = Action::File(word),
                            _ => self.arguments.push(word),
                        }
                        self.arguments.extend(parser.raw_args()?);
                    }
                },
                other => return Err(other.unexpected().into()),
            }
        }
        Ok(())
    }

    pub fn root(&self) -> Option<&Path> {
        (!self.no_root).then(|| self.root.as_deref().unwrap_or(".".as_ref()))
    }

    /// How changes are reviewed and applied.
    pub fn applying(&self) -> ApplyOptions {
        let options = ApplyOptions::default()
            .allow_history_removal(self.history_removal)
            .build_output(self.build_output);
        self.side.into_iter().fold(options, ApplyOptions::conflicts)
    }

    /// Whether a change to this sandbox path awaits an apply: it is under the root, and not in a read-write mount.
    pub fn is_pending(&self, path: &str) -> bool {
        let is_in = |dir: &[u8]| Path::new(path).starts_with(OsStr::from_bytes(dir));
        let is_shared =
            self.mounts.iter().any(|mount| mount.access == Access::ReadWrite && is_in(&mount.target));
        !self.no_root && is_in(crate::state::PROJECT.as_bytes()) && !is_shared
    }

    /// Applies the per-call options, `--dry-run` and `--rollback`, to a call.
    pub fn adjust(&self, exec: Exec) -> Exec {
        exec.dry_run(self.dry_run).rollback(self.rollback)
    }

    pub fn outside(&self) -> Result<Outside, Failure> {
        self.outside.resolve(self.root(), &self.network)
    }

    /// Globs for the states that lie in a mount. A state has copies of files that scripts may not read.
    fn state_in_sandbox(&self) -> Vec<String> {
        let root = self.root().map(|root| (root, crate::state::PROJECT.as_bytes()));
        let mounts = self.mounts.iter().map(|mount| (&*mount.source, &mount.target[..]));
        crate::state::globs(self.state.as_deref(), root.into_iter().chain(mounts))
    }

    /// Builds the sandbox. `asks` says that a person is at the terminal to approve external effects.
    pub fn sandbox(&self, outside: &Outside, asks: bool) -> Result<Sandbox, Failure> {
        let permissions = if self.read_only { Permissions::read_only() } else { Permissions::default() };
        let permissions = self.writable.iter().fold(permissions, Permissions::allow_write);
        let permissions = self.commands.iter().fold(permissions, Permissions::allow_command);
        let permissions = self.readable.iter().fold(permissions, Permissions::allow_read);
        let unreadable = [&self.unreadable[..], &self.state_in_sandbox()].concat();
        let permissions = unreadable.iter().fold(permissions, Permissions::deny_read);
        let mut builder = (self.wasi.grant(outside.grant(Sandbox::builder()))?)
            .limits(self.limits.clone())
            .allow_git_settings(self.git_settings)
            .git_user_from_host();
        if self.read_only
            || [&self.writable, &self.commands, &self.readable, &unreadable].iter().any(|it| !it.is_empty())
        {
            builder = builder.permissions(permissions);
        }
        if !self.yes {
            builder = builder.approver(move |effect| async move { asks && crate::repl::ask(&effect).await });
        }
        if let Some(path) = &self.audit {
            builder = builder.audit(crate::audit::auditor(path)?);
        }
        if let Some(root) = self.root() {
            match hermitsh::recover(root) {
                Ok(notices) => crate::report_notices(&notices),
                Err(error) if root.is_dir() => crate::warn(error),
                Err(_) => {}
            }
            builder = builder.root(root);
        }
        for Mount { source, target, access } in &self.mounts {
            builder = builder.mount_dir(target, source, *access);
        }
        if let Some(network) = self.network.network(|secret| self.outside.wants(secret))? {
            builder = builder.network(network);
        }
        for (name, value) in &self.env {
            builder = builder.env(name, value);
        }
        let Some(cwd) = &self.cwd else { return Ok(builder.build()?) };
        let sandbox = builder.cwd(cwd.as_bytes()).build()?;
        hermitsh::block_on(sandbox.files().stat("./"))
            .map_err(|error| format!("--cwd {}: {error}", cwd.display()))?;
        Ok(sandbox)
    }
}
