//! Reads the tests of `find` and their arguments.

use std::cmp::Ordering;

use bstr::ByteSlice;
use hermitsh_engines::glob::{self, Glob};
use hermitsh_engines::mode::ModeSpec;
use hermitsh_engines::quote;
use hermitsh_engines::regex::{self, Extent, Regex};
use hermitsh_kernel::{Error, Notice, NoticeKind, Result, nearest};

use super::expression::{Bound, Clock, ModeMatch, Test, nanoseconds};
use super::parse::Parser;
use crate::common::{account, time};

const MINUTE: i128 = 60_000_000_000;
const DAY: i128 = 24 * 60 * MINUTE;

impl Parser<'_> {
    pub fn test(&mut self, name: &[u8]) -> Result<Test> {
        let nocase = name.starts_with(b"-i");
        Ok(match &name[1..] {
            b"true" => Test::Constant(true),
            // Every file belongs to root or to the user, who both have names.
            b"false" | b"nouser" | b"nogroup" => Test::Constant(false),
            b"name" | b"iname" => Test::Name(self.glob(name, nocase)?),
            b"path" | b"ipath" | b"wholename" | b"iwholename" => Test::Path(self.glob(name, nocase)?),
            b"lname" | b"ilname" => Test::LinkTarget(self.glob(name, nocase)?),
            b"regex" | b"iregex" => Test::Regex(Box::new(self.regex(nocase)?)),
            b"type" => Test::Type(types(self.argument()?, "-type")?),
            b"xtype" => Test::OtherType(types(self.argument()?, "-xtype")?),
            b"size" => size(self.argument()?)?,
            b"empty" => Test::Empty,
            b"perm" => mode(self.argument()?)?,
            b"readable" => Test::Rights(4),
            b"writable" => Test::Rights(2),
            b"executable" => Test::Rights(1),
            b"links" => Test::Links(self.number()?),
            b"inum" => Test::Inode(self.number()?),
            b"uid" | b"gid" => Test::Owner(self.number()?),
            b"user" => owner(self.argument()?, "a known user")?,
            b"group" => owner(self.argument()?, "an existing group")?,
            b"samefile" => Test::SameFile(self.reference()?),
            b"used" => {
                let (youngest, oldest) = self.ages(DAY, 0)?;
                Test::Used(youngest, oldest)
            }
            b"newer" => self.newer(Clock::Modified, b'm')?,
            [letter, unit @ ..]
                if let Some(clock) = Clock::named(*letter)
                    && matches!(unit, b"time" | b"min" | b"newer") =>
            {
                if unit == b"newer" {
                    return self.newer(clock, b'm');
                }
                let (youngest, oldest) =
                    if unit == b"time" { self.ages(DAY, DAY)? } else { self.ages(MINUTE, 0)? };
                let now = nanoseconds(self.now);
                Test::Time(clock, now.saturating_sub(oldest), now.saturating_sub(youngest))
            }
            [b'n', b'e', b'w', b'e', b'r', ours, theirs @ (b'a' | b'c' | b'm' | b't')]
                if let Some(clock) = Clock::named(*ours) =>
            {
                self.newer(clock, *theirs)?
            }
            b"fstype"
            | b"context"
            | [b'n', b'e', b'w', b'e', b'r', b'B', _]
            | [b'n', b'e', b'w', b'e', b'r', _, b'B'] => {
                return Err(Error::unsupported(name.as_bstr()));
            }
            _ => return Err(self.unknown(name)),
        })
    }

    fn unknown(&self, name: &[u8]) -> Error {
        let message = format!("unknown predicate `{}'", name.as_bstr());
        let near = nearest(&name.to_str_lossy(), super::SPEC.options.iter().map(|option| option.long));
        let hint = near.map_or("`find --help` lists them".into(), |near| format!("the nearest is {near}"));
        self.p.notice(Notice::new(NoticeKind::Unsupported, format!("find: {message}")).with_hint(hint));
        Error::new(message)
    }

    fn glob(&mut self, name: &[u8], nocase: bool) -> Result<Glob> {
        let pattern = self.argument()?;
        let (shown_name, shown) = (name.as_bstr(), pattern.as_bstr());
        match name {
            b"-name" | b"-iname" if self.warn && pattern.contains(&b'/') && pattern != b"/" => {
                self.expression.warnings.push(format!(
                    "‘{shown_name}’ matches against basenames only, but the given pattern contains a directory \
                     separator (‘/’), thus the expression will evaluate to false all the time.  Did you mean ‘-wholename’?"
                ));
            }
            b"-path" | b"-ipath" | b"-wholename" | b"-iwholename"
                if pattern.len() > 1 && pattern.ends_with(b"/") =>
            {
                self.expression
                    .warnings
                    .push(format!("{shown_name} {shown} will not match anything because it ends with /."));
            }
            _ => {}
        }
        Ok(Glob::new(pattern, glob::Options { nocase, ..glob::Options::default() }, self.p.meter())?)
    }

    fn regex(&mut self, ignore_case: bool) -> Result<Regex> {
        let pattern = self.argument()?;
        let options =
            regex::Options { extent: Extent::Whole, ignore_case, ..regex::Options::new(self.syntax) };
        Regex::new(pattern, &options, self.p.meter()).map_err(|error| match error {
            regex::Error::Invalid(why) => {
                Error::new(format!("failed to compile regular expression '{}': {why}", pattern.as_bstr()))
            }
            regex::Error::Stop(stop) => stop.into(),
        })
    }

    fn number(&mut self) -> Result<Bound> {
        let text = self.argument_or_name();
        bound(text).ok_or_else(|| self.invalid(text))
    }

    /// The ages, from the first up to but not including the second, that `+N`, `-N` or `N` units mean.
    /// Days are rounded down, which `lag` says, and minutes up.
    fn ages(&mut self, unit: i128, lag: i128) -> Result<(i128, i128)> {
        let text = self.argument()?;
        let (ordering, digits) = signed(text);
        let count = digits.to_str_lossy().parse::<f64>().ok().filter(|count| (0.0..1e15).contains(count));
        let age = (count.ok_or_else(|| self.invalid(text))? * unit as f64) as i128;
        Ok(match ordering {
            // The real `-mtime -3` allows a second more.
            Ordering::Less => (i128::MIN, age + lag.min(1_000_000_000)),
            Ordering::Equal => (age + lag - unit, age + lag),
            Ordering::Greater => (age + lag + 1, i128::MAX),
        })
    }

    fn reference(&mut self) -> Result<usize> {
        let name = self.argument()?;
        self.expression.references.push(name.to_vec());
        Ok(self.expression.references.len() - 1)
    }

    fn newer(&mut self, clock: Clock, theirs: u8) -> Result<Test> {
        if let Some(theirs) = Clock::named(theirs) {
            return Ok(Test::Newer { clock, reference: self.reference()?, theirs });
        }
        let text = self.argument()?;
        let unreadable = || {
            Error::new(format!(
                "I cannot figure out how to interpret {} as a date or time",
                quote::curly(text)
            ))
        };
        let time = time::parse(text, self.p.now(), &self.p.time_zone()).ok_or_else(unreadable)?;
        Ok(Test::Time(clock, nanoseconds(time), i128::MAX))
    }
}

