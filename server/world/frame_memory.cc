#include "server/world/frame_memory.h"

#include <cstring>

#include "server/physics/base/buffer.h"

namespace orrery {

std::span<std::byte> Allocate(std::string& data, size_t bytes, Executor& executor) {
  constexpr size_t kChunk = size_t{128} << 10U;
  data.reserve(bytes);
  AskForHugePages(data.data(), bytes);
#ifdef __cpp_lib_string_resize_and_overwrite
  data.resize_and_overwrite(bytes, [bytes](char* /*start*/, size_t /*room*/) { return bytes; });
  executor.ForRanges(bytes, kChunk,
                     [&](size_t begin, size_t end) { std::memset(&data[begin], 0, end - begin); });
#else
  while (data.size() < bytes) {
    executor.Yield();
    data.resize(std::min(bytes, data.size() + kChunk));
  }
#endif
  return std::as_writable_bytes(std::span(data));
}

}  // namespace orrery
