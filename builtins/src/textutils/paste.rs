//! `paste`: put lines side by side.

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Error, Opt, Process, Result, Spec, Status};

use super::inputs::{Inputs, ZERO_TERMINATED, failure, lines, terminator, without_terminator};

pub const SPEC: Spec =
    Spec::new("paste", "join the lines of files side by side").operands("[FILE]...").options(&[
        Opt::value("d", "delimiters", "LIST", "separate with these bytes in turn, not tabs"),
        Opt::flag("s", "serial", "join all the lines of each file into one"),
        ZERO_TERMINATED,
    ]);

/// `None` is the empty delimiter, `\0`.
fn delimiters(list: &[u8]) -> Result<Vec<Option<u8>>> {
    let (mut delimiters, mut bytes) = (Vec::new(), list.iter().copied());
    while let Some(byte) = bytes.next() {
        delimiters.push(match (byte == b'\\').then(|| bytes.next()) {
            None => Some(byte),
            Some(None) => {
                return Err(Error::new(
                    [b"delimiter list ends with an unescaped backslash: ", list].concat(),
                ));
            }
            Some(Some(b'0')) => None,
            Some(Some(letter)) => Some(b"btnvfr".find_byte(letter).map_or(letter, |index| 8 + index as u8)),
        });
    }
    Ok(if delimiters.is_empty() { vec![None] } else { delimiters })
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let delimiters = delimiters(args.value("delimiters").unwrap_or(b"\t"))?;
    let terminator = terminator(&args);
    if !args.has("serial") {
        return side_by_side(p, &args.operands_or_stdin(), &delimiters, terminator).await;
    }
    let mut inputs = Inputs::new(&args);
    while inputs.next_file(p).await.is_some() {
        let mut before_line = [None].into_iter().chain(delimiters.iter().copied().cycle());
        while let Some(block) = inputs.records(p, terminator).await {
            for line in lines(block, terminator) {
                p.out().extend(before_line.next().flatten());
                p.out().extend_from_slice(line);
            }
            p.drain().await?;
        }
        p.write(&[terminator]).await?;
    }
    Ok(inputs.status)
}

async fn side_by_side(
    p: &mut Process,
    names: &[&[u8]],
    delimiters: &[Option<u8>],
    terminator: u8,
) -> Result<Status> {
    // Every `-` shares one reader, so that `paste - -` deals the lines out.
    let (mut readers, mut columns, mut stdin) = (Vec::new(), Vec::new(), None);
    for name in names {
        let reader = if *name == b"-" { *stdin.get_or_insert(readers.len()) } else { readers.len() };
        if reader == readers.len() {
            readers.push(Some(p.open_input(name).await.map_err(failure(name))?));
        }
        columns.push((*name, reader));
    }
    let (mut status, mut owed) = (Status::SUCCESS, Vec::new());
    loop {
        let mut has_line = false;
        for (&(name, reader), delimiter) in columns.iter().zip(delimiters.iter().cycle()) {
            if let Some(input) = &mut readers[reader] {
                match input.next_record(p, terminator).await {
                    Ok(Some(line)) => {
                        has_line = true;
                        p.out().append(&mut owed);
                        p.write(without_terminator(line, terminator)).await?;
                    }
                    Ok(None) => readers[reader] = None,
                    Err(errno) => {
                        (status, readers[reader]) = (p.complain(quote::if_needed(name), errno).await, None)
                    }
                }
            }
            owed.extend(delimiter);
        }
        if !has_line {
            return Ok(status);
        }
        let after_last = delimiters[(columns.len() - 1) % delimiters.len()];
        owed.truncate(owed.len() - usize::from(after_last.is_some()));
        p.out().append(&mut owed);
        p.work(columns.len()).await;
        p.write(&[terminator]).await?;
    }
}
