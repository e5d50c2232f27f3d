#!/bin/sh
# check.sh HOME SOURCE_ID: prints, as JSON, the Debian packages that a build lacks, the folder of
# the build for these sources and this node's libraries, and whether it exists. An empty HOME is
# the user's cache. Changes nothing.
set -u
missing=
versions=$(uname -m)

# NVIDIA's images keep DOCA and their own DPDK here, and only a login shell knows it.
for folder in /opt/mellanox/*/lib/*/pkgconfig /opt/mellanox/*/lib64/pkgconfig; do
    [ ! -d "$folder" ] || export PKG_CONFIG_PATH="${PKG_CONFIG_PATH:+$PKG_CONFIG_PATH:}$folder"
done

for need in cc:gcc meson:meson ninja:ninja-build pkg-config:pkg-config; do
    command -v "${need%:*}" >/dev/null || missing="$missing ${need#*:}"
done

# pkg-config reads every package's file before it gives up on one, so it is asked only for the
# optional packages that have a file.
search=${PKG_CONFIG_PATH:-}:${PKG_CONFIG_LIBDIR:-$(pkg-config --variable pc_path pkg-config 2>/dev/null)}
optional=
IFS=:
for name in libhs doca doca-common doca-dma doca-compress doca-aes-gcm doca-sha; do
    for folder in $search; do
        [ ! -e "$folder/$name.pc" ] || optional="$optional $name"
    done
done
unset IFS

for need in 'libdpdk >= 22.11:libdpdk-dev' hwloc:libhwloc-dev jansson:libjansson-dev \
    'libcrypto >= 3:libssl-dev' libibverbs:libibverbs-dev libisal:libisal-dev \
    'libpcre2-8 >= 10.36:libpcre2-dev' libpcap:libpcap-dev libxxhash:libxxhash-dev; do
    versions="$versions $(pkg-config --modversion "${need%:*}" 2>/dev/null)" ||
        missing="$missing ${need#*:}"
done
# It has no file for pkg-config.
[ -e /usr/include/http_parser.h ] || [ -e /usr/local/include/http_parser.h ] ||
    missing="$missing libhttp-parser-dev"
for name in $optional; do
    versions="$versions $name $(pkg-config --modversion "$name" 2>/dev/null)"
done

text() {
    case $1 in
    *[\\\"]*) printf %s "$1" | sed 's/[\\"]/\\&/g' ;;
    *) printf %s "$1" ;;
    esac
}

checksum=$(echo "$versions" | cksum)
build=${1:-${XDG_CACHE_HOME:-$HOME/.cache}/nictune/builds}/$2-${checksum%% *}
built=false
[ ! -d "$build/bin" ] || built=true
is_root=false
[ "$(id -u)" != 0 ] || is_root=true
printf '\n{"missing": "%s", "build": "%s", "built": %s, "is_root": %s, "pkg_config_path": "%s"}\n' \
    "${missing# }" "$(text "$build")" $built $is_root "$(text "${PKG_CONFIG_PATH:-}")"
