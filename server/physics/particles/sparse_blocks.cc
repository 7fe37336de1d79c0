#include "server/physics/particles/sparse_blocks.h"

#include <algorithm>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "server/physics/parallel/yield.h"

namespace orrery {

MeteredVector<Bin> SortIntoBins(size_t count, absl::FunctionRef<void(size_t, std::span<uint64_t>)> keys_of,
                                absl::FunctionRef<void(size_t, std::span<const uint32_t>)> move,
                                Executor& executor) {
  constexpr size_t kChunk = 4096;

  // The items of one key in one chunk. `size` becomes the place of the first of them.
  struct Part {
    uint64_t key;
    uint32_t size;
  };
  std::vector<MeteredVector<Part>> parts((count + kChunk - 1) / kChunk);
  MeteredVector<uint16_t> part_of;
  Resize(part_of, count);
  executor.ForRanges(count, kChunk, [&](size_t begin, size_t end) {
    std::array<uint64_t, kChunk> keys;
    keys_of(begin, std::span(keys).first(end - begin));
    MeteredVector<Part>& own = parts[begin / kChunk];
    absl::flat_hash_map<uint64_t, uint16_t> known;
    uint16_t part = 0;
    for (size_t i = 0; i < end - begin; ++i) {
      if (i == 0 || keys[i] != keys[i - 1]) {
        part = known.try_emplace(keys[i], static_cast<uint16_t>(own.size())).first->second;
        if (part == own.size()) own.push_back({keys[i], 0});
      }
      part_of[begin + i] = part;
      ++own[part].size;
    }
  });

  MeteredVector<std::tuple<uint64_t, uint32_t, uint32_t>> order;
  for (uint32_t chunk = 0; chunk < parts.size(); ++chunk) {
    YieldPoint(10 * parts[chunk].size());
    for (uint32_t part = 0; part < parts[chunk].size(); ++part)
      order.emplace_back(parts[chunk][part].key, chunk, part);
  }
  std::ranges::sort(order, Yielding());
  MeteredVector<Bin> bins;
  uint32_t place = 0;
  for (const auto& [key, chunk, part] : order) {
    YieldPoint(10);
    if (bins.empty() || bins.back().key != key) bins.push_back({key, place, place});
    place += std::exchange(parts[chunk][part].size, place);
    bins.back().end = place;
  }

  executor.ForRanges(count, kChunk, [&](size_t begin, size_t end) {
    std::array<uint32_t, kChunk> places;
    for (size_t i = begin; i < end; ++i) places[i - begin] = parts[begin / kChunk][part_of[i]].size++;
    move(begin, std::span(places).first(end - begin));
  });
  return bins;
}

// A binary search whose steps do not branch.
uint32_t SparseBlocks::Find(uint64_t key) const {
  uint32_t first = 0;
  for (uint32_t count = size(); count > 1; count -= count / 2)
    first += keys_[first + count / 2] <= key ? count / 2 : 0;
  return first < size() && keys_[first] == key ? first : size();
}

void SparseBlocks::Assign(MeteredVector<uint64_t> keys, Executor& executor) {
  std::ranges::sort(keys, Yielding());
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  if (keys == keys_ && !neighbors_.empty()) return;
  keys_.assign(keys.begin(), keys.end());
  ResizeScratch(neighbors_, size() + 1);
  neighbors_.back().fill(size());
  executor.ForRanges(size(), 64, [&](size_t begin, size_t end) {
    for (size_t block = begin; block < end; ++block) {
      const auto [x, y, z] = FromMortonKey(keys_[block]);
      ORRERY_DCHECK(x > 0 && y > 0 && z > 0);
      for (int way = 0; way < 27; ++way)
        neighbors_[block][way] = Find(MortonKey({x + way % 3 - 1, y + way / 3 % 3 - 1, z + way / 9 - 1}));
    }
  });
}

}  // namespace orrery
