#!/bin/sh
# A C compiler for Meson that takes the objects which the build in $REUSED_BUILD has already. It still
# preprocesses each source, so one that is missing, or that lacks a header, fails as it would.
set -eu
object=
previous=
for argument; do
    [ "$previous" != -o ] || object=$argument
    previous=$argument
done
case $object in
*.c.o) ;;
*) exec cc "$@" ;;
esac
[ -f "$REUSED_BUILD/$object" ] || exec cc "$@"
cc -M "$@"
cp "$REUSED_BUILD/$object" "$object"
