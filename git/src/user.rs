//! The settings that are a person's own: who they are, and what they ignore everywhere.

use bstr::ByteSlice;
use hermitsh_kernel::Process;

use crate::config::written;
use crate::fail::{Fail, Result};
use crate::repo::Git;

/// The variables that say who the user is, and where their configuration lies.
pub const VARIABLES: [&str; 10] = [
    "EMAIL",
    "GIT_AUTHOR_EMAIL",
    "GIT_AUTHOR_NAME",
    "GIT_COMMITTER_EMAIL",
    "GIT_COMMITTER_NAME",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_CONFIG_SYSTEM",
    "HOME",
    "XDG_CONFIG_HOME",
];

/// Those settings, as the files of `~/.config/git` would hold them.
pub struct User {
    /// A configuration with nothing but names and emails.
    pub config: Vec<u8>,
    /// The global ignore file.
    pub ignore: Vec<u8>,
    /// The names of the filters that are defined, one to a line.
    pub filters: Vec<u8>,
}

impl Git {
    async fn user(&mut self, dir: &[u8]) -> Result<User> {
        // The directory and its repository matter only to conditional includes, which can do without.
        if self.p.fs_mut().chdir(dir).await.is_ok() {
            self.cwd = dir.to_vec();
            let _ = self.discover().await;
        }
        self.load_user_config().await?;
        let mut config = Vec::new();
        for (role, field) in
            ["user", "author", "committer"].iter().flat_map(|it| [(it, "name"), (it, "email")])
        {
            let key = format!("{role}.{field}");
            let given = self.env(&format!("git_{role}_{field}").to_uppercase()).or(self.config.get(&key));
            if let Some(value) = given.or(self.env("EMAIL").filter(|_| key == "user.email")) {
                put!(config, "[", role, "]\n\t", field, " = ", written(value), "\n");
            }
        }
        let file = self.global_ignores().await;
        let names = self
            .config
            .0
            .iter()
            .filter_map(|setting| setting.key.strip_prefix(b"filter.")?.rsplit_once_str("."));
        let filters = names.flat_map(|(name, _)| cat!(name, "\n")).collect();
        Ok(User { config, ignore: self.read(&file).await?.unwrap_or_default().to_vec(), filters })
    }
}

/// Reads them as git would in the directory `dir`. The process has the user's files and [`VARIABLES`].
pub async fn read(p: &Process, dir: &[u8]) -> std::result::Result<User, String> {
    let mut git = Box::new(Git::new(p.duplicate()));
    git.reveal();
    git.user(dir).await.map_err(|fail| match fail {
        Fail::Said(text, _) => text.trim_ascii().to_str_lossy().into(),
        Fail::Kernel(error) => error.message().to_str_lossy().into(),
    })
}
