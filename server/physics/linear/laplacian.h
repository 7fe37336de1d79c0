// The finite-volume operator (mass * volume - Laplacian) on a grid, and on each coarser level of multigrid.
//
// The stencil has seven points. With a coefficient c_f, or "tie", for the face to each neighbour f, cell i
// has
//
// (A x)_i = (mass * volume_i + sink_i) x_i + sum_f c_f (x_i - x_f).
//
// A face with c_f = 0 is a Neumann boundary. The sink couples a cell to the value 0, as a Dirichlet boundary
// inside the grid does. Coarse levels are made by aggregating cells: volumes and sinks add up, and face
// coefficients add up and are rescaled for the greater distance between centres.
//
// Most rows of cells have the same coefficients as many others, and share one record of them, so the operator
// takes almost no memory or bandwidth.
#pragma once

#include <vector>

#include "server/physics/base/memory_meter.h"
#include "server/physics/math/float4.h"
#include "server/physics/math/index3.h"
#include "server/physics/math/vec3.h"
#include "server/physics/parallel/executor.h"

namespace orrery::linear {

// The arrays of a record, each with one stencil coefficient for every cell of the row. The coefficient of the
// high face along x is the next cell's kLowX. A cell with no volume is not solved for.
enum Term { kLowX, kLowY, kHighY, kLowZ, kHighZ, kSink, kVolume, kDiagonal, kTerms };

constexpr Term FaceTerm(int axis, int side) {
  return static_cast<Term>(axis == 0 ? kLowX : 2 * axis - 1 + side);
}

// A range of a row, in whole SIMD vectors, whose cells all have the same stencil, symmetric along x.
struct UniformRange {
  int begin = 0, end = 0;
};

struct Level {
  const UniformRange& UniformRangeOf(int j, int k) const {
    return uniform_ranges[record_of[j + static_cast<size_t>(n[1]) * k]];
  }

  const float* Record(int j, int k) const {
    return &records[record_of[j + static_cast<size_t>(n[1]) * k] * kTerms * pitch];
  }

  Index3 n = {};
  Index3 shift = {};                        // It is 1 along the axes that the next level halves, and else 0.
  std::array<std::vector<float>, 3> width;  // The cell widths along each axis, in cells of the finest level.
  size_t pitch = 0;                         // The number of floats from one of a record's arrays to the next.
  std::vector<uint32_t> record_of;          // For each row, the index of its record.
  MeteredVector<float> records;
  std::vector<UniformRange> uniform_ranges;  // The longest uniform range of each record.
};

struct LaplacianDef {
  Index3 n = {};
  Vec3 tie;  // The stencil coefficient of an interior face along each axis.
  std::array<bool, 3> is_periodic = {};

  // For each axis and side, the distance in cells from the last centre to a Dirichlet boundary with the value
  // 0. A distance of 0 means a Neumann boundary, with no flux.
  std::array<std::array<float, 2>, 3> reach = {};
};

// A writable view of the stencil coefficients of one row.
struct RowTies {
  float& Tie(int axis, int side, int i) const {
    return (*this)[FaceTerm(axis, side)][axis == 0 ? i + side : i];
  }
  float* operator[](Term term) const { return record + term * pitch; }

  float* record;
  size_t pitch;
};

// Changes to the finest level, as for obstacles. `applies` says whether row (j, k) differs from the default
// stencil, and `apply` edits its coefficients.
struct RowEdits {
  absl::FunctionRef<bool(int j, int k)> applies;
  absl::FunctionRef<void(int j, int k, const RowTies& ties)> apply;
};

struct Laplacian {
  Laplacian() = default;
  Laplacian(const LaplacianDef& def, const RowEdits& edits, Executor& executor);

  size_t Bytes() const;

  std::array<bool, 3> is_periodic = {};
  std::vector<Level> levels;  // They run from the finest level to a single cell.
};

// Returns the size of each level. It uses semi-coarsening: only the axes with about the strongest coupling
// are halved, so cells become ever more like cubes.
std::vector<Index3> LevelSizes(Index3 n, Vec3 tie);

}  // namespace orrery::linear
