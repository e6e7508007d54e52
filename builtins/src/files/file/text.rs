//! Text: its encoding, its line endings and the language that it seems to be in.

use std::fmt::Write;

use bstr::ByteSlice;
use hermitsh_kernel::path;
use serde::de::IgnoredAny;

use super::binary::Finding;

/// Lines and languages are judged on this much of a file.
const SAMPLE: usize = 64 << 10;

pub struct Text {
    encoding: &'static str,
    pub charset: &'static str,
    /// The text, in an encoding that extends ASCII.
    bytes: Vec<u8>,
}

fn is_textual(byte: u8) -> bool {
    matches!(byte, 7..=13 | 27 | 32..=126 | 128..)
}

impl Text {
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let utf16 = |unit: fn([u8; 2]) -> u16| -> Vec<u8> {
            let units = bytes[2..].as_chunks().0.iter().map(|pair| unit(*pair));
            char::decode_utf16(units).map(|unit| unit.unwrap_or('\0')).collect::<String>().into_bytes()
        };
        let sample = &bytes[..bytes.len().min(SAMPLE)];
        let is_utf8 = std::str::from_utf8(sample)
            .err()
            .is_none_or(|error| error.error_len().is_none() && !sample[..error.valid_up_to()].is_ascii());
        let (encoding, charset, bytes) = match bytes {
            [0xff, 0xfe, ..] => {
                ("Unicode text, UTF-16, little-endian", "utf-16le", utf16(u16::from_le_bytes))
            }
            [0xfe, 0xff, ..] => ("Unicode text, UTF-16, big-endian", "utf-16be", utf16(u16::from_be_bytes)),
            [0xef, 0xbb, 0xbf, rest @ ..] if is_utf8 => {
                ("Unicode text, UTF-8 (with BOM)", "utf-8", rest.to_vec())
            }
            _ if sample.is_ascii() => ("ASCII", "us-ascii", bytes.to_vec()),
            _ if is_utf8 => ("Unicode text, UTF-8", "utf-8", bytes.to_vec()),
            _ if sample.iter().all(|byte| !matches!(byte, 0x80..=0x84 | 0x86..=0x9f)) => {
                ("ISO-8859", "iso-8859-1", bytes.to_vec())
            }
            _ => ("Non-ISO extended-ASCII", "unknown-8bit", bytes.to_vec()),
        };
        let text = Self { encoding, charset, bytes };
        text.sample().iter().all(|&byte| is_textual(byte)).then_some(text)
    }

    fn sample(&self) -> &[u8] {
        &self.bytes[..self.bytes.len().min(SAMPLE)]
    }

    pub fn identify(&self) -> Finding {
        if let Some((description, mime)) =
            whole_format(&self.bytes).filter(|_| !self.encoding.contains("BOM"))
        {
            return (description.into(), mime);
        }
        let (language, executable, mime) = script(self.sample())
            .or_else(|| language(self.sample()).map(|(name, mime)| (name.into(), name == PYTHON.0, mime)))
            .unwrap_or((String::new(), false, "text/plain"));
        let comma = if language.is_empty() { "" } else { ", " };
        let executable = if executable { " executable" } else { "" };
        (format!("{language}{comma}{} text{executable}{}", self.encoding, self.remarks()), mime)
    }

    fn remarks(&self) -> String {
        let (text, mut remarks) = (self.sample(), String::new());
        let width =
            |line: &[u8]| if self.charset.starts_with("utf") { line.chars().count() } else { line.len() };
        if let Some(longest @ 301..) = text.split(|byte| b"\r\n".contains(byte)).map(width).max() {
            _ = write!(remarks, ", with very long lines ({longest})");
        }
        let pairs = text.find_iter("\r\n").count();
        let alone = |byte: &str| text.find_iter(byte).count() > pairs;
        let endings = [("CRLF", pairs > 0), ("CR", alone("\r")), ("LF", alone("\n"))];
        match &*endings.iter().filter(|(_, seen)| *seen).map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
        {
            "LF" => {}
            "" => remarks.push_str(", with no line terminators"),
            endings => _ = write!(remarks, ", with {endings} line terminators"),
        }
        for (byte, remark) in [(27, ", with escape sequences"), (8, ", with overstriking")] {
            remarks.extend(text.contains(&byte).then_some(remark));
        }
        remarks
    }
}

/// The formats that are named without their encoding.
fn whole_format(text: &[u8]) -> Option<(&'static str, &'static str)> {
    let start = text.trim_ascii_start();
    if matches!(start.first(), Some(b'{' | b'[')) {
        let mut values = serde_json::Deserializer::from_slice(start).into_iter::<IgnoredAny>();
        match (values.next(), values.next()) {
            (Some(Ok(_)), None) => return Some(("JSON text data", "application/json")),
            (Some(Ok(_)), Some(Ok(_))) => {
                return Some(("New Line Delimited JSON text data", "application/x-ndjson"));
            }
            _ => {}
        }
    }
    let first_line = text.lines().next()?;
    if text.starts_with(b"<svg")
        || text.starts_with(b"<?xml") && text[..text.len().min(4096)].contains_str("<svg")
    {
        Some(("SVG Scalable Vector Graphics image", "image/svg+xml"))
    } else if first_line.starts_with(b"#!") && first_line.contains_str("perl") {
        Some(("Perl script text executable", "text/x-perl"))
    } else {
        is_csv(text).then_some(("CSV text", "text/csv"))
    }
}

