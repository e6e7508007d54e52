//! `git update-ref`. All the updates of a transaction are checked before any is made.

use std::collections::BTreeSet;

use super::objects::unquoted;
use super::prelude::*;
use crate::fail::{Fail, refuse};
use crate::options::value;
use crate::refs::is_valid;
use crate::store::{Id, Kind, NULL};

pub const SPEC: Spec = spec(
    "git update-ref",
    "set or delete references",
    "<ref> [<new> [<old>]]",
    &[
        flag("d", "", "delete it"),
        flag("", "no-deref", "do not follow a symbolic reference"),
        flag("", "create-reflog", "keep a log for it"),
        value("m", "", "the reason, for the log"),
        flag("", "stdin", "read update, create, delete and verify lines, and follow all or none"),
        flag("z", "", "their fields end with NUL"),
    ],
);

struct Update {
    name: Vec<u8>,
    follows: bool,
    /// Null deletes the reference. With none, it is only verified.
    new: Option<Id>,
    /// Null means that it must not exist.
    old: Option<Id>,
}

impl Update {
    /// Checks that this can be done, and gives the reference that will change.
    async fn check(&self, g: &mut Git) -> Result<Vec<u8>> {
        let Self { name, new, .. } = self;
        if !is_valid(name) {
            die!("refusing to update ref with bad name '", name, "'");
        }
        let current = g.resolve_ref(name).await?;
        let target = if self.follows { current.name } else { name.clone() };
        let why = match (self.old, current.id) {
            (Some(NULL), Some(_)) => cat!("reference already exists"),
            (Some(old), None) if old != NULL => cat!("unable to resolve reference '", target, "'"),
            (Some(old), Some(now)) if old != now => cat!("is at ", now, " but expected ", old),
            _ => Vec::new(),
        };
        if !why.is_empty() {
            die!("cannot lock ref '", name, "': ", why);
        }
        let Some(new) = new.filter(|&new| new != NULL) else {
            return g.check_unlocked(&target).await.map(|()| target);
        };
        let (is_branch, lead) =
            (target.starts_with(b"refs/heads/") || target == b"HEAD", cat!("cannot update ref '", target));
        match g.try_object(new).await? {
            None => die!(lead, "': trying to write ref '", target, "' with nonexistent object ", new),
            Some((kind, _)) if is_branch && kind != Kind::Commit => {
                die!(lead, "': trying to write non-commit object ", new, " to branch '", target, "'")
            }
            Some(_) => g.check_ref_is_free(&target).await.map(|()| target),
        }
    }
}

/// The references that the updates will change, if all can be made.
async fn prepare(g: &mut Git, updates: &[Update]) -> Result<Vec<Vec<u8>>> {
    let (mut targets, mut seen) = (Vec::new(), BTreeSet::new());
    for update in updates {
        let target = Box::pin(update.check(g)).await?;
        if !seen.insert(target.clone()) {
            die!("multiple updates for ref '", target, "' not allowed");
        }
        targets.push(target);
    }
    for name in &seen {
        if let Some(above) = crate::bytes::ancestors(name).find(|above| seen.contains(*above)) {
            die!(
                "cannot lock ref '",
                above,
                "': cannot process '",
                above,
                "' and '",
                name,
                "' at the same time"
            );
        }
    }
    Ok(targets)
}

async fn carry_out(g: &mut Git, line: &Line, updates: &[Update]) -> Result {
    let why = line.value("m").unwrap_or_default();
    for (update, target) in updates.iter().zip(prepare(g, updates).await?) {
        match update.new {
            None => {}
            Some(NULL) => {
                let old = g.ref_id(&target).await?;
                g.delete_ref(&target).await?;
                if target != b"HEAD" && old.is_some() && g.head().await?.name == target {
                    g.log_ref(b"HEAD", old, NULL, why).await?;
                }
            }
            Some(new) => {
                if line.has("create-reflog") {
                    g.append(&g.ref_file("logs/", &target), b"").await?;
                }
                g.set_ref(&target, new, why).await?;
            }
        }
    }
    Ok(0)
}

async fn id_of(g: &mut Git, text: &[u8]) -> Result<Option<Id>> {
    if text.is_empty() { Ok(Some(NULL)) } else { g.resolve(text).await }
}

