//! Chooses the file that a patch is for, and says so when there is none that can be patched.

use hermitsh_kernel::{Metadata, Result, path};

use super::header::{Header, Presence, Transfer};
use super::reader::Format;
use super::{Course, Session, shown};

pub struct Target {
    pub source: Vec<u8>,
    /// Another name than the source's if the file is renamed or copied.
    pub destination: Vec<u8>,
    /// The source's, if it exists.
    pub metadata: Option<Metadata>,
}

/// Of several names, the one with the fewest directories and then the fewest bytes is taken.
fn rank(name: &[u8]) -> (usize, usize, usize) {
    (path::components(name).count(), path::basename(name).len(), name.len())
}

impl Session<'_> {
    async fn describe(&self, name: &[u8]) -> Option<Metadata> {
        if self.config.follow_symlinks { self.p.stat(name).await } else { self.p.lstat(name).await }.ok()
    }

    /// The names in a header that stay within the working directory, and the files that they name.
    async fn candidates(&mut self, header: &Header) -> Result<Vec<(Vec<u8>, Option<Metadata>)>> {
        let mut names: Vec<&[u8]> = header.sides.iter().filter_map(|side| side.name.as_deref()).collect();
        if names.is_empty() {
            names.extend(header.index.as_deref());
        }
        names.dedup();
        let mut candidates = Vec::new();
        for name in names {
            let escapes = name.starts_with(b"/") || path::components(name).any(|part| part == b"..");
            if escapes && self.p.fs().cwd()? != b"/" {
                self.say(format!("Ignoring potentially dangerous file name {}\n", shown(name))).await?;
            } else {
                let is_inside = !self.leads_outside(name).await?;
                candidates.push((name.to_vec(), self.describe(name).await.filter(|_| is_inside)));
            }
        }
        Ok(candidates)
    }

    pub(super) async fn target(&mut self, header: &Header, course: &mut Course) -> Result<Option<Target>> {
        let candidates = match self.config.operand {
            Some(name) => vec![(name.to_vec(), self.describe(name).await)],
            None => self.candidates(header).await?,
        };
        if let (Some(_), [old, new]) = (header.transfer, &candidates[..]) {
            let (from, to) = if course.reversed { (new, old) } else { (old, new) };
            let is_done = from.1.is_none() && header.transfer == Some(Transfer::Rename);
            let (source, metadata) = if is_done { to.clone() } else { from.clone() };
            return Ok(metadata.is_some().then(|| Target { source, destination: to.0.clone(), metadata }));
        }
        let best = candidates.into_iter().min_by_key(|(name, found)| (found.is_none(), rank(name)));
        let Some((name, metadata)) = best else { return Ok(None) };
        let size = match &metadata {
            Some(found) if !found.is_file() && !header.is_symlink => {
                return Ok(Some(Target { source: name.clone(), destination: name, metadata }));
            }
            Some(metadata) => Some(self.p.fs().exact_size(metadata).await?),
            None => None,
        };
        let surprise = match (size, course.presence(header)) {
            (None, [Presence::Empty, Presence::Absent])
            | (None, [Presence::Present, Presence::Empty | Presence::Absent]) => {
                Some(("delete", "does not exist"))
            }
            (
                Some(0),
                [Presence::Present | Presence::Absent, Presence::Empty]
                | [Presence::Present, Presence::Absent],
            ) => Some(("empty out", "is already empty")),
            (Some(1..), [Presence::Absent, _]) => Some(("create", "already exists")),
            _ => None,
        };
        if let Some((verb, state)) = surprise {
            let when = if course.reversed { ", when reversed," } else { "" };
            let doubt =
                format!("The next patch{when} would {verb} the file {},\nwhich {state}!", shown(&name));
            self.consider_reversing(&doubt, course).await?;
        }
        let can_be_missing = self.config.operand.is_some()
            || surprise.is_some()
            || course.presence(header)[0] != Presence::Present;
        Ok((metadata.is_some() || can_be_missing).then(|| Target {
            source: name.clone(),
            destination: name,
            metadata,
        }))
    }

    /// Does what the options say about a patch that seems to be the wrong way round.
    pub(super) async fn consider_reversing(&mut self, doubt: &str, course: &mut Course) -> Result<()> {
        let config = self.config;
        let (doing, question) = if course.reversed { ("Ignoring", "Ignore") } else { ("Assuming", "Assume") };
        let answer = if config.forward {
            course.skipping = true;
            "Skipping patch.\n".into()
        } else if config.force {
            "Applying it anyway.\n".into()
        } else if config.batch {
            course.reversed = !course.reversed;
            format!("{doing} -R.\n")
        } else {
            course.skipping = true;
            format!(
                "{question} -R? [n] \nApply anyway? [n] \n{}",
                if config.silent { "" } else { "Skipping patch.\n" }
            )
        };
        self.say(format!("{doubt}  {answer}")).await
    }

    pub(super) async fn show_leading_text(&mut self, header: &Header) -> Result<()> {
        const RULE: &str = "--------------------------\n";
        let lines = &self.reader.lines[header.first_line..self.reader.next];
        if !lines.is_empty() {
            self.say(format!("The text leading up to this was:\n{RULE}")).await?;
            for line in lines {
                self.say([b"|", *line].concat()).await?;
            }
            self.say(RULE).await?;
        }
        Ok(())
    }

    pub(super) async fn report_missing(&mut self, header: &Header) -> Result<()> {
        let config = self.config;
        if !config.silent {
            let line = self.reader.next
                + usize::from(header.format.is_some())
                + usize::from(header.format == Some(Format::Context));
            let advice = if config.strip.is_some() { "used the wrong" } else { "should have used the" };
            self.say(format!("can't find file to patch at input line {line}\n")).await?;
            if header.format != Some(Format::Normal) {
                self.say(format!("Perhaps you {advice} -p or --strip option?\n")).await?;
            }
        }
        self.show_leading_text(header).await?;
        self.say(match (config.force || config.batch, config.silent) {
            (true, _) => "No file to patch.  Skipping patch.\n",
            (_, true) => "File to patch: \nSkip this patch? [y] \n",
            _ => "File to patch: \nSkip this patch? [y] \nSkipping patch.\n",
        })
        .await
    }

    /// Whether a symbolic link among the directories of `name` leads out of the working directory, or nowhere.
    pub(super) async fn leads_outside(&self, name: &[u8]) -> Result<bool> {
        let (fs, mut directory) = (self.p.fs(), path::dirname(name));
        let top = path::join(&fs.cwd()?, b"");
        while !matches!(directory, b"." | b"/") {
            if let Ok(real) = fs.canonicalize(directory).await {
                return Ok(!path::join(&real, b"").starts_with(&top));
            } else if self.p.lstat(directory).await.is_ok_and(|found| found.is_symlink()) {
                return Ok(true);
            }
            self.p.meter().tick(1 + directory.len() / 64).await;
            directory = path::dirname(directory);
        }
        Ok(false)
    }
}
