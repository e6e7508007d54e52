//! Who is committing, and who people are by the mailmap.

use bstr::ByteSlice;
use gix_actor::SignatureRef;
use hermitsh_kernel::Metering;

use crate::fail::Result;
use crate::repo::Git;
use crate::store::Kind;
use crate::store::object::Person;

const WHO_ARE_YOU: &str = " identity unknown\n\n*** Please tell me who you are.\n\nRun\n\n  \
    git config --global user.email \"you@example.com\"\n  git config --global user.name \"Your Name\"\n\n\
    to set your account's default identity.\nOmit --global to set the identity only in this repository.\n\nfatal: ";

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
        let is_configured_only = strict && self.config.flag("user.useconfigonly") == Some(true);
        if let Some(field) =
            ["email", "name"].into_iter().find(|it| is_configured_only && setting(it).is_none())
        {
            return Err(unknown(cat!("no ", field, " was given and auto-detection is disabled")));
        }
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

    /// Reads `.mailmap`, `mailmap.blob` and `mailmap.file`, of which the later ones win.
    pub async fn load_mailmap(&mut self) -> Result<()> {
        let mut texts = Vec::new();
        // Git follows no link that a repository brings.
        let is_link = self.p.lstat(b".mailmap").await.is_ok_and(|file| file.is_symlink());
        if self.dir.is_empty() || self.top.is_some() && !is_link {
            texts.extend(self.read(b".mailmap").await?);
        }
        let usual = self.top.is_none().then_some(&b"HEAD:.mailmap"[..]);
        if let Some(name) = self.config.get("mailmap.blob").or(usual).map(<[u8]>::to_vec)
            && !self.dir.is_empty()
            && let Some(id) = self.resolve_as(&name, Kind::Blob).await?
        {
            let text = self.blob(id).await?;
            self.check_readable(&name, id, &text).await?;
            texts.push(text);
        }
        if let Some(file) = self.config.get("mailmap.file") {
            texts.extend(self.read(&self.expand_home(file)).await?);
        }
        for text in texts {
            self.meter.spend(text.len() / 8)?;
            self.keep(text.len() + text.find_iter("\n").count().saturating_mul(400))?;
            self.history.mailmap.merge(gix_mailmap::parse_ignore_errors(&text));
        }
        Ok(())
    }

    /// A person under their proper name and email.
    pub fn mapped(&self, person: Person) -> Result<Person> {
        self.meter.spend(1)?;
        let resolve = |email: &[u8]| {
            let signature = SignatureRef { name: person.name.as_bstr(), email: email.as_bstr(), time: "" };
            let proper = self.history.mailmap.try_resolve_ref(signature);
            proper.map_or((None, None), |it| {
                (it.name.map(|name| name.to_vec()), it.email.map(|to| to.to_vec()))
            })
        };
        // The library gives an email the case that the map has, and git does not. Asked for that, it changes nothing.
        let (name, email) = match resolve(&person.email) {
            (_, Some(email)) if email.eq_ignore_ascii_case(&person.email) => resolve(&email),
            proper => proper,
        };
        Ok(Person { name: name.unwrap_or(person.name), email: email.unwrap_or(person.email), ..person })
    }
}
