//! Dynamic variables, such as RANDOM and LINENO, whose values are computed each time they are read.
//!
//! They are not in the table of variables, so an ordinary binding of the same name hides one.

use std::sync::Arc;

use super::{Frame, Origin, Shell};
use crate::state::{
    ALIAS_BUCKETS, Attributes, COMMAND_BUCKETS, Family, Flag, Key, Name, Run, Value, Var, parse_number,
};
use crate::syntax::print;

/// The dynamic variables, sorted for binary search.
const NAMES: [&str; 24] = [
    "BASHOPTS",
    "BASHPID",
    "BASH_ALIASES",
    "BASH_ARGC",
    "BASH_ARGV",
    "BASH_ARGV0",
    "BASH_CMDS",
    "BASH_COMMAND",
    "BASH_LINENO",
    "BASH_SOURCE",
    "BASH_SUBSHELL",
    "BASH_VERSINFO",
    "DIRSTACK",
    "EPOCHREALTIME",
    "EPOCHSECONDS",
    "FUNCNAME",
    "GROUPS",
    "LINENO",
    "PIPESTATUS",
    "RANDOM",
    "SECONDS",
    "SHELLOPTS",
    "SRANDOM",
    "_",
];

/// A dynamic variable's bit in the `unset` and `exported` sets, or `None` for any other name.
fn bit(name: &[u8]) -> Option<u32> {
    NAMES.binary_search_by_key(&name, |known| known.as_bytes()).ok().map(|index| 1 << index)
}

fn number(value: impl ToString) -> Vec<u8> {
    value.to_string().into_bytes()
}

fn assoc<'a>(buckets: usize, pairs: impl Iterator<Item = (&'a Vec<u8>, &'a Vec<u8>)>) -> Value {
    let mut value = Value::assoc(buckets);
    pairs.for_each(|(key, text)| value.put(&Key::Name(key.clone()), text.clone(), false));
    value
}

impl Shell {
    /// The sorted names of all variables, including the dynamic ones.
    pub fn variable_names(&self) -> Vec<Name> {
        let mut names = self.state.vars.names();
        let live = NAMES.iter().map(|name| name.as_bytes()).filter(|name| self.live_bit(name).is_some());
        names.extend(live.map(Into::into));
        names.sort_unstable();
        names.dedup();
        self.meter().is_due(names.len());
        names
    }

    /// The bit of a dynamic variable that has not been unset.
    fn live_bit(&self, name: &[u8]) -> Option<u32> {
        bit(name).filter(|bit| self.state.generators.unset & bit == 0)
    }

    /// Whether the name is that of a dynamic variable that is neither unset nor hidden by a binding.
    pub fn is_dynamic(&self, name: &[u8]) -> bool {
        self.state.vars.get(name).is_none() && self.live_bit(name).is_some()
    }

    /// Whether the name is that of a dynamic variable to which an assignment fails, without a message. So a script
    /// that keeps a list of its own in GROUPS fails as it does in bash.
    pub fn is_unassignable(&self, name: &[u8]) -> bool {
        matches!(
            name,
            b"GROUPS" | b"FUNCNAME" | b"BASH_SOURCE" | b"BASH_LINENO" | b"BASH_ARGC" | b"BASH_ARGV"
        ) && self.is_dynamic(name)
    }

    /// A variable as `set` and `declare -p` list it among all the others. Bash computes few dynamic variables for
    /// that, so two listings can be compared to see what a script has set.
    pub fn listed_var(&mut self, name: &[u8]) -> Option<Arc<Var>> {
        let blank = match name {
            _ if !self.is_dynamic(name) => return self.var(name),
            b"BASHPID" | b"RANDOM" | b"SRANDOM" => Var::declared(0, Attributes::INTEGER),
            b"BASH_ARGV0" | b"BASH_COMMAND" | b"BASH_SUBSHELL" | b"EPOCHREALTIME" | b"EPOCHSECONDS"
            | b"LINENO" | b"SECONDS" => Var::default(),
            b"BASH_ARGC" | b"BASH_ARGV" | b"DIRSTACK" | b"GROUPS" => {
                Var::detached(Value::list([]), Attributes::NONE)
            }
            _ => return self.var(name),
        };
        let is_exported = self.exported_dynamics().any(|exported| exported.as_bytes() == name);
        if is_exported { self.var(name) } else { Some(Arc::new(blank)) }
    }

