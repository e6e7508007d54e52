//! Turning the environment into variables when a shell starts, and exported variables into the environment of
//! a program.

use std::sync::Arc;

use hermitsh_kernel::{DEFAULT_PATH, Disposition, Env, Metering, Signal, USER_ID, path};

use super::Shell;
use crate::state::{
    Attributes, BUCKETS, Family, Flag, Run, Scope, Value, Var, bash_hash, is_identifier, parse_number,
};
use crate::syntax::{self, Next, Parser, ast, print};

/// An exported function `f` is the entry `BASH_FUNC_f%%` of the environment.
const FUNCTION_PREFIX: &[u8] = b"BASH_FUNC_";
const FUNCTION_SUFFIX: &[u8] = b"%%";

pub const VERSION: &str = "5.2.15(1)-release";

/// The variables that a new shell sets whatever the environment says. PS4 is the exception: an inherited one
/// is kept.
const FIXED: &[(&str, &str)] =
    &[("BASH", "/usr/bin/bash"), ("BASH_VERSION", VERSION), ("IFS", " \t\n"), ("OPTERR", "1"), ("PS4", "+ ")];
/// The variables that a new shell sets only if the environment lacks them.
const DEFAULTS: &[(&str, &str)] = &[
    ("HOSTNAME", "sandbox"),
    ("HOSTTYPE", "x86_64"),
    ("MACHTYPE", "x86_64-pc-linux-gnu"),
    ("OSTYPE", "linux-gnu"),
    ("SHELL", "/bin/bash"),
    ("TERM", "dumb"),
];

impl Shell {
    /// Sets a global variable, or with `None` only declares it, and adds attributes to it.
    fn declare_global(&mut self, name: &[u8], text: Option<&[u8]>, attributes: Attributes) -> Run<()> {
        Ok(self.edit(name, Scope::GLOBAL, |var| {
            (var.value, var.is_set) = (Value::Scalar(text.unwrap_or_default().to_vec()), text.is_some());
            var.attributes = var.attributes.with(attributes);
        })?)
    }

    /// Makes each entry of an environment an exported variable or function. SHELLOPTS and BASHOPTS turn
    /// options on.
    pub fn import(&mut self, env: &Env) -> Run<()> {
        for (name, text) in env.iter() {
            self.meter().spend(4)?;
            let function =
                name.strip_prefix(FUNCTION_PREFIX).and_then(|rest| rest.strip_suffix(FUNCTION_SUFFIX));
            match (name, function) {
                (_, Some(function)) if text.starts_with(b"() {") => self.import_function(function, text)?,
                (b"SHELLOPTS" | b"BASHOPTS", _) => {
                    let family = if name == b"SHELLOPTS" { Family::Set } else { Family::Shopt };
                    let flags = text.split(|&byte| byte == b':').filter_map(|option| family.find(option));
                    flags.for_each(|flag| self.state.options.set(flag, true));
                    self.export_dynamic(name, true);
                }
                (b"_", _) => self.cx.last_argument = text.to_vec(),
                (b"PS1" | b"PS2", _) => {}
                _ if self.is_dynamic(name) && !matches!(name, b"GROUPS" | b"FUNCNAME") => {}
                _ if is_identifier(name) => self.declare_global(name, Some(text), Attributes::EXPORT)?,
                _ => self.state.vars.foreign.set(name, text),
            }
        }
        Ok(())
    }

    /// Defines a function from the environment. A value that is not a single definition of `name` is ignored,
    /// so that nothing in the environment is ever run.
    fn import_function(&mut self, name: &[u8], body: &[u8]) -> Run<()> {
        let options = syntax::Options { extglob: true, ..Default::default() };
        let mut parser = Parser::of([name, b" ", body].concat(), 0);
        let parsed = parser.next_command(options, self.meter());
        if let Ok(Next::Command(list)) = parsed
            && let Some(command) = list.sole_command()
            && let ast::CommandKind::Function(function) = &command.kind
            && function.name == name
        {
            self.cx.tree = Some(self.charged((), parser.tree_size())?);
            self.define_function(function, b"environment"[..].into(), true)?;
        }
        Ok(())
    }

