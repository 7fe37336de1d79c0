// Which pages may call the server from a browser.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace orrery::http {

// As a browser sends it, from what a person types: "https://example.org:8443".
absl::StatusOr<std::string> ParseOrigin(const std::string& text);

class Origins {
 public:
  // Any site can point a name of its own at this server, and so become its origin. If callers need no token,
  // `checks_names` refuses the names that it does not know.
  Origins(std::vector<std::string> allowed, bool checks_names);

  // From the headers of those names, which may be empty. PERMISSION_DENIED says what to do.
  absl::Status Check(const std::string& host, const std::string& origin) const;

  bool IsAllowed(const std::string& origin) const;

 private:
  bool IsOwnName(const std::string& host) const;

  std::vector<std::string> allowed_;
  bool checks_names_;
};

}  // namespace orrery::http