    /// Sets whether a dynamic variable is passed to programs.
    pub fn export_dynamic(&mut self, name: &[u8], on: bool) {
        let (bit, exported) = (bit(name).unwrap_or(0), &mut self.state.generators.exported);
        *exported = if on { *exported | bit } else { *exported & !bit };
    }

    pub(super) fn exported_dynamics(&self) -> impl Iterator<Item = &'static str> + use<> {
        let exported = self.state.generators.exported;
        NAMES
            .into_iter()
            .enumerate()
            .filter(move |(index, _)| exported >> index & 1 == 1)
            .map(|(_, name)| name)
    }

    /// An array with a value for each frame of the call stack. In a script file, `main` follows for the top
    /// level.
    fn frames(&self, each: impl Fn(&Frame) -> Vec<u8>, main: &[u8]) -> Value {
        self.meter().is_due(self.cx.frames.len());
        let main = (self.cx.origin == Origin::File).then(|| main.to_vec());
        Value::list(self.cx.frames.iter().map(each).chain(main))
    }

    /// The arguments of each call for BASH_ARGV, from the innermost to the script itself. A file that was sourced
    /// without any has its name instead. Other calls count only with `extdebug`.
    fn call_arguments(&self) -> impl Iterator<Item = Vec<&[u8]>> {
        fn words(arguments: &[Vec<u8>]) -> Vec<&[u8]> {
            arguments.iter().map(Vec::as_slice).collect()
        }
        let calls = self.cx.frames.iter().filter_map(|frame| match &*frame.name {
            b"source" if frame.arguments.is_empty() => Some(vec![&*frame.source]),
            _ => self.has(Flag::ExtDebug).then(|| words(&frame.arguments)),
        });
        calls.chain([words(&self.cx.script_arguments)])
    }

    /// Computes a dynamic variable. Returns `None` for any other name, and for a dynamic variable that has
    /// been unset.
    pub(super) fn dynamic(&mut self, name: &[u8]) -> Option<Var> {
        let exported = self.state.generators.exported & self.live_bit(name)? != 0;
        let scalar = |text| (Value::Scalar(text), Attributes::NONE);
        let integer = |text| (Value::Scalar(text), Attributes::INTEGER);
        let array = |value| (value, Attributes::NONE);
        let (value, attributes) = match name {
            b"BASHOPTS" => (Value::Scalar(self.state.options.list(Family::Shopt)), Attributes::READONLY),
            b"SHELLOPTS" => (Value::Scalar(self.state.options.list(Family::Set)), Attributes::READONLY),
            b"BASHPID" => integer(number(self.p.pid())),
            b"BASH_ALIASES" => {
                array(assoc(ALIAS_BUCKETS, self.state.aliases.iter().map(|(name, text)| (name, &***text))))
            }
            b"BASH_ARGC" => array(Value::list(self.call_arguments().map(|words| number(words.len())))),
            b"BASH_ARGV" => array(Value::list(
                self.call_arguments().flat_map(|words| words.into_iter().rev().map(<[u8]>::to_vec)),
            )),
            b"BASH_ARGV0" => scalar(self.state.zero.to_vec()),
            b"BASH_CMDS" => array(assoc(
                COMMAND_BUCKETS,
                self.state.hashed.iter().map(|(name, hashed)| (name, &hashed.path)),
            )),
            b"BASH_COMMAND" => {
                let text =
                    self.cx.command.as_ref().and_then(|command| print::heading(command, self.meter()).ok());
                scalar(text.unwrap_or_default().into())
            }
            b"BASH_LINENO" => array(self.frames(|frame| number(frame.call_line), b"0")),
            b"BASH_SOURCE" => array(self.frames(|frame| frame.source.to_vec(), &self.state.zero)),
            b"FUNCNAME" if self.state.vars.function_level == 0 && !self.cx.died_in_function => {
                let mut unset = Var::default();
                unset.make_array(false);
                return Some(unset);
            }
            b"FUNCNAME" => array(self.frames(|frame| frame.name.to_vec(), b"main")),
            b"BASH_SUBSHELL" => scalar(number(self.cx.subshells)),
            b"BASH_VERSINFO" => (
                Value::list(["5", "2", "15", "1", "release", "x86_64-pc-linux-gnu"].map(Into::into)),
                Attributes::READONLY,
            ),
            b"DIRSTACK" => array(Value::list(self.directory_stack())),
            b"EPOCHREALTIME" => {
                let now = self.p.now();
                scalar(format!("{}.{:06}", now.seconds, now.nanos / 1000).into_bytes())
            }
            b"EPOCHSECONDS" => scalar(number(self.p.now().seconds)),
            b"GROUPS" => array(Value::list([number(hermitsh_kernel::USER_ID)])),
            b"LINENO" => scalar(number(self.cx.line)),
            b"PIPESTATUS" => array(Value::list(self.cx.pipe_status.iter().map(|status| number(status.0)))),
            b"RANDOM" => integer(number(self.next_random())),
            b"SECONDS" => {
                self.state.generators.seconds_read = true;
                integer(number(self.p.now().seconds.wrapping_sub(self.state.generators.seconds_base)))
            }
            b"SRANDOM" => integer(number(self.random_word())),
            _ => scalar(self.cx.last_argument.clone()),
        };
        Some(Var::detached(value, if exported { attributes.with(Attributes::EXPORT) } else { attributes }))
    }

    fn random_word(&self) -> u32 {
        let mut bytes = [0; 4];
        self.p.random(&mut bytes);
        u32::from_le_bytes(bytes)
    }

    /// The next value of RANDOM. This is Park and Miller's generator, folded to 15 bits as bash folds it, so
    /// that a seed gives the same numbers as in bash.
    fn next_random(&mut self) -> u32 {
        let mut seed = self.state.generators.seed.unwrap_or_else(|| self.random_word());
        loop {
            let base = if seed == 0 { 123_459_876 } else { seed };
            seed = (u64::from(base) * 16_807 % 0x7fff_ffff) as u32;
            let value = (seed >> 16 ^ seed) & 0x7fff;
            if value != self.state.generators.last_random {
                (self.state.generators.seed, self.state.generators.last_random) = (Some(seed), value);
                return value;
            }
        }
    }

    /// Carries out an assignment to a dynamic variable. As in bash, most of them ignore it.
    pub async fn assign_dynamic(&mut self, name: &[u8], key: Option<&Key>, text: &[u8]) -> Run<()> {
        let value = parse_number(text).unwrap_or(0);
        let generators = &mut self.state.generators;
        match (name, key) {
            (b"RANDOM", _) => (generators.seed, generators.last_random) = (Some(value as u32), 0),
            (b"SECONDS", _) => generators.seconds_base = self.p.now().seconds.wrapping_sub(value),
            (b"BASH_ARGV0", _) => self.state.zero = text.into(),
            (b"BASH_SUBSHELL", _) => self.cx.subshells = value as u32,
            (b"BASH_ALIASES", Some(Key::Name(alias))) => self.define_alias(alias, text)?,
            (b"BASH_CMDS", Some(Key::Name(command))) => _ = self.pin_command(command, text).await?,
            (b"DIRSTACK", Some(&Key::Index(position))) => self.replace_saved_directory(position, text)?,
            _ => {}
        }
        Ok(())
    }

    /// Carries out `unset` of a dynamic variable or one of its elements. Most names then become ordinary
    /// ones.
    pub(super) fn unset_dynamic(&mut self, name: &[u8], key: Option<&Key>) {
        match (name, key) {
            (b"BASH_ALIASES", Some(Key::Name(alias))) => drop(self.state.aliases.remove_mut(alias)),
            (b"_" | b"PIPESTATUS" | b"BASH_SOURCE" | b"BASH_LINENO", _) | (_, Some(_)) => {}
            _ => self.state.generators.unset |= bit(name).unwrap_or(0),
        }
    }
}
