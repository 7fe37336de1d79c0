#include "client/cli/credentials.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "common/files.h"
#include "common/text/quote.h"

namespace orrery::cli {
namespace {

constexpr size_t kLargestFile = 4 << 20;

absl::StatusOr<std::string> FirstToken(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadFile(path, kLargestFile);
  if (!text.ok()) return text.status();
  for (const absl::string_view line : absl::StrSplit(absl::StripPrefix(*text, "\xef\xbb\xbf"), '\n')) {
    const std::vector<std::string> words = absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    if (!words.empty() && words[0][0] != '#') return words[0];
  }
  return absl::InvalidArgumentError("--token-file: " + Printable(path) + " holds no token");
}

}  // namespace

absl::StatusOr<Credentials> CredentialsOf(const Options& options) {
  const absl::StatusOr<std::string> token = options.token.empty() && !options.token_file.empty()
                                                ? FirstToken(options.token_file)
                                                : std::string(absl::StripAsciiWhitespace(options.token));
  if (!token.ok()) return token.status();
  if (token->size() > 4000 || !std::ranges::all_of(*token, absl::ascii_isgraph))
    return absl::InvalidArgumentError(
        "--token: must be plain ASCII with no spaces, and at most 4000 characters");
  const absl::StatusOr<std::string> roots =
      options.tls_ca.empty() ? std::string() : ReadFile(options.tls_ca, kLargestFile);
  if (!roots.ok()) return roots.status();
  if (!options.tls_ca.empty() && roots->find("-----BEGIN CERTIFICATE-----") == std::string::npos)
    return absl::InvalidArgumentError("--tls-ca: " + Printable(options.tls_ca) + " holds no PEM certificate");
  return Credentials{*token, options.tls || !options.tls_ca.empty(), *roots};
}

}  // namespace orrery::cli
