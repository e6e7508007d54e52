//! Naming a commit after a tag behind it, as `git describe` does, or after a reference ahead of it.

use std::collections::HashMap;
use std::sync::Arc;

use bstr::ByteSlice;

use super::walk::{Rules, Walk};
use crate::bytes::number;
use crate::config::truth;
use crate::fail::{Fail, Result};
use crate::pattern::any_matches;
use crate::repo::Git;
use crate::store::object::{Person, header_field};
use crate::store::{Id, Kind};

/// How many tags are weighed against each other by default.
pub const CANDIDATES: usize = 10;

/// What going to a merge's other parent counts as, so that names along first parents win.
const DETOUR: usize = 65535;

#[derive(Default)]
pub struct Query {
    /// Whether lightweight tags count, and whether all references do.
    pub tags: bool,
    pub all: bool,
    pub always: bool,
    pub long: bool,
    pub first_parent: bool,
    pub digits: Option<usize>,
    /// With 0, only a tag at the commit itself will do.
    pub candidates: usize,
    pub wanted: Vec<Vec<u8>>,
    pub unwanted: Vec<Vec<u8>>,
}

/// For each commit, its best name and that name's merit: annotated, then a tag, then the latest.
pub type Names = HashMap<Id, ((u8, i64), Vec<u8>)>;

async fn count(g: &mut Git, starts: &[(Id, bool)], first_parent: bool) -> Result<usize> {
    let (mut walk, mut count) = (Walk::new(g, starts, Rules { first_parent, ..Rules::default() }).await?, 0);
    while walk.next(g).await?.is_some() {
        count += 1;
    }
    Ok(count)
}

async fn tag_time(g: &mut Git, tag: Id) -> Result<i64> {
    Ok(Person::parse(header_field(&g.object(tag).await?.1, "tagger").unwrap_or_default()).date.seconds)
}

impl Query {
    fn admits(&self, g: &Git, name: &[u8]) -> Result<bool> {
        Ok(any_matches(&self.wanted, name, &g.meter)?
            && (self.unwanted.is_empty() || !any_matches(&self.unwanted, name, &g.meter)?))
    }

    pub async fn names(&self, g: &mut Git) -> Result<Names> {
        let (mut names, dir) = (Names::new(), if self.all { "refs/" } else { "refs/tags/" });
        for (name, id) in g.list_refs(dir.as_bytes()).await? {
            let is_wanted = self.admits(g, crate::refs::plain(&name))?;
            let Some(commit) = g.peel(id, Some(Kind::Commit)).await?.filter(|_| is_wanted) else { continue };
            let is_tag = name.starts_with(b"refs/tags/");
            let merit = if commit == id { (u8::from(is_tag), 0) } else { (2, tag_time(g, id).await?) };
            if names.get(&commit).is_none_or(|known| known.0 < merit) {
                names.insert(commit, (merit, name[dir.len()..].to_vec()));
            }
        }
        Ok(names)
    }

    pub async fn describe(&self, g: &mut Git, names: &Names, id: Id) -> Result<Vec<u8>> {
        let (least, first_parent) = (if self.tags || self.all { 0 } else { 2 }, self.first_parent);
        let mut walk = Walk::new(g, &[(id, false)], Rules { first_parent, ..Rules::default() }).await?;
        let (mut found, mut has_lightweight) = (Vec::new(), false);
        while found.len() < self.candidates.max(1).min(names.len().max(1))
            && let Some(commit) = walk.next(g).await?
        {
            match names.get(&commit.id) {
                Some((merit, name)) if merit.0 >= least => {
                    found.push((count(g, &[(commit.id, true), (id, false)], first_parent).await?, name))
                }
                other => has_lightweight |= other.is_some(),
            }
            if found.is_empty() && self.candidates == 0 {
                die!("no tag exactly matches '", id, "'");
            } else if names.is_empty() || found.first().is_some_and(|first| first.0 == 0) {
                break;
            }
        }
        let short = g.abbreviate(id, self.digits.map(|digits| if digits == 0 { 40 } else { digits })).await?;
        Ok(match found.into_iter().min_by_key(|candidate| candidate.0) {
            Some((distance, name)) if self.digits == Some(0) || distance == 0 && !self.long => name.clone(),
            Some((distance, name)) => cat!(name, "-", distance, "-g", short),
            None if self.always => short.into(),
            None if has_lightweight => die!(
                "No annotated tags can describe '",
                id,
                "'.\nHowever, there were unannotated tags: try --tags."
            ),
            None => die!("No tags can describe '", id, "'.\nTry --always, or create some tags."),
        })
    }
}

