"""Runs a batch on a Ray cluster of two nodes, and kills one midway.

usage: two_nodes.py RESULTS KERNVET batch ARGUMENTS...

It must be started in network and mount namespaces of its own, so that Ray has only a loopback.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SET_INTERFACE_FLAGS, UP = 0x8914, 1


def start_cluster():
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    # Ray's dashboard process asks cloud providers who it is, even with statistics turned off.
    Node.start_api_server = lambda *arguments, **options: None
    cluster = Cluster()
    settings = {"num_cpus": 1, "object_store_memory": 80 << 20, "node_ip_address": "127.0.0.1"}
    quick = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000}
    cluster.add_node(**settings, include_dashboard=False, _system_config=quick)
    return cluster, cluster.add_node(**settings)


def main():
    results, command = Path(sys.argv[1]), sys.argv[2:]
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
    with socket.socket() as control:
        fcntl.ioctl(control, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"TMPDIR": scratch, "RAY_USAGE_STATS_ENABLED": "0"}
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = (
            "0"  # it then takes the loopback's address
        )
        # The batch gets its own view of the files first; then they are covered for the nodes.
        keep_view = [
            "unshare",
            "--mount",
            "sh",
            "-c",
            'echo; read a; c=$1 b=$2; shift 2; exec "$c" "$b" --ray "$a" "$@"',
            "-",
        ]
        batch = subprocess.Popen(
            keep_view + command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        batch.stdout.readline()
        folder = os.open(results.parent, os.O_RDONLY)
        subprocess.run(["mount", "-t", "tmpfs", "none", results.parent], check=True)
        results = Path(f"/proc/self/fd/{folder}/{results.name}")
        cluster, second = start_cluster()
        try:
            print(cluster.address, file=batch.stdin, flush=True)
            while batch.poll() is None and (
                not results.exists() or results.read_text().count("\n") < 4
            ):
                time.sleep(0.01)
            assert batch.poll() is None, "the batch ended before a node could be killed"
            cluster.remove_node(second, allow_graceful=False)
            print(batch.communicate()[0])
        finally:
            batch.kill()
            cluster.shutdown()
    sys.exit(batch.returncode)


main()
