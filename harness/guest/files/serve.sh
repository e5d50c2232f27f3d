#!/bin/sh
# The guest's first process once it has its root: sets up the devices, then serves SSH.
set -eu
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
cd /run/guest

sh drivers.sh
sh preload.sh
sh network.sh

# RDMA pins the memory that it registers.
# shellcheck disable=SC3045
ulimit -l unlimited
chmod 600 host_key
# Not exec'd: this shell stays to reap orphans. -r spares each connection a fresh start of sshd.
LD_LIBRARY_PATH=/run/guest /run/guest/sshd -D -e -r -f /run/guest/sshd_config
