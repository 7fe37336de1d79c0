#include "server/world/world.h"

#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/error_info.h"
#include "common/problems.h"
#include "common/text/nearest_name.h"
#include "common/text/quote.h"
#include "server/physics/base/check.h"
#include "server/physics/rigid/robot/robot_solver.h"
#include "server/world/bodies/rays.h"
#include "server/world/coupling/exchange.h"
#include "server/world/solver_control.h"

namespace orrery {

namespace {

absl::Status Refusal(const std::string& path, const std::string& message) {
  SceneCheck check;
  check.Error(path, message);
  return check.Refusal();
}

constexpr const char* kNoBodies = "the scene has no bodies; give it some, or \"rigid\": {} to add them later";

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

World::World(const ScenePlan& plan, Executor& executor, MemorySource memory,
             std::shared_ptr<const v1::Layout> layout)
    : dt_(plan.setting.dt),
      memory_source_(std::move(memory)),
      grown_bytes_(plan.solvers.size()),
      planned_metered_bytes_(plan.metered_bytes),
      meter_(std::make_shared<MemoryMeter>([this](int64_t used) { return AskForMemory(used); })) {
  ORRERY_DCHECK(plan.status.ok());
  const YieldScope yielding(executor);
  const MeterScope metering(meter_);
  for (int axis = 0; axis < 3 && plan.setting.domain; ++axis) {
    base_layout_.mutable_domain()->add_min(plan.setting.domain->min[axis]);
    base_layout_.mutable_domain()->add_max(plan.setting.domain->max[axis]);
  }
  if (plan.setting.ground) base_layout_.set_ground_height(plan.setting.ground->position);

  BoundarySolver* boundaries = nullptr;
  std::vector<Matter> matter;
  first_matter_ = plan.solvers.size();
  for (const SolverPlan& part : plan.solvers) {
    std::unique_ptr<Solver> made = part.make(executor);
    Solver& solver = *made;
    solver.LimitSubsteps(plan.max_substeps);
    SolverControl& control = *controls_.emplace_back(
        part.control ? part.control(std::move(made)) : std::make_unique<SolverControl>(std::move(made)));
    control.SetMemorySource([this, index = controls_.size() - 1](int64_t bytes) {
      grown_bytes_[index] = bytes;
      return meter_->Ask();
    });
    for (size_t group = 0; group < solver.Groups().size(); ++group)
      group_owners_.push_back({&control, group});

    if (auto* const own = dynamic_cast<BoundarySolver*>(&solver)) boundaries = own;
    if (part.kind && plan.is_coupled) {
      matter.push_back({*part.kind, &dynamic_cast<MatterSolver&>(solver)});
    } else {
      uncoupled_.push_back(&solver);
    }
    if (part.kind && part.kind != MatterKind::kPoints)
      first_matter_ = std::min(first_matter_, controls_.size() - 1);
  }
  OrderGroups(plan.group_order);
  if (plan.is_coupled) {
    exchange_ = std::make_unique<Exchange>(boundaries, matter, plan.setting.force_fields,
                                           plan.setting.gravity, plan.max_substeps, executor);
    std::erase(uncoupled_, boundaries);
  }
  if (controls_.size() == 1 && !exchange_)
    robots_ = dynamic_cast<rigid::RobotSolver*>(&controls_[0]->solver());
  if (plan.probes) {
    std::vector<const Solver*> solvers;
    for (const std::unique_ptr<SolverControl>& control : controls_) solvers.push_back(&control->solver());
    probes_ = std::make_unique<SolverControl>(probes::MakeProbes(plan.probes, std::move(solvers)));
    group_owners_.push_back({probes_.get(), 0});
  }
  layout_ = std::move(layout);
  if (!layout_) RenewLayout(1);
  ORRERY_DCHECK(static_cast<size_t>(layout_->groups_size()) == group_owners_.size());
}

World::~World() = default;

void World::OrderGroups(const std::vector<std::string>& names) {
  const auto place_of = [&](const GroupOwner& owner) {
    return std::ranges::find(names, owner.control->solver().Groups()[owner.group].name) - names.begin();
  };
  const auto first = std::ranges::find_if(
      group_owners_, [&](const GroupOwner& own) { return place_of(own) < std::ssize(names); });
  std::ranges::sort(first, first + std::ssize(names), {}, place_of);
}

// The first layout belongs to the model. A later one is the world's own, with all its meshes.
void World::SetLayout(std::shared_ptr<const v1::Layout> layout) {
  if (layout_) layout_bytes_ = static_cast<int64_t>(layout->ByteSizeLong());
  layout_ = std::move(layout);
  summary_.reset();
}

void World::RenewLayout(int64_t version) {
  auto layout = std::make_shared<v1::Layout>(base_layout_);
  layout->set_version(version);
  for (const auto& [control, group] : group_owners_) control->Describe(group, *layout->add_groups());
  SetLayout(std::move(layout));
}

void World::FollowLayout(int64_t version) {
  if (std::max(version, layout_->version()) == 1) return;
  auto layout = std::make_shared<v1::Layout>(*layout_);
  layout->set_version(std::max(version, layout_->version()) + 1);
  SetLayout(std::move(layout));
}

absl::Status World::AskForMemory(int64_t metered) const {
  const int64_t unplanned =
      std::max<int64_t>(metered + layout_bytes_ + held_.bytes() - planned_metered_bytes_, 0);
  const int64_t bytes = std::accumulate(grown_bytes_.begin(), grown_bytes_.end(), unplanned);
  return bytes > 0 && memory_source_ ? memory_source_(bytes) : absl::OkStatus();
}

absl::Status World::AdvanceSolvers(Executor& executor) {
  for (Solver* const solver : uncoupled_) {
    if (absl::Status status = solver->Advance(dt_, executor); !status.ok())
      return solver->WithGroupNames(status);
  }
  if (absl::Status status = exchange_ ? exchange_->Step(time(), dt_, executor) : absl::OkStatus();
      !status.ok())
    return status;
  for (const std::unique_ptr<SolverControl>& control : controls_) {
    if (absl::Status status = control->FinishStep(); !status.ok()) return status;
    if (control->solver().TakeRedrawing()) RenewLayout(layout_->version() + 1);
  }
  if (held_.size() > 0) RenewHeldCommands(executor);
  return absl::OkStatus();
}

bool World::steps_side_by_side() const { return robots_ != nullptr && robots_->is_in_lanes(); }

void World::StartStepsTogether(std::span<World* const> worlds, Executor& executor) {
  const YieldScope yielding(executor);
  absl::InlinedVector<rigid::RobotSolver*, rigid::RobotSolver::kMostTogether> solvers;
  for (const World* const world : worlds) {
    if (world->steps_side_by_side()) solvers.push_back(world->robots_);
  }
  rigid::RobotSolver::AdvanceTogether(solvers);
}

// One whose joint has gone is dropped.
void World::RenewHeldCommands(Executor& executor) {
  for (size_t i = held_.size(); i-- > 0;) {
    YieldPoint(2000);
    if (!Prepare("", held_[i]).ok()) held_.Drop(i);
    AbortCommands();
  }
  for (size_t i = 0; i < held_.size(); ++i) {
    YieldPoint(2000);
    Prepare("", held_[i]).IgnoreError();
  }
  CommitCommands(executor);
  held_.CountStep();
}

absl::Status World::Step(Executor& executor) {
  const YieldScope yielding(executor);
  const MeterScope metering(meter_);
  summary_.reset();
  executor.Yield();
  absl::Status status;
  try {
    status = CatchNoRoom("its contacts need ", [&] { return AdvanceSolvers(executor); });
  } catch (const BadForceField& error) {
    status = absl::AbortedError(error.what());
  }
  if (!status.ok()) return FailureInStep(step_ + 1, time(), status);
  ++step_;
  return status;
}

const World::GroupOwner* World::FindGroup(const std::string& name) const {
  const auto found = std::ranges::find(layout_->groups(), name, &v1::GroupLayout::name);
  return found == layout_->groups().end() ? nullptr : &group_owners_[found - layout_->groups().begin()];
}

absl::Status World::Prepare(const std::string& path, const v1::Command& command) {
  if (command.kind_case() == v1::Command::KIND_NOT_SET)
    return Refusal(path, "is empty, or of a kind that this server does not know");
  if (command.has_steps() && (command.steps() < 1 || command.steps() > kMaxSteps))
    return Refusal(path + ".steps", absl::StrCat("must be from 1 to ", kMaxSteps, ", not ", command.steps()));
  const std::string& name = GroupOf(command);
  if (const GroupOwner* const owner = FindGroup(name))
    return owner->control->Prepare(path, command, owner->group);

  if (!command.has_set() && !command.has_push()) return Refusal(path, kNoBodies);
  std::vector<std::string> names;
  for (const v1::GroupLayout& group : layout_->groups()) names.push_back(group.name());
  return Refusal(path + (command.has_set() ? ".set.group" : ".push.group"),
                 absl::StrCat("no group is called ", Quote(name), ".", DidYouMean(name, names)));
}

absl::Status World::Apply(const google::protobuf::RepeatedPtrField<v1::Command>& commands,
                          Executor& executor) {
  const YieldScope yielding(executor);
  const MeterScope metering(meter_);
  absl::Status status;
  static const std::string kFirstCommand = "commands[0]";
  size_t held = held_.size();
  for (int i = 0; i < commands.size() && status.ok(); ++i) {
    executor.Yield();
    status = i == 0 ? Prepare(kFirstCommand, commands[i]) : Prepare(Indexed("commands", i), commands[i]);
    if (status.ok() && HeldCommands::Lasts(commands[i]) && ++held > HeldCommands::kMost)
      status = Refusal(Indexed("commands", i) + ".steps",
                       absl::StrCat("at most ", HeldCommands::kMost, " commands may last at one time"));
  }
  for (size_t i = 0; i < controls_.size() && status.ok(); ++i) status = controls_[i]->CheckPrepared();
  if (!status.ok()) {
    AbortCommands();
    return status;
  }
  CommitCommands(executor);
  for (int i = 0; i < commands.size() && held > 0; ++i) {
    if (HeldCommands::Lasts(commands[i])) held_.Add(commands[i]);
    if (commands[i].has_remove_body()) held_.DropPushesOn(commands[i].remove_body().body());
  }
  return absl::OkStatus();
}

void World::AbortCommands() {
  for (const std::unique_ptr<SolverControl>& control : controls_) control->Abort();
}

void World::CommitCommands(Executor& executor) {
  summary_.reset();
  for (const std::unique_ptr<SolverControl>& control : controls_) {
    if (!control->Commit(executor)) continue;
    // The memory that the other solvers take for new bodies is in proportion to what those have claimed, and
    // the next step asks for it.
    const OverdraftScope overdraft;
    if (exchange_) exchange_->UpdateColliders(executor);
    RenewLayout(layout_->version() + 1);
  }
}

absl::Status World::CheckRays(const Rays& rays) const {
  if (rays.empty()) return absl::OkStatus();
  return FindGroup("bodies") != nullptr ? orrery::CheckRays(rays) : Refusal("rays", kNoBodies);
}

std::vector<v1::RayHit> World::CastRays(const Rays& rays, Executor& executor) const {
  if (rays.empty()) return {};
  const YieldScope yielding(executor);
  ORRERY_DCHECK(FindGroup("bodies") != nullptr);
  const SolverControl& bodies = *FindGroup("bodies")->control;
  std::vector<v1::RayHit> hits(rays.size());
  // The first ray may have to make what they all search.
  hits[0] = bodies.CastRay(rays[0]);
  executor.ForRanges(hits.size(), 32, [&](size_t begin, size_t end) {
    for (size_t i = std::max<size_t>(begin, 1); i < end; ++i)
      hits[i] = bodies.CastRay(rays[static_cast<int>(i)]);
  });
  return hits;
}

}  // namespace orrery
