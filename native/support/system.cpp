// What `buffer.hpp` and `processor.hpp` ask of the operating system and the processor.
#include "support/buffer.hpp"
#include "support/processor.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace jaxtree {

bool has_avx2() noexcept {
#ifdef JAXTREE_AVX2
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2");
#else
  return false;
#endif
}

bool uses_avx2 = has_avx2();

void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr size_t HUGE_PAGE = size_t{2} << 20;
  if (bytes >= HUGE_PAGE && std::align(HUGE_PAGE, HUGE_PAGE, memory, bytes)) {
    madvise(memory, bytes / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
  }
#endif
}

}  // namespace jaxtree
