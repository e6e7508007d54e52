//! `html-to-markdown`: turn a page into Markdown, with htmd.
//!
//! htmd cannot be interrupted, and recurses. So a page is first parsed under the meter without being kept,
//! and then its tree is measured, and only a page that fits is converted.

mod rehearsal;

use bstr::ByteSlice;
use encoding_rs::Encoding;
use hermitsh_kernel::{Args, Error, Limit, Meter, Metering, Process, Result, Spec, Status};
use htmd::element_handler::{Context, ContextKind, HandlerResult, Handlers};
use htmd::node::Node;
use htmd::options::{BulletListMarker, HrStyle, Options};
use htmd::{Element, HtmlToMarkdown};

pub const SPEC: Spec =
    Spec::new("html-to-markdown", "convert HTML to Markdown, without its scripts and styles")
        .operands("[FILE]...")
        .version("html-to-markdown (hermitsh)");

/// How deep elements may nest.
const DEEPEST: usize = 200;
/// The most that a list item or a quotation puts before each line.
const INDENT: usize = 24;

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let mut status = Status::SUCCESS;
    for name in args.operands_or_stdin() {
        match p.read_file(name).await {
            Ok(page) => {
                let markdown = convert(p.meter(), &page)?;
                let mut charge = p.meter().charge();
                charge.set(markdown.len())?;
                p.write(markdown.as_bytes()).await?;
            }
            Err(errno) => status = p.complain(name, errno).await,
        }
    }
    Ok(status)
}

/// UTF-8, unless the page is not that and names its set in its first 1,024 bytes, as HTML requires.
fn encoding(page: &[u8]) -> &'static Encoding {
    let head = page[..page.len().min(1024)].to_ascii_lowercase();
    let label = head
        .split_once_str("charset=")
        .and_then(|(_, rest)| rest.split(|byte| b"\"'; />".contains(byte)).find(|word| !word.is_empty()));
    let named = label.filter(|_| !page.is_utf8()).and_then(Encoding::for_label_no_replacement);
    named.map_or(encoding_rs::UTF_8, Encoding::output_encoding)
}

fn convert(meter: &Meter, page: &[u8]) -> Result<String> {
    let mut charge = meter.charge();
    charge.set(page.len().saturating_mul(6))?;
    let (page, ..) = encoding(page).decode(page);
    charge.grow(rehearsal::size_of_tree(meter, &page)?)?;
    let options = Options {
        hr_style: HrStyle::Dashes,
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    let converter = HtmlToMarkdown::builder()
        .options(options)
        .scripting_enabled(false)
        .skip_tags(vec!["script", "style", "svg", "template"])
        .add_handler(vec!["table"], table)
        .build();
    let failed = |error: std::io::Error| Error::new(error.to_string());
    let tree = converter.html_to_tree(&page).map_err(failed)?;
    // An element's text is there both alone and in its parent's.
    charge.grow(size_of_markdown(meter, &tree.root(), 0, 0)?.saturating_mul(2))?;
    let markdown = converter.convert(&tree).map_err(failed)?;
    Ok(if markdown.is_empty() { markdown } else { markdown + "\n" })
}

/// More than the Markdown of a node can take.
fn size_of_markdown(meter: &Meter, node: &Node<'_>, depth: usize, mut indent: usize) -> Result<usize> {
    if depth > DEEPEST {
        return Err(meter.exceed(Limit::Depth).into());
    }
    meter.spend(4)?;
    if matches!(node.tag_name(), Some("li" | "blockquote")) {
        indent += INDENT;
    }
    let texts = [node.text(), node.attr("href"), node.attr("src"), node.attr("alt"), node.attr("title")];
    let mut size = 4 * indent + 16;
    for text in texts.iter().flatten() {
        let lines = memchr::memchr_iter(b'\n', text.as_bytes()).count();
        size = size.saturating_add(text.len().saturating_mul(3)).saturating_add(lines.saturating_mul(indent));
    }
    node.children().iter().try_fold(size, |size, child| {
        Ok(size.saturating_add(size_of_markdown(meter, &child, depth + 1, indent)?))
    })
}

/// A table whose cells are not padded. htmd's own makes each row as long as the longest cells together.
fn table(handlers: &dyn Handlers, table: &Element) -> Option<HandlerResult> {
    let (mut captions, mut rows) = (String::new(), Vec::new());
    let text = |node: &Node<'_>| {
        let content =
            handlers.walk_children_content(node, Context { kind: ContextKind::Inline, literal: false });
        content.split_ascii_whitespace().collect::<Vec<_>>().join(" ").replace("\\|", "|").replace('|', "\\|")
    };
    for section in table.node.children().iter() {
        if section.tag_name() == Some("caption") {
            captions += &(text(&section) + "\n\n");
        }
        for row in section.children().iter().filter(|row| row.tag_name() == Some("tr")) {
            let cells = row.children();
            let cells = cells.iter().filter(|cell| matches!(cell.tag_name(), Some("td" | "th")));
            rows.push(cells.map(|cell| text(&cell)).collect::<Vec<_>>());
        }
    }
    // Markdown drops the cells beyond those of the first row.
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    if columns > 0 {
        rows[0].resize(columns, String::new());
        rows.insert(1, vec!["---".into(); columns]);
    }
    let lines: String =
        rows.iter().filter(|row| !row.is_empty()).map(|row| format!("| {} |\n", row.join(" | "))).collect();
    Some(format!("\n\n{captions}{lines}\n").into())
}
