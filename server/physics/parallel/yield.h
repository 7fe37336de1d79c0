// Lets long work give up its core, or be abandoned, wherever it is: in serial code or in the middle of a
// chunk.
//
// Every loop whose length a client controls calls YieldPoint with a rough guess at what a turn of it costs. A
// guess that is ten times off does no harm, and a call costs about a nanosecond. Yielding never changes a
// result.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <utility>

namespace orrery {

class Executor;

// The handler that YieldPoint calls on this thread while the object lives. Handlers nest, and the innermost
// is called.
class Yielder {
 public:
  Yielder(const Yielder&) = delete;
  Yielder& operator=(const Yielder&) = delete;

  // It may block, or throw WorkAbandoned.
  virtual void Yield() = 0;

 protected:
  Yielder();
  ~Yielder();

 private:
  Yielder* const outer_;
};

// While it lives, this thread's yield points go to an executor. Without one they do nothing.
class YieldScope final : public Yielder {
 public:
  explicit YieldScope(Executor& executor) : executor_(executor) {}
  void Yield() override;

 private:
  Executor& executor_;
};

namespace yield_internal {

inline constexpr int64_t kInterval = 500'000;  // The guessed work between two yields, ns.
inline constexpr size_t kPieceBytes = size_t{256} << 10U;

inline constinit thread_local int64_t countdown = kInterval;

void YieldNow();
void RunOnOwnThread(std::function<void()> call);

}  // namespace yield_internal

// Counts work, and yields after about half a millisecond of it. It may block, or throw WorkAbandoned, so no
// lock may be held.
inline void YieldPoint(size_t nanoseconds) {
  yield_internal::countdown -= static_cast<int64_t>(nanoseconds);
  if (yield_internal::countdown < 0) [[unlikely]]
    yield_internal::YieldNow();
}

// A comparison that yields, for a long sort.
template <typename Compare = std::less<>>
auto Yielding(Compare compare = {}) {
  return [compare](const auto& a, const auto& b) {
    YieldPoint(10);
    return compare(a, b);
  };
}

// As vector.reserve, but it yields while the elements move.
template <typename Vector>
void Reserve(Vector& vector, size_t capacity) {
  if (capacity <= vector.capacity()) return;
  constexpr size_t kPiece = yield_internal::kPieceBytes / sizeof(vector[0]);
  Vector larger;
  larger.reserve(capacity);
  for (size_t first = 0; first < vector.size(); first += kPiece) {
    const size_t end = std::min(first + kPiece, vector.size());
    YieldPoint((end - first) * sizeof(vector[0]));
    std::move(vector.begin() + first, vector.begin() + end, std::back_inserter(larger));
  }
  vector.swap(larger);
}

// Lets `more` elements be appended with no long move.
template <typename Vector>
void MakeRoom(Vector& vector, size_t more = 1) {
  if (vector.size() + more > vector.capacity())
    Reserve(vector, std::max(vector.size() + more, 2 * vector.size()));
}

// As vector.resize, but it yields while fresh memory is touched.
template <typename Vector>
void Resize(Vector& vector, size_t size) {
  constexpr size_t kPiece = yield_internal::kPieceBytes / sizeof(vector[0]);
  if (size > vector.size()) MakeRoom(vector, size - vector.size());
  while (vector.size() + kPiece < size) {
    YieldPoint(yield_internal::kPieceBytes);
    vector.resize(vector.size() + kPiece);
  }
  vector.resize(size);
}

// As Resize, for a vector whose contents are no longer needed. It grows by an eighth at a time, and copies
// nothing.
template <typename Vector>
void ResizeScratch(Vector& vector, size_t size) {
  if (size > vector.capacity()) {
    vector = Vector();
    vector.reserve(size + size / 8);
  }
  Resize(vector, size);
}

// Copies a vector, and yields while it does.
template <typename Vector>
Vector CopyOf(const Vector& vector) {
  Vector copy;
  copy.reserve(vector.size());
  for (const auto& element : vector) {
    YieldPoint(sizeof(element));
    copy.push_back(element);
  }
  return copy;
}

// Makes a library call that has no yield points, and is estimated to take `nanoseconds`. A long one runs on a
// thread of its own, while this thread waits as its proxy: it holds the core, yields, and can be abandoned.
// An abandoned call still runs to its end, so it must own, or share, all that it uses.
//
// A long call starts only while no more of them run than there are threads that hold a core for one. So
// together they take at most one core more than they are given.
template <typename Call>
void RunUninterruptible(double nanoseconds, Call call) {
  constexpr double kLong = 1e7;
  if (nanoseconds > kLong) return yield_internal::RunOnOwnThread(std::move(call));
  YieldPoint(static_cast<size_t>(nanoseconds));
  call();
}

}  // namespace orrery
