//! The conditions of `includeIf` sections in configuration files.

use bstr::ByteSlice;
use hermitsh_kernel::path;

use crate::config::Setting;
use crate::fail::Result;
use crate::pattern::path_glob;
use crate::repo::Git;

fn condition(key: &[u8]) -> Option<&[u8]> {
    key.strip_prefix(b"includeif.")?.strip_suffix(b".path")
}

/// The pattern of a condition on the remotes' URLs.
pub fn url_condition(key: &[u8]) -> Option<&[u8]> {
    condition(key)?.strip_prefix(b"hasconfig:remote.*.url:")
}

/// An include that waits until all remotes are known.
pub struct Deferred {
    /// The place of its setting among all of them.
    pub at: usize,
    pub file: Vec<u8>,
}

impl Git {
    /// A pattern that ends in a slash matches all that is under it.
    fn meets(&self, pattern: &[u8], nocase: bool, text: &[u8]) -> Result<bool> {
        let pattern = cat!(pattern, if pattern.ends_with(b"/") { "**" } else { "" });
        Ok(path_glob(&pattern, nocase, &self.meter)?.matches(text, &self.meter)?)
    }

    /// Whether this key, in the configuration file `file`, names a file that is to be read now.
    pub async fn is_included(&mut self, key: &[u8], file: &[u8]) -> Result<bool> {
        match condition(key).and_then(|condition| condition.split_once_str(":")) {
            None => Ok(key == b"include.path"),
            Some(_) if self.dir.is_empty() => Ok(false),
            Some((b"onbranch", pattern)) => match self.resolve_ref(b"HEAD").await?.branch() {
                Some(branch) => self.meets(pattern, false, branch),
                None => Ok(false),
            },
            Some((kind @ (b"gitdir" | b"gitdir/i"), pattern)) => {
                let pattern = match &self.expand_home(pattern)[..] {
                    [b'.', b'/', rest @ ..] => path::join(path::dirname(file), rest),
                    whole @ [b'/', ..] => whole.to_vec(),
                    rest => cat!("**/", rest),
                };
                // A pattern that was written on the host means the directory's path there.
                let (nocase, on_host) = (kind == b"gitdir/i", self.p.path_on_host(&self.dir));
                Ok(self.meets(&pattern, nocase, &self.dir)?
                    || on_host.map_or(Ok(false), |dir| self.meets(&pattern, nocase, &dir))?)
            }
            Some(_) => Ok(false),
        }
    }

    /// Reads the includes that depend on a remote's URL, which any file may give. Each goes where it was named.
    pub async fn finish_includes(&mut self) -> Result<()> {
        while let Some(Deferred { at, file }) = self.deferred_includes.pop() {
            let (include, mut is_met) = (&self.config.0[at], false);
            let glob = path_glob(url_condition(&include.key).unwrap_or_default(), false, &self.meter)?;
            for Setting { key, value, .. } in &self.config.0 {
                is_met |= key.starts_with(b"remote.")
                    && key.ends_with(b".url")
                    && glob.matches(value.as_deref().unwrap_or_default(), &self.meter)?;
            }
            if is_met {
                let (scope, waiting) = (include.scope, self.deferred_includes.len());
                let later = self.config.0.split_off(at + 1);
                self.load_config(&file, scope).await?;
                self.config.0.extend(later);
                // Such a file could otherwise include itself for ever.
                if self.deferred_includes.len() > waiting {
                    return Err(crate::fail::refuse("a hasconfig include inside another"));
                }
            }
        }
        Ok(())
    }
}
