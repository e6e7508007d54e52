//! Running a filter on each document in turn, or on all of them at once.

use hermitsh_kernel::{Args, Process};

use super::document::{Heap, Kind, NULL, Origin, Place, Slot};
use super::eval::{Evaluator, Found, Scope};
use super::failure::{Attempt, Failure};
use super::format::yaml::Anchors;
use super::jq_style::{self, JqFilter};
use super::options::{FrontMatter, Options};
use super::printer::Printer;
use super::source::{Piece, Source};
use super::syntax::{self, Expr};

struct Session<'s> {
    evaluator: Evaluator<'s>,
    printer: Printer<'s>,
    args: &'s Args,
    source: &'s str,
    /// The filter as yq's, unless it can only be jq's.
    filter: Option<Expr>,
    /// The filter as jq's, once that has been needed.
    jq: Option<JqFilter>,
    /// Those of the file that is being read.
    anchors: Anchors,
}

pub async fn run(
    p: &mut Process,
    args: &Args,
    options: &Options,
    source: &str,
    splitter: Option<&str>,
) -> Attempt<()> {
    if let Some(conflict) = options.conflict(args) {
        return Err(Failure::Final(conflict.into()));
    }
    let heap = &Heap::new(p.meter());
    let _charge =
        heap.charge((source.len() + splitter.map_or(0, str::len)).saturating_mul(size_of::<Expr>()));
    let splitter = splitter.map(|splitter| syntax::parse(splitter, heap)).transpose()?;
    let is_for_jq = ["arg", "argjson", "yaml-output"].iter().any(|option| args.has(option));
    let (filter, jq) = match syntax::parse(source, heap) {
        Ok(filter) if !is_for_jq => (Some(filter), None),
        Err(Failure::Stop) => return Err(Failure::Stop),
        parsed => (
            None,
            Some(
                JqFilter::new(source, args, options, true, heap)
                    .map_err(|failure| jq_style::explain(failure, parsed.err().filter(|_| !is_for_jq)))?,
            ),
        ),
    };
    let evaluator = Evaluator { p, heap, options, patterns: Default::default() };
    let printer = Printer::new(options, splitter, heap);
    Session { evaluator, printer, args, source, filter, jq, anchors: Anchors::new() }.run().await
}

