"""Fit one tree in two processes on this machine, each of which holds half of the rows."""

import socket
import subprocess
import sys

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxtree import DecisionTreeClassifier

PROCESSES = 2
ROWS_EACH = 200


def join(address, process, n_devices=1):
    """Under Slurm or Open MPI, JAX finds the address and the processes out for itself."""
    # The CPU stands in for this host's GPUs.
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", n_devices)
    jax.distributed.initialize(
        address,
        PROCESSES,
        process,
        # Without this, Slurm and Open MPI give each process only one GPU.
        local_device_ids=list(range(n_devices)),
        # Without this the coordinator listens on every network interface.
        coordinator_bind_address=address,
        # How long the others wait for a process that is lost.
        heartbeat_timeout_seconds=20,
        shutdown_timeout_seconds=20,
    )


def spread(own_rows):
    """One global array, made of each process's own rows."""
    by_rows = NamedSharding(Mesh(np.array(jax.devices()), ("rows",)), PartitionSpec("rows"))
    return jax.make_array_from_process_local_data(by_rows, own_rows)


def work(process):
    X = np.random.default_rng(process).normal(size=(ROWS_EACH, 6)).astype(np.float32)
    y = (X[:, 0] + X[:, 5] > 0).astype(np.int32)
    model = DecisionTreeClassifier(max_depth=3).fit(spread(X), spread(y))
    rows = model.tree_.n_node_samples[0]
    print(f"Process {process}: {model.tree_} on {rows} rows, accuracy {model.score(X, y):.3f}")


def launch(*command):
    """Start the command once for each process, with the coordinator's address and its number."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        address = f"127.0.0.1:{unused.getsockname()[1]}"
    return [subprocess.Popen([*command, address, str(process)]) for process in range(PROCESSES)]


if __name__ == "__main__":
    if len(sys.argv) == 1:
        sys.exit(any([process.wait() for process in launch(sys.executable, __file__)]))
    join(sys.argv[1], int(sys.argv[2]))
    work(int(sys.argv[2]))
