#!/guest/busybox sh
# shellcheck shell=dash
# The guest's first process. It puts a RAM overlay on the outer computer's root, and moves there.
# Any failure ends it, which makes the kernel panic and QEMU exit.
set -eu

/guest/busybox mkdir -p /bin /proc /outer /ram /merged
/guest/busybox --install -s /bin
mount -t proc proc /proc
for module in /modules/*.ko; do
    insmod "$module"
done

mount -t 9p -o ro,trans=virtio,version=9p2000.L,msize=512000,cache=loose root /outer
mount -t tmpfs -o mode=755 ram /ram
mkdir -p /ram/upper/etc /ram/work

# Written beneath the overlay, because an ordinary user's QEMU cannot read all that they replace.
# For the same reason root's home is not /root. dash, unlike bash, reads no start-up file.
cat >/ram/upper/etc/passwd <<EOF
root:*:0:0::/run/home:/bin/sh
sshd:*:100:65534::/run/sshd:/bin/false
nobody:*:65534:65534::/nonexistent:/bin/false
EOF
: >/ram/upper/etc/shadow
printf '%s: files\n' passwd group shadow hosts >/ram/upper/etc/nsswitch.conf
echo '127.0.0.1 localhost softroce' >/ram/upper/etc/hosts
echo softroce >/proc/sys/kernel/hostname

mount -t overlay -o lowerdir=/outer,upperdir=/ram/upper,workdir=/ram/work root /merged
cd /merged
mount -t proc proc proc
mount -t sysfs sys sys
mount -t devtmpfs dev dev
mount -t tmpfs -o mode=755 run run
mkdir dev/pts dev/shm run/home run/sshd
mount -t devpts pts dev/pts
mount -t tmpfs shm dev/shm
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr
cp -a /guest run/guest

exec switch_root /merged /bin/sh /run/guest/serve.sh
