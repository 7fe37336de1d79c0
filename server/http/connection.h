// One caller's socket, with or without TLS.
//
// The library's own would read headers without end, take the unread body of a refused request for the next
// request, and could not be cut off.
#pragma once

#include <httplib.h>

#include <chrono>
#include <cstdint>

namespace orrery::http {

class Connection final : public httplib::Stream {
 public:
  // `tls` may be null. It does not own the socket.
  Connection(int socket, SSL_CTX* tls);
  ~Connection() override;
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  bool Handshake();

  // Reads end after so many bytes, and fail after that time.
  void Allow(uint64_t bytes, std::chrono::seconds time);
  bool is_used_up() const { return allowance_ == 0; }

  // Waits for a few seconds.
  bool is_readable() const override;

  // False once the caller has gone. It does not wait.
  bool is_writable() const override;

  ssize_t read(char* out, size_t size) override;
  ssize_t write(const char* bytes, size_t size) override;
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return socket_; }

 private:
  const int socket_;
  SSL* const tls_;
  uint64_t allowance_ = 0;
  std::chrono::steady_clock::time_point deadline_;
  std::array<char, 16 << 10> buffer_{};
  size_t begin_ = 0, end_ = 0;
};

}  // namespace orrery::http
