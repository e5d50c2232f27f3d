#!/bin/sh
# survey.sh ADDRESS [DEVICE...]: prints what `nictune doctor` needs to know of this node, as lines
# of "key value" that harness/doctor/ interprets. ADDRESS is the node's RDMA address, or empty, and
# each DEVICE is a packet port. Changes nothing, needs no root, and always exits with 0.
#
# A fork is slow under emulation, so files are read with builtins and functions answer in variables.
# NICTUNE_SURVEY_ROOT goes before every absolute path, for tests.

root=${NICTUNE_SURVEY_ROOT:-}
net=$root/sys/class/net
newline='
'
PATH=$PATH:$root/usr/sbin:$root/sbin:$root/opt/mellanox/doca/tools
export LC_ALL=C
# Most of the files that are tried exist only on some hardware.
exec 2>/dev/null </dev/null

say() { printf '%s %s\n' "$1" "$2"; }

has() { command -v "$1" >/dev/null; }

# get FILE: its first line, in $value.
get() {
    value=
    read -r value <"$1"
    [ -n "$value" ]
}

# show KEY FOLDER FILE...
show() {
    show_key=$1 show_folder=$2
    shift 2
    for show_file; do
        get "$show_folder/$show_file" && say "$show_key/$show_file" "$value"
    done
}

# resolve FOLDER: where its links lead, in $path.
resolve() {
    path=
    cd -P "$1" && path=$PWD
}

# ask TOOL ARGUMENT...: its output, in $answer.
ask() {
    answer=
    has "$1" && answer=$(exec timeout -k 2 "${NICTUNE_SURVEY_TIMEOUT_S:-20}" "$@")
}

# relay KEY [PATTERN]: the lines of $answer, or those that match.
relay() {
    set -f
    IFS=$newline
    for line in $answer; do
        # shellcheck disable=SC2254 # it is a pattern
        case $line in ${2:-*}) say "$1" "$line" ;; esac
    done
    unset IFS
    set +f
}

process() {
    uid=
    while read -r key first second _; do
        case $key in
        Uid:) uid=$second ;;
        CapEff:) say capabilities "$first" ;;
        Cpus_allowed_list:) say cpus/allowed "$first" ;;
        esac
    done <"$root/proc/self/status"
    say uid "$uid"
    ask id -un && say user "$answer"
    get "$root/proc/self/uid_map" && say uid_map "$value"
    while read -r _ first second soft _; do
        [ "$first $second" = "locked memory" ] && say memlock "$soft"
    done <"$root/proc/self/limits"
}

processors() {
    if get "$root/proc/sys/kernel/arch"; then
        say architecture "$value"
    else
        ask uname -m && say architecture "$answer"
    fi
    while read -r line && [ -n "$line" ]; do
        case $line in
        "model name"* | "CPU implementer"* | "CPU part"*) say cpuinfo "$line" ;;
        flags*" hypervisor"*) say hypervisor yes ;;
        esac
    done <"$root/proc/cpuinfo"
    show dmi "$root/sys/class/dmi/id" sys_vendor product_name
    show cpus "$root/sys/devices/system/cpu" online isolated
    for cpu in "$root"/sys/devices/system/cpu/cpu[0-9]*; do
        # thread_siblings_list and a node's cpulist look empty to `read`, which takes single bytes.
        core=
        for level in physical_package die cluster core; do
            get "$cpu/topology/${level}_id"
            core=$core:$value
        done
        [ -n "$value" ] && say "core/${cpu##*/cpu}" "$core"
        get "$cpu/cpufreq/scaling_governor" && say "governor/${cpu##*/cpu}" "$value"
    done
}

memory() {
    huge_kib=
    while read -r key amount _; do
        case $key in
        MemAvailable: | HugePages_Total:) say "memory/${key%:}" "$amount" ;;
        Hugepagesize:) huge_kib=$amount ;;
        esac
    done <"$root/proc/meminfo"
    say memory/Hugepagesize "$huge_kib"
    for pool in "$root"/sys/kernel/mm/hugepages/hugepages-*kB; do
        size=${pool##*-}
        show "hugepages/${size%kB}" "$pool" free_hugepages resv_hugepages
    done
    for node in "$root"/sys/devices/system/node/node[0-9]*; do
        for cpu in "$node"/cpu[0-9]*; do
            [ -e "$cpu" ] && say "numa/${node##*/node}/cpus" "${cpu##*/cpu}"
        done
        show "numa/${node##*/node}" "$node/hugepages/hugepages-${huge_kib}kB" nr_hugepages
    done
}

