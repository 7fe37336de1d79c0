// Sparse blocks and the sort into bins, against maps and the standard sort.
#include "server/physics/particles/sparse_blocks.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "tests/support/draws.h"

namespace orrery::test {
namespace {

TEST(SparseBlocks, MortonKeysInterleaveAllSixteenBits) {
  Draws draws(1);
  for (int trial = 0; trial < 1000; ++trial) {
    Index3 at;
    for (int& coordinate : at) coordinate = static_cast<int>(draws.Below(65'536));
    uint64_t key = 0;
    for (int bit = 0; bit < 48; ++bit) key |= static_cast<uint64_t>(at[bit % 3] >> bit / 3 & 1) << bit;
    EXPECT_EQ(MortonKey(at), key);
    EXPECT_EQ(FromMortonKey(key), at);
  }
}

TEST(SparseBlocks, TheSortIntoBinsIsStable) {
  FixedCores cores(3);
  Executor executor(cores);
  for (const size_t count : {0, 1, 4096, 20'000}) {
    Draws draws(count);
    std::vector<uint64_t> keys(count);
    for (uint64_t& key : keys) key = draws.Below(count % 3 == 1 ? 1'000'000 : 50);
    std::vector<size_t> expected(count), order(count);
    std::iota(expected.begin(), expected.end(), 0);
    std::ranges::stable_sort(expected, {}, [&](size_t i) { return keys[i]; });

    const MeteredVector<Bin> bins = SortIntoBins(
        count,
        [&](size_t begin, std::span<uint64_t> out) { std::copy_n(&keys[begin], out.size(), out.begin()); },
        [&](size_t begin, std::span<const uint32_t> places) {
          for (const uint32_t place : places) order[place] = begin++;
        },
        executor);
    EXPECT_EQ(order, expected);
    size_t place = 0;
    for (const Bin& bin : bins) {
      ASSERT_EQ(bin.begin, place);
      for (; place < bin.end; ++place) ASSERT_EQ(keys[order[place]], bin.key);
    }
    EXPECT_EQ(place, count);
  }
}

TEST(SparseBlocks, NeighborsAndTheirMasksAgreeWithCoordinates) {
  FixedCores core(1);
  Executor executor(core);
  Draws draws(2);
  MeteredVector<uint64_t> keys;
  const auto coordinate = [&] { return 1 + static_cast<int>(draws.Below(4)); };
  for (int i = 0; i < 40; ++i) keys.push_back(MortonKey({coordinate(), coordinate(), coordinate()}));
  SparseBlocks blocks;
  blocks.Assign(keys, executor);
  std::vector<SparseBlocks::Mask> masks(blocks.size() + 1);
  for (uint32_t block = 0; block < blocks.size(); ++block) masks[block] = Mix(block + 1);

  for (uint32_t cell = 0; cell < 64 * blocks.size(); ++cell) {
    for (int way = 0; way < 6; ++way) {
      Index3 within = {static_cast<int>(cell % 4), static_cast<int>(cell / 4 % 4),
                       static_cast<int>(cell / 16 % 4)};
      within[way / 2] += way % 2 == 0 ? -1 : 1;
      Index3 at = blocks.CornerOf(cell / 64);
      for (int axis = 0; axis < 3; ++axis) at[axis] += within[axis];
      const uint32_t block = blocks.Find(MortonKey({at[0] / 4, at[1] / 4, at[2] / 4}));
      const uint32_t expected = 64 * block + at[0] % 4 + 4 * (at[1] % 4) + 16 * (at[2] % 4);
      ASSERT_EQ(blocks.Neighbor(cell, way / 2, way % 2), expected);
      ASSERT_EQ(blocks.CellAt(cell / 64, within[0], within[1], within[2]), expected);
      ASSERT_EQ(blocks.WithNeighborIn(masks, cell / 64, way / 2, way % 2) >> cell % 64 & 1U,
                masks[block] >> expected % 64 & 1U);
    }
  }
}

}  // namespace
}  // namespace orrery::test
