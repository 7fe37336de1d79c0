#include "server/physics/rigid/contact_rules.h"

#include "absl/container/flat_hash_map.h"
#include "server/physics/parallel/yield.h"

namespace orrery::rigid {

std::optional<ContactRules> ContactRules::Make(std::vector<uint32_t> first_surfaces,
                                               std::span<const Rule> rules) {
  ContactRules all;
  all.first_surfaces_ = std::move(first_surfaces);
  if (!all.FindClasses(rules) || !all.FillTables(rules)) return std::nullopt;
  return all;
}

// Each side of a rule splits the classes that it names a part of. Those that end up empty are dropped.
bool ContactRules::FindClasses(std::span<const Rule> rules) {
  Resize(classes_, first_surfaces_.back());
  uint32_t next = 1;
  for (const Rule& rule : rules) {
    for (const std::vector<uint32_t>* const side : {&rule.a, &rule.b}) {
      absl::flat_hash_map<uint32_t, uint32_t> successors;
      const uint32_t first_new = next;
      for (const uint32_t surface : *side) {
        YieldPoint(30);
        if (classes_[surface] >= first_new) continue;
        const auto [entry, is_new] = successors.emplace(classes_[surface], next);
        next += is_new ? 1 : 0;
        classes_[surface] = entry->second;
      }
    }
  }
  absl::flat_hash_map<uint32_t, uint32_t> numbers = {{0, 0}};
  for (uint32_t& own : classes_) {
    YieldPoint(30);
    own = numbers.emplace(own, numbers.size()).first->second;
    if (numbers.size() > kMostClasses) return false;
  }
  count_ = numbers.size();
  return true;
}

bool ContactRules::FillTables(std::span<const Rule> rules) {
  constexpr size_t kMostWork = 50 * kMostClasses * kMostClasses;
  collides_.assign(count_ * count_, -1);
  friction_rules_.assign(count_ * count_, 0);
  const auto classes_of = [&](std::span<const uint32_t> surfaces) {
    std::vector<uint32_t> own;
    for (const uint32_t surface : surfaces) own.push_back(classes_[surface]);
    std::ranges::sort(own, Yielding());
    own.erase(std::unique(own.begin(), own.end()), own.end());
    return own;
  };
  size_t work = 0;
  for (const Rule& rule : rules) {
    const std::vector<uint32_t> first = classes_of(rule.a), second = classes_of(rule.b);
    work += first.size() * second.size();
    if (work > kMostWork) return false;
    if (rule.friction) frictions_.push_back(*rule.friction);
    for (const uint32_t a : first) {
      YieldPoint(10 * second.size());
      for (const uint32_t b : second) {
        for (const size_t entry : {a * count_ + b, b * count_ + a}) {
          if (rule.collide) collides_[entry] = *rule.collide ? 1 : 0;
          if (rule.friction) friction_rules_[entry] = static_cast<uint16_t>(frictions_.size() - 1);
        }
      }
    }
  }
  return true;
}

}  // namespace orrery::rigid
