#!/bin/sh
# check.sh HOME SOURCE_ID: prints, as JSON, the Debian packages that a build lacks, the name of the
# build for these sources and this node's libraries, and whether it exists. Changes nothing.
set -u
missing=
versions=$(uname -m)

for need in cc:gcc meson:meson ninja:ninja-build pkg-config:pkg-config; do
    command -v "${need%:*}" >/dev/null || missing="$missing ${need#*:}"
done
for need in libdpdk:libdpdk-dev hwloc:libhwloc-dev jansson:libjansson-dev libcrypto:libssl-dev \
    libhs:libvectorscan-dev libibverbs:libibverbs-dev libisal:libisal-dev libxxhash:libxxhash-dev; do
    versions="$versions $(pkg-config --modversion "${need%:*}" 2>/dev/null)" ||
        missing="$missing ${need#*:}"
done

build=$2-$(echo "$versions" | cksum | cut -d' ' -f1)
built=false
[ ! -d "$1/$build/bin" ] || built=true
printf '{"missing": "%s", "build": "%s", "built": %s}\n' "${missing# }" "$build" "$built"
