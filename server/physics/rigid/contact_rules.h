// A scene's exceptions to which pieces collide, and to their friction.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "server/physics/base/memory_meter.h"

namespace orrery::rigid {

// A surface is a part of a body's compound, a whole body that has none, or the ground. Surfaces that the same
// rules name form a class, and a table has the last word on each two classes.
class ContactRules {
 public:
  struct Rule {
    std::vector<uint32_t> a, b;  // Surfaces.
    std::optional<bool> collide;
    std::optional<double> friction;
  };

  static constexpr uint32_t kGround = 0;
  static constexpr size_t kMostClasses = 2048;

  // The body with id i has the surfaces from first_surfaces[i] up to the next entry, and the first entry
  // is 1. Returns nothing if the rules tell too many classes apart. It may throw NoRoom.
  static std::optional<ContactRules> Make(std::vector<uint32_t> first_surfaces, std::span<const Rule> rules);

  // That of a wall, or of a body that came later, is 0. No rule names it.
  uint32_t ClassOf(uint32_t body_id, uint32_t part) const {
    return size_t{body_id} + 1 < first_surfaces_.size() ? classes_[first_surfaces_[body_id] + part] : 0;
  }
  uint32_t ground_class() const { return classes_[kGround]; }

  // What the rules say of two classes. A negative number means nothing.
  int Collide(uint32_t a, uint32_t b) const { return collides_[a * count_ + b]; }
  double Friction(uint32_t a, uint32_t b) const { return frictions_[friction_rules_[a * count_ + b]]; }

 private:
  bool FindClasses(std::span<const Rule> rules);
  bool FillTables(std::span<const Rule> rules);

  std::vector<uint32_t> first_surfaces_;
  MeteredVector<uint32_t> classes_;  // For each surface.
  size_t count_ = 1;
  MeteredVector<int8_t> collides_;
  MeteredVector<uint16_t> friction_rules_;  // Places in `frictions_`.
  std::vector<double> frictions_ = {-1};
};

// How the friction of a contact follows from those of its two bodies.
struct FrictionLaw {
  // A rule's friction changes in proportion as the bodies' geometric mean does.
  double For(double a, double b) const {
    if (rule < 0) return std::sqrt(a * b);
    return first_a * first_b > 0 ? rule * std::sqrt(a * b / (first_a * first_b)) : rule;
  }

  double rule = -1;                 // It is negative if there is none.
  double first_a = 0, first_b = 0;  // The bodies' frictions at the start.
};

}  // namespace orrery::rigid
