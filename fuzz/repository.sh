# Makes the repository of the git targets in the working directory. Both real git and hermitsh run this.
set -e
git init -q -b main
git config user.name Fuzz
git config user.email fuzz@example.com
mkdir -p dir/sub .git/objects/pack
seq 40 >a
echo b >dir/b
echo c >dir/sub/c
chmod +x dir/b
ln -s a link
git add a dir link
git commit -qm first
