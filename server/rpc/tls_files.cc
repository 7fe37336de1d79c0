#include "server/rpc/tls_files.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <memory>

#include "common/files.h"
#include "common/text/quote.h"

namespace orrery {

absl::StatusOr<TlsFiles> TlsFiles::Read(const std::string& certificate_path, const std::string& key_path) {
  constexpr size_t kLargest = 1 << 20;
  const absl::StatusOr<std::string> certificates = ReadFile(certificate_path, kLargest),
                                    key = ReadFile(key_path, kLargest);
  if (!certificates.ok() || !key.ok()) return certificates.ok() ? key.status() : certificates.status();

  const auto refuse = [](const std::string& path, const std::string& complaint) {
    const char* const reason = ERR_reason_error_string(ERR_get_error());
    return absl::InvalidArgumentError(Printable(path) + complaint +
                                      (reason != nullptr ? std::string(": ") + reason : ""));
  };
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_server_method()),
                                                                  SSL_CTX_free);
  // Or it would ask the terminal for a password.
  SSL_CTX_set_default_passwd_cb(
      context.get(), [](char* /*out*/, int /*size*/, int /*writes*/, void* /*data*/) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(context.get(), certificate_path.c_str()) != 1)
    return refuse(certificate_path, " is no usable PEM certificate");
  if (SSL_CTX_use_PrivateKey_file(context.get(), key_path.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context.get()) != 1)
    return refuse(key_path, " is not the certificate's key, in PEM with no password");
  return TlsFiles{certificate_path, key_path, *certificates, *key};
}

}  // namespace orrery