/// Three lines or more, the first ten of which have the same number of unquoted commas.
fn is_csv(text: &[u8]) -> bool {
    let (mut quoted, mut commas, mut counts) = (false, 0, Vec::new());
    for &byte in text {
        match byte {
            b'"' => quoted = !quoted,
            b',' if !quoted => commas += 1,
            b'\n' if !quoted && counts.len() == 9 => break,
            b'\n' if !quoted => counts.push(std::mem::take(&mut commas)),
            _ => {}
        }
    }
    counts.len() >= 3 && counts.iter().all(|&count| count > 0 && count == counts[0])
}

type Language = (&'static str, &'static str);
const PYTHON: Language = ("Python script", "text/x-script.python");

/// What a `#!` line says: the language, whether "executable" follows the encoding, and the type.
fn script(text: &[u8]) -> Option<(String, bool, &'static str)> {
    let line = text.lines().next()?.strip_prefix(b"#!")?.trim_ascii();
    let through_env = line.strip_prefix(b"/usr/bin/env ");
    let command = through_env.unwrap_or(line);
    let (name, mime) = match path::basename(command.fields_with(char::is_whitespace).next()?) {
        b"sh" if through_env.is_none() => ("POSIX shell script", "text/x-shellscript"),
        b"bash" => ("Bourne-Again shell script", "text/x-shellscript"),
        b"zsh" => ("Paul Falstad's zsh script", "text/x-shellscript"),
        b"awk" => ("awk script", "text/x-awk"),
        b"gawk" => ("GNU awk script", "text/x-gawk"),
        b"ruby" => ("Ruby script", "text/x-ruby"),
        b"php" => ("PHP script", "text/x-php"),
        b"node" | b"nodejs" => {
            return Some(("Node.js script executable".into(), false, "application/javascript"));
        }
        name if name.starts_with(b"python") => PYTHON,
        _ => return Some((format!("a {} script", command.as_bstr()), true, "text/plain")),
    };
    Some((name.into(), true, mime))
}

/// A guess from telltale lines.
fn language(text: &[u8]) -> Option<Language> {
    let text = &text[..text.len().min(8192)];
    let lower = text[..text.len().min(4096)].to_ascii_lowercase();
    let has_line = |test: &dyn Fn(&[u8]) -> bool| text.lines().any(test);
    let has_start =
        |starts: &[&str]| has_line(&|line| starts.iter().any(|start| line.starts_with_str(start)));
    Some(if text.starts_with(b"<?xml version=\"1.0\"") {
        ("XML 1.0 document", "text/xml")
    } else if text.starts_with(b"<?php") {
        ("PHP script", "text/x-php")
    } else if lower.starts_with(b"@echo off") {
        ("DOS batch file", "text/x-msdos-batch")
    } else if text.starts_with(b"diff ") {
        ("diff output", "text/x-diff")
    } else if text.starts_with(b"--- ") && has_start(&["+++ "]) && has_start(&["@@"]) {
        ("unified diff output", "text/x-diff")
    } else if text.starts_with(b"*** ") && has_start(&["--- "]) {
        ("context diff output", "text/x-diff")
    } else if ["<!doctype html", "<html>", "<html ", "<head>", "<title>", "<script>", "<a href="]
        .iter()
        .any(|tag| lower.contains_str(tag))
    {
        ("HTML document", "text/html")
    } else if text.starts_with(b"\"\"\"") || has_line(&is_python) {
        PYTHON
    } else if has_line(&is_javascript) {
        ("JavaScript source", "application/javascript")
    } else if has_start(&["#include"]) && has_start(&["class ", "namespace ", "using namespace ", "template"])
    {
        ("C++ source", "text/x-c++")
    } else if has_start(&["#include", "#pragma", "struct "]) {
        ("C source", "text/x-c")
    } else if has_start(&["CFLAGS", "LDFLAGS", "all:", ".PRECIOUS", "SUBDIRS"]) {
        ("makefile script", "text/x-makefile")
    } else if lower.contains_str("<!--") {
        ("exported SGML document", "text/plain")
    } else {
        return None;
    })
}

fn is_python(line: &[u8]) -> bool {
    let defines = line.trim_ascii_start().starts_with(b"def ") || line.starts_with(b"class ");
    defines && line.ends_with(b":")
        || line.starts_with(b"from ") && line.contains_str(" import ")
        || line.starts_with(b"if __name__ ==")
}

fn is_javascript(line: &[u8]) -> bool {
    let exported =
        line.strip_prefix(b"export ").and_then(|rest| rest.fields_with(char::is_whitespace).next());
    line.starts_with(b"import ") && (line.contains_str(" from '") || line.contains_str(" from \""))
        || matches!(
            exported,
            Some(b"default" | b"const" | b"let" | b"var" | b"function" | b"class" | b"async")
        )
        || ["'use strict'", "\"use strict\"", "module.exports", "(function"]
            .iter()
            .any(|start| line.starts_with_str(start))
        || ["const ", "let ", "var "].iter().any(|start| line.starts_with_str(start))
            && line.contains_str("= require(")
}
