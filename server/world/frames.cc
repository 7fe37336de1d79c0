// The methods of World that read its state into frames.
#include <bit>

#include "server/physics/base/check.h"
#include "server/world/frame_memory.h"
#include "server/world/solver_control.h"
#include "server/world/world.h"

namespace orrery {

namespace {

static_assert(std::endian::native == std::endian::little, "frames are little-endian");

CellPick CellsOf(const v1::ArrayLayout& array, const Selection& selection) {
  CellPick pick{.step = selection.stride};
  for (int axis = 0; axis < 3; ++axis)
    std::tie(pick.first[axis], pick.count[axis]) = selection.Along(axis, array.shape(axis));
  return pick;
}

}  // namespace

const v1::Frame& World::Summary(Executor& executor) {
  if (summary_) return *summary_;
  const YieldScope yielding(executor);
  v1::Frame frame;
  frame.set_step(step_);
  frame.set_time(time());
  frame.set_hash(Hash(executor));
  frame.set_layout_version(layout_->version());
  for (const auto& [control, group] : group_owners_) {
    const Solver* const solver = &control->solver();
    YieldPoint(10'000);
    const GroupInfo& info = solver->Groups()[group];
    const std::vector<double> values = solver->Diagnostics(group, executor);
    auto& diagnostics = *(*frame.mutable_groups())[info.name].mutable_diagnostics();
    ORRERY_DCHECK(values.size() <= info.diagnostics.size());
    for (size_t i = 0; i < values.size(); ++i) diagnostics[info.diagnostics[i].name] = values[i];
  }
  return summary_.emplace(std::move(frame));
}

void World::ReadWhole(const Selection::Pick& pick, std::span<std::byte> out, Executor& executor) const {
  const YieldScope yielding(executor);
  const auto& [control, group] = group_owners_[pick.group];
  const v1::ArrayLayout& layout = layout_->groups(pick.group).arrays(pick.array);
  if (layout.on_grid()) {
    control->solver().ReadCells(pick.array, CellsOf(layout, {}), out, executor);
  } else {
    control->solver().ReadArray(group, pick.array, 1, out, executor);
  }
}

v1::Frame World::Read(const Selection& selection, Executor& executor) {
  const YieldScope yielding(executor);
  v1::Frame frame = Summary(executor);
  for (const Selection::Pick& pick : selection.picks) {
    const v1::GroupLayout& group = layout_->groups(pick.group);
    const GroupOwner& owner = group_owners_[pick.group];
    v1::ArrayLayout layout = group.arrays(pick.array);
    layout.set_shape(0, static_cast<int64_t>(owner.control->solver().Rows(owner.group, pick.array)));
    v1::Array& array = (*(*frame.mutable_groups())[group.name()].mutable_arrays())[layout.name()];
    array.set_type(layout.type());
    const Selection own = selection.Of(group, layout);
    for (const int64_t extent : own.ShapeOf(layout)) array.add_shape(extent);
    const std::span<std::byte> out = Allocate(*array.mutable_data(), own.BytesOf(layout), executor);
    if (layout.on_grid()) {
      owner.control->solver().ReadCells(pick.array, CellsOf(layout, own), out, executor);
    } else {
      owner.control->solver().ReadArray(owner.group, pick.array, own.stride, out, executor);
    }
  }
  return frame;
}

}  // namespace orrery