impl Session<'_> {
    async fn run(mut self) -> Attempt<()> {
        let Evaluator { options, heap, .. } = self.evaluator;
        let runs_once = options.evaluates_all || self.jq.as_ref().is_some_and(JqFilter::reads_inputs);
        let (mut waiting, mut rest, mut has_run) = (Vec::new(), None, false);
        for file in 0..options.files.len() {
            let mut source = Source::open(self.evaluator.p, options, file).await?;
            let mut origin = Origin { file, document: 0 };
            while let Some(piece) = source.next(self.evaluator.p).await? {
                if runs_once {
                    waiting.push(piece);
                } else {
                    has_run |= self.run_each(&piece, &mut origin).await?;
                    heap.forget_anchors();
                }
                if options.front_matter.is_some() && file == 0 {
                    rest = Some(source.rest(self.evaluator.p).await?);
                    break;
                }
            }
        }
        if !has_run {
            self.run_together(&waiting).await?;
        }
        let lacks_match = options.exit_status && !self.printer.any_truthy;
        if lacks_match && options.in_place {
            return Err(Failure::Final("no matches found".into()));
        }
        let rest = rest.as_ref().filter(|_| options.front_matter == Some(FrontMatter::Process));
        let after = rest.map_or([&[][..]; 2], |(marker, body)| [marker, body]);
        self.printer.finish(self.evaluator.p, &after).await?;
        if lacks_match { Err(Failure::Final("no matches found".into())) } else { Ok(()) }
    }

    /// The documents of a piece. `next` is where the first is from, and then where the next piece's is.
    async fn read(&mut self, piece: &Piece, next: &mut Origin) -> Attempt<Found> {
        let Evaluator { options, heap, .. } = self.evaluator;
        let documents = piece.documents(&mut self.anchors, options, heap).await?;
        if let (Some(what), true, 0) = (documents.loss, options.settings.is_edit, piece.file) {
            return Err(options.refusal_to_lose(what));
        }
        let place = |root| {
            next.document += 1;
            Place::new(root, Origin { file: piece.file, document: next.document - 1 }, heap)
        };
        Ok(documents.roots.into_iter().map(place).collect())
    }

    /// Runs the filter on each document of a piece, and says whether it has any.
    async fn run_each(&mut self, piece: &Piece, next: &mut Origin) -> Attempt<bool> {
        let (start, documents) = (*next, self.read(piece, next).await?);
        let mut pristine = None;
        for (index, document) in documents.iter().enumerate() {
            let mut results = match self.run_as_yq(std::slice::from_ref(document)).await? {
                Ok(results) => results,
                Err(None) => self.run_as_jq(std::slice::from_ref(document), None).await?,
                Err(rejection) => {
                    // yq may have changed the document before it gave up.
                    if pristine.is_none() {
                        pristine = Some(self.read(piece, &mut { start }).await?);
                    }
                    self.run_as_jq(&pristine.as_deref().unwrap_or_default()[index..=index], rejection).await?
                }
            };
            if self.evaluator.options.settings.is_edit {
                keep_frame(document, &mut results);
            }
            self.print(&results).await?;
        }
        Ok(!documents.is_empty())
    }

    async fn read_all(&mut self, pieces: &[Piece]) -> Attempt<Found> {
        let (mut documents, mut next) = (Vec::new(), Origin::default());
        for piece in pieces {
            if piece.file != next.file {
                next = Origin { file: piece.file, document: 0 };
            }
            documents.extend(self.read(piece, &mut next).await?);
        }
        documents.iter_mut().for_each(|document| document.slot = Slot::Together);
        Ok(documents)
    }

    /// Runs the filter once: on all the documents or, if there are none, on an empty one.
    async fn run_together(&mut self, pieces: &[Piece]) -> Attempt<()> {
        let heap = self.evaluator.heap;
        let mut documents = self.read_all(pieces).await?;
        let empty = [Place::detached(heap.scalar(NULL, ""), heap)];
        let results = match self.run_as_yq(if documents.is_empty() { &empty } else { &documents }).await? {
            Ok(results) => results,
            Err(rejection) => {
                if rejection.is_some() {
                    documents = self.read_all(pieces).await?;
                }
                self.run_as_jq(&documents, rejection).await?
            }
        };
        self.print(&results).await
    }

    /// The inner error says that jq should try, and has yq's reason if it ran the filter.
    async fn run_as_yq(&mut self, documents: &[Place]) -> Attempt<Result<Found, Option<String>>> {
        let Some(filter) = &self.filter else { return Ok(Err(None)) };
        match self.evaluator.eval(filter, documents, &Scope::default()).await {
            Err(Failure::Rejected(reason)) => Ok(Err(Some(reason))),
            other => other.map(Ok),
        }
    }

    /// If yq gave a `rejection` and jq fails too, the failure is yq's.
    async fn run_as_jq(&mut self, documents: &[Place], rejection: Option<String>) -> Attempt<Found> {
        let Evaluator { options, heap, .. } = self.evaluator;
        let outcome = async {
            let jq = match &mut self.jq {
                Some(jq) => jq,
                none => none.insert(JqFilter::new(self.source, self.args, options, false, heap)?),
            };
            jq.run(&mut self.evaluator, documents).await
        };
        match (outcome.await, rejection) {
            (Err(Failure::Rejected(_) | Failure::Final(_)), Some(reason)) => Err(Failure::Final(reason)),
            (outcome, _) => outcome,
        }
    }

    async fn print(&mut self, results: &[Place]) -> Attempt<()> {
        for result in results {
            self.printer.print(&mut self.evaluator, result).await?;
        }
        Ok(())
    }
}

/// A filter such as `map(f)` builds a new root. In a file that is edited, that is still a document of its own,
/// between the comments that opened and closed the old one.
fn keep_frame(document: &Place, results: &mut [Place]) {
    let [result] = results else { return };
    result.origin = document.origin;
    if result.node.kind() != Kind::Scalar && !result.node.is(&document.node) {
        let frame = document.node.read().notes().clone();
        result.node.edit(|data| {
            let notes = data.notes_mut();
            for (own, old) in [(&mut notes.leading, frame.leading), (&mut notes.foot, frame.foot)] {
                if own.is_empty() {
                    *own = old;
                }
            }
        });
    }
}
