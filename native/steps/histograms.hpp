// Histograms of large nodes: count the smaller of two siblings, and subtract for the larger.
#pragma once

#include "steps/growth.hpp"

namespace jaxtree {

// If `parent` is given, it loses what is counted, and so becomes the sibling's.
Histograms count_histograms(Worker& worker, Growth& growth, Range node, Columns columns,
                            Histograms* parent = nullptr);

}  // namespace jaxtree
