//! File types: names for lists of globs. `types.txt` is what `rg --type-list` prints in ripgrep 13.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Error, Metering, Result};

use super::rules::Rules;

pub struct Types<'a>(BTreeMap<&'a str, Vec<&'a str>>);

impl<'a> Types<'a> {
    pub fn new(args: &'a Args) -> Result<Self> {
        let built_in = include_str!("types.txt").lines().filter_map(|line| line.split_once(": "));
        let mut types: BTreeMap<_, Vec<_>> =
            built_in.map(|(name, globs)| (name, globs.split(", ").collect())).collect();
        for name in args.values("type-clear") {
            types.remove(&*name.to_str_lossy());
        }
        let invalid = || Error::new("invalid definition (format is type:glob, e.g., html:*.html)");
        for definition in args.values("type-add") {
            let (name, glob) =
                definition.to_str().ok().and_then(|text| text.split_once(':')).ok_or_else(invalid)?;
            let mut globs = types.get(name).cloned().unwrap_or_default();
            match glob.strip_prefix("include:") {
                Some(others) => {
                    for other in others.split(',') {
                        globs.extend(types.get(other).ok_or_else(invalid)?);
                    }
                }
                None if name.is_empty() || glob.is_empty() => return Err(invalid()),
                None => globs.push(glob),
            }
            globs.sort_unstable();
            globs.dedup();
            types.insert(name, globs);
        }
        Ok(Self(types))
    }

    pub fn list(&self) -> String {
        self.0.iter().map(|(name, globs)| format!("{name}: {}\n", globs.join(", "))).collect()
    }

    /// Rules that list the names of `-t` and except those of `-T`.
    pub fn rules(&self, args: &Args, meter: &dyn Metering) -> Result<Rules> {
        let mut rules = Rules::default();
        for (key, prefix) in [("type", ""), ("type-not", "!")] {
            for name in args.values(key) {
                let mut chosen =
                    self.0.iter().filter(|(known, _)| name == b"all" || name == known.as_bytes()).peekable();
                chosen
                    .peek()
                    .ok_or_else(|| Error::new(format!("unrecognized file type: {}", name.as_bstr())))?;
                for glob in chosen.flat_map(|(_, globs)| globs) {
                    rules.add(format!("{prefix}{glob}").as_bytes(), false, meter)?;
                }
            }
        }
        Ok(rules)
    }
}
