#include "server/physics/articulation/elimination_order.h"

#include "server/physics/parallel/yield.h"

namespace orrery::articulation {

void EliminationOrder::Couple(uint32_t a, uint32_t b) {
  YieldPoint(30);
  const auto place = std::ranges::lower_bound(adjacent_[a], b);
  if (a == b || (place != adjacent_[a].end() && *place == b)) return;
  adjacent_[a].insert(place, b);
  adjacent_[b].insert(std::ranges::lower_bound(adjacent_[b], a), a);
}

bool EliminationOrder::Plan(std::span<const Link> links, std::span<const uint32_t> members,
                            std::span<const LinkPair> couplings, double most_work) {
  constexpr uint32_t kWaiting = UINT32_MAX;
  steps_.clear();
  neighbors_.clear();
  Resize(ranks_, links.size());
  if (couplings.empty()) {
    for (size_t i = members.size(); i-- > 0;) {
      ranks_[members[i]] = static_cast<uint32_t>(steps_.size());
      steps_.push_back({members[i], 0, 0});
    }
    return true;
  }

  Resize(adjacent_, links.size());
  Resize(children_, links.size());
  for (const uint32_t link : members) {
    YieldPoint(20);
    adjacent_[link].clear();
    ranks_[link] = kWaiting;
    children_[link] = 0;
    if (!links[link].is_root()) ++children_[link - links[link].parent_offset];
  }
  for (const auto& [a, b] : couplings) Couple(a, b);
  ready_.clear();
  const auto offer = [&](uint32_t link) {
    if (children_[link] > 0) return;
    ready_.emplace_back(-std::ssize(adjacent_[link]), link);
    std::ranges::push_heap(ready_);
  };
  for (const uint32_t link : members) offer(link);

  for (double work = 0; !ready_.empty();) {
    YieldPoint(100);
    std::ranges::pop_heap(ready_);
    const auto [key, link] = ready_.back();
    ready_.pop_back();
    if (ranks_[link] != kWaiting || key != -std::ssize(adjacent_[link])) continue;
    work += static_cast<double>(key * key) / 2;
    if (work > most_work) return false;
    const Step step = {link, static_cast<uint32_t>(neighbors_.size()),
                       static_cast<uint32_t>(adjacent_[link].size())};
    ranks_[link] = static_cast<uint32_t>(steps_.size());
    steps_.push_back(step);
    neighbors_.insert(neighbors_.end(), adjacent_[link].begin(), adjacent_[link].end());

    // Its neighbours and its parent become coupled to each other.
    const std::span<const uint32_t> others = std::span(neighbors_).subspan(step.first);
    const uint32_t parent = link - links[link].parent_offset;
    for (size_t i = 0; i < others.size(); ++i) {
      adjacent_[others[i]].erase(std::ranges::lower_bound(adjacent_[others[i]], link));
      if (parent != link) Couple(parent, others[i]);
      for (size_t j = 0; j < i; ++j) Couple(others[i], others[j]);
    }
    for (const uint32_t other : others) offer(other);
    if (parent == link) continue;
    --children_[parent];
    offer(parent);
  }
  return true;
}

}  // namespace orrery::articulation
