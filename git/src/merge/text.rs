//! Merging the contents of one file.

use bstr::ByteSlice;
use hermitsh_engines::diff::Method;
use hermitsh_engines::merge::{GIT_METHOD, Markers, Merge, Neighbours, Side};

use crate::bytes::{is_binary, number};
use crate::fail::{Result, refuse_with};
use crate::repo::{Data, Git};
use crate::work::attributes::Attribute;

/// What is shown between conflict markers.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// The lines in which the two sides differ.
    Merge,
    /// Both sides whole, and the base.
    Diff3,
    /// The same, without the lines that both sides start or end with.
    Zdiff3,
}

impl Style {
    pub fn named(name: &[u8]) -> Option<Self> {
        match name {
            b"merge" => Some(Self::Merge),
            b"diff3" => Some(Self::Diff3),
            b"zdiff3" => Some(Self::Zdiff3),
            _ => None,
        }
    }
}

/// How conflicts are settled without asking.
#[derive(Clone, Copy, PartialEq)]
pub enum Favour {
    Ours,
    Theirs,
    /// Our lines, and then theirs.
    Union,
}

#[derive(Clone)]
pub struct TextOptions {
    /// The names of the base, our side and theirs.
    pub labels: [Vec<u8>; 3],
    pub style: Style,
    pub favour: Option<Favour>,
    pub method: Method,
    /// The length of a marker, unless an attribute gives it.
    pub marker_size: usize,
    /// What is added to that, so that the markers of an inner merge differ from those of an outer.
    pub extra_marker_size: usize,
    /// Whether the result is to be the base of another merge.
    pub is_inner: bool,
    /// Whether line endings and the like are made what the attributes ask for first.
    pub renormalizes: bool,
    /// Whether conflicts are also joined when the lines between them have no letter or digit.
    pub joins_over_punctuation: bool,
}

impl TextOptions {
    /// As a merge of trees has them, in the configured style. Git's other commands compare by Myers' algorithm.
    pub fn new(g: &Git, labels: [&[u8]; 3]) -> Result<Self> {
        let name = g.config.get("merge.conflictstyle").unwrap_or(b"merge");
        let style = Style::named(name)
            .ok_or_else(|| fatal!("unknown style '", name, "' given for 'merge.conflictstyle'"))?;
        Ok(Self {
            labels: labels.map(<[u8]>::to_vec),
            style,
            favour: None,
            method: GIT_METHOD,
            marker_size: 7,
            extra_marker_size: 0,
            is_inner: false,
            renormalizes: false,
            joins_over_punctuation: false,
        })
    }
}

pub struct MergedText {
    pub bytes: Data,
    pub conflicts: usize,
    /// Whether the texts could not be merged by lines, so that ours stands for them.
    pub is_binary: bool,
}

impl Git {
    /// Merges the base, ours and theirs line by line, whatever they hold.
    pub async fn merge_lines(&mut self, texts: [&[u8]; 3], options: &TextOptions) -> Result<MergedText> {
        let ours = self.compare(texts[0], texts[1], options.method, true).await?;
        let theirs = self.compare(texts[0], texts[2], options.method, true).await?;
        if ours.edits.is_empty() || theirs.edits.is_empty() {
            let bytes = Data::new(texts[if ours.edits.is_empty() { 2 } else { 1 }].to_vec(), &self.meter)?;
            return Ok(MergedText { bytes, conflicts: 0, is_binary: false });
        }
        let mut merge = Merge::new([&ours, &theirs], Neighbours::Conflict);
        (merge.spacing, merge.keeps_base) = (options.method.spacing, options.style != Style::Merge);
        merge.joins_over_punctuation = options.joins_over_punctuation;
        while let Some([ours, theirs]) = merge.next_conflict() {
            match options.style {
                Style::Merge => merge.narrow(&self.edits(ours, theirs, options.method).await?),
                Style::Zdiff3 => merge.trim(),
                Style::Diff3 => {}
            }
        }
        let [base, ours, theirs] = &options.labels;
        let size = options.marker_size.saturating_add(options.extra_marker_size);
        let markers = Markers { sides: [ours, theirs], base: merge.keeps_base.then_some(base), size };
        let marks = size.saturating_mul(4).saturating_add(options.labels.iter().map(Vec::len).sum());
        let mut room = self.meter.charge();
        room.set(
            marks.saturating_mul(merge.conflicts()).saturating_add(texts.map(<[u8]>::len).iter().sum()),
        )?;
        let (bytes, conflicts) = match options.favour {
            None => (merge.with_markers(&markers), merge.conflicts()),
            Some(Favour::Ours) => (merge.favouring(Side::Ours), 0),
            Some(Favour::Theirs) => (merge.favouring(Side::Theirs), 0),
            Some(Favour::Union) => (merge.united(), 0),
        };
        drop(room);
        Ok(MergedText { bytes: Data::new(bytes, &self.meter)?, conflicts, is_binary: false })
    }