fn signed(text: &[u8]) -> (Ordering, &[u8]) {
    match text {
        [b'+', rest @ ..] => (Ordering::Greater, rest),
        [b'-', rest @ ..] => (Ordering::Less, rest),
        _ => (Ordering::Equal, text),
    }
}

fn bound(text: &[u8]) -> Option<Bound> {
    let (ordering, digits) = signed(text);
    Some(Bound(ordering, digits.to_str().ok()?.parse().ok()?))
}

fn types(list: &[u8], name: &str) -> Result<Vec<u8>> {
    let mut letters = Vec::new();
    for item in list.split_str(",") {
        let message = match *item {
            [] if list.is_empty() => format!("Arguments to {name} should contain at least one letter"),
            [] => {
                format!("Last file type in list argument to {name} is missing, i.e., list is ending on: ','")
            }
            [letter, ..] if !b"bcdflps".contains(&letter) => {
                format!("Unknown argument to {name}: {}", [letter].as_bstr())
            }
            [letter] if letters.contains(&letter) => {
                format!("Duplicate file type '{}' in the argument list to {name}.", char::from(letter))
            }
            [letter] => {
                letters.push(letter);
                continue;
            }
            _ => format!("Must separate multiple arguments to {name} using: ','"),
        };
        return Err(Error::new(message));
    }
    Ok(letters)
}

fn size(text: &[u8]) -> Result<Test> {
    let (suffix, digits) = text.split_last().ok_or_else(|| Error::new("invalid null argument to -size"))?;
    let (unit, digits) = match suffix {
        b'0'..=b'9' => (512, text),
        b'b' => (512, digits),
        b'c' => (1, digits),
        b'w' => (2, digits),
        b'k' => (1 << 10, digits),
        b'M' => (1 << 20, digits),
        b'G' => (1 << 30, digits),
        _ => return Err(Error::new(format!("invalid -size type `{}'", [*suffix].as_bstr()))),
    };
    let units =
        bound(digits).ok_or_else(|| Error::new(format!("Invalid argument `{}' to -size", text.as_bstr())))?;
    Ok(Test::Size { units, unit })
}

fn mode(text: &[u8]) -> Result<Test> {
    let (kind, spelled) = match text {
        [b'-', rest @ ..] => (ModeMatch::AllOf, rest),
        [b'/', rest @ ..] => (ModeMatch::AnyOf, rest),
        _ => (ModeMatch::Exactly, text),
    };
    let spec = ModeSpec::parse(spelled).filter(|_| !matches!(text, [b'+', b'0'..=b'7', ..]));
    let spec = spec.ok_or_else(|| Error::new(format!("invalid mode {}", quote::curly(text))))?;
    Ok(Test::Mode { kind, file: spec.apply(0, false, 0), directory: spec.apply(0, true, 0) })
}

fn owner(name: &[u8], what: &str) -> Result<Test> {
    let id = account::id(name)
        .ok_or_else(|| Error::new(format!("{} is not the name of {what}", quote::curly(name))))?;
    Ok(Test::Owner(Bound(Ordering::Equal, id.into())))
}
