#include "bindings/arrays.hpp"

NB_MODULE(_native, module) {
  module.doc() = "jaxtree's core for the work that has an item per row, on a CPU.";
  // A model may well be alive when Python exits.
  nanobind::set_leak_warnings(false);
  jaxtree::bind_table(module);
  jaxtree::bind_steps(module);
  jaxtree::bind_trees(module);
  jaxtree::bind_forests(module);
  jaxtree::bind_probes(module);
}
