//! The other repository's part in a push: what it refuses, and storing the rest.

use super::choose::Update;
use crate::commands::prelude::*;
use crate::config::truth;
use crate::fail::Fail;
use crate::store::Id;

const CURRENT_BRANCH: &str = "error: By default, updating the current branch in a non-bare repository
is denied, because it will make the index and work tree inconsistent
with what you pushed, and will require 'git reset --hard' to match
the work tree to HEAD.

You can set the 'receive.denyCurrentBranch' configuration variable
to 'ignore' or 'warn' in the remote repository to allow pushing into
its current branch; however, this is not recommended unless you
arranged to update its work tree to match what you pushed in some
other way.

To squelch this message and still keep the default behaviour, set
'receive.denyCurrentBranch' configuration variable to 'refuse'.
";

const CURRENT_DELETED: &str = "error: By default, deleting the current branch is denied, because the next
'git clone' won't result in any file checked out, causing confusion.

You can set 'receive.denyDeleteCurrent' configuration variable to
'warn' or 'ignore' in the remote repository to allow deleting the
current branch, with or without a warning message.

To squelch this message, you can set it to 'refuse'.
";

/// What a setting says to do: `refuse`, `warn`, `ignore` or `updateinstead`. Nothing means to refuse and explain.
fn policy(other: &Git, key: &str) -> Vec<u8> {
    let Some(setting) = other.config.all(key).next_back() else { return Vec::new() };
    match truth(setting.value.as_deref()) {
        Some(refuses) => cat!(if refuses { "refuse" } else { "ignore" }),
        None => setting.value.as_deref().unwrap_or_default().to_ascii_lowercase(),
    }
}

/// Brings a clean work tree to a commit, or says why not.
async fn update_files(other: &Git, place: &[u8], id: Id, said: &mut Vec<u8>) -> Result<Option<&'static str>> {
    let mut g = other.open_other(place, false).await?;
    let (mut index, old, all) = (g.index_to_edit().await?, g.head_tree().await?, g.everything());
    if !g.diff_work(None, &index, &all, false).await?.is_empty() {
        return Ok(Some("Working directory has unstaged changes"));
    } else if !g.diff_index(old, &index, &all).await?.is_empty() {
        return Ok(Some("Working directory has staged changes"));
    }
    g.skip_hooks(&["push-to-checkout"]).await;
    let new = g.tree_of(Some(id)).await?;
    match Box::pin(g.switch_tree(&mut index, old, new)).await {
        Err(Fail::Said(text, _)) => said.extend(text),
        other => return other.and(g.put_index(&mut index).await).map(|()| None),
    }
    Ok(Some("Could not update working tree to new HEAD"))
}

/// Why an update is refused, if it is. What the other side says goes to `said`.
async fn check(
    other: &mut Git,
    update: &Update,
    is_used: bool,
    said: &mut Vec<u8>,
) -> Result<Option<&'static str>> {
    let Update { name, old, new, .. } = update;
    let is_branch = name.starts_with(b"refs/heads/");
    if other.hides_ref(name, "receive") {
        return Ok(Some(if new.is_some() {
            "deny updating a hidden ref"
        } else {
            "deny deleting a hidden ref"
        }));
    } else if !name.starts_with(b"refs/")
        || !crate::refs::is_valid(name)
        || new.is_some() && !name[5..].contains(&b'/')
    {
        put!(*said, "error: refusing to update funny ref '", name, "' remotely\n");
        return Ok(Some("funny refname"));
    }
    match &policy(other, "receive.denycurrentbranch")[..] {
        _ if !is_used => {}
        b"ignore" | b"updateinstead" => {}
        b"warn" => put!(*said, "warning: updating the current branch\n"),
        policy => {
            let why = if policy.is_empty() { CURRENT_BRANCH } else { "" };
            put!(*said, "error: refusing to update checked out branch: ", name, "\n", why);
            return Ok(Some("branch is currently checked out"));
        }
    }
    if new.is_none() && old.is_some() && is_branch && other.config.flag("receive.denydeletes") == Some(true) {
        put!(*said, "error: denying ref deletion for ", name, "\n");
        return Ok(Some("deletion prohibited"));
    } else if new.is_none() && old.is_some() && (is_used || other.head().await?.name == *name) {
        match &policy(other, "receive.denydeletecurrent")[..] {
            b"ignore" => {}
            b"warn" => put!(*said, "warning: deleting the current branch\n"),
            policy => {
                let why = if policy.is_empty() { CURRENT_DELETED } else { "" };
                put!(*said, why, "error: refusing to delete the current branch: ", name, "\n");
                return Ok(Some("deletion of the current branch prohibited"));
            }
        }
    } else if new.is_none() && old.is_none() {
        put!(*said, "warning: deleting a non-existent ref\n");
    }
    if update.is_forced && is_branch && other.config.flag("receive.denynonfastforwards") == Some(true) {
        put!(*said, "error: denying non-fast-forward ", name, " (you should pull first)\n");
        return Ok(Some("non-fast-forward"));
    }
    Ok(None)
}

