"""Compiling for an NVIDIA H100 where there is none. See docs/devices.md for the setup."""

import jax
from jax.experimental import topologies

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


def h100():
    """A sharding for arguments. A program can be compiled for it, but not run."""
    topology = topologies.get_topology_desc("h100", "cuda", target_config=H100, topology="1x1x1")
    return jax.NamedSharding(jax.sharding.Mesh(topology.devices[:1], "device"), jax.P())


def workspace_bytes(compiled):
    """What a call takes beside its arguments."""
    memory = compiled.memory_analysis()
    return memory.temp_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
