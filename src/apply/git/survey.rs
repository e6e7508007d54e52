//! Reading the commits behind the references that an apply moves, with our git in a call of its own.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use hermitsh_git::handback;
use hermitsh_kernel::{Call, CallOptions, Process, Status, lock, path};

use super::{Repositories, Repository};
use crate::Snapshot;

/// Paths that cannot be applied, each with the reason.
type Lacking = Vec<(Vec<u8>, String)>;

async fn survey_one(p: &Process, root: &[u8], repository: &mut Repository, tips: &[Vec<u8>]) -> Lacking {
    let dir = path::join(root, &repository.dir);
    let common = path::normalize(&dir, &repository.common);
    let (mut objects, mut lacking) =
        (handback::Repository::open(p, &dir, &common, tips, &repository.later_tips).await, Vec::new());
    for change in &mut repository.refs {
        let moved = objects.describe_move(&change.old, &change.new).await;
        (change.gained, change.lost) = (moved.gained, moved.lost);
        lacking.extend(moved.damage.map(|what| (&change.name[..], what)));
    }
    for blob in &repository.blobs {
        if !objects.has(blob).await {
            lacking.push((b"index", String::from_utf8_lossy(blob).into()));
        }
    }
    // Objects that lie outside the mount cannot be checked.
    let borrows = p.lstat(&path::join(&common, b"objects/info/alternates")).await.is_ok();
    lacking.retain(|_| !borrows && path::strip(&common, root).is_some());
    let explain = |(name, what)| {
        let reason = format!("it needs an object that the host has pruned ({what}), so discard it");
        (path::join(&repository.dir, name), reason)
    };
    lacking.into_iter().map(explain).collect()
}

pub async fn survey(repositories: &mut Repositories, snapshot: &Snapshot, root: &[u8]) -> Lacking {
    let result = Arc::new(Mutex::new(None));
    let (mut all, done, root) = (std::mem::take(&mut repositories.all), result.clone(), root.to_vec());
    // The call owns the repositories and returns them only if it finishes, so no limit may end it.
    let (shared, mut options) = (snapshot.sandbox.with_files(snapshot.tree.clone()), CallOptions::default());
    shared.system.fs.budget().set_limit(usize::MAX);
    options.limits.time = Duration::MAX;
    let call = Call::new(shared.system, options).run(shared.env, |p| {
        Box::pin(async move {
            let tips: Vec<_> = all.values().flat_map(|repository| repository.tips.clone()).collect();
            let mut lacking = Lacking::new();
            for repository in all.values_mut() {
                lacking.extend(survey_one(&p, &root, repository, &tips).await);
            }
            *lock(&done) = Some((all, lacking));
            Status::SUCCESS.into()
        })
    });
    let why = call.await.notices.first().map_or(String::new(), ToString::to_string);
    let Some((all, lacking)) = lock(&result).take() else {
        repositories.conflicts.insert(Vec::new(), format!("its repositories could not be read: {why}"));
        return Lacking::new();
    };
    repositories.all = all;
    lacking
}
