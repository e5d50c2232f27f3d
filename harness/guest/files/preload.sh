#!/bin/sh
# Brings into RAM what nearly every command loads. 9p caches a file's content, but asks the outer
# computer each time that one is opened or a link is followed. Touching either copies it up.
set -u
cd /usr/lib/x86_64-linux-gnu || exit

programs="/bin/sh /bin/cat /bin/rm /bin/sleep /bin/tar /usr/bin/base64 /usr/bin/tail
    /usr/bin/timeout /usr/bin/pkg-config"
set -- ./libcrypto.so.? ./libhs.so.? ./libhwloc.so.?? ./libisal.so.? ./libjansson.so.? \
    ./libibverbs/librxe-* ./librte_compressdev.so.?? ./librte_cryptodev.so.?? \
    ./librte_dmadev.so.?? ./dpdk/pmds-*/*.so.??
# With those preloaded, one trace names all that they need. Any may be absent.
libraries=$(LD_PRELOAD="$*" LD_TRACE_LOADED_OBJECTS=1 /bin/tar 2>/dev/null | grep -o '\.\?/[^ ]*')

# shellcheck disable=SC2086
set -- /bin /lib /lib64 /sbin /etc/ld.so.cache $programs $libraries
touch -ch "$@"
touch -c "$@"
# This only saves time.
exit 0
