// The order in which elements are solved: in batches of eight that share no point, and in tasks that share
// none.
#pragma once

#include "server/physics/soft/model.h"

namespace orrery::soft {

// Points are given by their offset in bytes.
template <size_t kPoints, size_t kNumbers>
struct alignas(32) Batch {
  uint32_t offsets[kPoints][kMaxLanes];
  float numbers[kNumbers][kMaxLanes];
};

using SpringBatch = Batch<2, 2>;        // length, stiffness
using KinkBatch = Batch<3, 1>;          // stiffness
using HingeBatch = Batch<4, 6>;         // weights, stiffness, rest
using TetrahedronBatch = Batch<4, 11>;  // slopes, shear, bulk
using HexahedronBatch = Batch<8, 12>;   // slopes, shear, bulk, inverse volume

struct Task {
  std::vector<SpringBatch> springs;
  std::vector<KinkBatch> kinks;
  std::vector<HingeBatch> hinges;
  std::vector<TetrahedronBatch> tetrahedra;
  std::vector<HexahedronBatch> hexahedra;
  uint32_t object = 0;
  bool is_curved = false;  // some hinge is bent at rest
  double damping = 0;      // s
};

struct Schedule {
  // Takes the elements out of the model's figures.
  Schedule(Model& model, Executor& executor);

  std::vector<Task> insides;             // of each patch
  std::vector<std::vector<Task>> seams;  // between patches, in phases
};

}  // namespace orrery::soft
