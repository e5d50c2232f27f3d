#!/bin/sh
# build.sh SOURCES FOLDER PKG_CONFIG_PATH: builds into FOLDER/bin, which appears whole or not at all,
# after the headers and the library in include and lib.
set -eu
export PKG_CONFIG_PATH="$3"
mkdir -p "$2"
cd "$2"

# Nodes on one computer share the folder.
exec 9>lock
flock --wait 1800 9
[ ! -d bin ] || exit 0

rm -rf work include lib
{ meson setup --prefix "$PWD/work/installed" --libdir lib work/build "$1" &&
    meson install -C work/build; } >build.log 2>&1 || {
    echo "the build failed: $(grep -i -m 1 'error[: ]' build.log); see $PWD/build.log" >&2
    exit 1
}
find work/installed -mindepth 1 -maxdepth 1 ! -name bin -exec mv {} . \;
mv work/installed/bin bin
rm -rf work