    /// Sets up the variables, working directory and ignored signals of a new shell from its process.
    pub async fn initialize(&mut self) -> Run<()> {
        let env = self.p.env().clone();
        self.cx.last_argument = self.state.zero.to_vec();
        self.import(&env)?;
        let defaults = DEFAULTS.iter().filter(|(name, _)| env.get(name).is_none());
        let fixed = FIXED.iter().filter(|(name, _)| *name != "PS4" || env.get(name).is_none());
        for (name, text) in fixed.chain(defaults) {
            self.declare_global(name.as_bytes(), Some(text.as_bytes()), Attributes::NONE)?;
        }
        if env.get("PATH").is_none() {
            self.declare_global(b"PATH", Some(DEFAULT_PATH), Attributes::NONE)?;
        }
        self.declare_global(b"OPTIND", Some(b"1"), Attributes::INTEGER)?;
        for (name, id) in [("EUID", USER_ID), ("UID", USER_ID), ("PPID", self.p.parent_pid())] {
            let attributes = Attributes::INTEGER.with(Attributes::READONLY);
            self.declare_global(
                name.as_bytes(),
                Some(itoa::Buffer::new().format(id).as_bytes()),
                attributes,
            )?;
        }
        let level = env.get("SHLVL").and_then(parse_number).unwrap_or(0).saturating_add(1);
        let level = if level >= 1000 { 1 } else { level.max(0) };
        self.declare_global(b"SHLVL", Some(level.to_string().as_bytes()), Attributes::EXPORT)?;

        let physical = self.p.fs().cwd().unwrap_or_default();
        let claimed = env.get("PWD").filter(|pwd| *pwd != physical && path::normalize(b"/", pwd) == *pwd);
        self.state.cwd = match claimed {
            Some(pwd) if self.p.fs().canonicalize(pwd).await.is_ok_and(|real| real == physical) => pwd.into(),
            _ => physical.into(),
        };
        self.declare_global(b"PWD", Some(&self.state.cwd.clone()), Attributes::EXPORT)?;
        let previous = match env.get("OLDPWD") {
            Some(dir) if self.p.stat(dir).await.is_ok_and(|found| found.is_dir()) => Some(dir),
            _ => None,
        };
        self.declare_global(b"OLDPWD", previous, Attributes::EXPORT)?;

        self.state.shell_pid = self.p.pid();
        // A signal that is ignored now, as under `nohup`, stays ignored whatever `trap` says.
        for signal in Signal::all().filter(|&signal| self.p.disposition(signal) == Disposition::Ignore) {
            self.state.traps.ignore_for_good(signal, self.charged(Vec::new(), 0)?);
        }
        let now = self.p.now().seconds;
        (self.state.generators.started, self.state.generators.seconds_base) = (now, now);
        if env.get("POSIXLY_CORRECT").is_some() {
            self.state.options.set(Flag::Posix, true);
        }
        Ok(())
    }

    /// The environment for a program: the exported variables and functions, in the order that bash passes
    /// them.
    pub fn environment(&mut self) -> Run<Env> {
        let mut env = match self.state.vars.env.get().cloned() {
            Some(env) => env,
            None => self.build_environment()?,
        };
        for name in self.exported_dynamics() {
            if let Some(text) = self.var(name.as_bytes()).as_deref().and_then(Var::text) {
                env.set(name, text);
            }
        }
        Ok(env)
    }

    /// Builds and caches the environment, without the dynamic variables, whose values cannot be cached.
    fn build_environment(&self) -> Run<Env> {
        let vars = &self.state.vars;
        let exported = |var: &&Arc<Var>| var.is(Attributes::EXPORT) && var.is_set;
        let mut pairs = Vec::new();
        let mut bytes = 0;
        for (name, stack) in vars.stacks() {
            self.meter().spend(1)?;
            if let Some(Value::Scalar(text)) = stack.iter().rev().find(exported).map(|var| &var.value) {
                bytes += text.len();
                self.meter().admit(bytes)?;
                pairs.push((name.to_vec(), text.clone()));
            }
        }
        pairs.sort_by_cached_key(|(name, _)| bash_hash(name) % BUCKETS);
        pairs.extend(vars.foreign.iter().map(|(name, text)| (name.to_vec(), text.to_vec())));
        for (name, function) in self.state.functions.iter().filter(|(_, function)| function.exported) {
            let text = print::function(&function.definition, self.meter())?;
            let body = text.splitn(2, |&byte| byte == b'\n').nth(1).unwrap_or_default();
            pairs.push(([FUNCTION_PREFIX, name, FUNCTION_SUFFIX].concat(), [b"() ", body].concat()));
        }
        let env = Env::from_iter(pairs).charged(self.meter())?;
        Ok(self.state.vars.env.get_or_init(|| env).clone())
    }
}
