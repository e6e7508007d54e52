# A seeded history of many branches and merges, some with three or four parents, and random edits.
set -e
git init -q -b b0
awk 'function pick(n) { seed = (seed * 1103 + 12345) % 1000003; return int(seed / 7) % n }
BEGIN {
  seed = 11
  split("|}|  }|  x++;|void f() {|  if (a) {|    g();|  return;|// note", words, "|")
  for (c = 1; c <= 120; c++) {
    b = pick(7); from = (b in tip) ? tip[b] : (c > 1 && pick(5) ? 1 + pick(c - 1) : 0)
    printf "commit refs/heads/b%d\nmark :%d\ncommitter P%d <p@example.com> %d +0000\ndata <<E\nchange %d\nE\n", b, c, pick(3), 1700000000 + c * 10 - pick(3) * 10, c
    if (from) print "from :" from
    for (f = 0; f < 3; f++) text[c, f] = text[from, f]
    split("", used); used[from]
    for (m = from && !pick(3) ? 1 + !pick(4) + !pick(6) : 0; m > 0; m--) {
      other = tip[o = pick(7)]; if (!other) delete tip[o]
      if (other && !(other in used)) { used[other]; print "merge :" other; f = pick(3); text[c, f] = text[other, f] }
    }
    f = pick(3); n = split(text[c, f], lines, "\n"); out = ""
    for (i = 1; i <= n || i < 30; i++) {
      if (i < n && pick(12)) out = out lines[i] "\n"
      if (i >= n || !pick(12)) out = out (pick(4) ? words[1 + pick(9)] : "  v" pick(50) "();") "\n"
    }
    if (pick(5)) text[c, f] = out
    for (f = 0; f < 3; f++) if (text[c, f] != "") printf "M 644 inline f%d\ndata <<E\n%sE\n", f, text[c, f]
    tip[b] = c
  }
}' | git fast-import --quiet
git reset -q --hard
