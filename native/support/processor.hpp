// All that depends on the processor or the compiler. None of it changes a result.
#pragma once

namespace jaxtree {

// Whether `vectorised` uses AVX2. It starts as true where the processor has that.
extern bool uses_avx2;
bool has_avx2() noexcept;

#if defined(__x86_64__) && (defined(__GNUC__) || defined(__clang__)) && !defined(_MSC_VER)
#define JAXTREE_AVX2

// Everything that the loop calls is inlined here, so no AVX2 code is shared with other callers.
template <class Loop>
[[gnu::target("avx2"), gnu::flatten]] auto with_avx2(const Loop& loop) {
  return loop();
}
#endif

// Run a loop that the compiler can turn into vector instructions, with the widest at hand.
template <class Loop>
auto vectorised(const Loop& loop) {
#ifdef JAXTREE_AVX2
  if (uses_avx2) return with_avx2(loop);
#endif
  return loop();
}

inline void prefetch([[maybe_unused]] const void* address) {
#if defined(__GNUC__) || defined(__clang__)
  __builtin_prefetch(address);
#endif
}

}  // namespace jaxtree
