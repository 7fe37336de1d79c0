// Suggestions for a misspelt name.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace orrery {

// The candidate that `word` most likely means, or nothing when none is close. Case, '_' and '-' do not count.
std::optional<std::string> NearestName(std::string_view word, const std::vector<std::string>& candidates);

// ` Did you mean "spacing"?`, with its leading space, or nothing when no candidate is close.
std::string DidYouMean(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace orrery
