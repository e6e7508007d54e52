//! `tail`: print the end of each file.

mod follow;

use std::io::SeekFrom;

use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Errno, Error, Input, Opt, Process, Result, Spec, Status};

use self::follow::Follow;
use super::inputs::{ZERO_TERMINATED, leap};
use super::old_forms::{free_words, split_digits};
use super::portion::{Headers, Portion, display_name};

pub const SPEC: Spec = Spec::new("tail", "print the last lines of files")
    .operands("[FILE]...")
    .options(&[
        Opt::value("c", "bytes", "[+]NUM", "print the last NUM bytes; with +, from byte NUM on"),
        Opt::value("n", "lines", "[+]NUM", "print the last NUM lines (default 10); with +, from line NUM on"),
        Opt::flag("f", "", "go on printing what is added"),
        Opt::optional("", "follow", "HOW", "the same; HOW is descriptor (default) or name"),
        Opt::flag("F", "", "the same as --follow=name --retry"),
        Opt::flag("", "retry", "keep trying to open a file that is not there"),
        Opt::value("", "pid", "PID", "stop following when this process has ended"),
        Opt::value(
            "s",
            "sleep-interval",
            "SECONDS",
            "the longest wait for more; files are looked at every 10 ms",
        ),
        Opt::value(
            "",
            "max-unchanged-stats",
            "N",
            "look a name up again within N rounds; it is on every one",
        ),
        Opt::flag("q", "quiet", "never print file names").aliases(&["silent"]),
        Opt::flag("v", "verbose", "always print file names"),
        ZERO_TERMINATED,
        Opt::optional("0", "", "NUM", "as -NUM, the old form of -n NUM, for one file only"),
    ])
    .notes("NUM may end in b (512), kB, K, MB, M, GB, G and so on.")
    .rewrite(modernize);

/// `-5`, `+3`, `-20c` and `-5f`, before at most one file. Without a number the count is 10.
fn modernize(words: &mut Vec<Vec<u8>>) {
    // GNU's hidden option for filesystems without inotify asks for polling, which is all that is done here.
    for index in free_words(&SPEC, words).into_iter().rev() {
        if words[index].len() > 3 && b"---disable-inotify".starts_with(&words[index]) {
            words.remove(index);
        }
    }
    let [first, others @ ..] = &words[..] else { return };
    let [sign @ (b'-' | b'+'), old @ ..] = &first[..] else { return };
    let (digits, letters) = split_digits(old);
    let (unit, follows) = letters.strip_suffix(b"f").map_or((letters, false), |unit| (unit, true));
    let has_one_file = match others {
        [] => true,
        [file] => !matches!(file[..], [b'-', _, ..]) || file == b"--",
        [dashes, _] => dashes == b"--",
        _ => false,
    };
    if matches!(&first[..], b"-" | b"-c") || (!has_one_file && (digits.is_empty() || *sign == b'+')) {
        return;
    }
    let digits = if digits.is_empty() { b"10" } else { digits };
    let count = match unit {
        _ if !has_one_file => return words[0].insert(1, b'0'),
        b"" | b"l" => [b"-n", &[*sign][..], digits].concat(),
        b"c" => [b"-c", &[*sign][..], digits].concat(),
        b"b" => [b"-c", &[*sign][..], digits, b"b"].concat(),
        _ => return,
    };
    words.splice(..1, follows.then(|| b"-f".to_vec()).into_iter().chain([count]));
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    if let Some(&[digit, ..]) = args.value("0") {
        return Err(Error::new(format!("option used in invalid context -- {}", char::from(digit))));
    }
    let portion = Portion::from_args(&args, b'+')?;
    let follow = Follow::from_args(p, &args).await?;
    if portion.count == 0 && !portion.signed && follow.is_none() {
        return Ok(Status::SUCCESS);
    }
    let mut headers = Headers::from_args(&args);
    let mut status = Status::SUCCESS;
    let mut watched = Vec::new();
    for (index, name) in args.operands_or_stdin().into_iter().enumerate() {
        let mut opened = p.open_input(name).await;
        match &mut opened {
            Ok(input) => {
                headers.show(p, index, name);
                if let Err(errno) = copy(p, input, portion).await? {
                    status = p
                        .complain(format!("error reading {}", quote::always(display_name(name))), errno)
                        .await;
                    opened = Err(errno);
                }
            }
            Err(errno) => {
                status = p.complain(format!("cannot open {} for reading", quote::always(name)), errno).await
            }
        }
        if let Some(follow) = &follow {
            watched.extend(follow.watch(p, index, name, opened).await);
        }
    }
    if let Some(follow) = follow {
        follow.run(p, watched, headers).await?;
    }
    Ok(status)
}

/// The inner error is a failure to read.
async fn copy(p: &mut Process, input: &mut Input, portion: Portion) -> Result<Result<(), Errno>> {
    let skipped = if portion.signed {
        skip_front(p, input, portion).await
    } else {
        skip_to_back(p, input, portion).await
    };
    if skipped.is_err() {
        return Ok(skipped);
    }
    loop {
        match input.next_chunk(p).await {
            Ok(Some(chunk)) => p.write(chunk).await?,
            end => return Ok(end.map(drop)),
        }
    }
}

async fn skip_front(p: &mut Process, input: &mut Input, mut portion: Portion) -> Result<(), Errno> {
    portion.count = portion.count.saturating_sub(1);
    if portion.terminator.is_none() {
        portion.count -= leap(p, input, portion.count).await;
    }
    while portion.count > 0 && !input.at_end(p).await? {
        input.consume(portion.take_front(input.buffered()));
    }
    Ok(())
}

/// In a file, this looks at ever more of the end rather than read from the start.
async fn skip_to_back(p: &mut Process, input: &mut Input, portion: Portion) -> Result<(), Errno> {
    let metadata = input.descriptor().metadata(p).await?;
    if metadata.is_file() {
        let start = input.seek(p, SeekFrom::Current(0)).await?;
        let mut window = portion.count.saturating_add(1 << 14);
        while window < metadata.size.saturating_sub(start) {
            input.seek(p, SeekFrom::Start(metadata.size - window)).await?;
            if drop_surplus(p, input, portion).await? {
                return Ok(());
            }
            input.seek(p, SeekFrom::Start(start)).await?;
            window = window.saturating_mul(4);
        }
    }
    drop_surplus(p, input, portion).await.map(drop)
}

/// Reads to the end and leaves only the portion buffered. Says whether there was more than that.
async fn drop_surplus(p: &mut Process, input: &mut Input, portion: Portion) -> Result<bool, Errno> {
    let mut dropped = false;
    loop {
        let (length, ended) = portion.surplus(p, input).await?;
        dropped |= !input.consume(length).is_empty();
        if ended {
            return Ok(dropped);
        }
    }
}
