#include "server/world/world.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/problems.h"
#include "common/text/nearest_name.h"
#include "common/text/quote.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/parallel/yield.h"
#include "server/world/bodies/control.h"
#include "server/world/coupling/exchange.h"
#include "server/world/frame_memory.h"

namespace orrery {
namespace {

static_assert(std::endian::native == std::endian::little, "frames are little-endian");

constexpr const char* kNoBodies = "the scene has no bodies; give it some, or \"rigid\": {} to add them later";

v1::ElementType ToProto(ElementType type) {
  if (type == ElementType::kFloat32) return v1::ELEMENT_TYPE_FLOAT32;
  return type == ElementType::kFloat64 ? v1::ELEMENT_TYPE_FLOAT64 : v1::ELEMENT_TYPE_UINT32;
}

void Describe(const GroupInfo& info, v1::GroupLayout& group) {
  group.set_name(info.name);
  for (const ArrayInfo& array : info.arrays) {
    v1::ArrayLayout& out = *group.add_arrays();
    out.set_name(array.name);
    out.set_type(ToProto(array.type));
    out.mutable_shape()->Add(array.shape.begin(), array.shape.end());
    out.set_unit(array.unit);
    out.set_rows_vary(array.rows_vary);
    out.set_most_rows(array.most_rows);
    out.set_on_grid(array.on_grid);
    out.set_sent_by_default(array.sent_by_default);
  }
  for (const DiagnosticInfo& diagnostic : info.diagnostics) {
    v1::DiagnosticLayout& out = *group.add_diagnostics();
    out.set_name(diagnostic.name);
    out.set_unit(diagnostic.unit);
  }
  if (!info.grid_array.empty()) {
    group.mutable_grid()->set_array(info.grid_array);
    group.mutable_grid()->mutable_cells()->Add(info.arrays[0].shape.begin(),
                                               info.arrays[0].shape.begin() + 3);
  }
  if (!info.point_radius) return;
  if (!info.lines.empty() || !info.triangles.empty()) {
    group.mutable_mesh()->mutable_lines()->Add(info.lines.begin(), info.lines.end());
    group.mutable_mesh()->mutable_triangles()->Add(info.triangles.begin(), info.triangles.end());
    return group.mutable_mesh()->set_radius(*info.point_radius);
  }
  group.mutable_points()->set_radius(*info.point_radius);
  group.mutable_points()->set_links(info.links);
}

// An error starts with the name of its field.
absl::Status AppendNumbers(const char* field, const google::protobuf::RepeatedField<double>& numbers,
                           std::vector<double>& values) {
  if (!std::all_of(numbers.begin(), numbers.end(), [](double value) { return std::abs(value) <= 1e300; }))
    return absl::InvalidArgumentError(absl::StrCat(field, ": must be finite numbers"));
  values.insert(values.end(), numbers.begin(), numbers.end());
  return absl::OkStatus();
}

absl::Status ReadCommand(const v1::Command& command, Assignment& assignment) {
  if (command.has_set()) {
    assignment.name = command.set().name();
    if (command.set().has_copy()) assignment.row = command.set().copy();
    return AppendNumbers("values", command.set().values(), assignment.values);
  }
  const v1::Push& push = command.push();
  assignment.is_push = true;
  assignment.row = push.point();
  for (const auto& [field, vector] : {std::pair{"force", &push.force()}, {"impulse", &push.impulse()}}) {
    if (!vector->empty() && vector->size() != 3)
      return absl::InvalidArgumentError(absl::StrCat(field, ": must have 3 numbers, not ", vector->size()));
    if (vector->empty()) assignment.values.insert(assignment.values.end(), 3, 0);
    if (absl::Status status = AppendNumbers(field, *vector, assignment.values); !status.ok()) return status;
  }
  return absl::OkStatus();
}

CellPick CellsOf(const v1::ArrayLayout& array, const Selection& selection) {
  CellPick pick{.step = selection.stride};
  for (int axis = 0; axis < 3; ++axis)
    std::tie(pick.first[axis], pick.count[axis]) = selection.Along(axis, array.shape(axis));
  return pick;
}

}  // namespace

absl::Status FailureInStep(int64_t step, double start_time, const absl::Status& cause) {
  v1::ErrorInfo info;
  info.set_reason(v1::ERROR_REASON_SIMULATION_FAILED);
  info.set_step(step);
  if (IsTooManySubsteps(cause)) info.set_limit(v1::LIMIT_SUBSTEPS);
  for (const std::string& group : GroupsOf(cause)) info.add_groups(group);
  return WithInfo(
      Prefixed(absl::StrFormat("the simulation failed in step %d, after t = %.9g s: ", step, start_time),
               cause),
      info);
}

absl::StatusOr<std::unique_ptr<World>> World::Create(const ScenePlan& plan, MemorySource memory,
                                                     Executor& executor) {
  try {
    return std::make_unique<World>(plan, executor, std::move(memory));
  } catch (const NoRoom& error) {
    return Prefixed("the contacts that the scene starts with need ", error.refusal());
  }
}

World::World(const ScenePlan& plan, Executor& executor, MemorySource memory)
    : dt_(plan.setting.dt),
      memory_source_(std::move(memory)),
      planned_metered_bytes_(plan.metered_bytes),
      meter_(std::make_shared<MemoryMeter>([this](int64_t used) { return AskForMemory(used); })) {
  const YieldScope yielding(executor);
  const MeterScope metering(meter_);
  for (int axis = 0; axis < 3 && plan.setting.domain; ++axis) {
    outline_.mutable_domain()->add_min(plan.setting.domain->min[axis]);
    outline_.mutable_domain()->add_max(plan.setting.domain->max[axis]);
  }
  if (plan.setting.ground) outline_.set_ground_height(plan.setting.ground->position);
  rigid::RigidSolver* rigid = nullptr;
  std::vector<MatterSolver*> coupled;
  for (const SolverPlan& part : plan.solvers) {
    Solver& solver = *solvers_.emplace_back(part.make(executor));
    solver.SetMemorySource([this, index = grown_bytes_.size()](int64_t bytes) {
      grown_bytes_[index] = bytes;
      return meter_->Ask();
    });
    grown_bytes_.push_back(0);
    solver.LimitSubsteps(plan.max_substeps);
    liquids_.insert(liquids_.end(), part.liquids.begin(), part.liquids.end());
    for (size_t group = 0; group < solver.Groups().size(); ++group) sources_.push_back({&solver, group});
    if (part.catalog) {
      rigid = &dynamic_cast<rigid::RigidSolver&>(solver);
      bodies_ = std::make_unique<BodyControl>(*rigid, part.catalog->Copy());
    } else if (auto* const matter = dynamic_cast<MatterSolver*>(&solver)) {
      coupled.push_back(matter);
    } else {
      loners_.push_back(&solver);
    }
  }
  if (!coupled.empty()) {
    exchange_ = std::make_unique<Exchange>(rigid, coupled, plan.max_substeps, executor);
    exchanged_bodies_ = rigid;
  } else if (rigid != nullptr) {
    loners_.push_back(rigid);
  }
  RenewLayout(1);
}

World::~World() = default;

void World::RenewLayout(int64_t version) {
  auto layout = std::make_shared<v1::Layout>(outline_);
  layout->set_version(version);
  for (const auto& [solver, group] : sources_) {
    v1::GroupLayout& out = *layout->add_groups();
    Describe(solver->Groups()[group], out);
    if (std::ranges::count(liquids_, out.name()) > 0) out.mutable_points()->set_liquid(true);
    if (out.name() == "bodies") bodies_->Describe(*out.mutable_shapes());
  }
  layout_ = std::move(layout);
}

void World::FollowLayout(int64_t version) {
  if (std::max(version, layout_->version()) == 1) return;
  auto layout = std::make_shared<v1::Layout>(*layout_);
  layout->set_version(std::max(version, layout_->version()) + 1);
  layout_ = std::move(layout);
  summary_.reset();
}

absl::Status World::AskForMemory(int64_t metered) const {
  int64_t bytes = std::max<int64_t>(metered - planned_metered_bytes_, 0);
  if (bodies_) bytes += static_cast<int64_t>(bodies_->ExtraBytes());
  bytes = std::accumulate(grown_bytes_.begin(), grown_bytes_.end(), bytes);
  return bytes > 0 && memory_source_ ? memory_source_(bytes) : absl::OkStatus();
}

absl::Status World::ClaimForBodies() const {
  absl::Status status = bodies_ ? meter_->Ask() : absl::OkStatus();
  if (status.ok()) return status;
  return InGroups(Prefixed(rigid::kLackOfMemory, status), std::array{std::string("bodies")});
}

absl::Status World::AdvanceSolvers(Executor& executor) {
  absl::Status status;
  for (size_t i = 0; i < loners_.size() && status.ok(); ++i) {
    status = loners_[i]->Advance(dt_, executor);
    if (!status.ok()) status = loners_[i]->Blamed(status);
  }
  if (exchange_ && status.ok()) status = exchange_->Step(dt_, executor);
  return status.ok() ? ClaimForBodies() : status;
}

absl::Status World::Step(Executor& executor) {
  const YieldScope yielding(executor);
  const MeterScope metering(meter_);
  summary_.reset();
  executor.Yield();
  absl::Status status = CatchNoRoom("its contacts need ", [&] { return AdvanceSolvers(executor); });
  if (!status.ok()) return FailureInStep(step_ + 1, time(), status);
  ++step_;
  return status;
}

absl::StatusOr<std::pair<Solver*, Assignment>> World::Resolve(const v1::Command& command) const {
  const std::string& name = command.has_set() ? command.set().group() : command.push().group();
  std::vector<std::string> names;
  for (const v1::GroupLayout& group : layout_->groups()) names.push_back(group.name());
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    return absl::InvalidArgumentError(
        absl::StrCat("group: no group is called ", Quote(name), ".", DidYouMean(name, names)));
  }
  const Source& source = sources_[found - names.begin()];
  Assignment assignment{source.group};
  if (absl::Status status = ReadCommand(command, assignment); !status.ok()) return status;
  if (absl::Status status = source.solver->Check(assignment); !status.ok()) return status;
  return std::pair(source.solver, std::move(assignment));
}

