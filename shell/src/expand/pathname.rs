//! Pathname expansion: matching a glob against the filesystem, one component of the path at a time.

use hermitsh_engines::glob::{self, Glob};
use hermitsh_kernel::Charge;

use super::Fields;
use crate::shell::Shell;
use crate::state::{Flag, Run};

/// Splits a pattern at each `separator` that is neither escaped nor between the two brackets of `nested`.
fn split_pattern(pattern: &[u8], separator: u8, nested: &[u8; 2]) -> Vec<Vec<u8>> {
    let (mut parts, mut part, mut depth) = (Vec::new(), Vec::new(), 0_usize);
    let mut bytes = pattern.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' if separator == b'/' && bytes.peek() == Some(&b'/') => {}
            b'\\' => part.extend([byte].into_iter().chain(bytes.next())),
            _ if byte == separator && depth == 0 => parts.push(std::mem::take(&mut part)),
            _ => {
                depth =
                    (depth + usize::from(byte == nested[0])).saturating_sub(usize::from(byte == nested[1]));
                part.push(byte);
            }
        }
    }
    parts.push(part);
    parts
}

/// The paths that match the components so far. Before the last component, each is empty or ends in a slash.
struct Matches {
    paths: Vec<Vec<u8>>,
    charge: Charge,
}

impl Matches {
    fn push(&mut self, parts: &[&[u8]]) -> Run<()> {
        self.charge.grow(64 + parts.iter().map(|part| part.len()).sum::<usize>())?;
        self.paths.push(parts.concat());
        Ok(())
    }
}

impl Shell {
    /// Replaces each field that is a glob with the paths that it matches. One that matches nothing is kept,
    /// unless `nullglob` or `failglob` is on.
    pub(super) async fn expand_pathnames(&mut self, fields: &mut Fields) -> Run<()> {
        let mut patterns = std::mem::take(&mut fields.patterns);
        patterns.retain(|(_, pattern)| {
            !self.has(Flag::NoGlob) && glob::has_magic(pattern, self.has(Flag::ExtGlob))
        });
        let Some(&(first, _)) = patterns.first() else { return Ok(()) };
        let mut patterns = patterns.into_iter().peekable();
        for (index, field) in (first..).zip(fields.done.split_off(first)) {
            let Some((_, pattern)) = patterns.next_if(|(at, _)| *at == index) else {
                fields.done.push(field);
                continue;
            };
            let names = self.matching_paths(&pattern).await?;
            if names.is_empty() && self.has(Flag::FailGlob) {
                return self.abort(&[b"no match: ", &field]);
            } else if names.is_empty() && !self.has(Flag::NullGlob) {
                fields.done.push(field);
            }
            names.into_iter().try_for_each(|name| fields.push_field(name, self.meter()))?;
        }
        Ok(())
    }

    /// The options for a glob that is matched against file names.
    fn glob_options(&self) -> glob::Options {
        let (extglob, nocase) = (self.has(Flag::ExtGlob), self.has(Flag::NoCaseGlob));
        glob::Options {
            extglob,
            nocase,
            pathname: true,
            leading_period: !self.has(Flag::DotGlob),
            bytes: self.in_c_locale(),
        }
    }

    /// The paths that a glob matches, sorted by their bytes, without those that GLOBIGNORE names.
    pub async fn matching_paths(&mut self, pattern: &[u8]) -> Run<Vec<Vec<u8>>> {
        let mut components =
            split_pattern(pattern, b'/', if self.has(Flag::ExtGlob) { b"()" } else { b"\0\0" });
        let is_deep = |component: &[u8]| self.has(Flag::GlobStar) && component == b"**";
        // `dir/**` lists `dir/` with its slash, unless an earlier component is a pattern, as in `dir/**/**`.
        let mut seen_magic =
            matches!(&components[..], [.., before, last] if is_deep(before) && is_deep(last));
        components.dedup_by(|a, b| is_deep(a) && is_deep(b));
        let mut prefixes = Matches { paths: vec![Vec::new()], charge: self.meter().charge() };

        for (index, component) in components.iter().enumerate() {
            let last = index + 1 == components.len();
            if component.is_empty() && seen_magic && !last {
                // Slashes are doubled only before the first pattern: `a//*//b` gives `a//x/b`.
                continue;
            }
            let mut found = Matches { paths: Vec::new(), charge: self.meter().charge() };
            let has_magic = glob::has_magic(component, self.has(Flag::ExtGlob));
            let glob =
                has_magic.then(|| Glob::new(component, self.glob_options(), self.meter())).transpose()?;
            for prefix in &prefixes.paths {
                self.meter().tick(1).await;
                match &glob {
                    Some(_) if is_deep(component) => {
                        if !last || !prefix.is_empty() && self.p.stat(prefix).await.is_ok() {
                            found.push(&[if last && seen_magic {
                                hermitsh_kernel::path::trim_slashes(prefix)
                            } else {
                                prefix
                            }])?;
                        }
                        let links =
                            index > 0 || components.get(index + 1).is_some_and(|next| next.is_empty());
                        self.descendants(prefix, last, links, &mut found).await?;
                    }
                    Some(glob) => self.children(prefix, glob, component, last, &mut found).await?,
                    None => {
                        let path = [&prefix[..], &glob::unescape(component)].concat();
                        if !last || self.p.lstat(&path).await.is_ok() {
                            found.push(&[&path, if last { b"" } else { b"/" }])?;
                        }
                    }
                }
            }
            seen_magic |= has_magic;
            prefixes = found;
        }
        let mut paths = self.without_ignored(prefixes.paths)?;
        paths.sort_unstable();
        Ok(paths)
    }

