// Each grain gets a field's value at the middle of its way through the coupling step, for all of that step.
// That is the position Verlet method. A liquid, which leaps, gets the value at the start.
#include <algorithm>

#include "server/physics/coupling/coupler.h"

namespace orrery {
namespace {

class FieldCoupler final : public Coupler {
 public:
  FieldCoupler(Party& party, const ForceFields& fields) : party_(party) {
    for (const GroupInfo& group : party.solver->Groups()) fields_.push_back(FieldsOn(fields, group.name));
  }

  // A liquid takes its load at the start of each coupling step, so that has to be its substep. It also must
  // not fall by more than a spacing in one, as under gravity.
  double LongestStep(const Moment& next, Executor& executor) override {
    if (!party_.solver->Groups()[0].is_liquid) return kFieldStep;
    Evaluate({next.time, 0}, executor);
    double square = 0;
    for (const GrainLoad& load : loads_) square = std::max(square, Square(load.acceleration.xyz()));
    return std::min({kFieldStep, party_.solver->ExchangeInterval(),
                     std::sqrt(party_.solver->Resolution() / std::sqrt(square))});
  }

  void Begin(const Moment& now, Executor& executor) override {
    Evaluate({now.time, party_.solver->Groups()[0].is_liquid ? 0 : now.h}, executor);
    party_.solver->LoadGrains(grains_, loads_, party_.solver->KickOf(now.h), executor);
  }

 private:
  void Evaluate(const Moment& now, Executor& executor) {
    grains_.clear();
    party_.solver->ListGrains(party_.bounds.box.Grown(party_.solver->Resolution()), Grain::kAll, grains_,
                              executor);
    ResizeScratch(loads_, grains_.size());
    executor.ForRanges(grains_.size(), 2048, [&](size_t begin, size_t end) {
      std::vector<Vec3> points, values;
      for (size_t first = begin; first < end; first += points.size()) {
        points.clear();
        for (size_t i = first; i < end && fields_[grains_[i].group] == fields_[grains_[first].group]; ++i)
          points.push_back(grains_[i].position + now.h / 2 * grains_[i].velocity.xyz());
        values.assign(points.size(), {});
        for (const auto& field : fields_[grains_[first].group])
          field->add(points, now.time + now.h / 2, values);
        for (size_t i = 0; i < values.size(); ++i) loads_[first + i] = {.acceleration = ToFloat3(values[i])};
      }
    });
  }

  Party& party_;
  std::vector<ForceFields> fields_;  // For each group.
  MeteredVector<Grain> grains_;
  MeteredVector<GrainLoad> loads_;
};

}  // namespace

std::unique_ptr<Coupler> CoupleForceFields(Party& party, const ForceFields& fields) {
  return std::make_unique<FieldCoupler>(party, fields);
}

}  // namespace orrery
