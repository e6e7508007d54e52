//! `cd`, `pwd`, and the directory stack of `pushd`, `popd` and `dirs`.
//!
//! The shell keeps a logical working directory, in which symbolic links are not resolved. The process has the
//! physical one.

use hermitsh_kernel::{Errno, Status, path};

use super::Words;
use super::flags::flags;
use crate::shell::Shell;
use crate::state::{Flag, Run, stack_position};

impl Shell {
    /// The absolute path of `dir`, with each `..` removed as text and no symbolic link resolved. Returns
    /// `None` if a `..` follows something that is not a directory.
    async fn logical_path(&self, dir: &[u8]) -> Option<Vec<u8>> {
        let mut current = if dir.starts_with(b"/") { b"/".to_vec() } else { self.state.cwd.to_vec() };
        for part in path::components(dir) {
            if part == b".."
                && *current != *self.state.cwd
                && !self.p.stat(&current).await.is_ok_and(|found| found.is_dir())
            {
                return None;
            }
            current = path::normalize(&current, part);
        }
        let start = if dir.starts_with(b"/") { dir } else { &self.state.cwd };
        let keeps_two = start.starts_with(b"//") && !start.starts_with(b"///") && !current.starts_with(b"//");
        Some(if keeps_two { [b"/", &current[..]].concat() } else { current })
    }

    /// Changes the working directory, and sets PWD and OLDPWD. With `physical`, symbolic links are resolved.
    /// A failure is returned, and not reported.
    pub async fn change_directory(&mut self, dir: &[u8], physical: bool) -> Run<Result<(), Errno>> {
        let logical = if physical || dir.len() >= 4096 { None } else { self.logical_path(dir).await };
        let new = match logical {
            Some(logical) if self.p.fs_mut().chdir(&logical).await.is_ok() => logical,
            _ => match self.p.fs_mut().chdir(dir).await.and_then(|()| self.p.fs().cwd()) {
                Ok(real) => real,
                Err(errno) => return Ok(Err(errno)),
            },
        };
        let old = self.setting("PWD").unwrap_or(&self.state.cwd).to_vec();
        self.state.cwd = new[..].into();
        self.assign_name(b"OLDPWD", old).await?;
        self.assign_name(b"PWD", new).await?;
        Ok(Ok(()))
    }

    /// Changes directory as `cd` does, with `-`, CDPATH and `cdable_vars`, and reports a failure.
    async fn enter(&mut self, dir: &[u8], physical: bool) -> Run {
        if self.forbids(&[b"restricted"]) {
            return Ok(Status::FAILURE);
        }
        let (mut dir, mut announces) = (dir.to_vec(), dir == b"-");
        if announces {
            let Some(previous) = self.setting("OLDPWD") else { return Ok(self.fail(&[b"OLDPWD not set"])) };
            dir = previous.to_vec();
        } else if !dir.starts_with(b"/")
            && !matches!(path::components(&dir).next(), Some(b"." | b"..") | None)
        {
            for base in self.setting("CDPATH").into_iter().flat_map(|list| list.split(|&byte| byte == b':')) {
                let candidate = path::join(base, &dir);
                if self.p.stat(&candidate).await.is_ok_and(|found| found.is_dir()) {
                    (dir, announces) = (candidate, !base.is_empty());
                    break;
                }
            }
        }
        if self.has(Flag::CdableVars)
            && self.p.stat(&dir).await.is_err()
            && let Some(value) = self.setting(&String::from_utf8_lossy(&dir))
        {
            (dir, announces) = (value.to_vec(), true);
        }
        if let Err(errno) = self.change_directory(&dir, physical).await? {
            return Ok(self.fail_with(&dir, errno));
        } else if announces {
            self.println(self.state.cwd.clone());
        }
        Ok(Status::SUCCESS)
    }

    /// Whether to resolve symbolic links, given the last of the options `-L` and `-P`.
    fn is_physical(&self, choice: Option<u8>) -> bool {
        choice.map_or(self.has(Flag::Physical), |letter| letter == b'P')
    }

    fn show_stack(&mut self) -> Status {
        let shown: Vec<_> = self.directory_stack().iter().map(|dir| self.abbreviate(dir)).collect();
        self.println(shown.join(&b' '));
        Status::SUCCESS
    }

    /// Replaces the directory stack and prints it. With `enters`, first changes to `stack[0]`.
    async fn adopt_stack(&mut self, stack: &[Vec<u8>], enters: bool) -> Run {
        if enters && !self.enter(&stack[0], self.has(Flag::Physical)).await?.is_success() {
            return Ok(Status::FAILURE);
        }
        self.save_directories(&stack[1..])?;
        Ok(self.show_stack())
    }

    /// Reports a position that is not in the directory stack, and returns status 1.
    fn out_of_stack(&mut self, text: &[u8]) -> Status {
        match self.state.dirs.is_empty() {
            true => self.fail(&[b"directory stack empty"]),
            false => self.fail(&[text, b": directory stack index out of range"]),
        }
    }
}