# function_of KEY FOLDER: the name and driver of a PCI or scalable function.
function_of() {
    resolve "$2" || return
    say "$1/function" "${path##*/}"
    show "$1" "$2" sfnum
    resolve "$2/driver" && say "$1/driver" "${path##*/}"
}

# stack INTERFACE: it and those below it (a VLAN's parent, a bond's members), added to $stacked.
stack() {
    stacked="$stacked $1"
    say stack "$1"
    show "net/$1" "$net/$1" flags carrier mtu speed
    function_of "net/$1" "$net/$1/device"
    for lower in "$net/$1"/lower_*; do
        [ -e "$lower" ] && stack "${lower##*/lower_}"
    done
}

addresses() {
    ask ip -o address show || say failed ip
    relay ip
    # ip compares the addresses, since IPv6 has many spellings.
    ask ip -o address show to "$1" && [ -n "$answer" ] || return
    answer=${answer#*: }
    interface=${answer%%[ @]*}
    stack "$interface"
    ask ethtool "${stacked##* }" && relay ethtool '*base*'
}

# gids PORT_FOLDER: its GIDs as lines in $answer, and whether one is the interface's.
gids() {
    answer='' index=0 owns=false
    # An empty slot's netdev cannot be read. A queue pair cannot use an index above 255.
    while [ $index -le 255 ] && [ -e "$1/gids/$index" ]; do
        if get "$1/gid_attrs/ndevs/$index"; then
            [ "$value" = "$interface" ] && owns=true
            answer="$answer$index $value"
            get "$1/gids/$index"
            answer="$answer $value"
            get "$1/gid_attrs/types/$index"
            answer="$answer $value$newline"
        fi
        index=$((index + 1))
    done
    $owns
}

# carries DEVICE_FOLDER PORT: for an interface without GIDs, such as IPoIB or one that is down.
carries() {
    for name in $stacked; do
        get "$1/parent" && [ "$value" = "$name" ] && return
        [ -e "$1/device/net/$name" ] || continue
        get "$net/$name/dev_port"
        [ ! -e "$1/ports/2" ] || [ "$2" = $((${value:-0} + 1)) ] && return
    done
    return 1
}

# The port behind the interface, in $port. A GID is better evidence than a shared function.
find_port() {
    port=
    for candidate in "$root"/sys/class/infiniband/*/ports/*; do
        if gids "$candidate"; then
            port=$candidate
            return
        fi
        relay other_gid
        [ -z "$port" ] && carries "${candidate%/ports/*}" "${candidate##*/}" && port=$candidate
    done
    [ -n "$port" ] && { gids "$port" || true; }
}