// Checks them all. Those for bodies are kept in `bodies_`.
absl::Status World::Prepare(const google::protobuf::RepeatedPtrField<v1::Command>& commands,
                            std::vector<std::pair<Solver*, Assignment>>& assignments, Executor& executor) {
  SceneCheck check;
  for (int i = 0; i < commands.size(); ++i) {
    executor.Yield();
    const v1::Command& command = commands[i];
    const std::string path = Indexed("commands", i);
    if (command.kind_case() == v1::Command::KIND_NOT_SET) {
      check.Error(path, "is empty, or of a kind that this server does not know");
    } else if (BodyControl::Takes(command)) {
      bodies_ ? bodies_->Prepare(path, command, check) : check.Error(path, kNoBodies);
    } else if (auto assignment = Resolve(command); assignment.ok()) {
      MakeRoom(assignments);
      assignments.push_back(*std::move(assignment));
    } else {
      return absl::InvalidArgumentError(
          absl::StrCat(path, command.has_set() ? ".set." : ".push.", assignment.status().message()));
    }
    if (check.error_count() > 0)
      return StatusWithProblems(absl::StatusCode::kInvalidArgument, check.errors());
    if (!command.has_add_body()) continue;
    if (absl::Status status = ClaimForBodies(); !status.ok()) return status;
  }
  return absl::OkStatus();
}

