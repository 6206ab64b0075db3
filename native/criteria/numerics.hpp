// Arithmetic that vectorises, and gives the bits of `criteria/numerics.py` on every machine.
#pragma once

#include <bit>
#include <cmath>
#include <numbers>

#include "support/matrix.hpp"

namespace jaxtree {

constexpr double LOWEST = std::numeric_limits<double>::lowest();

inline double larger(double a, double b) { return b > a ? b : a; }
inline double smaller(double a, double b) { return b < a ? b : a; }

// The float 2^52 + n has n for its low bits.
constexpr uint64_t TWO_TO_52 = 0x4330000000000000;
constexpr uint64_t TWO_TO_84 = 0x4530000000000000;
constexpr uint64_t SIGN_BIT = uint64_t{1} << 63;

inline double real(int32_t value) { return value; }

// Rounds as a cast does, which AVX2 has no instruction for: both halves convert exactly.
inline double real(int64_t value) {
  const uint64_t shifted = static_cast<uint64_t>(value) ^ SIGN_BIT;
  const double high = std::bit_cast<double>(shifted >> 32 | TWO_TO_84) - (0x1p84 + 0x1p63 + 0x1p52);
  return high + std::bit_cast<double>((shifted & 0xFFFFFFFF) | TWO_TO_52);
}

// 2 * artanh(s) / s from its term in s^(2 * Term) on, given s^2.
template <int Term = 0>
double artanh_series(double square) {
  constexpr int LAST_TERM = 10;
  if constexpr (Term == LAST_TERM) {
    return 2.0 / (2 * Term + 1);
  } else {
    return artanh_series<Term + 1>(square) * square + 2.0 / (2 * Term + 1);
  }
}

// log((part + rest) / part), exact to rounding even where `rest` is tiny. `part` is positive.
// `whole` is their sum, which a caller may know better than adding them would tell.
inline double log_ratio(double part, double rest, double whole) {
  const auto bits = std::bit_cast<uint64_t>(part);
  const uint64_t apart = std::bit_cast<uint64_t>(whole) - bits + (uint64_t{1} << 51);
  // `part` times 2^octaves is nearest to the whole.
  const double octaves =
      std::bit_cast<double>((apart ^ SIGN_BIT) >> 52 | TWO_TO_52) - (0x1p52 + 2048);
  const auto scaled = std::bit_cast<double>(bits + (apart >> 52 << 52));
  const double s = (octaves == 0 ? rest : whole - scaled) / (whole + scaled);
  return octaves * std::numbers::ln2 + s * artanh_series(s * s);
}

inline double log_ratio(double part, double rest) { return log_ratio(part, rest, part + rest); }

// part * log((part + rest) / part) in nats, and 0 for no part.
inline double information(double part, double rest) {
  return part * log_ratio(part > 0 ? part : 1.0, rest);
}

}  // namespace jaxtree
