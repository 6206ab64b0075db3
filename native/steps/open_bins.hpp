// Finding the exact cuts inside the open bins: their rows are gathered, sorted and scanned.
#pragma once

#include "steps/bounds.hpp"

namespace jaxtree {

std::vector<Split> search_open_bins(Worker& worker, Growth& growth, const Node& node,
                                    Columns columns, const OpenColumns& open);

}  // namespace jaxtree