pub async fn cd(sh: &mut Shell, words: &Words) -> Run {
    let flags = flags!(sh, words, "LPe");
    let dir = match (flags.operands, sh.setting("HOME")) {
        ([], Some(home)) => home.to_vec(),
        ([], None) => return Ok(sh.fail(&[b"HOME not set"])),
        ([dir], _) => dir.clone(),
        _ => return Ok(sh.fail(&[b"too many arguments"])),
    };
    sh.enter(&dir, sh.is_physical(flags.last_of(b"LP"))).await
}

pub fn pwd(sh: &mut Shell, words: &Words) -> Run {
    let flags = flags!(sh, words, "LP");
    match if sh.is_physical(flags.last_of(b"LP")) { sh.p.fs().cwd() } else { Ok(sh.state.cwd.to_vec()) } {
        Ok(dir) => sh.println(dir),
        Err(errno) => {
            return Ok(sh.fail_with(
                b"error retrieving current directory: getcwd: cannot access parent directories",
                errno,
            ));
        }
    }
    Ok(Status::SUCCESS)
}

/// Returns whether `-n` is among the arguments, and the arguments other than `-n` and `--`.
fn stack_arguments(words: &Words) -> (bool, Vec<&[u8]>) {
    let operands = words.iter().map(Vec::as_slice).filter(|word| !matches!(*word, b"-n" | b"--"));
    (words.iter().any(|word| word == b"-n"), operands.collect())
}

pub async fn pushd(sh: &mut Shell, words: &Words) -> Run {
    let (stays, operands) = stack_arguments(words);
    let mut stack = sh.directory_stack();
    match operands[..] {
        [] if stays => return Ok(Status::SUCCESS),
        [] if stack.len() < 2 => return Ok(sh.fail(&[b"no other directory"])),
        [] => stack.swap(0, 1),
        [text @ [b'+' | b'-', _, ..]] if words[0] != b"--" => match stack_position(text, stack.len()) {
            Some(Some(position)) if stays => {
                stack.rotate_left(position);
                return sh.save_directories(&stack[1..]).map(|()| Status::SUCCESS);
            }
            Some(Some(position)) => stack.rotate_left(position),
            Some(None) => return Ok(sh.out_of_stack(text)),
            None => return Ok(sh.misuse(&[text, b": invalid number"])),
        },
        [dir] => stack.insert(usize::from(stays), dir.to_vec()),
        _ => return Ok(sh.fail(&[b"too many arguments"])),
    }
    sh.adopt_stack(&stack, !stays).await
}

pub async fn popd(sh: &mut Shell, words: &Words) -> Run {
    let (stays, operands) = stack_arguments(words);
    let mut stack = sh.directory_stack();
    let text = operands.last().copied().unwrap_or(b"+0");
    let position = match (text, stack_position(text, stack.len())) {
        ([b'+' | b'-', ..], Some(Some(position))) if stack.len() > 1 => position.max(usize::from(stays)),
        ([b'+' | b'-', ..], Some(_)) => return Ok(sh.out_of_stack(text)),
        ([b'+' | b'-', ..], None) => return Ok(sh.misuse(&[text, b": invalid number"])),
        _ => return Ok(sh.misuse(&[text, b": invalid argument"])),
    };
    stack.remove(position);
    sh.adopt_stack(&stack, position == 0).await
}

pub fn dirs(sh: &mut Shell, words: &Words) -> Run {
    let has = |option: &[u8]| words.iter().any(|word| word == option);
    let mut stack: Vec<_> = sh.directory_stack().into_iter().enumerate().collect();
    for word in words.iter().filter(|word| !matches!(&word[..], b"-c" | b"-l" | b"-p" | b"-v" | b"--")) {
        match (&word[..], stack_position(word, stack.len())) {
            ([b'+' | b'-', ..], Some(Some(position))) => stack = vec![stack.swap_remove(position)],
            ([b'+' | b'-', ..], Some(None)) => return Ok(sh.out_of_stack(&word[1..])),
            ([b'+' | b'-', ..], None) => return Ok(sh.misuse(&[word, b": invalid number"])),
            _ => return Ok(sh.misuse(&[word, b": invalid option"])),
        }
    }
    if has(b"-c") {
        sh.state.dirs = Default::default();
        return Ok(Status::SUCCESS);
    }
    let (long, numbered) = (has(b"-l"), has(b"-v"));
    let line = |(position, dir): (usize, Vec<u8>)| {
        let number = if numbered { format!("{position:2}  ") } else { String::new() };
        [number.into_bytes(), if long { dir } else { sh.abbreviate(&dir) }].concat()
    };
    let lines: Vec<_> = stack.into_iter().map(line).collect();
    sh.println(lines.join(if numbered || has(b"-p") { &b'\n' } else { &b' ' }));
    Ok(Status::SUCCESS)
}
