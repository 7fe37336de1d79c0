#include "client/cli/credentials.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/files.h"
#include "common/text/quote.h"
#include "common/text/token_file.h"

namespace orrery::cli {
namespace {

constexpr size_t kMaxCertificateFileBytes = 4 << 20;

absl::StatusOr<std::string> FirstToken(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadFile(path, kMaxTokenFileBytes);
  if (!text.ok()) return text.status();
  if (const std::vector<TokenLine> lines = TokenLines(*text); !lines.empty()) return lines[0].words[0];
  return absl::InvalidArgumentError("--token-file: " + Printable(path) + " holds no token");
}

}  // namespace

absl::StatusOr<Credentials> CredentialsOf(const Options& options) {
  const absl::StatusOr<std::string> token = options.token.empty() && !options.token_file.empty()
                                                ? FirstToken(options.token_file)
                                                : std::string(absl::StripAsciiWhitespace(options.token));
  if (!token.ok()) return token.status();
  if (!IsWellFormedToken(*token))
    return absl::InvalidArgumentError(absl::StrCat(
        "--token: must be plain ASCII with no spaces, and at most ", kMaxTokenBytes, " characters"));
  const absl::StatusOr<std::string> roots =
      options.tls_ca.empty() ? std::string() : ReadFile(options.tls_ca, kMaxCertificateFileBytes);
  if (!roots.ok()) return roots.status();
  if (!options.tls_ca.empty() && roots->find("-----BEGIN CERTIFICATE-----") == std::string::npos)
    return absl::InvalidArgumentError("--tls-ca: " + Printable(options.tls_ca) + " holds no PEM certificate");
  return Credentials{*token, options.tls || !options.tls_ca.empty(), *roots};
}

}  // namespace orrery::cli
