//! Loading configuration files, with those that `include` and `includeIf` sections name.

use bstr::ByteSlice;
use hermitsh_kernel::path;

use crate::config::Setting;
use crate::fail::Result;
use crate::pattern::path_glob;
use crate::repo::Git;

const DEEPEST_INCLUDE: usize = 10;

fn condition(key: &[u8]) -> Option<&[u8]> {
    key.strip_prefix(b"includeif.")?.strip_suffix(b".path")
}

/// The pattern of a condition on the remotes' URLs.
fn url_condition(key: &[u8]) -> Option<&[u8]> {
    condition(key)?.strip_prefix(b"hasconfig:remote.*.url:")
}

fn is_remote_url(setting: &Setting) -> bool {
    setting.key.starts_with(b"remote.") && setting.key.ends_with(b".url")
}

/// An include that waits until all remotes are known.
pub struct Deferred {
    /// The place of its setting among all of them.
    pub at: usize,
    pub file: Vec<u8>,
}

impl Git {
    /// Adds the settings of a file, and of those that it includes.
    pub async fn load_config(&mut self, file: &[u8], scope: &'static str) -> Result<()> {
        let Some(text) = self.read(file).await? else { return Ok(()) };
        let settings = self.parse_config(&text, file, scope)?.settings;
        Box::pin(self.add_settings(settings, Some(file))).await
    }

    /// Adds settings, which may be those of a `file`, and those of the files that they include.
    pub async fn add_settings(&mut self, settings: Vec<Setting>, file: Option<&[u8]>) -> Result<()> {
        let mut stack = vec![(settings.into_iter(), file.map(<[u8]>::to_vec))];
        while let (depth, Some((settings, file))) = (stack.len(), stack.last_mut()) {
            let Some(mut setting) = settings.next() else {
                stack.pop();
                continue;
            };
            setting.is_included = depth > 1;
            let is_deferred = url_condition(&setting.key).is_some();
            let is_include = setting.key.starts_with(b"include")
                && (is_deferred || self.is_included(&setting, file.as_deref()).await?);
            if !is_include {
                self.config.0.push(setting);
                continue;
            }
            let named = self.expand_home(setting.text()?);
            let (target, origin) = match file {
                _ if named.starts_with(b"/") => (
                    self.p.named_from(file.as_deref().map_or(&self.cwd, path::dirname), &named),
                    cat!("file:", named),
                ),
                Some(file) => {
                    let dir = setting.origin.rfind_byte(b'/').map_or(b"file:".len(), |slash| slash + 1);
                    (self.p.named_from(path::dirname(file), &named), cat!(setting.origin[..dir], named))
                }
                None => return Err(setting.invalid(b"relative config includes must come from files")),
            };
            let (at, scope) = (self.config.0.len(), setting.scope);
            self.config.0.push(setting);
            if is_deferred {
                self.deferred_includes.push(Deferred { at, file: target });
            } else if let Some(text) = self.read(&target).await? {
                if depth > DEEPEST_INCLUDE {
                    die!("exceeded maximum include depth (10) while including\n\t", target);
                }
                stack
                    .push((self.parse_from(&text, origin.into(), scope)?.settings.into_iter(), Some(target)));
            }
        }
        Ok(())
    }

    /// A pattern that ends in a slash matches all that is under it.
    fn meets(&self, pattern: &[u8], nocase: bool, text: &[u8]) -> Result<bool> {
        let pattern = cat!(pattern, if pattern.ends_with(b"/") { "**" } else { "" });
        Ok(path_glob(&pattern, nocase, &self.meter)?.matches(text, &self.meter)?)
    }

    /// Whether a setting, which may be one of a `file`, names a file that is to be read now.
    async fn is_included(&mut self, Setting { key, .. }: &Setting, file: Option<&[u8]>) -> Result<bool> {
        match condition(key).and_then(|condition| condition.split_once_str(":")) {
            None => Ok(key == b"include.path"),
            Some(_) if self.dir.is_empty() => Ok(false),
            Some((b"onbranch", pattern)) => match self.resolve_ref(b"HEAD").await?.branch() {
                Some(branch) => self.meets(pattern, false, branch),
                None => Ok(false),
            },
            Some((kind @ (b"gitdir" | b"gitdir/i"), pattern)) => {
                let pattern = match &self.expand_home(pattern)[..] {
                    [b'.', b'/', rest @ ..] if let Some(file) = file => path::join(path::dirname(file), rest),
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
            for url in self.config.0.iter().filter(|setting| is_remote_url(setting)) {
                is_met |= glob.matches(url.value.as_deref().unwrap_or_default(), &self.meter)?;
            }
            let (scope, waiting) = (include.scope, self.deferred_includes.len());
            let later = self.config.0.split_off(at + 1);
            self.load_config(&file, scope).await?;
            if self.config.0[at + 1..].iter().any(is_remote_url) {
                die!(
                    "remote URLs cannot be configured in file directly or indirectly included by ",
                    "includeIf.hasconfig:remote.*.url"
                );
            } else if !is_met {
                self.config.0.truncate(at + 1);
                self.deferred_includes.truncate(waiting);
            } else if self.deferred_includes.len() > waiting {
                // Such a file could otherwise include itself for ever.
                return Err(crate::fail::refuse("a hasconfig include inside another"));
            }
            self.config.0[at + 1..].iter_mut().for_each(|setting| setting.is_included = true);
            self.config.0.extend(later);
        }
        Ok(())
    }
}
