#include "server/http/connection.h"

#include <poll.h>

namespace orrery::http {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kReadSeconds = 5, kWriteSeconds = 120;

bool Await(int socket, int16_t events, int milliseconds) {
  pollfd wanted{socket, events, 0};
  return poll(&wanted, 1, milliseconds) > 0;
}

}  // namespace

Connection::Connection(int socket, SSL_CTX* tls)
    : socket_(socket), tls_(tls != nullptr ? SSL_new(tls) : nullptr) {
  const timeval reading{kReadSeconds, 0}, writing{kWriteSeconds, 0};
  const int yes = 1;
  setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &reading, sizeof(reading));
  setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &writing, sizeof(writing));
  setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &yes, sizeof(yes));
  const int idle = 60, interval = 5;
  setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &idle, sizeof(idle));
  setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &interval, sizeof(interval));
}

// Closing with bytes unread would reset the connection, and the caller might lose its answer.
Connection::~Connection() {
  if (tls_ != nullptr && SSL_is_init_finished(tls_) == 1 && Await(socket_, POLLOUT, 0)) SSL_shutdown(tls_);
  SSL_free(tls_);
  ERR_clear_error();
  shutdown(socket_, SHUT_WR);
  const auto end = Clock::now() + std::chrono::seconds(2);
  while (Clock::now() < end && Await(socket_, POLLIN, 200) &&
         recv(socket_, buffer_.data(), buffer_.size(), 0) > 0) {
  }
}

bool Connection::Handshake() {
  return tls_ == nullptr || (SSL_set_fd(tls_, socket_) == 1 && SSL_accept(tls_) == 1);
}

void Connection::Allow(uint64_t bytes, std::chrono::seconds time) {
  allowance_ = bytes;
  deadline_ = Clock::now() + time;
}

bool Connection::is_readable() const {
  return begin_ < end_ || (tls_ != nullptr && SSL_pending(tls_) > 0) ||
         Await(socket_, POLLIN, 1000 * kReadSeconds);
}

bool Connection::is_writable() const { return !Await(socket_, POLLRDHUP, 0); }

ssize_t Connection::read(char* out, size_t size) {
  if (allowance_ == 0) return 0;
  if (begin_ == end_) {
    if (Clock::now() > deadline_) return -1;
    const ssize_t count = tls_ != nullptr ? SSL_read(tls_, buffer_.data(), static_cast<int>(buffer_.size()))
                                          : recv(socket_, buffer_.data(), buffer_.size(), 0);
    if (count <= 0) return count;
    begin_ = 0;
    end_ = count;
  }
  const size_t count = std::min({size, end_ - begin_, allowance_});
  std::memcpy(out, &buffer_[begin_], count);
  begin_ += count;
  allowance_ -= count;
  return static_cast<ssize_t>(count);
}

ssize_t Connection::write(const char* bytes, size_t size) {
  for (size_t sent = 0; sent < size;) {
    const size_t part = std::min<size_t>(size - sent, 1 << 20);
    const ssize_t count = tls_ != nullptr ? SSL_write(tls_, bytes + sent, static_cast<int>(part))
                                          : send(socket_, bytes + sent, part, MSG_NOSIGNAL);
    if (count <= 0) return -1;
    sent += count;
  }
  return static_cast<ssize_t>(size);
}

}  // namespace orrery::http
