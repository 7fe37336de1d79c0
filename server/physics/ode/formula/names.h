// The names in the text of a formula, found without parsing it.
#pragma once

#include <string_view>

#include "server/physics/ode/formula/scope.h"

namespace orrery::ode {

// The bytes of the name at the start of `text`, or 0.
size_t NameLength(std::string_view text);

// Whether a formula could mention it: letters, digits and '_', and no digit first. Letters need not be Latin.
bool IsName(std::string_view text);

// The arrays that a formula uses, also through definitions, and the names in their subscripts.
struct Mentions {
  struct Subscript {
    std::string_view name;
    const StateArray* array;
    size_t axis;
  };

  // It reads up to the end of the text, or to a ) that closes nothing.
  Mentions(std::string_view text, const Scope& scope, bool skips_sums);

  std::vector<const StateArray*> arrays;
  std::vector<Subscript> subscripts;
};

}  // namespace orrery::ode
