//! The Python packages that every sandbox has.
//!
//! They are in a directory beside the runtimes, so that they outlast each. The real pip changes a copy of it, in a
//! sandbox that has only that copy and the index.

use std::fs;
use std::path::Path;

use hermitsh::{Access, Builder, Network, Permissions, Sandbox, Wasi};

use super::progress::say;
use super::staging::Staging;
use super::{Result, about, call, files_under, report};
use crate::network::NetworkOptions;
use crate::wasi::cached;

/// The variables of pip's that are passed on to it.
const SETTINGS: [&str; 3] = ["PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST"];

/// Adds the packages of a finished archive, each in place of any other version.
const MERGE: &str = r#"
    shopt -s nullglob
    names=(/incoming/lib/python3.13/site-packages/*.dist-info)
    names=("${names[@]##*/}")
    ((${#names[@]} == 0)) || python3 -m pip uninstall -qq --yes -- "${names[@]%%-*}"
    cp -r /incoming/. /packages"#;

/// Nothing can change these files later, so their bytecode need never be checked. As with pip, a file that does not
/// compile is no failure.
const INSTALL: &str = r#"
    touch /packages/.start
    python3 -m pip install --no-input --no-compile --no-warn-script-location --prefix /packages -- "$@"
    find /packages -name '*.py' ! -path '/packages/bin/*' -newer /packages/.start |
        python3 -m compileall -qqf --invalidation-mode unchecked-hash -i - || true
    rm /packages/.start"#;

/// Adds the packages that a finished archive has left in `staging.new`, and then `requirements`.
pub fn add(requirements: &[String], network: &NetworkOptions, staging: &Staging) -> Result {
    let (installed, new) = (staging.dir.join(Wasi::PACKAGES), staging.new.join(Wasi::PACKAGES));
    if requirements.is_empty() && !new.exists() {
        return Ok(());
    }
    say("python3: adding packages");
    if new.exists() && installed.exists() {
        let incoming = staging.scratch.join("incoming");
        fs::rename(&new, &incoming)?;
        copy(&installed, &new, staging)?;
        run_pip(sandbox(staging)?.mount_dir("/incoming", incoming, Access::ReadOnly), MERGE, &[])?;
    } else if installed.exists() {
        copy(&installed, &new, staging)?;
    }
    if !requirements.is_empty() {
        let mut builder = sandbox(staging)?.network(index(requirements, network)?);
        let mut arguments = Vec::new();
        for requirement in requirements {
            let Some(path) = local_path(requirement) else {
                arguments.push(requirement.clone());
                continue;
            };
            let name = path.file_name().unwrap_or("project".as_ref()).display();
            let inside = format!("/given/{}/{name}", arguments.len());
            builder = match path.is_dir() {
                true => builder.mount_dir(&inside, path, Access::CopyOnWrite),
                false => builder.file(&inside, fs::read(path).map_err(about(path))?),
            };
            arguments.push(inside + &requirement[path.as_os_str().len()..]);
        }
        run_pip(builder, INSTALL, &arguments)?;
    }
    // A package's own build ran there, and may have left a link that leads out.
    files_under(&new)?;
    staging.commit(&[Wasi::PACKAGES])?;
    say(format_args!("python3: its packages are ready, in {}", installed.display()));
    Ok(())
}

fn copy(from: &Path, to: &Path, staging: &Staging) -> Result {
    for path in files_under(from)? {
        let place = to.join(path.strip_prefix(from)?);
        if path.is_dir() {
            staging.make_dir(place)?;
        } else {
            fs::copy(&path, place).map_err(about(&path))?;
        }
    }
    Ok(())
}

/// A sandbox with the new packages' directory at `/packages`.
fn sandbox(staging: &Staging) -> Result<Builder> {
    // These runtimes are Python alone. Beside the real one are the packages as they were, which pip must not see.
    let runtimes = staging.make_dir("python-alone")?;
    if !runtimes.join("python3").exists() {
        std::os::unix::fs::symlink(staging.dir.join("python3"), runtimes.join("python3"))?;
    }
    let builder = Sandbox::builder()
        .wasi(cached().runtimes(runtimes))
        .mount_dir("/packages", staging.make_dir(staging.new.join(Wasi::PACKAGES))?, Access::ReadWrite)
        .permissions(Permissions::default().allow_read("/packages/**").allow_read("/incoming/**"))
        .env("PYTHONPATH", "/packages/lib/python3.13/site-packages");
    let settings = SETTINGS.into_iter().filter_map(|name| Some((name, setting(name)?)));
    Ok(settings.fold(builder, |builder, (name, value)| builder.env(name, value)))
}

fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn run_pip(builder: Builder, script: &str, arguments: &[String]) -> Result {
    let exec =
        call(builder, &format!("exec </dev/null >&2\n{script}"))?.args(arguments.iter().map(String::as_str));
    match report(crate::streams::connect(exec, true)?.blocking()).exit_code {
        0 => Ok(()),
        status => Err(format!("pip failed with status {status}, and the packages are as they were").into()),
    }
}

/// The file or directory of the host that a requirement names, without its extras. This is how pip tells one.
fn local_path(requirement: &str) -> Option<&Path> {
    let extras = requirement.strip_suffix(']').and_then(|rest| rest.rsplit_once('['));
    let path = extras.map_or(requirement, |(path, _)| path);
    let is_archive = [".whl", ".tar.gz", ".zip"].iter().any(|suffix| path.ends_with(suffix));
    let is_path = (path.contains('/') || path.starts_with('.') || is_archive) && !path.contains("://");
    is_path.then_some(path.as_ref())
}

/// The scheme, host and port of the URL in `text`, if it has one.
fn origin(text: &str) -> Option<String> {
    let (scheme, rest) = ["https://", "http://"].iter().find_map(|it| Some((it, text.split_once(it)?.1)))?;
    let host = rest.split(['/', '?', '#', ' ']).next()?.rsplit('@').next()?;
    Some(format!("{scheme}{host}"))
}

/// Grants the indexes, PyPI's files and the URLs among the requirements, beside what the options grant.
fn index(requirements: &[String], options: &NetworkOptions) -> Result<Network> {
    let index = setting("PIP_INDEX_URL").unwrap_or("https://pypi.org".into());
    let others = setting("PIP_EXTRA_INDEX_URL").unwrap_or_default();
    let urls = [&index, "https://files.pythonhosted.org"].into_iter().chain(others.split_whitespace());
    let mut options = NetworkOptions { uses_proxy: true, ..options.clone() };
    options.prefixes.extend(urls.chain(requirements.iter().map(String::as_str)).filter_map(origin));
    let network = options.network(|_| false).map_err(|failure| failure.message)?.unwrap_or_default();
    // A company's index often has a private address.
    Ok(network.allow_private_addresses(options.prefixes.iter().all(|prefix| prefix != "*")))
}
