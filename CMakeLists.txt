cmake_minimum_required(VERSION 3.18...4.1)
project(jaxtree LANGUAGES NONE)

option(JAXTREE_STRICT "Turn the compiler's warnings into errors" OFF)
set(JAXTREE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  # The next attempt must look again.
  unset(CMAKE_CXX_COMPILER CACHE)
  message(FATAL_ERROR
    "jaxtree needs a C++20 compiler to build its native core, and none was found. Install one:\n"
    "  Debian, Ubuntu: sudo apt install g++ python3-dev\n"
    "  Fedora: sudo dnf install gcc-c++ python3-devel\n"
    "  macOS: xcode-select --install\n"
    "  Windows: Visual Studio Build Tools, with \"Desktop development with C++\"\n")
endif()
enable_language(CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(Threads REQUIRED)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

if(JAXTREE_SANITIZE)
  # With the standard library's checks of indices, and our own.
  string(REPLACE "-DNDEBUG" "-D_GLIBCXX_ASSERTIONS" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
  add_compile_options(-O1 -g1 -fsanitize=${JAXTREE_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${JAXTREE_SANITIZE})
  set(keep_symbols NOSTRIP)
endif()

# The core knows nothing of Python.
file(GLOB core_sources CONFIGURE_DEPENDS native/*/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/native/bindings/[^/]*$")
add_library(core STATIC ${core_sources})
set_target_properties(core PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(core PUBLIC native)
target_link_libraries(core PUBLIC Threads::Threads)
# Reading these again for every file would be a third of the build.
set(common_headers <algorithm> <array> <atomic> <chrono> <cmath> <deque> <functional> <memory>
  <mutex> <numeric> <optional> <span> <variant> <vector>)
target_precompile_headers(core PRIVATE ${common_headers})

# No flag here may change a rounding: every machine must grow the same tree. So products are never
# fused into sums. The rest only let loops with a comparison or a square root become vectors.
if(MSVC)
  target_compile_options(core PUBLIC /fp:precise /utf-8 /wd4068 $<$<BOOL:${JAXTREE_STRICT}>:/WX>)
else()
  target_compile_options(core PUBLIC
    -ffp-contract=off -fno-math-errno -fno-trapping-math -fopenmp-simd
    -Wall -Wextra $<$<BOOL:${JAXTREE_STRICT}>:-Werror>)
endif()

file(GLOB binding_sources CONFIGURE_DEPENDS native/bindings/*.cpp)
nanobind_add_module(_native NB_SUPPRESS_WARNINGS ${keep_symbols} ${binding_sources})
target_link_libraries(_native PRIVATE core)
target_precompile_headers(_native PRIVATE ${common_headers} <nanobind/nanobind.h>)
install(TARGETS _native LIBRARY DESTINATION jaxtree)
