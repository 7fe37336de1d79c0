// The server's certificate and key.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace orrery {

struct TlsFiles {
  // Checks that both are PEM and belong together, which gRPC would only log.
  static absl::StatusOr<TlsFiles> Read(const std::string& certificate_path, const std::string& key_path);

  std::string certificate_path, key_path;
  std::string certificates, key;
};

}  // namespace orrery