/// How a commit is reached from a reference: `tip~steps`.
#[derive(Clone)]
pub struct Route {
    tip: Arc<[u8]>,
    steps: usize,
    distance: usize,
    is_from_tag: bool,
    time: i64,
}

impl Route {
    /// Less is better.
    fn cost(&self) -> (bool, usize, i64) {
        (
            !self.is_from_tag,
            self.distance + DETOUR * self.steps.min(1),
            if self.is_from_tag { 0 } else { self.time },
        )
    }

    fn name_before_step(&self) -> Vec<u8> {
        let tip = self.tip.strip_suffix(b"^0").unwrap_or(&self.tip);
        if self.steps == 0 { tip.to_vec() } else { cat!(tip, "~", self.steps) }
    }

    pub fn name(&self) -> Vec<u8> {
        if self.steps == 0 { self.tip.to_vec() } else { self.name_before_step() }
    }
}

impl Git {
    /// What `%(describe:OPTIONS)` stands for, unless the options are malformed.
    pub async fn describe_field(&mut self, id: Id, options: &[u8]) -> Result<Option<Vec<u8>>> {
        let mut query = Query { candidates: CANDIDATES, ..Query::default() };
        for option in options.split_str(",").filter(|option| !option.is_empty()) {
            match option.split_once_str("=").unwrap_or((option, b"true")) {
                (b"tags", value) if let Some(value) = truth(Some(value)) => query.tags = value,
                (b"abbrev", value) if let Some(value) = number(value) => query.digits = Some(value),
                (b"match", pattern) => query.wanted.push(pattern.to_vec()),
                (b"exclude", pattern) => query.unwanted.push(pattern.to_vec()),
                _ => return Ok(None),
            }
        }
        let names = query.names(self).await?;
        match query.describe(self, &names, id).await {
            Err(Fail::Said(..)) => Ok(Some(Vec::new())),
            name => name.map(Some),
        }
    }

    /// Names the commits since `oldest` after the references that have them. Tag objects get their own names.
    pub async fn routes(&mut self, query: &Query, is_brief: bool, oldest: i64) -> Result<HashMap<Id, Route>> {
        let (mut tips, mut routes) = (Vec::new(), HashMap::<Id, Route>::new());
        for (name, id) in self.list_refs(if query.tags { b"refs/tags/" } else { b"refs/" }).await? {
            // A pattern may match any tail of a name, and then that name may be shortened.
            let (mut matched, mut is_unwanted) = (None, false);
            for at in [0].into_iter().chain(name.find_iter("/").map(|slash| slash + 1)) {
                is_unwanted |=
                    !query.unwanted.is_empty() && any_matches(&query.unwanted, &name[at..], &self.meter)?;
                matched = matched.or(any_matches(&query.wanted, &name[at..], &self.meter)?.then_some(at));
            }
            let commit = self.peel(id, Some(Kind::Commit)).await?;
            let Some((commit, matched)) = commit.zip(matched).filter(|_| !is_unwanted) else { continue };
            let short = match is_brief || matched > 0 {
                true => self.shorten_ref(&name).await?,
                false => name.strip_prefix(b"refs/heads/").unwrap_or(&name[b"refs/".len()..]).to_vec(),
            };
            let time = if commit == id { self.commit(id).await?.time } else { tag_time(self, id).await? };
            let is_from_tag = name.starts_with(b"refs/tags/");
            let mut route = Route { tip: short[..].into(), steps: 0, distance: 0, is_from_tag, time };
            if commit != id {
                routes.entry(id).or_insert(route.clone());
                route.tip = cat!(short, "^0").into();
            }
            tips.push((commit, route));
        }
        tips.sort_by_key(|(_, route)| (!route.is_from_tag, route.time));
        for tip in tips {
            let (mut pending, mut offers) = (Vec::new(), vec![tip]);
            loop {
                for (id, route) in offers.drain(..).rev() {
                    if self.commit(id).await?.time >= oldest
                        && routes.get(&id).is_none_or(|old| route.cost() < old.cost())
                    {
                        routes.insert(id, route);
                        pending.push(id);
                    }
                }
                let Some(id) = pending.pop() else { break };
                let (commit, from) = (self.commit(id).await?, &routes[&id]);
                for (at, &parent) in commit.parents.iter().enumerate() {
                    let mut route =
                        Route { steps: from.steps + 1, distance: from.distance + 1, ..from.clone() };
                    if at > 0 {
                        (route.tip, route.steps) = (cat!(from.name_before_step(), "^", at + 1).into(), 0);
                        route.distance = from.distance.saturating_add(DETOUR);
                        self.charge(route.tip.len())?;
                    }
                    offers.push((parent, route));
                }
            }
        }
        Ok(routes)
    }
}
