#include "server/rpc/feed_reader.h"

#include <utility>

namespace orrery::rpc {

std::shared_ptr<FeedReader> FeedReader::Open(absl::FunctionRef<Service::Feed(Wake)> open) {
  auto reader = std::make_shared<FeedReader>();
  Service::Feed feed = open([weak = std::weak_ptr(reader)] {
    if (const auto woken = weak.lock()) woken->Deliver();
  });
  const MutexLock lock(reader->mutex_);
  reader->feed_ = std::move(feed);
  return reader;
}

void FeedReader::Next(Receiver receiver) {
  {
    const MutexLock lock(mutex_);
    if (feed_.ok() && *feed_ == nullptr) return;
    receiver_ = std::move(receiver);
  }
  Deliver();
}

void FeedReader::Deliver() {
  Delivery delivery;
  Receiver receiver;
  {
    const MutexLock lock(mutex_);
    if (!receiver_) return;
    delivery = feed_.ok() ? (*feed_)->Take() : Delivery{.end = feed_.status()};
    if (!delivery.frame && !delivery.end) return;
    receiver.swap(receiver_);
  }
  receiver(std::move(delivery));
}

void FeedReader::Close() {
  // These are destroyed after the lock is released.
  Service::Feed feed = nullptr;
  Receiver receiver;
  const MutexLock lock(mutex_);
  std::swap(feed, feed_);
  receiver.swap(receiver_);
}

}  // namespace orrery::rpc
