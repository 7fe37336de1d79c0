// A blocking client of HTTP and gRPC-Web on loopback, which can also send what no library would.
#pragma once

#include <openssl/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "server/rpc/tls_files.h"

namespace orrery::test {

TlsFiles SelfSignedCertificate();

// A message with its gRPC-Web prefix.
std::string Framed(const std::string& message);

// The head of a gRPC-Web call. Each of the `headers` ends with CRLF.
std::string CallHead(const std::string& method, const std::string& headers, size_t length);

struct HttpResponse {
  int status = 0;  // It stays 0 if the connection ended first.
  std::string head, body;
};

struct CallResult {
  std::vector<std::string> messages;
  absl::Status status = absl::DataLossError("the body has no trailers");
};

// From a binary body.
CallResult Unframed(std::string_view body);

class WebClient {
 public:
  WebClient(int port, bool uses_tls);
  ~WebClient();
  WebClient(const WebClient&) = delete;
  WebClient& operator=(const WebClient&) = delete;

  // False if the server has closed the connection.
  bool Send(std::string_view bytes);
  void StopSending() const;

  HttpResponse ReadHead();
  std::string ReadChunk();  // It is empty at the end.
  HttpResponse ReadResponse();

  // Discards the input until it ends. False if the server has not closed it after a minute.
  bool AwaitClose();

  HttpResponse Get(const std::string& path);
  CallResult Call(const std::string& method, const std::string& headers, const std::string& body);

 private:
  bool Fill();
  std::string Take(size_t count);
  std::string TakeThrough(std::string_view end);

  int socket_;
  SSL* tls_ = nullptr;
  std::string input_;
};

}  // namespace orrery::test
