//! Choosing and sorting references, for `branch`, `tag` and `for-each-ref`.

use bstr::ByteSlice;
use hermitsh_kernel::Opt;

use crate::bytes::number;
use crate::fail::Result;
use crate::options::{COLOR, Line, NO_COLOR, flag, optional, value};
use crate::repo::Git;
use crate::store::{Id, Kind};

pub const OPTIONS: &[Opt] = &[
    optional("", "contains", "only those that have this commit"),
    optional("", "no-contains", "only those that lack it"),
    optional("", "merged", "only those that this commit has"),
    optional("", "no-merged", "only those that it lacks"),
    optional("", "points-at", "only those at this object"),
    value("", "sort", "order by this field, backwards after a minus"),
    value("", "format", "show %(field) placeholders"),
    COLOR,
    NO_COLOR,
];

const TESTS: [&str; 5] = ["contains", "no-contains", "merged", "no-merged", "points-at"];

/// Those options take the next word, unless they are last.
#[allow(clippy::ptr_arg)]
pub fn attach_commits(words: &mut Vec<Vec<u8>>) {
    for at in (1..words.len()).rev() {
        if TESTS.iter().any(|test| words[at - 1] == cat!("--", test)) && !words[at].starts_with(b"-") {
            let commit = words.remove(at);
            put!(words[at - 1], "=", commit);
        }
    }
}

pub fn has_tests(line: &Line) -> bool {
    TESTS.iter().any(|test| line.has(test))
}

pub const IGNORE_CASE: Opt = flag("i", "ignore-case", "match patterns and sort in any case");

/// Whether a short name matches one of the line's patterns, or there are none.
pub fn is_listed(g: &Git, line: &Line, name: &[u8]) -> Result<bool> {
    let fold = |text: &[u8]| if line.has("ignore-case") { text.to_ascii_lowercase() } else { text.to_vec() };
    let patterns = Vec::from_iter(line.words().iter().map(|pattern| fold(pattern)));
    crate::pattern::any_matches(&patterns, &fold(name), &g.meter)
}

/// Text as runs of digits and of other bytes, which order as versions do.
fn version_key(text: &[u8]) -> Vec<(u64, Vec<u8>)> {
    let runs = text.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| {
        number(run)
            .filter(|_| run[0].is_ascii_digit())
            .map_or((u64::MAX, run.to_vec()), |value| (value, Vec::new()))
    })
    .collect()
}

impl Git {
    async fn passes_test(&mut self, test: &str, id: Id, against: Id) -> Result<bool> {
        if test == "points-at" {
            return Ok(id == against || self.peel(id, None).await? == Some(against));
        }
        let Some((id, against)) =
            self.peel(id, Some(Kind::Commit)).await?.zip(self.peel(against, Some(Kind::Commit)).await?)
        else {
            return Ok(false);
        };
        if test.ends_with("contains") {
            self.is_ancestor(against, id).await
        } else {
            self.is_ancestor(id, against).await
        }
    }

    /// Those of these references that pass the line's tests, in its order or else that of the setting `order`.
    pub async fn arrange_refs(
        &mut self,
        mut refs: Vec<(Vec<u8>, Id)>,
        line: &Line,
        order: &str,
    ) -> Result<Vec<(Vec<u8>, Id)>> {
        for test in Vec::from_iter(TESTS.into_iter().filter(|test| line.last_of(&[test]).is_some())) {
            let mut hits = vec![false; refs.len()];
            for given in line.options.iter().filter(|given| given.key == test) {
                let typed = given.value.as_deref().unwrap_or(b"HEAD");
                let unknown = || {
                    if test.ends_with("merged") {
                        fatal!("malformed object name ", typed)
                    } else {
                        exit!(129, "error: malformed object name ", typed)
                    }
                };
                let against = self.resolve(typed).await?.ok_or_else(unknown)?;
                for (hit, (_, id)) in hits.iter_mut().zip(&refs) {
                    *hit |= self.passes_test(test, *id, against).await?;
                }
            }
            refs = refs
                .into_iter()
                .zip(hits)
                .filter(|(_, hit)| *hit != test.starts_with("no-"))
                .map(|(kept, _)| kept)
                .collect();
        }
        if line.last_of(&["ignore-case"]).is_some() {
            refs.sort_by_key(|(name, _)| name.to_ascii_lowercase());
        }
        for key in
            Vec::from_iter(self.config.get(order).into_iter().chain(line.values("sort")).map(<[u8]>::to_vec))
        {
            let (atom, is_reversed) = key.strip_prefix(b"-").map_or((&key[..], false), |rest| (rest, true));
            let version = atom.strip_prefix(b"version:").or(atom.strip_prefix(b"v:"));
            let is_in_the_way = |setting: &crate::config::Setting| {
                let suffix = setting.value.as_deref().filter(|_| setting.key.starts_with(b"versionsort."));
                suffix.is_some_and(|suffix| {
                    !suffix.is_empty() && refs.iter().any(|it| it.0.contains_str(suffix))
                })
            };
            if version.is_some() && self.config.0.iter().any(is_in_the_way) {
                return Err(crate::fail::refuse_with(
                    "sorting by versionsort.suffix",
                    "--sort=creatordate may do",
                ));
            }
            let (is_date, mut keyed) = (atom.ends_with(b"date"), Vec::new());
            for (name, id) in refs {
                let value = self
                    .ref_field(&name, id, &cat!(version.unwrap_or(atom), if is_date { ":unix" } else { "" }))
                    .await?;
                self.charge(value.len() * 8)?;
                let is_numeric = version.is_some()
                    || is_date
                    || ["objectsize", "numparent", ":size"].iter().any(|end| atom.ends_with(end.as_bytes()));
                let value =
                    if line.last_of(&["ignore-case"]).is_some() { value.to_ascii_lowercase() } else { value };
                keyed.push((if is_numeric { version_key(&value) } else { vec![(0, value)] }, name, id));
            }
            keyed.sort_by(|a, b| if is_reversed { b.0.cmp(&a.0) } else { a.0.cmp(&b.0) });
            refs = keyed.into_iter().map(|(_, name, id)| (name, id)).collect();
        }
        Ok(refs)
    }
}