absl::Status World::Apply(const google::protobuf::RepeatedPtrField<v1::Command>& commands,
                          Executor& executor) {
  const YieldScope yielding(executor);
  const MeterScope metering(meter_);
  std::vector<std::pair<Solver*, Assignment>> assignments;
  if (absl::Status status =
          CatchNoRoom(rigid::kLackOfMemory, [&] { return Prepare(commands, assignments, executor); });
      !status.ok()) {
    if (bodies_) bodies_->Abort();
    return status;
  }

  summary_.reset();
  const bool has_new_layout = bodies_ && bodies_->Commit(executor);
  // Nothing may be refused any more. What the other solvers take for new bodies is in proportion to what
  // those have claimed, and the next step asks for it.
  meter_->AllowOverdraft(true);
  const absl::Cleanup end_overdraft = [this] { meter_->AllowOverdraft(false); };
  if (has_new_layout) {
    if (exchange_) exchange_->Reintroduce(executor);
    RenewLayout(layout_->version() + 1);
  }
  for (const auto& [solver, assignment] : assignments) {
    YieldPoint(200);
    solver->Assign(assignment, executor);
  }
  for (const std::unique_ptr<Solver>& solver : solvers_) {
    YieldPoint(5 * assignments.size());
    if (std::ranges::count(assignments, solver.get(), &std::pair<Solver*, Assignment>::first) > 0)
      solver->FinishAssignments(executor);
  }
  return absl::OkStatus();
}

