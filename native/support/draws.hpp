// Random draws, by hashes of a node's path that no order of work can change. See `draws.py`.
#pragma once

#include "support/buffer.hpp"

namespace jaxtree {

// SplitMix64's step and output function.
inline uint64_t mix(uint64_t state, uint64_t salt) {
  uint64_t bits = state + (salt + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

// A column's key at a node; the lowest are drawn first.
inline uint64_t draw_key(uint64_t path, uint64_t column) { return mix(~path, column); }

// A number from 0 up to 1, independent of the key's size.
inline double uniform(uint64_t key, uint64_t salt) {
  return static_cast<double>(mix(key, salt) >> 11) * 0x1p-53;
}

}  // namespace jaxtree
