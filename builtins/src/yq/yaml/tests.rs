//! Seeded properties of the reader and the writer.

use super::{Layout, read, write};
use crate::jq::json::{tests::Random, to_text};
use crate::jq::value::{List, Value};
use crate::yq::format::{Format, Settings, Source};

fn written(value: &Value, layout: Option<&Layout>, indent: usize) -> String {
    let mut out = List::new();
    write(&mut out, value, layout, &Settings { indent, unwrap: false, ..Settings::of(Format::Yaml) }, None)
        .unwrap();
    String::from_utf8(out.to_vec()).unwrap()
}

fn only_document(text: &str) -> (Value, Layout) {
    let document = read(text).unwrap_or_else(|fault| panic!("{fault:?} in\n{text}")).pop().unwrap();
    let Source::Yaml(layout) = document.source else { panic!("no layout") };
    (document.value, layout)
}

#[test]
fn what_is_written_reads_back() {
    let mut random = Random(3);
    for _ in 0..2000 {
        let value = random.value(3);
        let text = written(&value, None, 2 + random.below(3));
        assert_eq!(to_text(&only_document(&text).0), to_text(&value), "{text}");
    }
}

#[test]
fn any_edit_reads_back_whatever_the_layout() {
    let source = "# top\na: &x {p: [1, 'q'], r: s} # beside\nb:\n  # above\n  - |\n    text\n  - \"d\"\n  - >-\n    f\n  - k: ~\nc: !t\n  e:\n";
    let (original, layout) = only_document(source);
    assert_eq!(written(&original, Some(&layout), 2), source);
    let paths = r#"[["a"],["a","p",0],["a","p",1],["a","r"],["b"],["b",0],["b",1],["b",2],["b",3,"k"],["c"],["c","e"]]"#;
    let paths = crate::jq::json::parse(paths.as_bytes()).unwrap();
    let mut random = Random(4);
    for _ in 0..2000 {
        let path = paths.child(random.below(11)).unwrap().as_path().unwrap();
        let edited = original.clone().set_path(path, random.value(2)).unwrap();
        let text = written(&edited, Some(&layout), 2);
        assert_eq!(to_text(&only_document(&text).0), to_text(&edited), "{text}");
    }
}
