//! The two forms of `tree`'s output: lines and JSON.

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Error, Kind, Metadata, Process, Result};

use super::Item;
use crate::common::{account, time};
use crate::files::describe::{indicator, mode_letters};

pub struct Drawing<'a> {
    args: &'a Args,
    /// What goes under an item with and without more after it, then what leads to one.
    strokes: [&'static str; 4],
    directories: usize,
    files: usize,
    size: u64,
    trees: usize,
}

impl<'a> Drawing<'a> {
    pub fn begin(p: &mut Process, args: &'a Args) -> Self {
        let is_unicode = args
            .value("charset")
            .map_or(p.is_utf8(), |name| matches!(&name.to_ascii_lowercase()[..], b"utf-8" | b"utf8"));
        let strokes = match is_unicode {
            _ if args.has("i") => [""; 4],
            true => ["│\u{a0}\u{a0} ", "    ", "├── ", "└── "],
            false => ["|   ", "    ", "|-- ", "`-- "],
        };
        let drawing = Self { args, strokes, directories: 0, files: 0, size: 0, trees: 0 };
        if args.has("J") {
            p.out().extend(["[", drawing.newline()].concat().bytes());
        }
        drawing
    }

    fn newline(&self) -> &'static str {
        if self.args.has("i") { "" } else { "\n" }
    }

    fn indent(&self, depth: usize) -> String {
        "  ".repeat(if self.args.has("i") { 0 } else { depth + 1 })
    }

    pub async fn tree(&mut self, p: &mut Process, root: &[u8], items: &[Item]) -> Result<()> {
        self.count(items);
        if items.is_empty() && !self.args.has("J") {
            return p.write(&[root, b"  [error opening dir]\n"].concat()).await;
        }
        // Whether another item follows in the same directory.
        let (mut continues, mut seen) = (vec![false; items.len()], Vec::new());
        for (item, continues) in items.iter().zip(&mut continues).rev() {
            seen.resize(item.depth + 1, false);
            *continues = std::mem::replace(&mut seen[item.depth], true);
        }
        if self.args.has("J") {
            return self.json(p, items, &continues).await;
        }
        let mut above = Vec::new();
        for (item, &continues) in items.iter().zip(&continues) {
            above.truncate(item.depth.saturating_sub(1));
            if item.depth > 0 {
                p.out().extend(
                    above
                        .iter()
                        .chain([&self.strokes[3 - usize::from(continues)]])
                        .flat_map(|stroke| stroke.bytes()),
                );
                above.push(self.strokes[usize::from(!continues)]);
            }
            let line = self.line(p, item)?;
            p.write(&line).await?;
        }
        Ok(())
    }

    /// A root counts as a directory only if something is listed in it, and as a file if it cannot be opened.
    fn count(&mut self, items: &[Item]) {
        self.trees += 1;
        let Some((root, rest)) = items.split_first() else { return };
        let is_unreadable = root.remark.as_ref().is_some_and(|remark| remark.starts_with("error"));
        let directories = rest.iter().filter(|item| item.real().is_dir()).count();
        self.directories +=
            directories + usize::from(!is_unreadable && (root.remark.is_some() || !rest.is_empty()));
        self.files += rest.len() - directories + usize::from(is_unreadable);
        self.size = rest.iter().fold(self.size, |size, item| size.saturating_add(item.metadata.size));
    }

    fn line(&self, p: &Process, item: &Item) -> Result<Vec<u8>> {
        let details: Vec<String> =
            self.details(p, &item.metadata)?.into_iter().map(|(_, _, padded)| padded).collect();
        let mut line =
            if details.is_empty() { Vec::new() } else { format!("[{}]  ", details.join(" ")).into_bytes() };
        self.write_name(&mut line, self.label(item));
        if let Some((target, _)) = &item.link {
            line.extend(b" -> ");
            self.write_name(&mut line, target);
        }
        line.extend(
            indicator(item.real()).filter(|&mark| self.args.has("F") && mark != b'@' && !self.args.has("d")),
        );
        line.extend(item.remark.iter().flat_map(|remark| format!("  [{remark}]").into_bytes()));
        line.push(b'\n');
        Ok(line)
    }

    fn label<'i>(&self, item: &'i Item) -> &'i [u8] {
        if item.depth == 0 || self.args.has("f") { &item.path } else { item.name() }
    }

    fn write_name(&self, line: &mut Vec<u8>, name: &[u8]) {
        let quote = self.args.has("Q").then_some(b'"');
        line.extend(quote);
        for (start, end, letter) in name.char_indices() {
            if self.args.has("N") || quote::is_printable(letter) && name[start..end].is_utf8() {
                line.extend(&name[start..end]);
            } else {
                line.extend(name[start..end].iter().flat_map(|byte| format!("\\{byte:03o}").into_bytes()));
            }
        }
        line.extend(quote);
    }

    fn human_size(&self, size: u64) -> Option<String> {
        let (base, letters) = if self.args.has("si") {
            (1000, "kMGTPE")
        } else {
            self.args.has("h").then_some((1024, "KMGTPE"))?
        };
        let Some(letter) =
            size.checked_ilog(base).and_then(|power| letters.chars().nth((power as usize).checked_sub(1)?))
        else {
            return Some(size.to_string());
        };
        let scaled = size as f64 / base.pow(size.ilog(base)) as f64;
        Some(format!("{scaled:.0$}{letter}", usize::from(scaled < 10.0)))
    }

    /// The attributes that were asked for: each one's JSON name, its JSON value and its column.
    fn details(&self, p: &Process, metadata: &Metadata) -> Result<Vec<(&'static str, String, String)>> {
        let (args, mut details) = (self.args, Vec::new());
        if args.has("inodes") {
            details.push(("inode", metadata.inode.to_string(), format!("{:7}", metadata.inode)));
        }
        if args.has("p") {
            let letters = mode_letters(metadata);
            details.push(("mode", format!("\"{:04o}\",\"prot\":\"{letters}\"", metadata.mode), letters));
        }
        for (_, key) in [("u", "user"), ("g", "group")].into_iter().filter(|(option, _)| args.has(option)) {
            let name = account::name(metadata.owner);
            details.push((key, json_string(name.as_bytes()), format!("{name:8}")));
        }
        if let Some(size) = self.human_size(metadata.size) {
            details.push(("size", json_string(size.as_bytes()), format!("{size:>4}")));
        } else if args.has("s") || args.has("du") {
            details.push(("size", metadata.size.to_string(), format!("{:11}", metadata.size)));
        }
        if args.has("D") || args.has("timefmt") {
            let stamp = if args.has("c") { metadata.changed } else { metadata.modified };
            let is_recent = (0..6 * 31 * 86_400).contains(&p.now().seconds.saturating_sub(stamp.seconds));
            let format = args.value("timefmt").unwrap_or(if is_recent { b"%b %e %R" } else { b"%b %e  %Y" });
            let text = time::format(p, stamp, &p.time_zone(), format)?;
            details.push(("time", json_string(&text), text.as_bstr().to_string()));
        }
        Ok(details)
    }

    async fn json(&self, p: &mut Process, items: &[Item], continues: &[bool]) -> Result<()> {
        let (newline, mut open) = (self.newline(), Vec::new());
        let comma = |continues: bool| if continues { "," } else { "" };
        if items.is_empty() {
            return Err(Error::new("error opening dir").with_status(2));
        }
        p.write(comma(self.trees > 1).as_bytes()).await?;
        for (index, item) in items.iter().enumerate() {
            let kind = match item.metadata.kind {
                Kind::File => "file",
                Kind::Directory => "directory",
                Kind::Symlink => "link",
                Kind::Fifo => "fifo",
                Kind::Device => "char",
                Kind::Socket => "socket",
            };
            let mut text = format!(
                "{}{{\"type\":\"{kind}\",\"name\":{}",
                self.indent(item.depth),
                json_string(self.label(item))
            );
            text.extend(item.link.iter().map(|(target, _)| format!(",\"target\":{}", json_string(target))));
            text.extend(
                self.details(p, &item.metadata)?.iter().map(|(key, value, _)| format!(",\"{key}\":{value}")),
            );
            text.extend(
                item.remark.iter().map(|remark| format!(",\"contents\":[{{\"error\": \"{remark}\"}}]")),
            );
            let next_depth = items.get(index + 1).map_or(0, |next| next.depth);
            if next_depth > item.depth {
                open.push(continues[index]);
                text += &format!(",\"contents\":[{newline}");
            } else {
                text += &format!("}}{}{newline}", comma(continues[index]));
                for depth in (next_depth..item.depth).rev() {
                    text += &format!("{}]}}{}{newline}", self.indent(depth), comma(open.pop() == Some(true)));
                }
            }
            p.write(text.as_bytes()).await?;
        }
        Ok(())
    }

    pub async fn end(self, p: &mut Process) -> Result<()> {
        let (args, newline, Self { directories, files, size, .. }) = (self.args, self.newline(), &self);
        let text = match (args.has("J"), args.has("noreport")) {
            (false, true) => String::new(),
            (true, true) => format!("{newline}]\n"),
            (true, false) => {
                let size = if args.has("du") { format!(",\"size\":{size}") } else { String::new() };
                let files = if args.has("d") { String::new() } else { format!(",\"files\":{files}") };
                format!(
                    ",{newline}{}{{\"type\":\"report\"{size},\"directories\":{directories}{files}}}{newline}]\n",
                    self.indent(0)
                )
            }
            (false, false) => {
                let used = match self.human_size(*size) {
                    _ if !args.has("du") => String::new(),
                    Some(size) => format!(" {size:>4} used in "),
                    None => format!(" {size:11} bytes used in "),
                };
                let files = if args.has("d") {
                    String::new()
                } else {
                    format!(", {files} file{}", if *files == 1 { "" } else { "s" })
                };
                format!(
                    "\n{used}{directories} director{}{files}\n",
                    if *directories == 1 { "y" } else { "ies" }
                )
            }
        };
        p.write(text.as_bytes()).await
    }
}

fn json_string(text: &[u8]) -> String {
    serde_json::Value::from(text.to_str_lossy()).to_string()
}
