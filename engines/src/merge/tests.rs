//! Merges by example, with neighbouring edits merged and as git does it.

use super::*;

fn merged(base: &str, ours: &str, theirs: &str, favoured: Option<Side>) -> Option<String> {
    let [base, ours, theirs] = [base, ours, theirs].map(|text| text.replace(' ', "\n"));
    let merged = three_way(base.as_bytes(), ours.as_bytes(), theirs.as_bytes(), favoured)?;
    Some(String::from_utf8(merged).unwrap().replace('\n', " "))
}

#[test]
fn edits_of_different_lines_merge_either_way_round() {
    for (base, one, other, both) in [
        ("a b c d ", "A b c d ", "a b c D ", "A b c D "),
        ("a b ", "A b ", "a B ", "A B "),
        ("a ", "A ", "a b ", "A b "),
        ("a b c ", "b c ", "a c ", "c "),
        ("a b c ", "a X c d ", "a X c ", "a X c d "),
        ("a\r b\r c", "A\r b\r c", "a\r b\r C", "A\r b\r C"),
    ] {
        assert_eq!(merged(base, one, other, None).as_deref(), Some(both));
        assert_eq!(merged(base, other, one, None).as_deref(), Some(both));
    }
}

#[test]
fn edits_of_one_place_conflict() {
    for (base, one, other) in [
        ("a b c ", "a X c ", "a Y c "),
        ("a ", "a x ", "a y "),
        ("a b c ", "a c ", "a B c "),
        ("a b c ", "X ", "a b new c "),
        ("a ", "A x ", "a x "),
        ("a ", "A", "a b "),
        ("", "x ", "y "),
        ("a \0 c ", "A \0 c ", "a \0 C "),
    ] {
        assert_eq!((merged(base, one, other, None), merged(base, other, one, None)), (None, None), "{one}");
    }
}

#[test]
fn a_favoured_side_decides_only_the_conflicts() {
    let sides =
        [Side::Ours, Side::Theirs].map(|side| merged("a b c d e ", "A b X d e ", "a b Y d E ", Some(side)));
    assert_eq!(sides.map(Option::unwrap), ["A b X d E ", "A b Y d E "]);
}

/// What `git merge-file --diff-algorithm=histogram` gives, in git 2.47. A space stands for a newline.
#[test]
fn conflicts_and_markers_are_gits() {
    for (what, texts, expected) in [
        ("neighbouring edits conflict", ["a b ", "A b ", "a B "], "<<<<<<< o A b ======= a B >>>>>>> t "),
        (
            "lines that both sides add stay outside the markers",
            ["a z ", "a s x t z ", "a s y t z "],
            "a s <<<<<<< o x ======= y >>>>>>> t t z ",
        ),
        (
            "conflicts three lines apart are joined",
            ["a b c d e ", "X b c d X ", "Y b c d Y "],
            "<<<<<<< o X b c d X ======= Y b c d Y >>>>>>> t ",
        ),
        (
            "conflicts four lines apart are not",
            ["a b c d e f ", "X b c d e X ", "Y b c d e Y "],
            "<<<<<<< o X ======= Y >>>>>>> t b c d e <<<<<<< o X ======= Y >>>>>>> t ",
        ),
        (
            "a last line gets a newline before a marker",
            ["a b", "a X", "a Y"],
            "a <<<<<<< o X ======= Y >>>>>>> t ",
        ),
        (
            "markers end as the lines around them do",
            ["a\r b\r ", "a\r X\r ", "a\r Y\r "],
            "a\r <<<<<<< o\r X\r =======\r Y\r >>>>>>> t\r ",
        ),
        (
            "markers are plain if the base's lines are",
            ["a b ", "a\r X\r ", "a\r Y\r "],
            "a\r <<<<<<< o X\r ======= Y\r >>>>>>> t ",
        ),
        (
            "among repeated lines, the edits are where git puts them",
            ["a b b a b b ", "a c b b a a b b ", "a b a c c "],
            "a c b a <<<<<<< o a b b ======= c c >>>>>>> t ",
        ),
    ] {
        let [base, ours, theirs] = texts.map(|text| text.replace(' ', "\n").into_bytes());
        let [ours, theirs] =
            [&ours, &theirs].map(|text| Comparison::new(&base, text, GIT_METHOD, &Unmetered).unwrap());
        let mut merge = Merge::new([&ours, &theirs], Neighbours::Conflict);
        while let Some([ours, theirs]) = merge.next_conflict() {
            merge.narrow(&crate::diff::Search::new(ours, theirs, GIT_METHOD).finish(&Unmetered).unwrap());
        }
        let markers = Markers { sides: [b"o", b"t"], base: None, size: 7 };
        assert_eq!(merge.with_markers(&markers).replace("\n", " ").as_bstr(), expected, "{what}");
    }
}
