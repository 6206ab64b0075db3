"""Compile every stage of a fit of 100M × 32 for an H100, and report its memory. Nothing runs there.

A small fit on the CPU tells which stages there are. Its variable axes have lengths that nothing
else has, and those are swapped for the lengths of the large fit. See docs/devices.md for the setup.
"""

import sys
from dataclasses import dataclass
from unittest.mock import patch

import jax
import numpy as np
from jax.experimental import topologies

import jaxtree
from benchmarks.recording import recorded_calls
from jaxtree._grow import placement, team
from jaxtree._grow.bins import MAX_BINS
from jaxtree._kernels.accelerator import ACCELERATOR_SIZES as SIZES
from jaxtree._kernels.accelerator import Accelerator, padded_rows, power_of_four

N_ROWS, N_COLUMNS = 100_000_000, 32
# The lengths that stand for rows, for a tile's items and for nodes' histograms.
SMALL_ROWS, ITEMS, SLOTS = 50_000, 3 << 15, 192
# Entries, their regrouped copy, targets and weights take this much of the allowance.
STATE_BYTES_PER_ROW = 24
# NVIDIA's figures for the SXM card, in the form that XLA reads. With the name and the version of
# CUB, XLA can size its radix sorts without a device.
H100 = """
platform_name: "CUDA"
device_description_str: "NVIDIA H100 80GB HBM3"
gpu_device_info {
  name: "NVIDIA H100 80GB HBM3" cub_version: "3.1.2"
  cuda_compute_capability { major: 9 minor: 0 }
  core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98
  device_memory_size: 84978434048 memory_bandwidth: 3352320000000 l2_cache_size: 52428800
  threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048
  registers_per_block_limit: 65536 registers_per_core_limit: 65536
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
}
"""
# The items in each stage's largest tile. Other stages take `SIZES.rows`.
TILES = {
    "_count": SIZES.cells // N_COLUMNS,
    "_list_open": SIZES.edges // 4,
    "_scan_block": SIZES.sort // N_COLUMNS,
    "_list_ids": SIZES.tally,
    "_add_by_id": SIZES.tally,
    # One node's column is never cut in two, so the root sets these.
    "_find": padded_rows(N_ROWS),
    "_scan_hits": padded_rows(N_ROWS),
}
FITS = {
    "classes": (jaxtree.DecisionTreeClassifier(max_depth=8), lambda y: y > 0, 2 * 4),
    "regression": (jaxtree.DecisionTreeRegressor(max_depth=8), lambda y: y, 3 * 8),
}


@dataclass(frozen=True)
class Marked(Accelerator):
    def capacity(self, count):
        assert count <= ITEMS
        return ITEMS

    def slots(self, count):
        assert count <= SLOTS
        return SLOTS

    def share(self, count, most):
        return min(most, ITEMS)


def small_fit(model, target):
    """One call of each stage."""
    X = np.random.default_rng(0).standard_normal((SMALL_ROWS, N_COLUMNS), np.float32)
    marked = patch.object(team, "ops_for", lambda device, *_: Marked(device, SIZES))
    with marked, recorded_calls() as calls:
        model.fit(X, target(X[:, :5].sum(1)))
    return {call.name: call for call in calls if call.name != "_write_rows"}.values()


def compile_large(call, bin_bytes, sharding):
    lengths = {
        padded_rows(SMALL_ROWS): padded_rows(N_ROWS),
        ITEMS: TILES.get(call.name, SIZES.rows),
        SLOTS: power_of_four(SIZES.histograms // (N_COLUMNS * MAX_BINS * bin_bytes)),
    }

    def enlarge(array):
        if not hasattr(array, "shape"):
            return array
        shape = [lengths.get(length, length) for length in array.shape]
        return jax.ShapeDtypeStruct(shape, array.dtype, sharding=sharding)

    static = jax.tree.map(lambda value: lengths.get(value, value), call.static)
    if call.name == "_bin_rows":
        static["size"] = TILES["_count"] // 4
    with jax.enable_x64(True):
        return call.function.lower(
            call.ops, *jax.tree.map(enlarge, call.arrays), **static
        ).compile()


def compile_prediction(model, sharding):
    def on_gpu(array):
        return jax.ShapeDtypeStruct(array.shape, array.dtype, sharding=sharding)

    rows = jax.ShapeDtypeStruct((N_ROWS, N_COLUMNS), np.float32)
    arguments = jax.tree.map(on_gpu, (model.to_jax(), rows))
    return jax.jit(lambda tree, rows: tree.predict(rows)).lower(*arguments).compile()


def main():
    topology = topologies.get_topology_desc("h100", "cuda", target_config=H100, topology="1x1x1")
    sharding = jax.NamedSharding(jax.sharding.Mesh(topology.devices[:1], "device"), jax.P())
    allowed = placement.WORKSPACE + (placement.BYTES_PER_ROW - STATE_BYTES_PER_ROW) * N_ROWS
    print("| fit | stage | temporaries (MiB) | results (MiB) | radix sorts | other sorts |")
    print("| --- | --- | --: | --: | --: | --: |")
    peak = 0
    for fit, (model, target, bin_bytes) in FITS.items():
        stages = {c.name: compile_large(c, bin_bytes, sharding) for c in small_fit(model, target)}
        for name, compiled in (stages | {"predict": compile_prediction(model, sharding)}).items():
            memory, text = compiled.memory_analysis(), compiled.as_text()
            sizes = (
                memory.temp_size_in_bytes,
                memory.output_size_in_bytes - memory.alias_size_in_bytes,
            )
            sorts = text.count('cub_sort_pairs"'), text.count(" sort(")
            cells = (fit, name.strip("_"), *(f"{size >> 20:,}" for size in sizes), *map(str, sorts))
            print("|", " | ".join(cells), "|", flush=True)
            peak = max(peak, sum(sizes))
    print(f"\nThe largest stage takes {peak >> 20:,} MiB; a fit allows it {allowed >> 20:,} MiB.")
    return peak > allowed


if __name__ == "__main__":
    sys.exit(main())
