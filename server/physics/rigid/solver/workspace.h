// A group, laid out for the solver: its bodies in slots, and its contacts and joints in batches that share no
// body.
#pragma once

#include <deque>

#include "absl/container/flat_hash_map.h"
#include "server/physics/base/buffer.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/parallel/coloring.h"
#include "server/physics/parallel/flush_denormals.h"
#include "server/physics/rigid/direct/embedded.h"
#include "server/physics/rigid/islands.h"

namespace orrery::rigid {

// Two records for each slot. A loop that treats all numbers alike runs over them as one flat array.
struct SpatialVector {
  Float4 linear, angular;
};

struct Batch {
  uint32_t kind = 0;                      // of joint; or the most points of its contacts
  std::array<uint32_t, kMaxLanes> items;  // kNone where there is none
  std::array<uint32_t, kMaxLanes> a, b;   // bytes into an array of SpatialVector
  size_t rows = 0;                        // bytes into Workspace::rows
};

// The batches of a colour share no dynamic body, so they can be solved in any order. The last colour is the
// exception, and has a lane in each batch.
struct Schedule {
  MeteredVector<Batch> batches;
  std::vector<size_t> color_ends;
};

// A contact that may have an impact.
struct Candidate {
  uint32_t pair, a, b;
};

// A group's loops. With no executor, they run whole on the calling thread.
struct Loops {
  template <typename Work>
  void ForRanges(size_t count, size_t grain, const Work& work) const {
    if (executor == nullptr) return work(0, count);
    executor->ForRanges(count, grain, [&](size_t begin, size_t end) {
      const FlushDenormals flush;
      work(begin, end);
    });
  }

  Executor* executor;
};

struct Workspace {
  // `slots` has room for every body of the model. Only this group's are written.
  void Arrange(Model& model, const Group& group, std::vector<uint32_t>& slots, size_t lanes, double h,
               Loops loops);

  // Writes where the bodies have got to.
  void Finish(Model& model, const Group& group, double dt, Loops loops);

  // Room for the batches' own numbers.
  void Reserve(size_t bytes) {
    if (bytes <= capacity) return;
    rows_claim_.Resize(SizeClass(bytes));
    capacity = SizeClass(bytes);
    rows = Buffer<std::byte>(capacity);
  }

  // The dynamic bodies come first. After them is one that stands still, and then copies of the others that
  // are needed.
  uint32_t dynamic = 0;
  std::vector<SpatialVector> velocity;  // with the inverse mass after the linear part
  std::vector<SpatialVector> outside;   // what gravity and commands add to it in half a substep
  std::vector<SpatialVector> warm;      // what the constraints added in the last substep
  std::vector<SpatialVector> mark;      // the velocity before they were last solved
  std::vector<SpatialVector> shift;     // the integral of the velocity
  std::vector<SpatialVector> attitude;  // the rotation as x, y, z, w; and the principal inverse moments
  std::vector<SpatialVector> inertia;   // the inverse, in world axes: xx, yy, zz; and yz, zx, xy

  // A stick gives far more about its length than across it, so jacobian that stood still while it turned
  // would pump energy into it. Its spin, inertia and jacobian are therefore kept in axes that swing with its
  // length. The linear part is the rotation from the world to those; the angular part's x is 1 for a stick.
  std::vector<SpatialVector> swing;
  bool has_sticks = false;

  std::deque<EmbeddedMechanism> mechanisms;  // The first are those of the group.
  Schedule contacts, joints;
  MeteredVector<Candidate> candidates;
  Buffer<std::byte> rows;
  size_t capacity = 0;

 private:
  static constexpr uint32_t kColors = 63;

  struct Link {
    std::array<uint32_t, 2> slots() const { return {a, b}; }

    uint32_t item, a, b;
    uint8_t kind, color;
    bool may_impact;
  };

  void Resize(size_t slots);
  void SetSlot(size_t slot, const Body& body, const Vec3& gravity, double h, float least_stick);
  template <typename LinkOf>
  void MakeLinks(const Model& model, std::span<const uint32_t> items, const std::vector<uint32_t>& slots,
                 double h, Loops loops, const LinkOf& link_of);
  void Color(size_t lanes, bool mixes_kinds, Schedule& schedule);
  template <typename KeepColor>
  void FillBatches(size_t lanes, Loops loops, Schedule& schedule, const KeepColor& keep_color);

  MemoryClaim rows_claim_;
  absl::flat_hash_map<uint32_t, uint32_t> copies_;
  MeteredVector<Link> links_;
  GreedyColoring coloring_{kColors};
  MeteredVector<uint32_t> uncolored_;
  MeteredVector<uint32_t> seats_;  // the link in each lane of each batch
};

// Solves the impacts that fall within the next substep, each at its own time. True if there were any.
bool SolveImpacts(Model& model, Workspace& work, double h);

}  // namespace orrery::rigid