    /// Runs the command of a merge driver on copies of the three texts.
    async fn run_driver(
        &mut self,
        command: &[u8],
        path: &[u8],
        texts: [&[u8]; 3],
        options: &TextOptions,
    ) -> Result<MergedText> {
        let files = ["base", "ours", "theirs"].map(|name| self.path(format!("merge_file_{name}")));
        for (file, text) in files.iter().zip(texts) {
            self.write(file, text, 0o600).await?;
        }
        let (mut line, mut pieces) = (Vec::new(), command.split_str("%"));
        line.extend(pieces.next().unwrap_or_default());
        while let Some(piece) = pieces.next() {
            let size = cat!(options.marker_size + options.extra_marker_size);
            let words = [&files[0], &files[1], &files[2], path, &size];
            let mut words =
                b"OABPLSXY".iter().zip(words.into_iter().chain(options.labels.iter().map(|it| &it[..])));
            match words.find(|(letter, _)| piece.first() == Some(letter)) {
                Some((_, word)) => put!(line, crate::programs::single_quoted(word), piece[1..]),
                None if piece.is_empty() => put!(line, "%", pieces.next().unwrap_or_default()),
                None => put!(line, "%", piece),
            }
        }
        let status = self.run_shell(&line, &[], &[]).await?;
        let bytes = self.read(&files[1]).await?;
        for file in &files {
            self.remove(file).await?;
        }
        let bytes = bytes.filter(|_| status < 126).ok_or_else(|| {
            refuse_with(
                format_args!("merging {}, whose driver did not run to its end,", path.escape_ascii()),
                "a merge driver runs as a command of the sandbox; -c merge.NAME.driver=COMMAND gives another",
            )
        })?;
        Ok(MergedText { bytes, conflicts: usize::from(status != 0), is_binary: false })
    }

    /// Merges the base, ours and theirs of the file at `path`, as its attributes ask.
    pub async fn merge_contents(
        &mut self,
        path: &[u8],
        mut texts: [Data; 3],
        options: &TextOptions,
    ) -> Result<MergedText> {
        let mut options = options.clone();
        for text in if options.renormalizes { &mut texts[..] } else { &mut [] } {
            *text = Box::pin(self.clean(path, text.clone(), crate::store::NULL, false)).await?;
        }
        if let Attribute::Value(size) = self.attribute(path, "conflict-marker-size").await? {
            options.marker_size = number::<u16>(&size).filter(|&size| size > 0).map_or(7, usize::from);
        }
        let mut driver = match self.attribute(path, "merge").await? {
            Attribute::Set => cat!("text"),
            Attribute::Unset => cat!("binary"),
            Attribute::Value(name) => name,
            Attribute::Unspecified => self.config.get("merge.default").unwrap_or(b"text").to_vec(),
        };
        if let Some(inner) =
            self.config.get(cat!("merge.", driver, ".recursive")).filter(|_| options.is_inner)
        {
            driver = inner.to_vec();
        }
        let bytes = [&texts[0][..], &texts[1], &texts[2]];
        if let Some(command) = self.config.get(cat!("merge.", driver, ".driver")).map(<[u8]>::to_vec) {
            return Box::pin(self.run_driver(&command, path, bytes, &options)).await;
        } else if driver == b"union" {
            options.favour = Some(Favour::Union);
        }
        if driver != b"binary" && !bytes.into_iter().any(is_binary) {
            return Box::pin(self.merge_lines(bytes, &options)).await;
        }
        let (side, is_binary) = match options.favour {
            _ if options.is_inner => (0, false),
            Some(Favour::Ours) => (1, false),
            Some(Favour::Theirs) => (2, false),
            _ => (1, true),
        };
        Ok(MergedText { bytes: texts[side].clone(), conflicts: usize::from(is_binary), is_binary })
    }
}
