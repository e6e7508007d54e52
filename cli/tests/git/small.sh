# Two commits. The second changes a/f, b/f and top, adds b/new, and leaves same.
set -e
git init -q -b main
mkdir a b
for file in a/f b/f top same; do echo one >$file; done
git add . && git commit -qm one
for file in a/f b/f top b/new; do echo two >$file; done
git add . && git commit -qm two