async fn store(
    other: &mut Git,
    update: &Update,
    place: Option<&[u8]>,
    said: &mut Vec<u8>,
) -> Result<Option<&'static str>> {
    let now = other.resolve_ref(&update.name).await?;
    if now.id != update.old && now.id != update.new {
        put!(*said, "error: cannot lock ref '", update.name, "': it has been changed meanwhile\n");
        return Ok(Some("failed to update ref"));
    } else if let Some((place, id)) = place.zip(update.new)
        && policy(other, "receive.denycurrentbranch") == b"updateinstead"
        && let Some(why) = Box::pin(update_files(other, place, id, said)).await?
    {
        return Ok(Some(why));
    }
    let stored = match update.new {
        Some(id) => other.set_ref_to_kind(&now.name, id, b"push").await,
        None => other.delete_ref(&now.name).await,
    };
    let Err(Fail::Said(text, _)) = stored else { return stored.map(|()| None) };
    said.extend(text.replacen("fatal:", "error:", 1));
    Ok(Some("failed to update ref"))
}

/// Makes the pending updates in `other`, and marks those that it refuses.
pub async fn receive(g: &mut Git, other: &mut Git, updates: &mut [Update], is_atomic: bool) -> Result<()> {
    let (users, mut said) = (Box::pin(other.branches_in_use()).await?, Vec::new());
    let place = |name: &[u8]| users.iter().find(|user| user.0 == name).map(|user| &user.1.place[..]);
    let mut pending = Vec::from_iter(updates.iter_mut().filter(|update| update.is_pending()));
    if !pending.is_empty() {
        other.skip_hooks(&["pre-receive", "update", "post-receive", "post-update"]).await;
    }
    for update in &mut pending {
        let why = Box::pin(check(other, update, place(&update.name).is_some(), &mut said)).await?;
        update.rejection = why.map(|why| ("remote ", why));
    }
    let wants = pending.iter().filter(|update| update.is_pending()).filter_map(|update| update.new).collect();
    let obstacle = match is_atomic && pending.iter().any(|update| !update.is_pending()) {
        true => Some("atomic push failure"),
        false => (!Box::pin(g.give(other, &wants)).await?).then_some("shallow update not allowed"),
    };
    for update in pending.iter().filter(|update| is_atomic && update.is_pending() && update.new.is_some()) {
        other.check_ref_is_free(&update.name).await?;
    }
    for update in pending.iter_mut().filter(|update| update.is_pending()) {
        let why = match obstacle {
            None => Box::pin(store(other, update, place(&update.name), &mut said)).await?,
            why => why,
        };
        update.rejection = why.map(|why| ("remote ", why));
    }
    // Without a terminal, git pads these lines as if to wipe out a display of progress.
    let padded = |line: &[u8]| cat!("remote: ", line, if line.is_empty() { "\n" } else { "        \n" });
    g.p.write_stderr(&Vec::from_iter(said.lines().flat_map(padded))).await;
    Ok(())
}
