// The sparse Poisson solver, against solutions that are chosen first.
#include "server/physics/linear/sparse_poisson.h"

#include <gtest/gtest.h>

#include <map>

#include "server/physics/particles/sparse_blocks.h"
#include "tests/support/draws.h"

namespace orrery::test {
namespace {

using linear::SparsePoisson;

struct Solution {
  int iterations;
  double error;
  std::vector<float> x;
};

// A bowl of cells with a free top, perhaps a wall with a hole, and a light ball in which the weights are
// `contrast`.
Solution SolveBowl(int size, float contrast, bool has_wall, int threads) {
  std::map<uint64_t, uint32_t> numbers;
  const double radius = size / 2.0;
  const auto offset_of = [&](const Index3& at) {
    return Vec3{at[0] + 0.5 - radius, at[1] + 0.5 - radius, at[2] + 0.5 - radius} / radius;
  };
  for (int cell = 0; cell < size * size * size; ++cell) {
    const Index3 at = {cell % size, cell / size % size, cell / (size * size)};
    if (Norm(offset_of(at)) < 1 && offset_of(at).z < 0.5)
      numbers[MortonKey({at[0] + 1, at[1] + 1, at[2] + 1})] = 0;
  }
  uint32_t count = 0;
  for (auto& [key, number] : numbers) number = count++;

  SparsePoisson poisson;
  poisson.Resize(count);
  std::vector<double> exact(count);
  Draws draws(size);
  for (const auto& [key, number] : numbers) {
    const Index3 at = FromMortonKey(key);
    SparsePoisson::Row row{};
    row.neighbor.fill(number);
    for (int way = 0; way < 6; ++way) {
      Index3 next = at;
      next[way / 2] += way % 2 == 0 ? -1 : 1;
      const Vec3 face = (offset_of(at) + offset_of(next)) / 2 - Vec3{1, 1, 1} / radius;
      const auto other = numbers.find(MortonKey(next));
      if (other == numbers.end()) {
        row.anchor += way == 5 && face.z > 0.4 ? 2 : 0;
        continue;
      }
      const bool is_wall = has_wall && way < 2 && std::max(at[0], next[0]) == size / 2 + 1 && face.z > -0.5;
      row.neighbor[way] = other->second;
      row.weight[way] = is_wall ? 0 : Norm(face - Vec3{0.4, 0, 0}) < 0.3 ? contrast : 1;
    }
    poisson.rows()[number] = row;
    poisson.keys()[number] = key;
    exact[number] = offset_of(at).z + std::sin(3 * offset_of(at).x) + draws.Uniform(0, 0.1) / size;
  }

  std::vector<float> b(count), x(count);
  for (uint32_t i = 0; i < count; ++i) {
    const SparsePoisson::Row& row = poisson.rows()[i];
    double sum = row.anchor * exact[i];
    for (int way = 0; way < 6; ++way) sum += row.weight[way] * (exact[i] - exact[row.neighbor[way]]);
    b[i] = static_cast<float>(sum);
  }
  FixedCores cores(threads);
  Executor executor(cores);
  poisson.Prepare(executor);
  const int iterations =
      poisson
          .Solve(
              b, x, {1e-6}, [](std::span<const float> /*in*/, std::span<float> /*out*/) {}, executor)
          .iterations;
  double error = 0;
  for (uint32_t i = 0; i < count; ++i) error = std::max(error, std::abs(x[i] - exact[i]));
  return {iterations, error, x};
}

TEST(SparsePoisson, FindsTheSolutionInIterationsThatHardlyGrowWithTheSize) {
  for (const float contrast : {1.0f, 100.0f}) {
    const Solution small = SolveBowl(16, contrast, false, 1), large = SolveBowl(64, contrast, false, 1);
    EXPECT_LT(std::max(small.error, large.error), 2e-3) << contrast;
    // Plain conjugate gradients take four times as many.
    EXPECT_LE(large.iterations, 1.5 * small.iterations) << contrast << " " << small.iterations;
  }
}

// Coarse cells join the wall's two sides, so the iterations grow as the root of the size.
TEST(SparsePoisson, FindsTheSolutionOnBothSidesOfAThinWall) {
  const Solution solution = SolveBowl(64, 1, true, 1);
  EXPECT_LT(solution.error, 2e-3);
  EXPECT_LE(solution.iterations, 40);
}

TEST(SparsePoisson, HasTheSameBitsOnAnyNumberOfThreads) {
  EXPECT_EQ(SolveBowl(40, 10, true, 1).x, SolveBowl(40, 10, true, 3).x);
}

}  // namespace
}  // namespace orrery::test
