#include "tests/server/http/web_client.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "common/problems.h"

namespace orrery::test {
namespace {

template <typename Writer>
std::string Pem(Writer write) {
  BIO* const memory = BIO_new(BIO_s_mem());
  write(memory);
  std::string text(BIO_ctrl_pending(memory), '\0');
  BIO_read(memory, text.data(), static_cast<int>(text.size()));
  BIO_free(memory);
  return text;
}

// Empty if the lines have no such field.
std::string Field(const std::string& lines, const std::string& name) {
  const size_t found = lines.find(name + ": ");
  if (found == std::string::npos) return "";
  const size_t from = found + name.size() + 2;
  return lines.substr(from, lines.find('\r', from) - from);
}

}  // namespace

TlsFiles SelfSignedCertificate() {
  EVP_PKEY* const key = EVP_EC_gen("P-256");
  X509* const certificate = X509_new();
  X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
  X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
  X509_set_pubkey(certificate, key);
  X509_sign(certificate, key, EVP_sha256());
  TlsFiles files;
  files.certificates = Pem([&](BIO* out) { PEM_write_bio_X509(out, certificate); });
  files.key =
      Pem([&](BIO* out) { PEM_write_bio_PrivateKey(out, key, nullptr, nullptr, 0, nullptr, nullptr); });
  X509_free(certificate);
  EVP_PKEY_free(key);
  return files;
}

std::string Framed(const std::string& message) {
  std::string frame(1, '\0');
  for (int shift = 24; shift >= 0; shift -= 8) frame += static_cast<char>(message.size() >> shift);
  return frame + message;
}

std::string CallHead(const std::string& method, const std::string& headers, size_t length) {
  return absl::StrCat("POST ", method, " HTTP/1.1\r\n", headers,
                      "Content-Type: application/grpc-web\r\nContent-Length: ", length, "\r\n\r\n");
}

CallResult Unframed(std::string_view body) {
  CallResult result;
  while (body.size() >= 5 && body[0] == 0) {
    size_t size = 0;
    for (const char byte : body.substr(1, 4)) size = size << 8U | static_cast<uint8_t>(byte);
    result.messages.emplace_back(body.substr(5, size));
    body.remove_prefix(5 + result.messages.back().size());
  }
  if (body.size() < 5) return result;
  const std::string trailers(body.substr(5));
  std::string bytes;
  absl::Base64Unescape(Field(trailers, "grpc-status-details-bin"), &bytes);
  v1::StatusDetails details;
  details.ParseFromString(bytes);
  details.set_code(std::stoi(Field(trailers, "grpc-status")));
  result.status = FromDetails(details);
  return result;
}

WebClient::WebClient(int port, bool uses_tls) : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
  std::signal(SIGPIPE, SIG_IGN);
  const timeval patience{60, 0};  // It only turns a hang into a failure.
  const int yes = 1;
  setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
  setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof(yes));
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  if (connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0)
    throw std::system_error(errno, std::generic_category(), "connect");
  if (!uses_tls) return;
  static SSL_CTX* const context = SSL_CTX_new(TLS_client_method());
  tls_ = SSL_new(context);
  SSL_set_fd(tls_, socket_);
  SSL_connect(tls_);
}

WebClient::~WebClient() {
  SSL_free(tls_);
  ERR_clear_error();
  close(socket_);
}

bool WebClient::Send(std::string_view bytes) {
  if (bytes.empty()) return true;
  const ssize_t sent = tls_ != nullptr ? SSL_write(tls_, bytes.data(), static_cast<int>(bytes.size()))
                                       : send(socket_, bytes.data(), bytes.size(), 0);
  return sent == std::ssize(bytes);
}

void WebClient::StopSending() const { shutdown(socket_, SHUT_WR); }

bool WebClient::Fill() {
  std::array<char, 16 << 10> bytes;
  errno = 0;
  const ssize_t count = tls_ != nullptr ? SSL_read(tls_, bytes.data(), static_cast<int>(bytes.size()))
                                        : recv(socket_, bytes.data(), bytes.size(), 0);
  if (count > 0) input_.append(bytes.data(), count);
  return count > 0;
}

std::string WebClient::Take(size_t count) {
  while (input_.size() < count && Fill()) {
  }
  std::string taken = input_.substr(0, count);
  input_.erase(0, count);
  return taken;
}

std::string WebClient::TakeThrough(std::string_view end) {
  while (input_.find(end) == std::string::npos) {
    if (!Fill()) return "";
  }
  return Take(input_.find(end) + end.size());
}

HttpResponse WebClient::ReadHead() {
  HttpResponse response;
  response.head = TakeThrough("\r\n\r\n");
  if (!response.head.empty()) response.status = std::stoi(response.head.substr(9, 3));
  return response;
}

std::string WebClient::ReadChunk() {
  const std::string line = TakeThrough("\r\n");
  if (line.empty()) return "";
  std::string chunk = Take(std::stoul(line, nullptr, 16));
  Take(2);
  return chunk;
}

HttpResponse WebClient::ReadResponse() {
  HttpResponse response = ReadHead();
  if (Field(response.head, "Transfer-Encoding") == "chunked") {
    for (std::string chunk = ReadChunk(); !chunk.empty(); chunk = ReadChunk()) response.body += chunk;
  } else if (response.status != 0) {
    const std::string length = Field(response.head, "Content-Length");
    response.body = Take(length.empty() ? SIZE_MAX : std::stoul(length));
  }
  return response;
}

bool WebClient::AwaitClose() {
  while (Fill()) input_.clear();
  return errno != EAGAIN;
}

HttpResponse WebClient::Get(const std::string& path) {
  Send("GET " + path + " HTTP/1.1\r\n\r\n");
  return ReadResponse();
}

CallResult WebClient::Call(const std::string& method, const std::string& headers, const std::string& body) {
  Send(CallHead(method, headers, body.size()) + body);
  return Unframed(ReadResponse().body);
}

}  // namespace orrery::test
