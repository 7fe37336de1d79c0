#include "server/physics/rigid/solver/group_solver.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/rigid/solver/group_solver.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "server/physics/rigid/solver/bodies-inl.h"
#include "server/physics/rigid/solver/contacts-inl.h"
#include "server/physics/rigid/solver/joints-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::HWY_NAMESPACE {
namespace {

using rigid::Batch;

struct JointPasses {
  using Pass = void (*)(const SubstepContext&, const Batch&);

  size_t bytes;
  Pass prepare, solve, relax, store;
};

template <typename Rows, void (Rows::*kPass)(const SubstepContext&, const Batch&)>
void RunPass(const SubstepContext& step, const Batch& batch) {
  (reinterpret_cast<Rows*>(&step.work.rows[batch.rows])->*kPass)(step, batch);
}

template <size_t kKind, typename Rows = JointRows<static_cast<rigid::JointKind>(kKind)>>
constexpr JointPasses kPassesOf = {sizeof(Rows), RunPass<Rows, &Rows::Prepare>, RunPass<Rows, &Rows::Solve>,
                                   RunPass<Rows, &Rows::Relax>, RunPass<Rows, &Rows::Store>};

constexpr std::array<JointPasses, rigid::kJointKinds> kJointPasses = {
    kPassesOf<0>, kPassesOf<1>, kPassesOf<2>, kPassesOf<3>, kPassesOf<4>, kPassesOf<5>, kPassesOf<6>};

class GroupSolver {
 public:
  GroupSolver(const SubstepContext& step, rigid::Loops loops)
      : step_(step), work_(step.work), loops_(loops) {}

  void Run(const rigid::Group& group) {
    const int substeps = group.substeps;
    const auto for_mechanisms = [&](const auto& stage) {
      loops_.ForRanges(group.mechanisms.size(), 1, [&](size_t begin, size_t end) {
        for (size_t i = begin; i < end; ++i) stage(work_.mechanisms[i]);
      });
    };
    size_t bytes = 0;
    for (Batch& batch : work_.contacts.batches) bytes = (batch.rows = bytes) + ContactBytes(batch.kind);
    for (Batch& batch : work_.joints.batches) bytes = (batch.rows = bytes) + kJointPasses[batch.kind].bytes;
    work_.Reserve(bytes);

    ForBodies([&](size_t begin, size_t end) { FindInertias(work_, begin, end); });
    ForJoints(&JointPasses::prepare);
    ByColor(work_.contacts, [&](const Batch& batch) {
      PrepareContacts(step_, batch, step_.h * static_cast<float>(substeps));
    });
    for_mechanisms([&](auto& mechanism) { mechanism.Start(); });
    for (int substep = 0; substep < substeps; ++substep) {
      if (SolveImpacts(step_.model, work_, step_.h)) {
        InAnyOrder(work_.contacts, MeasureContacts);
        for_mechanisms([](auto& mechanism) { mechanism.TakeImpacts(); });
      }
      ForBodies([&](size_t begin, size_t end) { Kick(work_, begin, end); });
      for_mechanisms([](auto& mechanism) { mechanism.GuessFirstKick(); });
      ForJoints(&JointPasses::solve);
      ByColor(work_.contacts, [&](const Batch& batch) { SolveContacts<false>(step_, batch); });
      for_mechanisms([](auto& mechanism) { mechanism.Move(); });
      ForBodies([&](size_t begin, size_t end) { Drift(step_, begin, end); });
      step_.time += step_.h;
      for_mechanisms([](auto& mechanism) { mechanism.GuessSecondKick(); });
      ForJoints(&JointPasses::relax);
      ByColor(work_.contacts, [&](const Batch& batch) { SolveContacts<true>(step_, batch); });
      for_mechanisms([&](auto& mechanism) { mechanism.FinishSubstep(substep + 1 == substeps); });
    }
    InAnyOrder(work_.contacts, StoreContacts);
    ForJoints(&JointPasses::store);
  }

 private:
  static constexpr size_t kBatchGrain = 32 / kLanes, kBodyGrain = 64;

  void ForBodies(absl::FunctionRef<void(size_t, size_t)> body) {
    loops_.ForRanges(work_.velocity.size(), kBodyGrain, body);
  }

  void InAnyOrder(const rigid::Schedule& schedule, JointPasses::Pass pass) {
    loops_.ForRanges(schedule.batches.size(), kBatchGrain, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) pass(step_, schedule.batches[i]);
    });
  }

  template <typename Pass>
  void ByColor(const rigid::Schedule& schedule, const Pass& pass) {
    size_t first = 0;
    for (size_t color = 0; loops_.executor != nullptr && color < schedule.color_ends.size();
         first = schedule.color_ends[color++]) {
      loops_.ForRanges(schedule.color_ends[color] - first, kBatchGrain, [&](size_t begin, size_t end) {
        for (size_t i = first + begin; i < first + end; ++i) pass(schedule.batches[i]);
      });
    }
    for (size_t i = first; i < schedule.batches.size(); ++i) {
      if (loops_.executor != nullptr && i % 256 == 0) loops_.executor->Yield();
      pass(schedule.batches[i]);
    }
  }

  void ForJoints(JointPasses::Pass JointPasses::*pass) {
    ByColor(work_.joints, [&](const Batch& batch) { (kJointPasses[batch.kind].*pass)(step_, batch); });
  }

  SubstepContext step_;
  Workspace& work_;
  const rigid::Loops loops_;
};

}  // namespace

void SolveRigidGroup(rigid::Model& model, const rigid::Group& group, std::vector<uint32_t>& slots, double dt,
                     Workspace& work, Executor* executor) {
  const double h = dt / group.substeps;
  const FlushDenormals flush;
  const rigid::Loops loops{executor};
  work.Arrange(model, group, slots, kLanes, h, loops);
  GroupSolver({model, work, static_cast<float>(h)}, loops).Run(group);
  work.Finish(model, group, dt, loops);
}

}  // namespace orrery::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery {

HWY_EXPORT(SolveRigidGroup);

void rigid::SolveGroup(Model& model, const Group& group, std::vector<uint32_t>& slots, double dt,
                       Workspace& work, Executor* executor) {
  HWY_DYNAMIC_DISPATCH(SolveRigidGroup)(model, group, slots, dt, work, executor);
}

}  // namespace orrery
#endif
