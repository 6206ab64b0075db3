// Scoring the edges of the bins, and finding the bins that could hold a better cut.
#pragma once

#include "steps/growth.hpp"

namespace jaxtree {

struct OpenBin {
  uint32_t bin;
  // Of its cuts, its upper edge included.
  double bound;
};

struct OpenColumn {
  // Its place among the columns of the histograms.
  size_t place;
  double bound;
  // Ascending.
  std::vector<OpenBin> bins;
};

struct OpenColumns {
  // A cut that scores less cannot matter.
  double floor;
  // The highest bound first.
  std::vector<OpenColumn> columns;
};

// The node has histograms of these columns.
OpenColumns find_open_bins(Worker& worker, Growth& growth, const Node& node, Columns columns);

}  // namespace jaxtree
