//! Diff drivers: what the `diff` attribute and `diff.NAME.*` say of a path's functions, words and contents.

use std::collections::HashMap;
use std::sync::Arc;

use bstr::ByteSlice;
use hermitsh_engines::diff::starts_function;
use hermitsh_engines::regex::{self, Captures, Regex, Syntax};
use hermitsh_kernel::{BoxFuture, Meter};

use super::languages;
use crate::bytes::trim_end;
use crate::config::truth;
use crate::fail::Result;
use crate::repo::Git;
use crate::work::attributes::Attribute;

/// The drivers that have been used, by name.
pub type Cache = HashMap<Vec<u8>, Arc<Driver>>;

#[derive(Default)]
pub struct Driver {
    pub name: Vec<u8>,
    /// Whether files are binary, unless their contents are to tell.
    pub is_binary: Option<bool>,
    /// The first pattern that matches a line says whether it starts a function. With none, git's usual guess does.
    functions: Vec<(Regex, bool)>,
}

impl Driver {
    /// The part of a line that names it in a hunk's header, if it starts a function.
    pub fn heading<'a>(&self, line: &'a [u8], meter: &Meter) -> Result<Option<&'a [u8]>> {
        if self.functions.is_empty() {
            return Ok(starts_function(line).then(|| trim_end(line)));
        }
        let line = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line);
        let mut groups = Captures::default();
        for (regex, accepts) in &self.functions {
            if let Some(found) = regex.captures_at(line, 0, &mut groups, meter)? {
                return Ok(accepts.then(|| trim_end(&line[groups.get(1).unwrap_or(found)])));
            }
        }
        Ok(None)
    }

    /// Whether a line, with or without its newline, starts a function.
    pub fn starts_function(&self, line: &[u8], meter: &Meter) -> Result<bool> {
        Ok(self.heading(line, meter)?.is_some())
    }

    /// The value of `diff.NAME.KEY`.
    pub fn setting<'a>(&self, g: &'a Git, key: &str) -> Option<&'a [u8]> {
        g.config.get(cat!("diff.", self.name, ".", key))
    }
}

impl Git {
    fn load_driver(&self, name: &[u8]) -> Result<Driver> {
        let [basic, extended, binary] =
            [".funcname", ".xfuncname", ".binary"].map(|key| cat!("diff.", name, key));
        let is_binary =
            self.config.all(binary).next_back().and_then(|setting| truth(setting.value.as_deref()));
        let mut driver = Driver { name: name.to_vec(), is_binary, functions: Vec::new() };
        let mut add = |pattern: &[u8], options, accepts| {
            let regex = Regex::new(pattern, &options, &self.meter).map_err(|error| match error {
                regex::Error::Invalid(_) => fatal!("Invalid regexp to look for hunk header: ", pattern),
                regex::Error::Stop(stop) => stop.into(),
            });
            regex.map(|regex| driver.functions.push((regex, accepts)))
        };
        if let Some(own) =
            self.config.0.iter().rfind(|setting| setting.key == basic || setting.key == extended)
        {
            let options =
                regex::Options::new(if own.key == basic { Syntax::Basic } else { Syntax::Extended });
            let mut patterns = own.value.as_deref().unwrap_or_default().split_str("\n").peekable();
            while let Some(pattern) = patterns.next() {
                match pattern.strip_prefix(b"!") {
                    Some(_) if patterns.peek().is_none() => {
                        die!("Last expression must not be negated: ", pattern)
                    }
                    rest => add(rest.unwrap_or(pattern), options, rest.is_none())?,
                }
            }
        } else if let Some(pattern) = languages::functions(name) {
            add(
                pattern.as_bytes(),
                regex::Options { utf8: false, ..regex::Options::new(Syntax::Perl) },
                true,
            )?;
        }
        Ok(driver)
    }

    /// The driver of a path, which is given from the top of the work tree.
    pub fn diff_driver<'a>(&'a mut self, path: &'a [u8]) -> BoxFuture<'a, Result<Arc<Driver>>> {
        Box::pin(async move {
            let name = match self.attribute(path, "diff").await? {
                Attribute::Value(name) => name,
                Attribute::Unspecified => cat!("default"),
                state => {
                    return Ok(
                        Driver { is_binary: Some(state == Attribute::Unset), ..Driver::default() }.into()
                    );
                }
            };
            if !self.drivers.contains_key(&name) {
                self.keep(2 * name.len())?;
                self.drivers.insert(name.clone(), self.load_driver(&name)?.into());
            }
            Ok(self.drivers[&name].clone())
        })
    }
}
