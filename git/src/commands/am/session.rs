//! Applying and committing the mails one by one.

use std::collections::HashMap;

use super::file;
use super::start::apply_options;
use crate::bytes::number;
use crate::commands::prelude::*;
use crate::fail::Fail;
use crate::mail::read::{Mail, Reading};
use crate::merge::{DirectoryRenames, MergeOptions};
use crate::message::strip;
use crate::sequence::author;
use crate::start::split_words;
use crate::store::{Id, parse_id};

pub struct Session<'a> {
    line: &'a Line,
    /// The files that hold the options, by name.
    settings: HashMap<&'static str, Vec<u8>>,
    apply_options: Vec<Vec<u8>>,
    /// The numbers of the current mail and of the last.
    pub next: usize,
    pub last: usize,
    pub is_rebasing: bool,
    /// The message of the current mail, once that has been read.
    message: Vec<u8>,
}

impl<'a> Session<'a> {
    /// The session that is under way, if there is one. The command line's options may `override` those that it has.
    pub async fn load(g: &mut Git, line: &'a Line, overrides: bool) -> Result<Option<Self>> {
        let mut settings = HashMap::new();
        for name in
            "next last threeway quiet sign utf8 keep messageid scissors quoted-cr apply-opt".split(' ')
        {
            settings.insert(name, g.read_state(&file(name)).await?.unwrap_or_default());
        }
        let Some((next, last)) = number(&settings["next"]).zip(number::<u32>(&settings["last"])) else {
            return Ok(None);
        };
        let mut options = split_words(settings["apply-opt"].trim_ascii())
            .map_err(|_| fatal!("could not parse ", file("apply-opt")))?;
        for (name, key) in
            [("threeway", "3way"), ("quiet", "quiet"), ("sign", "signoff")].into_iter().filter(|_| overrides)
        {
            settings.extend(line.switch(key).map(|is_on| (name, cat!(if is_on { "t" } else { "f" }))));
        }
        options.retain(|word| !word.is_empty());
        options.extend(apply_options(line).into_iter().filter(|_| overrides));
        let is_rebasing = g.has_state(&file("rebasing")).await;
        Ok(Some(Self {
            line,
            settings,
            apply_options: options,
            next,
            last: last as usize,
            is_rebasing,
            message: Vec::new(),
        }))
    }

    fn is(&self, name: &str) -> bool {
        self.settings[name] == b"t"
    }

    fn subject(&self) -> &[u8] {
        self.message.lines().next().unwrap_or_default()
    }

    /// Prints a line, unless the session is quiet.
    fn say(&self, g: &mut Git, words: &str, subject: &[u8]) {
        if !self.is("quiet") {
            put!(*g.p.out(), words, subject, "\n");
        }
    }

    /// The failure that leaves the current patch to the user, after `errors`.
    fn stop(&self, g: &Git, errors: &str, can_be_empty: bool) -> Fail {
        let allow = "To record the empty patch as an empty commit, run \"git am --allow-empty\".\n";
        let usual = cat!(
            "When you have resolved this problem, run \"git am --continue\".\n",
            "If you prefer to skip this patch, run \"git am --skip\" instead.\n",
            if can_be_empty && g.advises("amworkdir") { allow } else { "" },
            "To restore the original branch and stop patching, run \"git am --abort\"."
        );
        let advice = self.line.value("resolvemsg").unwrap_or(&usual).lines();
        let advice =
            advice.chain([&b"Disable this message with \"git config advice.mergeConflict false\""[..]]);
        let hints = advice.filter(|_| g.advises("mergeconflict")).flat_map(|line| cat!("hint: ", line, "\n"));
        Fail::Said(cat!(errors, Vec::from_iter(hints)), 128)
    }

