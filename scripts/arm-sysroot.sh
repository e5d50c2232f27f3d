#!/bin/sh
# arm-sysroot.sh DIR: unpacks Debian's arm64 libraries into DIR/sysroot, and writes DIR/cross.ini
# for Meson. apt works on a state of its own, so this needs no root and changes nothing installed.
set -eu
mkdir -p "$1"
work=$(cd "$1" && pwd)
sysroot=$work/sysroot
libraries=$sysroot/usr/lib/aarch64-linux-gnu

rm -rf "$sysroot" "$work/apt"
mkdir -p "$sysroot" "$work/apt/lists/partial" "$work/apt/archives/partial"
: >"$work/apt/status"

arm_apt() {
    apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures::=arm64 \
        -o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=true \
        -o Dir::State="$work/apt" -o Dir::State::status="$work/apt/status" \
        -o Dir::Cache="$work/apt" "$@"
}

echo "Unpacking Debian's arm64 libraries into $sysroot"
arm_apt update
arm_apt install -y --download-only --no-install-recommends libc6-dev libcmocka-dev libdpdk-dev \
    libhwloc-dev libibverbs-dev libisal-dev libjansson-dev libpcre2-dev libssl-dev \
    libhttp-parser-dev libvectorscan-dev libxxhash-dev
for package in "$work"/apt/archives/*.deb; do
    dpkg-deb -x "$package" "$sysroot"
done
rm -rf "$work/apt"

# An absolute link would lead out of the sysroot, to this machine's own libraries.
find "$sysroot" -type l -lname '/*' -exec sh -c \
    'for link; do ln -sfn "$0$(readlink "$link")" "$link"; done' "$sysroot" {} +
# So would a path in this linker script, which gold takes as it stands.
sed -i 's,/usr/lib/aarch64-linux-gnu/,,' "$libraries/libbsd.so"

cat >"$work/cross.ini" <<EOF
[binaries]
c = ['aarch64-linux-gnu-gcc-12', '--sysroot=$sysroot', '-B$libraries']
ar = 'aarch64-linux-gnu-ar'
strip = 'aarch64-linux-gnu-strip'
pkgconfig = 'pkg-config'
exe_wrapper = ['qemu-aarch64', '-cpu', 'cortex-a72', '-L', '$sysroot']

[properties]
sys_root = '$sysroot'
pkg_config_libdir = ['$libraries/pkgconfig', '$sysroot/usr/share/pkgconfig']

[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'cortex-a72'
endian = 'little'
EOF
