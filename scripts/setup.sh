#!/bin/sh
# setup.sh [--dev]: installs the Debian packages that are missing, then nictune into .venv.
set -eu
cd "$(dirname "$0")/.."

packages="gcc g++ libc6-dev meson ninja-build pkg-config python3 python3-venv ca-certificates
    libdpdk-dev libhttp-parser-dev libhwloc-dev libisal-dev libjansson-dev libpcap-dev
    libpcre2-dev libssl-dev libxxhash-dev libibverbs-dev ibverbs-providers perftest openssh-client graphviz"
# The softroce testbed's guest, which fetches its kernel and SSH server without installing them.
[ "$(uname -m)" != x86_64 ] || packages="$packages iproute2 qemu-system-x86"
# Hyperscan serves as well, and the two conflict.
pkg-config --exists libhs 2>/dev/null || packages="$packages libvectorscan-dev"
groups="--no-dev --inexact"
if [ "${1:-}" = --dev ]; then
    # llvm has the symbolizer, without which ThreadSanitizer cannot match its suppressions.
    packages="$packages clang clang-format clang-tidy git libclang-rt-dev libcmocka-dev
        libmemcached-tools lld llvm shellcheck tshark wrk"
    # Unlike the cross compiler without a version, this one does not displace gcc-multilib.
    [ "$(uname -m)" = aarch64 ] || packages="$packages gcc-12-aarch64-linux-gnu qemu-user"
    groups=
fi

missing=
if command -v dpkg-query >/dev/null; then
    for package in $packages; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing="$missing $package"
    done
else
    # shellcheck disable=SC2086
    echo "This is not Debian, so install the equivalents of these yourself:" $packages
fi
if [ -n "$missing" ]; then
    echo "Installing these Debian packages:$missing"
    as_root=
    if [ "$(id -u)" != 0 ]; then
        command -v sudo >/dev/null || {
            echo "There is no sudo. As root, run: apt-get install$missing" >&2
            exit 1
        }
        as_root=sudo
    fi
    $as_root apt-get -qq update
    # shellcheck disable=SC2086
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends $missing
fi

python=$(command -v /usr/bin/python3 || command -v python3)
if [ ! -x .tools/bin/uv ]; then
    echo "Installing uv into .tools"
    "$python" -m venv .tools
    .tools/bin/pip install --quiet 'uv>=0.9'
fi
echo "Installing nictune and the Python packages in uv.lock into .venv"
# shellcheck disable=SC2086
.tools/bin/uv sync --quiet --frozen --compile-bytecode --python "$python" $groups
# uv leaves out the project's own modules, and Python may be set not to keep what it compiles.
.venv/bin/python -m compileall -q harness models
