// The liquid takes each grain for a free mass. One that rests or hangs would so give way anew in every
// coupling step. Each therefore keeps a running mean of the liquid's force, which its own solver gets as a
// lasting force and can resist. The liquid sees the grain as it would be without that force, and only the
// rest of its impulse is a jolt. That is an incremental projection (Guermond, Minev and Shen 2006), and it
// keeps the momentum.
#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "server/physics/coupling/coupler.h"
#include "server/physics/coupling/particle_mixing.h"
#include "server/physics/solver/sanity.h"

namespace orrery {
namespace {

// The share of the force's change that each coupling step adds to the mean. With more, a grain on a spring
// could be pumped up.
constexpr double kForceGain = 0.35;

class GrainsInLiquid final : public Coupler {
 public:
  GrainsInLiquid(Party& liquid, Party& others)
      : liquid_(liquid), others_(others), flow_(dynamic_cast<PorousFlow*>(liquid.solver)) {}

  double LongestStep(const Moment& next, Executor& /*executor*/) override {
    const double spacings = flow_ != nullptr ? 3 : 0.5;
    const double near = std::min(liquid_.solver->ExchangeInterval(),
                                 spacings * liquid_.solver->Resolution() / others_.bounds.speed);
    return std::max(near, TimeApart(liquid_, others_, next.gravity));
  }

  void Prepare(Party& party, const Moment& now, Executor& executor) override {
    if (&party != &liquid_) return;
    grains_.clear();
    if (TimeApart(liquid_, others_, now.gravity) < now.h * (1 - 1e-9))
      others_.solver->ListGrains(liquid_.bounds.box.Grown(Reach(now)), ~unsigned{Grain::kVertex}, grains_,
                                 executor);
    const MemoryClaim claim(32 * forces_.size());
    absl::flat_hash_map<std::pair<uint32_t, uint32_t>, const Float3*> known;
    known.reserve(forces_.size());
    YieldPoint(20 * forces_.size());
    for (const Force& force : forces_) known.emplace(std::pair(force.group, force.id), &force.acceleration);
    // The first guess is that the liquid bears a grain's weight.
    means_.assign(grains_.size(), ToFloat3(-1 * now.gravity));
    MeteredVector<Immersed>& all = liquid_.immersed;
    first_ = all.size();
    for (size_t i = 0; i < grains_.size(); ++i) {
      YieldPoint(40);
      if (const auto found = known.find(std::pair(uint32_t{grains_[i].group}, grains_[i].id));
          found != known.end())
        means_[i] = *found->second;
      MakeRoom(all);
      all.push_back({grains_[i], ToFloat3(now.h * means_[i].xyz())});
      all.back().grain.velocity = ToFloat3(grains_[i].velocity.xyz() - now.h * means_[i].xyz());
    }
    if (flow_ != nullptr) flow_->Immerse(all);
  }

  void Conclude(Party& party, const Moment& now, Executor& executor) override {
    if (&party != &liquid_) return;
    forces_.clear();
    if (grains_.empty()) return;
    const std::span<Immersed> own = std::span(liquid_.immersed).subspan(first_, grains_.size());
    if (flow_ == nullptr)
      MixWithParticles(*liquid_.solver, others_.bounds.box.Grown(Reach(now)), now.gravity, now.h, own,
                       executor);
    MeteredVector<GrainLoad> loads(own.size());
    for (size_t i = 0; i < own.size(); ++i) {
      YieldPoint(20);
      const Vec3 change = own[i].change.xyz();
      const Vec3 mean =
          own[i].is_wet ? means_[i].xyz() + kForceGain * (change / now.h - means_[i].xyz()) : Vec3();
      loads[i] = {
          .jump = ToFloat3(change - now.h * mean), .acceleration = ToFloat3(mean), .is_wet = own[i].is_wet};
      if (own[i].is_wet) forces_.push_back({grains_[i].group, grains_[i].id, ToFloat3(mean)});
    }
    others_.solver->LoadGrains(grains_, loads, now.h, executor);
  }

  void HashState(StateHasher& hasher) const override { hasher.Add(forces_); }

  void VisitCaches(Archive& archive, const std::string& name) override {
    archive.List(name, kCache, forces_, size_t{1} << 30U);
    archive.RequireEach(forces_, name, [](const Force& force) { return IsSane(force.acceleration); });
  }

 private:
  // It has no padding, so it can be hashed as bytes.
  struct Force {
    uint32_t group, id;
    Float3 acceleration;
  };

  double Reach(const Moment& now) const {
    return 4 * liquid_.solver->Resolution() + now.h * liquid_.bounds.speed;
  }

  Party &liquid_, &others_;
  PorousFlow* const flow_;
  MeteredVector<Force> forces_;

  // Of the present coupling step.
  MeteredVector<Grain> grains_;
  MeteredVector<Float3> means_;
  size_t first_ = 0;  // Among the liquid's.
};

}  // namespace

std::unique_ptr<Coupler> CoupleGrainsInLiquid(Party& liquid, Party& grains) {
  return std::make_unique<GrainsInLiquid>(liquid, grains);
}

}  // namespace orrery