rdma() {
    [ -d "$root/sys/module/mlx5_ib" ] && say module mlx5_ib
    find_port || return
    relay gid
    device=${port%/ports/*}
    say rdma/name "${device##*/}"
    say rdma/port "${port##*/}"
    show rdma "$device" node_type node_desc parent fw_ver board_id
    show rdma "$port" state link_layer rate
    function_of rdma "$device/device"
    for verbs in "$root"/sys/class/infiniband_verbs/uverbs*; do
        get "$verbs/ibdev"
        [ "$value" = "${device##*/}" ] || continue
        file=/dev/infiniband/${verbs##*/}
        [ -e "$root$file" ] && say rdma/verbs "$file"
        [ -r "$root$file" ] && [ -w "$root$file" ] && say rdma/verbs_usable yes
    done
}

# pcie FOLDER: the PCI function at or above it, in $pci and $card, and each link up to the root.
pcie() {
    resolve "$1" || return
    while [ -n "$path" ] && [ ! -e "$path/config" ]; do path=${path%/*}; done
    [ -n "$path" ] || return
    pci=$path
    say pci/address "${pci##*/}"
    show pci "$pci" numa_node
    # A virtual function reports neither its link nor its payload size.
    resolve "$pci/physfn" || path=$pci
    card=$path
    show pci "$card" vendor device sriov_numvfs
    ask od -An -v -tx1 -N256 "$card/config" && relay pci/config
    while [ -e "$path/config" ]; do
        say hop "${path##*/}"
        show "hop/${path##*/}" "$path" current_link_speed current_link_width \
            max_link_speed max_link_width
        path=${path%/*}
    done
}

is_bluefield() {
    get "$card/vendor" && [ "$value" = 0x15b3 ] && get "$card/device" &&
        case $value in 0xa2d?) ;; *) false ;; esac
}

bluefield_mode() {
    tool=mlxconfig
    has $tool || tool=mstconfig
    has $tool && say mode_tool $tool
    # -e adds the values in force to those of the next boot. Naming a key that the firmware lacks
    # would fail the whole query.
    [ "$uid" = 0 ] && ask $tool -d "${card##*/}" -e query && relay mode '*INTERNAL_CPU_*'
}

embedded_switch() {
    for folder in "$net"/*; do
        get "$folder/phys_switch_id" || continue
        get "$folder/phys_port_name" || continue
        say "representor/${folder##*/}/name" "$value"
        show "representor/${folder##*/}" "$folder" mtu flags
    done
    for folder in "$root"/sys/bus/auxiliary/devices/mlx5_core.sf.*; do
        show "sf/${folder##*/}" "$folder" sfnum
        for name in "$folder"/net/*; do
            [ -e "$name" ] && say "sf/${folder##*/}/interface" "${name##*/}"
        done
    done
    has ovs-vsctl || return
    if ! ask ovs-vsctl --if-exists get Open_vSwitch . other_config:hw-offload; then
        say failed ovs-vsctl
        return
    fi
    say ovs/offload "${answer:-false}"
    ask ovs-vsctl list-br
    for bridge in $answer; do
        ask ovs-vsctl list-ports "$bridge" && relay "bridge/$bridge"
    done
}

# pkg-config reads every package's file before it gives up on one, and most nodes have no DOCA.
may_have_doca() {
    ask pkg-config --variable pc_path pkg-config || return 0
    search=${PKG_CONFIG_PATH:-}:${PKG_CONFIG_LIBDIR:-$answer}:
    while [ -n "$search" ]; do
        [ -e "${search%%:*}/doca-common.pc" ] || [ -e "${search%%:*}/doca.pc" ] && return
        search=${search#*:}
    done
    return 1
}

doca() {
    for folder in "$root"/opt/mellanox/doca/lib/*/pkgconfig \
        "$root"/opt/mellanox/doca/lib64/pkgconfig; do
        [ -d "$folder" ] && export PKG_CONFIG_PATH="${PKG_CONFIG_PATH:+$PKG_CONFIG_PATH:}$folder"
    done
    for folder in "$root"/sys/bus/pci/drivers/mlx5_core/*:*; do
        [ -e "$folder" ] && say mlx5_function "${folder##*/}"
    done
    has pkg-config || say failed pkg-config
    may_have_doca || return
    ask pkg-config --modversion doca-common || ask pkg-config --modversion doca || return
    say doca/version "$answer"
    for library in dma compress aes-gcm sha; do
        ask pkg-config --modversion doca-$library && say doca/library $library
    done
    is_bluefield && ask doca_caps --pci-addr "${card##*/}" && relay doca/caps
}

packet_port() {
    case $1 in
    *:*) folder=$root/sys/bus/pci/devices/$1 ;;
    mlx5_core.sf.*) folder=$root/sys/bus/auxiliary/devices/$1 ;;
    *) folder=$net/$1 ;;
    esac
    say port "$1"
    [ -d "$folder" ] || return
    say "port/$1/exists" yes
    case $folder in
    "$net"/*) show "port/$1" "$folder" flags ;;
    *) function_of "port/$1" "$folder" && show "port/$1" "$folder" vendor ;;
    esac
}

nic() {
    addresses "$1"
    rdma
    if [ -n "$port" ]; then
        pcie "$device/device"
    elif [ -n "$interface" ]; then
        pcie "$net/${stacked##* }/device"
    fi
    is_bluefield && bluefield_mode
    embedded_switch
}

interface='' stacked='' card=$root/nonexistent
# A login banner may not have ended its last line.
printf '\nnictune-survey 1\n'
get "$root/proc/sys/kernel/random/boot_id" && say boot_id "$value"
process
processors
memory
if [ -n "${1:-}" ]; then
    say address "$1"
    nic "$1"
fi
doca
has ib_read_lat && has ib_write_bw && say perftest yes
[ $# = 0 ] || shift
for name; do packet_port "$name"; done
say nictune-survey end
exit 0
