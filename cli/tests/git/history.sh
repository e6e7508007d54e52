# A history with merges, renames, binary files, odd names, tags and a remote.
set -e
tick=1700000000
at() { tick=$((tick + 90000)); export GIT_AUTHOR_DATE="$tick +0100" GIT_COMMITTER_DATE="$((tick + 30)) -0330"; }
commit() { at; git add -A; git commit -q "$@"; }
code() { for name; do printf 'int %s(void)\n{\n\tint x = 1;\n\n\tif (x) {\n\t\tcall(%s);\n\t}\n\n\treturn x;\n}\n\n' "$name" "$name"; done; }

git init -q -b main
mkdir -p src/deep docs
code alpha beta gamma delta >src/main.c
seq 100 >src/deep/numbers.txt
printf 'Title\n\nSome words here, and more.\n' >README.md
printf '*.log\nbuild/\n!keep.log\n/top.tmp\ndocs/**/*.bak\n' >.gitignore
printf 'no newline' >docs/guide.md
commit -m 'Start'
git tag v0.1
printf '\0\1\2binary' >logo.bin
echo space >'with space.txt'; echo accent >café.txt; echo tab >$'tab\tname'; echo quote >'quo"te'; echo raw >$'bad\xff'
printf 'one\r\ntwo\r\n' >dos.txt; : >empty; ln -s README.md link; echo 'echo hi' >run.sh
commit -m 'Add odd files' -m $'A body with\ta tab,\nand two lines.' -m 'Reviewed-by: Second <second@example.com>'
git checkout -q -b feature
code alpha beta extra gamma delta >src/main.c
commit -m 'Add extra' --author 'Zoë Second <second@example.com>'
git mv src/deep/numbers.txt src/deep/count.txt; sed -i 's/^50$/fifty/' src/deep/count.txt
commit -m $'Rename the numbers\nover two lines'
git checkout -q main
echo 'Last line.' >>README.md; chmod +x run.sh; printf '\0\3' >>logo.bin
commit -m 'fix: touch the README'
at; git merge -q --no-ff feature -m 'Merge feature'
git tag -a v1.0 -m 'Release one' -m 'With notes.'
git checkout -q -b side
sed -i 's/call(alpha)/side(alpha)/; s/call(delta)/side(delta)/' src/main.c
commit -m 'Call side'
git checkout -q main
sed -i 's/call(alpha)/main(alpha)/' src/main.c
commit -m 'Call main'
git merge -q side >/dev/null || :
git checkout -q --theirs src/main.c; sed -i 's/side(alpha)/both(alpha)/' src/main.c
commit -m 'Merge side, with a conflict'
mkdir -p a/very/long/directory/name/that/needs/to/be/cut/in/the/graph
seq 300 >a/very/long/directory/name/that/needs/to/be/cut/in/the/graph/file.txt
git mv docs manual; rm link empty; echo plain >link
commit -m 'Move the docs, and change a type'
git tag v1.10; git tag v1.9 HEAD~
git checkout -q -b topic HEAD~2; echo topic >topic.txt; echo Topic >>README.md
commit -m 'Work on a topic'
git checkout -q main
git remote add origin https://example.com/project.git
git update-ref refs/remotes/origin/main HEAD~1; git update-ref refs/remotes/origin/other topic
git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main
git branch -q -u origin/main; git branch -q -u origin/main topic
git notes add -m 'A note' HEAD~2
