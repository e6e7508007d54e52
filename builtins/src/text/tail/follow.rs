//! `tail -f`: print what is added to files.

use std::io::SeekFrom;
use std::time::Duration;

use hermitsh_kernel::{Args, Error, Input, Kind, Pid, Process, Result};
use hermitsh_text::quote;

use crate::common::choice::choose;
use crate::text::portion::{Headers, display_name};

/// GNU tail is told of changes at once, so its one second of sleep would be far too slow here.
const INTERVAL: Duration = Duration::from_millis(10);

pub struct Follow {
    by_name: bool,
    retry: bool,
    interval: Duration,
    writer: Option<Pid>,
}

pub struct Watched<'a> {
    pub index: usize,
    pub name: &'a [u8],
    pub input: Option<Input>,
}

impl Follow {
    pub async fn from_args(p: &mut Process, args: &Args) -> Result<Option<Self>> {
        let how =
            args.value("follow").map(|how| choose("follow", how, &[("descriptor", false), ("name", true)]));
        let seconds: Option<f64> = args.number("sleep-interval", "number of seconds")?;
        let invalid = |_| {
            Error::new(format!(
                "invalid number of seconds: {}",
                quote::curly(args.value("s").unwrap_or_default())
            ))
        };
        let follow = Self {
            by_name: how.transpose()?.unwrap_or(args.has("F")),
            retry: args.has("retry") || args.has("F"),
            interval: seconds.map_or(Ok(INTERVAL), Duration::try_from_secs_f64).map_err(invalid)?,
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

    pub async fn run(
        &self,
        p: &mut Process,
        mut files: Vec<Watched<'_>>,
        mut headers: Headers,
    ) -> Result<()> {
        // POSIX has a pipe on standard input end `tail -f`.
        if let Ok(stdin) = p.fd(0)
            && stdin.metadata(p).await.is_ok_and(|metadata| metadata.kind == Kind::Fifo)
        {
            files.retain(|file| file.name != b"-");
        }
        while !files.is_empty() {
            let writer_ended = match self.writer {
                Some(pid) => p.kill(pid, None).await.is_err(),
                None => false,
            };
            for file in &mut files {
                copy_additions(p, file, &mut headers).await?;
                let looks_again = if file.input.is_some() { self.by_name } else { self.retry };
                if looks_again && file.name != b"-" {
                    reopen(p, file).await;
                    copy_additions(p, file, &mut headers).await?;
                }
            }
            if !self.retry && files.iter().all(|file| file.input.is_none()) {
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
                break;
            }
            p.sleep(self.interval).await;
        }
        Ok(())
    }
}

async fn copy_additions(p: &mut Process, file: &mut Watched<'_>, headers: &mut Headers) -> Result<()> {
    let Some(input) = &mut file.input else { return Ok(()) };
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

/// Notices that the name now means another file, or none.
async fn reopen(p: &mut Process, file: &mut Watched<'_>) {
    let name = quote::always(file.name);
    let named = match p.stat(file.name).await {
        Ok(named) if named.is_dir() => return,
        Ok(named) => named,
        Err(errno) => {
            if file.input.take().is_some() {
                p.complain(format!("{name} has become inaccessible"), errno).await;
            }
            return;
        }
    };
    let event = match &file.input {
        Some(input) if input.descriptor().metadata(p).await.is_ok_and(|open| open.is_same_file(&named)) => {
            return;
        }
        Some(_) => "been replaced",
        None => "appeared",
    };
    if let Ok(input) = p.open_input(file.name).await {
        p.warn(format!("{name} has {event};  following new file")).await;
        file.input = Some(input);
    }
}
