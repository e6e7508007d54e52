//! `column -t` and `column -J`.

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Error, Process, Result};

use super::{count, width};
use crate::textutils::emit::repeat;

struct Splitter {
    separators: Vec<char>,
    /// Adjacent separators count as one.
    merges: bool,
    limit: usize,
}

impl Splitter {
    fn cells<'a>(&self, line: &'a str) -> impl Iterator<Item = &'a str> {
        let (mut rest, mut count) = (Some(line).filter(|line| !line.is_empty()), 0);
        std::iter::from_fn(move || {
            let whole = rest.take()?;
            let text = if self.merges { whole.trim_start_matches(&self.separators[..]) } else { whole };
            count += 1;
            if self.merges && text.is_empty() {
                return None;
            } else if count == self.limit {
                return Some(whole);
            }
            let (cell, after) = text.split_once(&self.separators[..]).unzip();
            rest = after;
            cell.or(Some(text))
        })
    }
}

#[derive(Clone, Default)]
struct Column {
    width: usize,
    right: bool,
    hidden: bool,
}

/// Colour sequences take no room.
fn cell_width(cell: &str) -> usize {
    let mut pieces = cell.split("\x1b[");
    let uncoloured = |piece: &str| {
        piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix('m').map(width)
    };
    pieces.next().map_or(0, width)
        + pieces.map(|piece| uncoloured(piece).unwrap_or(1 + width(piece))).sum::<usize>()
}

/// The columns that an option lists, by number or by name.
fn listed(args: &Args, option: &str, names: &[&str], count: usize) -> Result<Vec<usize>> {
    let list = args.value(option).unwrap_or_default().to_str_lossy();
    let mut indexes = Vec::new();
    for item in list.split(',').filter(|item| !item.is_empty()) {
        match item.parse::<usize>() {
            Ok(0) => indexes.extend(0..count),
            Ok(number) => indexes.extend((number <= count).then(|| number - 1)),
            Err(_) if item == "-" => indexes.extend(names.len()..count),
            Err(_) => {
                let index = names.iter().position(|name| name.eq_ignore_ascii_case(item));
                indexes.push(index.ok_or_else(|| Error::new(format!("undefined column name '{item}'")))?);
            }
        }
        if indexes.len() > count {
            let mut seen = vec![false; count];
            indexes.retain(|index| !std::mem::replace(&mut seen[*index], true));
        }
    }
    Ok(indexes)
}

pub async fn print(p: &mut Process, args: &Args, lines: &[String]) -> Result<()> {
    let splitter = Splitter {
        separators: args.value("separator").unwrap_or(b" \t").chars().collect(),
        merges: !args.has("separator"),
        limit: count(args, "table-columns-limit", "columns limit")?.unwrap_or(usize::MAX),
    };
    if splitter.limit == 0 {
        return Err(Error::new("columns limit must be greater than zero"));
    }
    let names = args.value("table-columns").unwrap_or_default().to_str_lossy();
    let names: Vec<&str> = names.split(',').filter(|name| !name.is_empty()).collect();
    let has_heading = !names.is_empty() && !args.has("table-noheadings");
    let mut columns: Vec<Column> =
        names.iter().map(|name| Column { width: width(name), ..Column::default() }).collect();
    let mut charge = p.meter().charge();
    for line in lines {
        for (index, cell) in splitter.cells(line).enumerate() {
            if index == columns.len() {
                charge.grow(128)?;
                columns.push(Column::default());
            }
            columns[index].width = columns[index].width.max(cell_width(cell));
            p.work(1 + splitter.separators.len() * cell.len() / 64).await;
        }
    }
    if lines.is_empty() || columns.is_empty() {
        return Ok(());
    }
    listed(args, "table-right", &names, columns.len())?
        .into_iter()
        .for_each(|index| columns[index].right = true);
    listed(args, "table-hide", &names, columns.len())?
        .into_iter()
        .for_each(|index| columns[index].hidden = true);
    let mut order = listed(args, "table-order", &names, columns.len())?;
    order.extend(0..columns.len());
    order.retain(|index| !std::mem::replace(&mut columns[*index].hidden, true));
    let rows = lines.iter().map(|line| splitter.cells(line).collect::<Vec<_>>());
    if args.has("json") {
        return print_json(p, args.value("table-name").unwrap_or(b"table"), &names, &order, rows).await;
    }
    let separator = args.value("output-separator").unwrap_or(b"  ");
    for row in has_heading.then(|| names.clone()).into_iter().chain(rows) {
        for (position, &index) in order.iter().enumerate() {
            let (cell, is_last) = (row.get(index).copied().unwrap_or_default(), position + 1 == order.len());
            let padding = columns[index].width.saturating_sub(cell_width(cell));
            let before = if columns[index].right && !(is_last && cell.is_empty()) { padding } else { 0 };
            repeat(p, b' ', before).await?;
            p.write(cell.as_bytes()).await?;
            repeat(p, b' ', if is_last { 0 } else { padding - before }).await?;
            p.write(if is_last { b"\n" } else { separator }).await?;
        }
    }
    Ok(())
}

async fn print_json<'a>(
    p: &mut Process,
    title: &[u8],
    names: &[&str],
    order: &[usize],
    rows: impl Iterator<Item = Vec<&'a str>>,
) -> Result<()> {
    if let Some(unnamed) = order.iter().find(|index| **index >= names.len()) {
        return Err(Error::new(format!("for JSON the name of the column {} is required", unnamed + 1)));
    }
    let title = json_string(&title.to_str_lossy().to_ascii_lowercase());
    p.write(format!("{{\n   {title}: [\n      ").as_bytes()).await?;
    for (number, row) in rows.enumerate() {
        p.write(if number > 0 { b",{" } else { b"{" }).await?;
        for (position, &index) in order.iter().enumerate() {
            let value = row
                .get(index)
                .filter(|cell| !cell.is_empty())
                .map_or("null".into(), |cell| json_string(cell));
            let (comma, key) =
                (if position > 0 { "," } else { "" }, json_string(&names[index].to_ascii_lowercase()));
            p.write(format!("{comma}\n         {key}: {value}").as_bytes()).await?;
        }
        p.write(b"\n      }").await?;
    }
    p.write(b"\n   ]\n}\n").await
}

fn json_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
