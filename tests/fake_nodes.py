"""Trees like a node's /sys, /proc, /dev and /opt, with the tools that survey.sh calls."""

import os
import shlex
import shutil
import subprocess
from ipaddress import IPv6Address, ip_interface
from pathlib import Path

from nictune.harness.doctor.facts import parse_facts
from nictune.harness.nodes import Node

SCRIPT = Path(__file__).parents[1] / "playbooks/roles/survey/files/survey.sh"
REAL_TOOLS = ("timeout", "od", "pkg-config")
BRIDGE, PCI = "0000:00:01.0", "0000:03:00.0"
SLOT = f"sys/devices/pci0000:00/{BRIDGE}"
NIC = f"{SLOT}/{PCI}"
CPUS = "sys/devices/system/cpu"
DOCA = "opt/mellanox/doca/lib/aarch64-linux-gnu/pkgconfig"
CONNECTX, BLUEFIELD_2, BLUEFIELD_3 = "0x101d", "0xa2d6", "0xa2dc"
GID_SLOTS = 12


class FakeNode:
    """A computer with no NIC: 2 NUMA nodes of 2 cores of 2 threads, and a login as root."""

    def __init__(self, folder, role, address):
        self.root = folder / role
        self.variables = {"name": role, "role": role, "address": address}
        self.interfaces = {}
        (self.root / "bin").mkdir(parents=True)
        for name in REAL_TOOLS:
            (self.root / "bin" / name).symlink_to(shutil.which(name))
        self.put("proc/sys/kernel", arch="x86_64")
        self.put("proc/sys/kernel/random", boot_id=f"boot-of-{role}")
        self.put("proc", cpuinfo="processor\t: 0\nmodel name\t: Xeon\nflags\t\t: fpu sse\n")
        self.put(
            "proc", meminfo="MemAvailable: 4096 kB\nHugePages_Total: 512\nHugepagesize: 2048 kB"
        )
        self.put("proc/self", uid_map="         0          0 4294967295")
        self.login()
        self.hugepages(free=512)
        self.put(CPUS, online="0-7", isolated="")
        for cpu in range(8):
            self.put(
                f"{CPUS}/cpu{cpu}/topology", physical_package_id=cpu // 4, core_id=cpu // 2 % 2
            )
            self.put(f"{CPUS}/cpu{cpu}/cpufreq", scaling_governor="performance")
            self.link(f"sys/devices/system/node/node{cpu // 4}/cpu{cpu}", f"{CPUS}/cpu{cpu}")
        self.set_addresses()

    def put(self, folder, **files):
        (self.root / folder).mkdir(parents=True, exist_ok=True)
        for name, value in files.items():
            (self.root / folder / name).write_text(f"{value}\n")

    def link(self, name, target):
        path = self.root / name
        for folder in (path.parent, self.root / target):
            folder.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.symlink_to(os.path.relpath(self.root / target, path.parent))

    def remove(self, *patterns):
        for path in [path for pattern in patterns for path in self.root.glob(pattern)]:
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()

    def tool(self, name, answers, folder="bin"):
        """It answers the arguments that match a pattern, and fails on any others."""
        cases = "".join(
            f"{pattern.replace(' ', '?')}) printf %s {shlex.quote(text)} ;;\n"
            for pattern, text in answers.items()
        )
        self.script(name, f'case "$*" in\n{cases}*) exit 1 ;;\nesac', folder)

    def script(self, name, text, folder="bin"):
        self.remove(f"{folder}/{name}")
        self.put(folder, **{name: f"#!/bin/sh\n{text}"})
        (self.root / folder / name).chmod(0o755)

    def login(self, user="root", memlock="unlimited", allowed="0-15", capabilities=None):
        uid = 0 if user == "root" else 1000
        if capabilities is None:
            capabilities = 0 if uid else 2**41 - 1
        self.tool("id", {"-un": user})
        self.put(
            "proc/self",
            status=f"Uid:\t{uid}\t{uid}\t{uid}\t{uid}\nCapEff:\t{capabilities:016x}\n"
            f"Cpus_allowed_list:\t{allowed}",
            limits=f"Max open files 1024 4096 files\nMax locked memory  {memlock} unlimited bytes",
        )

    def hugepages(self, free, promised=0):
        pool = "hugepages/hugepages-2048kB"
        self.put(f"sys/kernel/mm/{pool}", free_hugepages=free, resv_hugepages=promised)
        self.put(f"sys/devices/system/node/node1/{pool}", nr_hugepages=200)

    def set_addresses(self, **addresses):
        lines = {
            ip.ip: f"7: {name}    inet{'6' * (ip.version == 6)} {ip} scope global\\  valid_lft 9\n"
            for name, ip in zip(addresses, map(ip_interface, addresses.values()), strict=True)
        }
        self.tool(
            "ip",
            {"-o address show": "".join(lines.values())}
            | {f"-o address show to {ip}": line for ip, line in lines.items()}
            | {"-o address show to *": ""},
            folder="usr/sbin",
        )

    def function(self, folder, device=CONNECTX, vendor="0x15b3", driver="mlx5_core"):
        name = Path(folder).name
        self.put(folder, vendor=vendor, device=device, numa_node=1, sriov_numvfs=0)
        self.pcie(folder, "max", 16, 16)
        self.pcie(folder, "current", 16, 16)
        # Power management leads to PCI Express, which can carry 512 bytes and is set to 256.
        config = bytearray(256)
        config[0x34], config[0x40:0x42], config[0x60] = 0x40, b"\x01\x60", 0x10
        config[0x64], config[0x68] = 2, 1 << 5 | 0x1F
        (self.root / folder / "config").write_bytes(config)
        self.link(f"sys/bus/pci/devices/{name}", folder)
        self.link(f"{folder}/driver", f"sys/bus/pci/drivers/{driver}")
        self.link(f"sys/bus/pci/drivers/{driver}/{name}", folder)

    def pcie(self, folder, kind, gts, lanes):
        self.put(folder, **{f"{kind}_link_speed": f"{gts:.1f} GT/s PCIe"})
        self.put(folder, **{f"{kind}_link_width": lanes})

    def interface(self, name, function=None, lower=(), **files):
        folder = f"{function or 'sys/devices/virtual'}/net/{name}"
        usual = {"flags": "0x1003", "carrier": 1, "mtu": 9000, "speed": 200000, "dev_port": 0}
        self.put(folder, **usual | files)
        self.link(f"sys/class/net/{name}", folder)
        if function:
            self.link(f"{folder}/device", function)
        self.interfaces[name] = folder
        for below in lower:
            self.link(f"{folder}/lower_{below}", self.interfaces[below])

    def rdma(self, name, function=None, **files):
        folder = f"{function or 'sys/devices/virtual'}/infiniband/{name}"
        self.put(folder, node_type="1: CA", **files)
        self.link(f"sys/class/infiniband/{name}", folder)
        if function:
            self.link(f"{folder}/device", function)
            self.put(folder, fw_ver="24.45.1020", board_id="MT_0000000704")
            self.put("sys/module/mlx5_ib")
        self.rdma_port(name)
        verbs = f"uverbs{len(list(self.root.glob('dev/infiniband/*')))}"
        self.put(f"sys/class/infiniband_verbs/{verbs}", ibdev=name)
        self.put("dev/infiniband", **{verbs: ""})

    def rdma_port(self, device, port=1, **files):
        folder = f"sys/class/infiniband/{device}/ports/{port}"
        usual = {"state": "4: ACTIVE", "link_layer": "Ethernet", "rate": "100 Gb/sec (4X EDR)"}
        self.put(folder, **usual | files)
        self.put(f"{folder}/gids", **{str(i): IPv6Address(0).exploded for i in range(GID_SLOTS)})

    def gids(self, device, interface, *addresses, first=0):
        """As mlx5 fills its table: RoCE v1 and then v2 for each address."""
        folder = f"sys/class/infiniband/{device}/ports/1"
        for n, address in enumerate(addresses):
            gid = IPv6Address(address if ":" in address else f"::ffff:{address}").packed.hex(":", 2)
            for index, kind in enumerate(["IB/RoCE v1", "RoCE v2"], first + 2 * n):
                self.put(f"{folder}/gids", **{str(index): gid})
                self.put(f"{folder}/gid_attrs/types", **{str(index): kind})
                self.put(f"{folder}/gid_attrs/ndevs", **{str(index): interface})

    def scalable_function(self, number, sfnum, interface):
        folder = f"{NIC}/mlx5_core.sf.{number}"
        self.put(folder, sfnum=sfnum)
        self.link(f"sys/bus/auxiliary/devices/mlx5_core.sf.{number}", folder)
        self.link(f"{folder}/driver", "sys/bus/auxiliary/drivers/mlx5_core.sf")
        self.interface(interface, folder)
        self.rdma(f"mlx5_{number}", folder)
        self.gids(f"mlx5_{number}", interface, "fe80::2")

    def mode(self, tool="mlxconfig", **current):
        """The next boot's values are always DPU mode's, which must not hide those in force."""
        usual = {"MODEL": 1, "PAGE_SUPPLIER": 0, "OFFLOAD_ENGINE": 0}
        rows = "".join(
            f"*   INTERNAL_CPU_{name}   A({value})   B({current.get(name, value)})   C({value})\n"
            for name, value in usual.items()
        )
        self.remove("bin/m??config")
        self.tool(
            tool, {f"-d {PCI} -e query": f"Configurations: Default Current Next Boot\n{rows}"}
        )

    def ovs(self, offload='"true"', ports=("p0", "pf0hpf", "en3f0pf0sf0")):
        answers = {
            "--if-exists get Open_vSwitch . other_config:hw-offload": f"{offload}\n",
            "list-br": "ovsbr1\novsbr2\n",
            "list-ports ovsbr1": "\n".join(ports),
            "list-ports ovsbr2": "",
        }
        self.tool("ovs-vsctl", answers)

    def doca(self, version="2.10.0087", names=("common", "dma", "compress", "aes-gcm", "sha")):
        self.remove(DOCA)
        for name in names:
            text = f"Name: {name}\nDescription: none\nVersion: {version}"
            self.put(DOCA, **{f"doca-{name}.pc": text})

    def ports(self, *ports):
        last = self.variables["address"].rpartition(".")[2]
        self.variables["ports"] = [{"address": f"10.9.{last}.1"} | port for port in ports]

    def output(self, shell=("/bin/sh",), **environment):
        node = Node(**self.variables)
        done = subprocess.run(
            [*shell, SCRIPT, str(node.address), *(port.device for port in node.ports)],
            env={"PATH": self.root / "bin", "NICTUNE_SURVEY_ROOT": self.root, **environment},
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def survey(self, **environment):
        return Node(**self.variables), parse_facts(self.output(**environment))


def server(folder, role, address, device):
    node = FakeNode(folder, role, address)
    node.function(SLOT, "0x347a", "0x8086", "pcieport")
    node.function(NIC, device)
    node.interface("eth0", NIC)
    node.rdma("mlx5_0", NIC)
    node.gids("mlx5_0", "eth0", "fe80::1", address)
    node.set_addresses(mgmt0="172.16.0.9/16", eth0=f"{address}/24")
    node.interface("mgmt0")
    return node


def client(folder):
    return server(folder, "client", "10.0.0.1", CONNECTX)


def host(folder):
    node = server(folder, "host", "10.0.0.2", BLUEFIELD_2)
    node.mode()
    node.doca()
    return node


def soc(folder):
    """A BlueField-2's Arm side as its image sets it up."""
    node = FakeNode(folder, "soc", "10.0.0.3")
    node.put("proc/sys/kernel", arch="aarch64")
    node.put("proc", cpuinfo="processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd08\n")
    node.function(NIC, BLUEFIELD_2)
    node.put(NIC, numa_node=-1)
    for name, port in {"p0": "p0", "pf0hpf": "c1pf0", "en3f0pf0sf0": "pf0sf0"}.items():
        node.interface(name, NIC, phys_switch_id="ab12", phys_port_name=port)
    node.rdma("mlx5_0", NIC)
    node.gids("mlx5_0", "p0", "fe80::1")
    node.scalable_function(2, 0, "enp3s0f0s0")
    node.gids("mlx5_2", "enp3s0f0s0", "10.0.0.3", first=2)
    node.set_addresses(tmfifo_net0="192.168.100.2/30", enp3s0f0s0="10.0.0.3/24")
    node.mode()
    node.ovs()
    node.doca()
    return node


def soft_roce(folder, role, address):
    """In one guest that all roles share."""
    node = FakeNode(folder, role, address)
    node.put("proc/sys/kernel/random", boot_id="guest")
    node.put("proc", cpuinfo="model name\t: QEMU\nflags\t\t: fpu hypervisor sse\n")
    node.remove(f"{CPUS}/cpu*/cpufreq")
    node.hugepages(free=0)
    node.interface("veth0", speed=10000, mtu=1500)
    node.rdma("any_name", node_desc="rxe", parent="veth0", fw_ver="0.0.0")
    node.gids("any_name", "veth0", address)
    node.set_addresses(veth0=f"{address}/24")
    return node