    /// Reads the current mail into the files of the state, and says whether it is to be applied.
    async fn read_mail(&mut self, g: &mut Git, text: &[u8]) -> Result<bool> {
        g.charge(text.len().saturating_mul(8))?;
        g.p.work(text.len() / 8).await;
        let (scissors, returns) = (&self.settings["scissors"], &self.settings["quoted-cr"]);
        let reading = Reading {
            keep: &self.settings["keep"],
            converts: self.is("utf8") && !self.is_rebasing,
            obeys_scissors: if scissors.is_empty() {
                g.config.flag("mailinfo.scissors") == Some(true)
            } else {
                scissors == b"t"
            },
            adds_message_id: self.is("messageid"),
            quoted_returns: if returns.is_empty() {
                g.config.get("mailinfo.quotedcr").unwrap_or_default()
            } else {
                returns
            },
        };
        let mut mail = Mail::parse(text, &reading)?;
        g.p.write_stderr(&mail.warnings).await;
        self.message = strip(&cat!(mail.subject, "\n\n", mail.body), None);
        if self.is_rebasing {
            // A mail cannot carry every message or patch unharmed, so both come from the commit that it names.
            let id = text
                .get(5..45)
                .and_then(parse_id)
                .ok_or_else(|| fatal!("could not parse ", file(&format!("{:04}", self.next))))?;
            let commit = g.commit(id).await?;
            let (author, output) = (commit.person("author"), cat!("--output=", g.path(file("patch"))));
            (mail.name, mail.email, mail.date) = (author.name, author.email, cat!("@", author.date.raw()));
            self.message = commit.message().to_vec();
            g.put_state(&file("original-commit"), &cat!(id, "\n")).await?;
            g.put_state("REBASE_HEAD", &cat!(id, "\n")).await?;
            g.run_git(
                words!["diff-tree", "--root", "--no-commit-id", "--binary", "--full-index", output, id],
                &[],
            )
            .await?;
        } else if mail.name == b"Mail System Internal Data" {
            return Ok(false);
        } else {
            g.put_state(&file("patch"), &mail.patch).await?;
        }
        if self.is("sign") {
            g.sign_off(&mut self.message)?;
        }
        g.put_state(&file("author-script"), &author::script([&mail.name, &mail.email, &mail.date])).await?;
        g.put_state(&file("final-commit"), &self.message).await.map(|()| true)
    }

    /// Reads the message of the mail that failed.
    async fn recall(&mut self, g: &mut Git) -> Result<()> {
        let name = g.path(file("final-commit"));
        self.message = g
            .read(&name)
            .await?
            .ok_or_else(|| fatal!("cannot resume: ", g.shown_path(&name), " does not exist."))?
            .to_vec();
        if self.line.has("signoff") { g.sign_off(&mut self.message) } else { Ok(()) }
    }

    async fn has_no_patch(g: &mut Git) -> bool {
        !g.p.stat(&g.path(file("patch"))).await.is_ok_and(|patch| patch.size > 0)
    }

    /// The paths at which the index differs from `HEAD`.
    async fn staged(g: &mut Git) -> Result<Vec<Vec<u8>>> {
        let (index, head) = (g.index().await?, g.head_tree().await?);
        Ok(g.diff_index(head, &index, &g.everything())
            .await?
            .into_iter()
            .map(|change| change.new.path)
            .collect())
    }

    /// Runs `git apply` on the current patch, and says whether that went well.
    async fn apply(&self, g: &mut Git, mode: Vec<Vec<u8>>, variables: &[(&str, &[u8])]) -> Result<bool> {
        let words =
            [words!["apply"], self.apply_options.clone(), mode, words![g.path(file("patch"))]].concat();
        Ok(g.run_git(words, variables).await? == 0)
    }

    /// The tree of another index file.
    async fn tree_in(g: &mut Git, index_file: &[u8]) -> Result<Id> {
        let usual = g.env("GIT_INDEX_FILE").map(<[u8]>::to_vec);
        g.p.env_mut().set("GIT_INDEX_FILE", index_file);
        let index = g.index().await;
        g.p.env_mut().remove("GIT_INDEX_FILE");
        usual.into_iter().for_each(|usual| g.p.env_mut().set("GIT_INDEX_FILE", usual));
        g.put_tree(&index?.files()).await
    }

