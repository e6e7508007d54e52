//! Who is committing, and who people are by the mailmap.

use bstr::ByteSlice;
use hermitsh_kernel::Metering;

use crate::fail::Result;
use crate::repo::Git;
use crate::store::object::Person;

const WHO_ARE_YOU: &str = " identity unknown\n\n*** Please tell me who you are.\n\nRun\n\n  \
    git config --global user.email \"you@example.com\"\n  git config --global user.name \"Your Name\"\n\n\
    to set your account's default identity.\nOmit --global to set the identity only in this repository.\n\nfatal: ";

/// A line of the mailmap: the proper name and email, then those that commits have. Any but the last may be empty.
pub type Alias = [Vec<u8>; 4];

/// A name or email without what would break the line that it goes into.
pub fn cleaned(text: &[u8]) -> Vec<u8> {
    let is_kept = |&byte: &u8| byte > b' ' && !b",:;<>\"\\'".contains(&byte);
    let inner = text.iter().position(is_kept).zip(text.iter().rposition(is_kept));
    inner
        .map_or(&[][..], |(first, last)| &text[first..=last])
        .iter()
        .copied()
        .filter(|byte| !b"\n<>\0".contains(byte))
        .collect()
}

fn parse_alias(line: &[u8]) -> Option<Alias> {
    fn pair(text: &[u8]) -> Option<(Vec<u8>, Vec<u8>, &[u8])> {
        let (name, rest) = text.split_once_str("<")?;
        let (email, rest) = rest.split_once_str(">")?;
        Some((name.trim_ascii().to_vec(), email.to_vec(), rest))
    }
    let (name, email, rest) = pair(line).filter(|_| !line.starts_with(b"#"))?;
    Some(match pair(rest) {
        Some((old_name, old_email, _)) => [name, email, old_name, old_email],
        None => [name, Vec::new(), Vec::new(), email],
    })
}

impl Git {
    /// The `author` or `committer`. Unless `strict`, what is not configured is made up, as for a reflog.
    pub fn identity(&self, role: &str, strict: bool) -> Result<Person> {
        let variable = |field: &str| self.env(&format!("git_{role}_{field}").to_uppercase());
        let setting = |field| {
            variable(field)
                .or(self.config.get(format!("{role}.{field}")))
                .or(self.config.get(format!("user.{field}")))
        };
        let unknown = |why: Vec<u8>| exit!(128, role[..1].to_uppercase(), role[1..], WHO_ARE_YOU, why);
        let email = match setting("email").or(self.env("EMAIL")) {
            None if strict => {
                return Err(unknown(cat!("unable to auto-detect email address (got 'user@sandbox.(none)')")));
            }
            email => cleaned(email.unwrap_or(b"user@sandbox.(none)")),
        };
        let name = cleaned(setting("name").unwrap_or(b"user"));
        if name.is_empty() && strict {
            die!("empty ident name (for <", email, ">) not allowed");
        }
        let date = match variable("date").filter(|text| !text.is_empty()) {
            Some(text) => self
                .parse_date(text)
                .filter(|date| date.seconds >= 0)
                .ok_or_else(|| fatal!("invalid date format: ", text))?,
            None => self.now(),
        };
        Ok(Person { name, email, date })
    }

    pub async fn load_mailmap(&mut self) -> Result<()> {
        let named = self.config.get("mailmap.file").map(|file| self.expand_home(file));
        for file in self.top.is_some().then(|| cat!(".mailmap")).into_iter().chain(named) {
            for alias in self.read(&file).await?.unwrap_or_default().lines().filter_map(parse_alias) {
                self.keep(alias.iter().map(Vec::len).sum())?;
                self.history.mailmap.push(alias);
            }
        }
        Ok(())
    }

    pub fn mapped(&self, mut person: Person) -> Result<Person> {
        self.meter.spend(self.history.mailmap.len() / 8)?;
        let by_email =
            self.history.mailmap.iter().filter(|alias| alias[3].eq_ignore_ascii_case(&person.email));
        let exact = by_email
            .clone()
            .rfind(|alias| !alias[2].is_empty() && alias[2].eq_ignore_ascii_case(&person.name));
        let aliases: Vec<_> =
            exact.map_or_else(|| by_email.filter(|alias| alias[2].is_empty()).collect(), |exact| vec![exact]);
        for [name, email, ..] in aliases {
            for (field, proper) in [(&mut person.name, name), (&mut person.email, email)] {
                if !proper.is_empty() {
                    field.clone_from(proper);
                }
            }
        }
        Ok(person)
    }
}