    /// Lists a directory. One that cannot be read has no entries.
    async fn entries(&self, prefix: &[u8]) -> Vec<hermitsh_kernel::DirEntry> {
        let entries =
            self.p.fs().read_dir(if prefix.is_empty() { b"." } else { prefix }).await.unwrap_or_default();
        self.meter().tick(entries.len()).await;
        entries
    }

    /// Adds the entries of the directory `prefix` that match one component, whose source is `text`. Unless
    /// the component is the `last`, only those that may be directories are added.
    async fn children(
        &self,
        prefix: &[u8],
        glob: &Glob,
        text: &[u8],
        last: bool,
        found: &mut Matches,
    ) -> Run<()> {
        let slash: &[u8] = if last { b"" } else { b"/" };
        if !self.has(Flag::GlobSkipDots) {
            // Only a period in the pattern matches these two, even with `dotglob`.
            let glob =
                Glob::new(text, glob::Options { leading_period: true, ..self.glob_options() }, self.meter())?;
            for dots in [&b"."[..], b".."] {
                if glob.matches(dots, self.meter())? {
                    found.push(&[prefix, dots, slash])?;
                }
            }
        }
        for entry in self.entries(prefix).await {
            let may_be_dir = entry.metadata.is_dir() || entry.metadata.is_symlink();
            if (last || may_be_dir) && glob.matches(&entry.name, self.meter())? {
                found.push(&[prefix, &entry.name, slash])?;
            }
        }
        Ok(())
    }

    /// Adds what `**` matches beneath `top`: everything if it is the `last` component, and otherwise
    /// directories. Symbolic links are never entered, but with `links` they are added, as `**/` and `./**/x` do.
    async fn descendants(&self, top: &[u8], last: bool, links: bool, found: &mut Matches) -> Run<()> {
        let mut pending = vec![top.to_vec()];
        while let Some(dir) = pending.pop() {
            for entry in self.entries(&dir).await {
                if entry.name.starts_with(b".") && !self.has(Flag::DotGlob) {
                    continue;
                }
                if last || entry.metadata.is_dir() || links && entry.metadata.is_symlink() {
                    found.push(&[&dir, &entry.name, if last { b"" } else { b"/" }])?;
                }
                if entry.metadata.is_dir() {
                    pending.push([&dir[..], &entry.name, b"/"].concat());
                }
            }
        }
        Ok(())
    }

    /// Drops the paths that match a pattern of GLOBIGNORE.
    fn without_ignored(&self, mut paths: Vec<Vec<u8>>) -> Run<Vec<Vec<u8>>> {
        let Some(list) = self.setting("GLOBIGNORE").filter(|list| !list.is_empty()) else { return Ok(paths) };
        paths.retain(|path| !matches!(hermitsh_kernel::path::basename(path), b"." | b".."));
        for pattern in split_pattern(list, b':', b"[]") {
            let glob = Glob::new(
                &pattern,
                glob::Options { leading_period: false, ..self.glob_options() },
                self.meter(),
            )?;
            // If a limit interrupts the match, the meter remembers that and stops the next step.
            paths.retain(|path| glob.matches(path, self.meter()) == Ok(false));
        }
        Ok(paths)
    }
}
