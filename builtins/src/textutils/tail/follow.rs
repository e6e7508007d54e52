//! `tail -f`: print what is added to files.

use std::io::SeekFrom;
use std::time::Duration;

use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Errno, Error, Input, Kind, Pid, Process, Result};

use crate::common::choice::choose;
use crate::textutils::portion::{Headers, display_name};

/// GNU tail is told of changes at once, whatever `-s` says, so its second of sleep would be far too slow here.
const INTERVAL: Duration = Duration::from_millis(10);

pub struct Follow {
    by_name: bool,
    retry: bool,
    writer: Option<Pid>,
}

pub struct Watched<'a> {
    index: usize,
    name: &'a [u8],
    /// The open file, or why there is none.
    input: Result<Input, Errno>,
}

impl Follow {
    pub async fn from_args(p: &mut Process, args: &Args) -> Result<Option<Self>> {
        let how =
            args.value("follow").map(|how| choose("follow", how, &[("descriptor", false), ("name", true)]));
        let what = "number of seconds";
        if args
            .number::<f64>("sleep-interval", what)?
            .is_some_and(|seconds| seconds.is_nan() || seconds < 0.0)
        {
            return Err(Error::new(format!(
                "invalid {what}: {}",
                quote::curly(args.value("s").unwrap_or_default())
            )));
        }
        args.number::<u64>("max-unchanged-stats", "maximum number of unchanged stats between opens")?;
        let follow = Self {
            by_name: how.transpose()?.unwrap_or(args.has("F")),
            retry: args.has("retry") || args.has("F"),
            writer: args.number("pid", "PID")?,
        };
        if args.last_of(&["f", "follow", "F"]).is_some() {
            if follow.retry && !follow.by_name {
                p.warn("warning: --retry only effective for the initial open").await;
            }
            return Ok(Some(follow));
        }
        if follow.retry {
            p.warn("warning: --retry ignored; --retry is useful only when following").await;
        }
        if follow.writer.is_some() {
            p.warn("warning: PID ignored; --pid=PID is useful only when following").await;
        }
        Ok(None)
    }

    /// Takes on a file whose end has been printed, unless it failed and is not to be tried again.
    pub async fn watch<'a>(
        &self,
        p: &mut Process,
        index: usize,
        name: &'a [u8],
        input: Result<Input, Errno>,
    ) -> Option<Watched<'a>> {
        if matches!(input, Err(Errno::EISDIR)) {
            let verdict = if self.retry { "" } else { "; giving up on this name" };
            p.complain(quote::if_needed(name), format!("cannot follow end of this type of file{verdict}"))
                .await;
        }
        (input.is_ok() || self.retry).then_some(Watched { index, name, input })
    }

    pub async fn run(
        &self,
        p: &mut Process,
        mut files: Vec<Watched<'_>>,
        mut headers: Headers,
    ) -> Result<()> {
        // POSIX has a pipe on standard input end `tail -f`.
        if let Ok(stdin) = p.fd(0)
            && stdin.metadata(p).await.is_ok_and(|metadata| metadata.kind == Kind::Fifo)
            && files.extract_if(.., |file| file.name == b"-").count() > 0
            && files.is_empty()
        {
            return Ok(());
        }
        p.fd(1).map_err(|errno| Error::about("standard output", errno))?;
        loop {
            let writer_ended = match self.writer {
                Some(pid) => p.kill(pid, None).await.is_err(),
                None => false,
            };
            let mut kept = Vec::new();
            for mut file in in_order_of_change(p, files).await {
                copy_additions(p, &mut file, &mut headers).await?;
                if (self.by_name || file.input.is_err()) && file.name != b"-" {
                    if !self.reopen(p, &mut file).await {
                        continue;
                    }
                    copy_additions(p, &mut file, &mut headers).await?;
                }
                kept.push(file);
            }
            files = kept;
            if files.iter().all(|file| file.input.is_err() && !self.retry) {
                return Err(Error::new("no files remaining"));
            }
            p.flush().await?;
            // Like GNU's, this notices a reader that has gone without waiting for something to write.
            if let Ok(stdout) = p.fd(1)
                && stdout.is_broken()
            {
                p.write(b"\n").await?;
                return p.flush().await;
            }
            if writer_ended {
                return Ok(());
            }
            p.sleep(INTERVAL).await;
        }
    }

    /// Notices that the name now means another file, or none. Says whether the name is still to be watched.
    async fn reopen(&self, p: &mut Process, file: &mut Watched<'_>) -> bool {
        let opened = match (p.stat(file.name).await, &file.input) {
            (Err(errno), _) => Err(errno),
            (Ok(named), _) if named.is_dir() => Err(Errno::EISDIR),
            (Ok(named), Ok(input))
                if input.descriptor().metadata(p).await.is_ok_and(|open| open.is_same_file(&named)) =>
            {
                return true;
            }
            _ => p.open_input(file.name).await,
        };
        let name = quote::always(file.name);
        let gives_up = matches!(opened, Err(Errno::EISDIR)) && !(self.retry && self.by_name);
        let message = match (&file.input, &opened) {
            (Ok(_), Ok(_)) => format!("{name} has been replaced;  following new file"),
            (Err(Errno::ENOENT), Ok(_)) => format!("{name} has appeared;  following new file"),
            (Err(_), Ok(_)) => format!("{name} has become accessible"),
            (Err(before), Err(now)) if before == now => return !gives_up,
            (_, Err(Errno::EISDIR)) => {
                let verdict = if gives_up { "; giving up on this name" } else { "" };
                format!("{name} has been replaced with an untailable file{verdict}")
            }
            (Ok(_), Err(errno)) if self.retry => format!("{name} has become inaccessible: {errno}"),
            (_, Err(errno)) => format!("{}: {errno}", quote::if_needed(file.name)),
        };
        p.warn(message).await;
        file.input = opened;
        !gives_up
    }
}

/// What was written first is printed first, as it is when GNU tail hears of each change.
async fn in_order_of_change<'a>(p: &Process, files: Vec<Watched<'a>>) -> Vec<Watched<'a>> {
    let mut timed = Vec::new();
    for file in files {
        let metadata = match &file.input {
            Ok(input) => input.descriptor().metadata(p).await.ok(),
            Err(_) => None,
        };
        timed.push((metadata.map(|metadata| metadata.modified), file));
    }
    timed.sort_by_key(|(modified, file)| (modified.is_none(), *modified, file.index));
    timed.into_iter().map(|(_, file)| file).collect()
}

async fn copy_additions(p: &mut Process, file: &mut Watched<'_>, headers: &mut Headers) -> Result<()> {
    let Ok(input) = &mut file.input else { return Ok(()) };
    let name = display_name(file.name);
    let failed = |errno| Error::about(format!("error reading {}", quote::always(name)), errno);
    let metadata = input.descriptor().metadata(p).await.map_err(failed)?;
    if metadata.is_file() && metadata.size < input.seek(p, SeekFrom::Current(0)).await.map_err(failed)? {
        p.complain(quote::if_needed(name), "file truncated").await;
        input.seek(p, SeekFrom::Start(0)).await.map_err(failed)?;
    }
    input.resume();
    while (metadata.is_file() || input.descriptor().is_ready(p))
        && let Some(chunk) = input.next_chunk(p).await.map_err(failed)?
    {
        headers.show(p, file.index, file.name);
        p.write(chunk).await?;
    }
    Ok(())
}
