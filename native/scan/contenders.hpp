// The splits that may win a node, from columns whose best scores are known together.
#pragma once

#include "support/draws.hpp"
#include "table/node.hpp"

namespace jaxtree {

class Contenders {
 public:
  Contenders(const Problem& problem, const Node& node, const Request& request)
      : problem_(problem), node_(node), request_(request) {}

  std::vector<Split> splits;

  // `describe(place, split)` fills in the cut of each column that is listed.
  template <class Describe>
  void offer(Columns columns, const double* scores, const Describe& describe) {
    double best = -INFINITE;
    for (size_t at = 0; at < columns.size(); ++at) best = larger(best, scores[at]);
    if (best < floor_) return;
    // A column that scores no more than another, and would lose a tie with it, cannot win.
    uint64_t last_place = UINT64_MAX;
    if (!request_.every_column) {
      floor_ = larger(floor_, problem_.open_floor(best, node_.tie_scale));
      for (size_t at = 0; at < columns.size(); ++at) {
        if (scores[at] == best) last_place = std::min(last_place, tie_place(columns[at]));
      }
    }
    for (size_t at = 0; at < columns.size(); ++at) {
      if (scores[at] < floor_ || tie_place(columns[at]) > last_place) continue;
      Split& split = splits.emplace_back();
      split.column = columns[at];
      split.score = scores[at];
      describe(at, split);
    }
  }

 private:
  // The lowest wins. Without the node's path, no column is known to lose a drawn tie.
  uint64_t tie_place(uint32_t column) const {
    if (!problem_.draws_ties) return column;
    return request_.path ? draw_key(*request_.path, column) : 0;
  }

  const Problem& problem_;
  const Node& node_;
  const Request& request_;
  double floor_ = LOWEST;
};

}  // namespace jaxtree
