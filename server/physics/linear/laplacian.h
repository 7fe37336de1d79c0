// The operator mass * volume - Laplacian, on a grid and on each of its coarser copies.
//
// It is a network: each cell is tied to its six neighbours, and by its sink to the value 0. Most rows of
// cells have the same ties as many others, and share one record of them, so the operator takes almost no
// memory or bandwidth.
#pragma once

#include <vector>

#include "server/physics/base/memory_meter.h"
#include "server/physics/math/float4.h"
#include "server/physics/math/index3.h"
#include "server/physics/math/vec3.h"
#include "server/physics/parallel/executor.h"

namespace orrery::linear {

// A record has so many arrays along a row. The tie to the high side along x is the next cell's kLowX. A cell
// with no volume is not solved for.
enum Term { kLowX, kLowY, kHighY, kLowZ, kHighZ, kSink, kVolume, kDiagonal, kTerms };

constexpr Term TieOf(int axis, int side) {
  return static_cast<Term>(axis == 0 ? kLowX : 2 * axis - 1 + side);
}

// Cells of a row, in whole vectors, that all have the same terms, and the same tie on both sides along x.
struct EvenPart {
  int begin = 0, end = 0;
};

struct Level {
  const EvenPart& EvenPartOf(int j, int k) const {
    return even_parts[record_of[j + static_cast<size_t>(n[1]) * k]];
  }

  const float* Record(int j, int k) const {
    return &records[record_of[j + static_cast<size_t>(n[1]) * k] * kTerms * pitch];
  }

  Index3 n = {};
  Index3 shift = {};                        // 1 along the axes that the next level halves
  std::array<std::vector<float>, 3> width;  // of each cell, in the finest ones
  size_t pitch = 0;                         // from one of a record's arrays to the next
  std::vector<uint32_t> record_of;
  MeteredVector<float> records;
  std::vector<EvenPart> even_parts;  // the longest of each record
};

struct LaplacianDef {
  Index3 n = {};
  Vec3 tie;  // between two cells along each axis
  std::array<bool, 3> is_periodic = {};

  // For each axis and side, how many cells from the last centre the value is 0. With 0, nothing crosses that
  // end.
  std::array<std::array<float, 2>, 3> reach = {};
};

// The ties of one row of the finest level, to be changed.
struct RowTies {
  float& Tie(int axis, int side, int i) const { return (*this)[TieOf(axis, side)][axis == 0 ? i + side : i]; }
  float* operator[](Term term) const { return record + term * pitch; }

  float* record;
  size_t pitch;
};

// Whether a row differs from a plain one, and how.
struct RowEdits {
  absl::FunctionRef<bool(int j, int k)> applies;
  absl::FunctionRef<void(int j, int k, const RowTies& ties)> apply;
};

struct Laplacian {
  Laplacian() = default;
  Laplacian(const LaplacianDef& def, const RowEdits& edits, Executor& executor);

  size_t Bytes() const;

  std::array<bool, 3> is_periodic = {};
  std::vector<Level> levels;  // from the finest to a single cell
};

// The sizes of the levels. Only axes whose cells are about the shortest are halved, so cells become ever more
// like cubes.
std::vector<Index3> LevelSizes(Index3 n, Vec3 tie);

}  // namespace orrery::linear