absl::Status World::CheckRays(const Rays& rays) const {
  SceneCheck check;
  if (!rays.empty()) bodies_ ? BodyControl::CheckRays(rays, check) : check.Error("rays", kNoBodies);
  return check.error_count() > 0 ? StatusWithProblems(absl::StatusCode::kInvalidArgument, check.errors())
                                 : absl::OkStatus();
}

std::vector<v1::RayHit> World::CastRays(const Rays& rays, Executor& executor) const {
  const YieldScope yielding(executor);
  std::vector<v1::RayHit> hits(rays.size());
  executor.ForRanges(hits.size(), 32, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) hits[i] = bodies_->CastRay(rays[static_cast<int>(i)]);
  });
  return hits;
}

const v1::Frame& World::Summary(Executor& executor) {
  if (summary_) return *summary_;
  const YieldScope yielding(executor);
  v1::Frame frame;
  frame.set_step(step_);
  frame.set_time(time());
  frame.set_hash(Hash(executor));
  frame.set_layout_version(layout_->version());
  for (const auto& [solver, group] : sources_) {
    YieldPoint(10'000);
    const GroupInfo& info = solver->Groups()[group];
    const std::vector<double> values = solver->Diagnostics(group, executor);
    auto& diagnostics = *(*frame.mutable_groups())[info.name].mutable_diagnostics();
    for (size_t i = 0; i < values.size(); ++i) diagnostics[info.diagnostics[i].name] = values[i];
  }
  return summary_.emplace(std::move(frame));
}

void World::ReadWhole(const Selection::Pick& pick, std::span<std::byte> out, Executor& executor) const {
  const YieldScope yielding(executor);
  const auto& [solver, group] = sources_[pick.group];
  const v1::ArrayLayout& layout = layout_->groups(pick.group).arrays(pick.array);
  layout.on_grid() ? solver->ReadCells(pick.array, CellsOf(layout, {}), out, executor)
                   : solver->ReadArray(group, pick.array, 1, out, executor);
}

v1::Frame World::Read(const Selection& selection, Executor& executor) {
  const YieldScope yielding(executor);
  v1::Frame frame = Summary(executor);
  for (const Selection::Pick& pick : selection.picks) {
    const v1::GroupLayout& group = layout_->groups(pick.group);
    const Source& source = sources_[pick.group];
    v1::ArrayLayout layout = group.arrays(pick.array);
    layout.set_shape(0, static_cast<int64_t>(source.solver->Rows(source.group, pick.array)));
    v1::Array& array = (*(*frame.mutable_groups())[group.name()].mutable_arrays())[layout.name()];
    array.set_type(layout.type());
    const Selection own = selection.Of(group, layout);
    for (const int64_t extent : own.ShapeOf(layout)) array.add_shape(extent);
    const std::span<std::byte> out = Allocate(*array.mutable_data(), own.BytesOf(layout), executor);
    if (layout.on_grid()) {
      source.solver->ReadCells(pick.array, CellsOf(layout, own), out, executor);
    } else {
      source.solver->ReadArray(source.group, pick.array, own.stride, out, executor);
    }
  }
  return frame;
}

}  // namespace orrery
