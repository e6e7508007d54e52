//! Writing results: to standard output, back to the first file, or each to a file of its own.

use hermitsh_kernel::{OpenOptions, Output, Process, path};

use super::document::{Buffer, Heap, Node, Origin, Place, STR, Style, scalar};
use super::eval::{Evaluator, Scope};
use super::failure::{Attempt, Failure};
use super::format::Format;
use super::options::Options;
use super::syntax::Expr;

pub struct Printer<'p> {
    options: &'p Options,
    heap: &'p Heap,
    /// The filter that names a file for each result.
    splitter: Option<Expr>,
    /// The new contents of the file that is edited.
    edited: Buffer,
    count: usize,
    previous: Option<Origin>,
    pub any_truthy: bool,
}

/// `-P`. A string that YAML 1.1 would take for a boolean keeps its quotes.
fn make_plain(node: &Node, heap: &Heap) -> Attempt<()> {
    heap.descend()?;
    node.edit(|data| {
        if data.tag != STR || !scalar::is_old_boolean(&data.text) {
            (data.style, data.shows_tag) = (Style::Plain, false);
        }
    });
    node.children().iter().try_for_each(|child| make_plain(child, heap))
}

impl<'p> Printer<'p> {
    pub fn new(options: &'p Options, splitter: Option<Expr>, heap: &'p Heap) -> Self {
        Self { options, heap, splitter, edited: heap.buffer(), count: 0, previous: None, any_truthy: false }
    }

    pub async fn print(&mut self, evaluator: &mut Evaluator<'_>, result: &Place) -> Attempt<()> {
        let (settings, node) = (&self.options.settings, &result.node);
        if self.options.is_pretty {
            make_plain(node, self.heap)?;
        }
        let mut out = self.heap.buffer();
        let is_new = self.previous.replace(result.origin).is_some_and(|previous| previous != result.origin);
        let has_marker = ["---", "..."].iter().any(|marker| node.read().notes().leading.starts_with(marker));
        if is_new && !has_marker && settings.has_separators && settings.format.is_yaml() {
            out.push("---\n");
        }
        settings.write(node, &mut out, self.heap)?;
        if self.options.ends_with_nul {
            if out.contains('\0') {
                return Err(Failure::Final("can't serialise value because it contains NUL char and you are using NUL separated output".into()));
            }
            out.truncate(out.strip_suffix('\n').unwrap_or(&out).len());
            out.push("\0");
        }
        self.any_truthy |= node.is_truthy();
        self.count += 1;
        if let Some(splitter) = &self.splitter {
            let index = Place::detached(self.heap.integer(self.count - 1), self.heap);
            let names = evaluator
                .eval(splitter, std::slice::from_ref(result), &Scope::default().with("index", Some(index)))
                .await?;
            let name = names.first().map(|name| name.node.resolved().text()).unwrap_or_default();
            write_part(evaluator.p, name, settings.format, &out).await
        } else if self.options.in_place {
            self.edited.push(&out);
            Ok(())
        } else {
            write_out(evaluator.p, out.as_bytes()).await
        }
    }

    /// Writes what follows the results, and saves the file if it is edited.
    pub async fn finish(self, p: &mut Process, after: &[&[u8]]) -> Attempt<()> {
        if !self.options.in_place {
            for bytes in after {
                write_out(p, bytes).await?;
            }
            return Ok(());
        }
        self.heap.admit(self.edited.len() + after.iter().map(|bytes| bytes.len()).sum::<usize>())?;
        let (name, bytes) = (&self.options.files[0], [&[self.edited.as_bytes()], after].concat().concat());
        // The file is replaced whole, so that a failure leaves the old one.
        let saved = async {
            let path = p.fs().canonicalize(name).await?;
            p.fs().replace(&path, &bytes, p.stat(&path).await?.mode).await
        };
        saved.await.map_err(|errno| Failure::of_file("write", name, errno))
    }
}

async fn write_out(p: &mut Process, bytes: &[u8]) -> Attempt<()> {
    p.write(bytes).await.map_err(|error| Failure::Final(String::from_utf8_lossy(error.message()).into()))
}

/// Writes one result of `--split-exp`. A name with no extension gets that of the format.
async fn write_part(p: &mut Process, mut name: String, format: Format, text: &str) -> Attempt<()> {
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    if extension.is_empty() || !extension.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        name += match format {
            Format::Json => ".json",
            Format::Properties => ".properties",
            _ => ".yml",
        };
    }
    let name = name.as_bytes();
    let written = async {
        p.fs().mkdir_all(path::dirname(name)).await?;
        let mut output = Output::new(p, p.open(name, OpenOptions::WRITE).await?);
        output.write(p, text.as_bytes()).await?;
        output.flush(p).await
    };
    written.await.map_err(|errno| Failure::of_file("open", name, errno))
}