/// The update that a line of standard input asks for. A value that `-z` leaves empty is absent.
async fn parse_update(g: &mut Git, verb: &[u8], fields: &[Option<Vec<u8>>], follows: bool) -> Result<Update> {
    let name = fields.first().cloned().flatten().ok_or_else(|| fatal!(verb, ": missing <ref>"))?;
    if !is_valid(&name) {
        die!("invalid ref format: ", name);
    }
    let (has_new, lead, mut ids) =
        (matches!(verb, b"update" | b"create"), cat!(verb, " ", name, ": "), [None; 2]);
    let slots = usize::from(!has_new)..if verb == b"create" { 1 } else { 2 };
    if let Some(extra) = fields.get(slots.len() + 1) {
        die!(lead, "extra input:  ", extra.clone().unwrap_or_default());
    }
    for (slot, text) in slots.zip(&fields[1..]) {
        let Some(text) = text else { continue };
        let invalid = || fatal!(lead, "invalid ", ["<new-oid>: ", "<old-oid>: "][slot], text);
        ids[slot] = Some(id_of(g, text).await?.ok_or_else(invalid)?);
    }
    let (new, old) = match (verb, ids) {
        (b"update" | b"create", [None, _]) => die!(lead, "missing <new-oid>"),
        (b"create", [Some(NULL), _]) => die!(lead, "zero <new-oid>"),
        (b"delete", [_, Some(NULL)]) => die!(lead, "zero <old-oid>"),
        (b"create", [new, _]) => (new, Some(NULL)),
        (b"delete", [_, old]) => (Some(NULL), old),
        (b"verify", [_, old]) => (None, old.or(Some(NULL))),
        (_, [new, old]) => (new, old),
    };
    Ok(Update { name, follows, new, old })
}

async fn follow_input(g: &mut Git, line: &Line) -> Result {
    let failed = |errno| fatal!("could not read from standard input: ", errno);
    let (mut input, end) = (g.p.stdin().map_err(failed)?, if line.has("z") { 0 } else { b'\n' });
    let (mut updates, mut follows, mut is_started) = (Vec::new(), true, false);
    while let Some(record) = input.next_record(&mut g.p, end).await.map_err(failed)? {
        let record = record.strip_suffix(&[end]).unwrap_or(record).to_vec();
        g.charge(record.len().saturating_mul(32))?;
        match record.split_once_str(" ").unwrap_or((&record, b"")) {
            (verb @ (b"update" | b"create" | b"delete" | b"verify"), rest) => {
                let mut fields = vec![Some(rest.to_vec())];
                if end != 0 {
                    fields = rest.split_str(" ").map(|field| Some(unquoted(field))).collect();
                }
                fields[0].take_if(|name| name.is_empty());
                for _ in 0..if end == 0 { 1 + usize::from(verb == b"update") } else { 0 } {
                    let field = input.next_record(&mut g.p, end).await.map_err(failed)?;
                    let field = field.ok_or_else(|| fatal!(verb, " ", rest, ": unexpected end of input"))?;
                    fields.push(
                        Some(field.strip_suffix(b"\0").unwrap_or(field).to_vec()).filter(|it| !it.is_empty()),
                    );
                }
                let follows = std::mem::replace(&mut follows, true) && !line.has("no-deref");
                updates.push(Box::pin(parse_update(g, verb, &fields, follows)).await?);
            }
            (b"option", b"no-deref") => follows = false,
            (b"option", other) => die!("option unknown: ", other),
            (verb @ (b"start" | b"prepare" | b"commit" | b"abort"), b"") => {
                match verb {
                    b"prepare" => drop(prepare(g, &updates).await?),
                    b"commit" => drop(Box::pin(carry_out(g, line, &updates)).await?),
                    _ => {}
                }
                is_started = matches!(verb, b"start" | b"prepare");
                updates.retain(|_| is_started);
                say!(g, verb, ": ok\n");
            }
            (verb, _) if verb.starts_with(b"symref-") => {
                return Err(refuse(format_args!("'{}'", verb.as_bstr())));
            }
            (b"", b"") => die!("empty command in input"),
            _ => die!("unknown command: ", record),
        }
    }
    if is_started { Ok(0) } else { Box::pin(carry_out(g, line, &updates)).await }
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let (words, deletes) = (line.words(), line.has("d"));
    if line.has("stdin") {
        return if words.is_empty() && !deletes { follow_input(g, &line).await } else { Err(line.usage()) };
    }
    let (name, values) = words.split_first().filter(|_| !line.has("z")).ok_or_else(|| line.usage())?;
    let mut ids = Vec::from_iter(deletes.then_some(NULL));
    for value in values {
        ids.push(id_of(g, value).await?.ok_or_else(|| fatal!(value, ": not a valid SHA1"))?);
    }
    let ([new] | [new, _]) = ids[..] else { return Err(line.usage()) };
    let old = ids.get(1).copied().filter(|&old| !deletes || old != NULL);
    let update = Update { name: name.clone(), follows: !line.has("no-deref"), new: Some(new), old };
    Box::pin(carry_out(g, &line, &[update])).await.map_err(|failure| match failure {
        Fail::Said(ref text, _) if let Some(why) = text.trim_ascii_end().strip_prefix(b"fatal: ") => {
            match deletes {
                true => exit!(1, "error: ", why),
                false => fatal!("update_ref failed for ref '", name, "': ", why),
            }
        }
        other => other,
    })
}
