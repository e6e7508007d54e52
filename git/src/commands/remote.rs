//! `git remote`, as far as it needs no network.

use std::collections::BTreeSet;

use super::prelude::*;

pub const SPEC: Spec = spec(
    "git remote",
    "list and configure remotes",
    "[add <name> <url> | get-url <name> | set-url <name> <url> | remove <name>]",
    &[
        flag("v", "verbose", "show addresses"),
        flag("", "push", "mean the address for pushing"),
        flag("", "all", "show every address"),
    ],
);

fn addresses(g: &Git, name: &[u8], push: bool) -> Vec<Vec<u8>> {
    let rules = g.config.0.iter().filter_map(|rule| {
        Some((rule.value.as_deref()?, rule.key.strip_prefix(b"url.")?.strip_suffix(b".insteadof")?))
    });
    let rewritten = |url: &[u8]| match rules
        .clone()
        .filter(|rule| url.starts_with(rule.0))
        .max_by_key(|rule| rule.0.len())
    {
        Some((old, new)) => cat!(new, url[old.len()..]),
        None => url.to_vec(),
    };
    let all = |key| {
        Vec::from_iter(
            g.config
                .all(cat!("remote.", name, key))
                .filter_map(|setting| setting.value.as_deref())
                .map(rewritten),
        )
    };
    Some(all(".pushurl")).filter(|urls| push && !urls.is_empty()).unwrap_or_else(|| all(".url"))
}

async fn remove(g: &mut Git, name: &[u8]) -> Result<()> {
    g.edit_section(&g.path("config"), &cat!("remote.", name), None).await?;
    let followers = g
        .config
        .0
        .iter()
        .filter(|setting| setting.key.starts_with(b"branch.") && setting.value.as_deref() == Some(name));
    for branch in
        Vec::from_iter(followers.filter_map(|setting| Some(setting.key.strip_suffix(b".remote")?.to_vec())))
    {
        g.set_config(&cat!(branch, ".remote"), None).await?;
        g.set_config(&cat!(branch, ".merge"), None).await?;
    }
    for copy in g.list_refs(&cat!("refs/remotes/", name, "/")).await?.into_keys() {
        g.delete_ref(&copy).await?;
    }
    Ok(())
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let keys =
        g.config.0.iter().filter_map(|setting| setting.key.strip_prefix(b"remote.")?.rsplit_once_str("."));
    let (names, words) = (BTreeSet::from_iter(keys.map(|(name, _)| name.to_vec())), line.words());
    match Vec::from_iter(words.iter().map(|word| &word[..]))[..] {
        [] | [b"show"] => {
            for name in names {
                if !line.has("v") {
                    say!(g, name, "\n");
                    continue;
                }
                say!(
                    g,
                    name,
                    "\t",
                    addresses(g, &name, false).first().map_or(Vec::new(), |url| cat!(url, " (fetch)")),
                    "\n"
                );
                for url in addresses(g, &name, true) {
                    g.tell_of_mask(&url).await;
                    say!(g, name, "\t", url, " (push)\n");
                }
            }
        }
        [b"add", name, _] if names.contains(name) => {
            return Err(exit!(3, "error: remote ", name, " already exists."));
        }
        [b"add", name, _] if !crate::refs::is_valid(&cat!("refs/remotes/", name, "/x")) => {
            die!("'", name, "' is not a valid remote name")
        }
        [b"add", name, url] => {
            g.set_config(&cat!("remote.", name, ".url"), Some(url)).await?;
            g.set_config(
                &cat!("remote.", name, ".fetch"),
                Some(&cat!("+refs/heads/*:refs/remotes/", name, "/*")),
            )
            .await?;
        }
        [b"get-url" | b"set-url", name, ..] if !names.contains(name) => {
            return Err(exit!(2, "error: No such remote '", name, "'"));
        }
        [b"remove" | b"rm", name] if !names.contains(name) => {
            return Err(exit!(2, "error: No such remote: '", name, "'"));
        }
        [b"get-url", name] => {
            for url in addresses(g, name, line.has("push")).into_iter().take(if line.has("all") {
                usize::MAX
            } else {
                1
            }) {
                g.tell_of_mask(&url).await;
                say!(g, url, "\n");
            }
        }
        [b"set-url", name, url] => {
            let key = cat!("remote.", name, if line.has("push") { ".pushurl" } else { ".url" });
            if g.config.all(&key).filter(|setting| setting.scope == "local").count() > 1 {
                tell!(g, "warning: ", key, " has multiple values");
                die!("could not set '", key, "' to '", url, "'");
            }
            g.set_config(&key, Some(url)).await?
        }
        [b"remove" | b"rm", name] => remove(g, name).await?,
        [b"add" | b"get-url" | b"set-url" | b"remove" | b"rm", ..] => return Err(line.usage()),
        [verb, ..] => return Err(crate::fail::refuse(format_args!("'remote {}'", verb.as_bstr()))),
    }
    Ok(0)
}
