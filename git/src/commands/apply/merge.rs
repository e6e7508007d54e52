//! Applying a patch to the blob that it was made from, and merging the result with the file as it is.

use super::Settings;
use super::edit::patched;
use super::parse::Patch;
use crate::fail::Result;
use crate::merge::text::TextOptions;
use crate::repo::{Data, Git};
use crate::store::tree::{FILE, Item, SUBMODULE};
use crate::store::{Id, Kind, NULL, parse_id};
use crate::work::index::{Entry, Index};

/// The blob that a patch's `index` line names as its old side, if the repository has it.
async fn old_blob(g: &mut Git, patch: &Patch<'_>) -> Result<Option<(Id, Data)>> {
    let digits = patch.ids[0];
    if !(4..=40).contains(&digits.len()) || !digits.iter().all(u8::is_ascii_hexdigit) {
        return Ok(None);
    }
    let mut blobs = Vec::new();
    for id in g.objects_named(digits).await? {
        if let Some((Kind::Blob, bytes)) = g.try_object(id).await? {
            g.check_readable(&cat!(id), id, &bytes).await?;
            let path = patch.names[0].as_deref().unwrap_or(patch.name());
            blobs.push((id, g.readable_blob(path, id).await?));
        }
    }
    Ok(blobs.pop().filter(|_| blobs.is_empty()))
}

/// The merged text, and the ids of the base, ours and theirs if it has conflicts. A base that is absent has no id.
pub async fn merged(
    g: &mut Git,
    patch: &mut Patch<'_>,
    ours: &Data,
    (settings, options): (&Settings, &TextOptions),
    log: &mut Vec<u8>,
) -> Result<Option<(Data, Option<[Id; 3]>)>> {
    let found =
        if patch.names[0].is_none() { Some((NULL, Data::default())) } else { old_blob(g, patch).await? };
    let Some((base_id, base)) = found else {
        put!(*log, "error: repository lacks the necessary blob to perform 3-way merge.\n");
        return Ok(None);
    };
    let Some(theirs) = patched(g, patch, &base, settings, log).await? else { return Ok(None) };
    let (mut text, mut stages) = (if **ours == *base { theirs.clone() } else { ours.clone() }, None);
    if **ours != *base && *theirs != *base && **ours != *theirs {
        let merged = g.merge_contents(patch.name(), [base, ours.clone(), theirs.clone()], options).await?;
        if merged.is_binary {
            put!(*log, "warning: Cannot merge binary files: ", patch.name(), " (ours vs. theirs)\n");
        }
        if merged.conflicts > 0 {
            stages = Some([
                base_id,
                g.put_object(Kind::Blob, ours).await?,
                g.put_object(Kind::Blob, &theirs).await?,
            ]);
        }
        text = merged.bytes;
    }
    put!(
        *log,
        "Applied patch to '",
        patch.name(),
        if stages.is_some() { "' with conflicts.\n" } else { "' cleanly.\n" }
    );
    Ok(Some((text, stages)))
}

/// Writes an index of the blobs that the patches were made from.
pub async fn build_ancestor(g: &mut Git, patches: &[Patch<'_>], file: &[u8]) -> Result<()> {
    let (current, mut ancestor) = (g.index().await?, Index::default());
    for patch in patches {
        let Some(path) = &patch.names[0] else { continue };
        let first_line = patch.hunks.first().and_then(|hunk| hunk.lines.iter().find(|line| line.0 == b'-'));
        let id = match old_blob(g, patch).await? {
            _ if patch.modes[0] == SUBMODULE => first_line.and_then(|line| parse_id(line.1.get(18..58)?)),
            None if patch.hunks.is_empty() && current.has(path) => Some(current.item(path).id),
            found => found.map(|(id, _)| id),
        };
        let id =
            id.ok_or_else(|| exit!(128, "error: sha1 information is lacking or useless (", path, ")."))?;
        let mode =
            [patch.modes[0], current.item(path).mode].into_iter().find(|&mode| mode != 0).unwrap_or(FILE);
        ancestor.insert(path, Entry::new(Item { mode, id }))?;
    }
    let bytes = ancestor.encode(&g.meter)?;
    g.write(file, &bytes, 0o666).await
}