    /// Applies the patch to the blobs that it was made from, and merges the result. It gives the complaint, if any.
    async fn merge(&self, g: &mut Git) -> Result<Option<&'static str>> {
        let other = g.path(file("patch-merge-index"));
        if !self.apply(g, words![cat!("--build-fake-ancestor=", other)], &[]).await? {
            return Ok(Some("error: could not build fake ancestor\n"));
        }
        let (base, ours) = (Self::tree_in(g, &other).await?, g.head_tree().await?);
        self.say(g, "Using index info to reconstruct a base tree...", b"");
        for change in g
            .diff_trees(ours, base, &g.everything())
            .await?
            .iter()
            .filter(|change| "AM".contains(change.status))
        {
            self.say(g, "", &cat!(change.status, "\t", g.quote(&change.new.path)));
        }
        if !self.apply(g, words!["--cached"], &[("GIT_INDEX_FILE", &other)]).await? {
            return Ok(Some(
                "error: Did you hand edit your patch?\nIt does not apply to blobs recorded in its index.\n",
            ));
        }
        let theirs = Self::tree_in(g, &other).await?;
        self.say(g, "Falling back to patching base and 3-way merge...", b"");
        let mut options = MergeOptions::new(g, [b"constructed merge base", b"HEAD", self.subject()])?;
        options.directories = DirectoryRenames::Ignore;
        let (mut index, merged) =
            (g.index_to_edit().await?, g.merge_trees([base, ours, theirs], &options).await?);
        match Box::pin(g.check_out_merge(&mut index, &merged)).await {
            Err(Fail::Said(why, _)) => g.p.write_stderr(&why).await,
            Err(other) => return Err(other),
            Ok(()) => {
                put!(*g.p.out(), if self.is("quiet") { Vec::new() } else { merged.report() });
                if merged.is_clean {
                    return Ok(None);
                }
            }
        }
        Ok(Some("error: Failed to merge in the changes.\n"))
    }

    /// Notes, for a rebase, which commit takes the place of the current mail's.
    pub async fn note_rewritten(&self, g: &mut Git, new: Option<Id>) -> Result<()> {
        let Some((old, new)) = g.state_id(&file("original-commit")).await?.zip(new) else { return Ok(()) };
        let earlier = g.read(&g.path(file("rewritten"))).await?.unwrap_or_default();
        g.put_state(&file("rewritten"), &cat!(*earlier, old, " ", new, "\n")).await
    }

    async fn commit(&self, g: &mut Git) -> Result<()> {
        let script = g.read_state(&file("author-script")).await?.unwrap_or_default();
        let [name, email, date] = author::fields(&script).map(Option::unwrap_or_default);
        let [name, email] = [name, email].map(|text| crate::identity::cleaned(&text));
        if name.is_empty() {
            die!("empty ident name (for <", email, ">) not allowed");
        }
        let date = match date
            .split_str(" (")
            .next()
            .filter(|date| !date.is_empty() && !self.line.has("ignore-date"))
        {
            Some(text) => g.parse_date(text).ok_or_else(|| fatal!("invalid date format: ", date))?,
            None => g.now(),
        };
        let (mut committer, head, index) =
            (g.identity("committer", true)?, g.head().await?, g.index().await?);
        if self.line.has("committer-date-is-author-date") {
            committer.date = date;
        }
        if head.id.is_none() && !self.is("quiet") {
            tell!(g, "applying to an empty history");
        }
        let hooks = ["post-applypatch", "applypatch-msg", "pre-applypatch"];
        g.skip_hooks(&hooks[..if self.line.has("no-verify") { 1 } else { 3 }]).await;
        let (tree, people) = (
            g.put_tree(&index.files()).await?,
            [crate::store::object::Person { name, email, date }, committer],
        );
        let id = g.put_commit(tree, head.id.as_slice(), &people, &self.message).await?;
        g.set_ref(&head.name, id, &cat!(g.env("GIT_REFLOG_ACTION").unwrap_or(b"am"), ": ", self.subject()))
            .await?;
        self.note_rewritten(g, Some(id)).await
    }

    /// Moves on to the next mail.
    pub async fn advance(&mut self, g: &mut Git) -> Result<()> {
        let [script, message, commit] = ["author-script", "final-commit", "original-commit"].map(file);
        g.drop_state(&[&script, &message, &commit, "REBASE_HEAD", "AUTO_MERGE"]).await?;
        let head = g.head().await?.id.map(|id| cat!(id, "\n"));
        g.put_state(&file("abort-safety"), &head.unwrap_or_default()).await?;
        self.next = self.next.saturating_add(1);
        g.put_state(&file("next"), &cat!(self.next, "\n")).await
    }

    /// Commits what the user has staged for the mail that failed.
    pub async fn resolve(&mut self, g: &mut Git) -> Result<()> {
        self.recall(g).await?;
        self.say(g, "Applying: ", self.subject());
        let (is_unchanged, has_no_patch) = (Self::staged(g).await?.is_empty(), Self::has_no_patch(g).await);
        if is_unchanged && has_no_patch && self.line.has("allow-empty") {
            put!(*g.p.out(), "No changes - recorded it as an empty commit.\n");
        } else if is_unchanged || !g.index().await?.conflicts.is_empty() {
            let words = match is_unchanged {
                true => {
                    "No changes - did you forget to use 'git add'?\n\
                    If there is nothing left to stage, chances are that something else\n\
                    already introduced the same changes; you might want to skip this patch.\n"
                }
                false => {
                    "You still have unmerged paths in your index.\n\
                    You should 'git add' each file with resolved conflicts to mark them as such.\n\
                    You might run `git rm` on a file to accept \"deleted by them\" for it.\n"
                }
            };
            put!(*g.p.out(), words);
            return Err(self.stop(g, "", is_unchanged && has_no_patch));
        }
        Box::pin(self.commit(g)).await?;
        self.advance(g).await
    }

    /// Applies the current patch, and says whether there is something to commit.
    async fn apply_or_merge(&self, g: &mut Git) -> Result<bool> {
        self.say(g, "Applying: ", self.subject());
        if self
            .apply(g, if self.is("threeway") { words!["--index", "-q"] } else { words!["--index"] }, &[])
            .await?
        {
            return Ok(true);
        }
        let complaint = if self.is("threeway") { Box::pin(self.merge(g)).await? } else { Some("") };
        if let Some(complaint) = complaint {
            g.p.write_stderr(complaint.as_bytes()).await;
            put!(*g.p.out(), format!("Patch failed at {:04} ", self.next), self.subject(), "\n");
            let hint = "hint: Use 'git am --show-current-patch=diff' to see the failed patch\n";
            return Err(self.stop(g, if g.advises("amworkdir") { hint } else { "" }, false));
        }
        let has_changes = !Self::staged(g).await?.is_empty();
        if !has_changes {
            self.say(g, "No changes -- Patch already applied.", b"");
        }
        Ok(has_changes)
    }

    /// Applies and commits the current mail. If it `is_read`, the files of the state say what it holds.
    pub async fn take_next(&mut self, g: &mut Git, is_read: bool) -> Result<()> {
        let (staged, mark) = (Self::staged(g).await?, file("dirtyindex"));
        if !staged.is_empty() {
            g.put_state(&mark, b"t\n").await?;
            die!("Dirty index: cannot apply patches (dirty: ", staged.join(&b' '), ")");
        }
        g.drop_state(&[&mark]).await?;
        let mut commits = match g.read(&g.path(file(&format!("{:04}", self.next)))).await? {
            None => false,
            Some(_) if is_read => self.recall(g).await.map(|()| true)?,
            Some(text) => Box::pin(self.read_mail(g, &text)).await?,
        };
        match self.line.value("empty") {
            _ if !commits => {}
            _ if !Self::has_no_patch(g).await => commits = Box::pin(self.apply_or_merge(g)).await?,
            Some(b"keep") => self.say(g, "Creating an empty commit: ", self.subject()),
            Some(b"drop") => {
                commits = false;
                self.say(g, "Skipping: ", self.subject());
            }
            _ => {
                put!(*g.p.out(), "Patch is empty.\n");
                return Err(self.stop(g, "", true));
            }
        }
        if commits {
            Box::pin(self.commit(g)).await?;
        }
        self.advance(g).await
    }
}
