#include "server/physics/probes/probes.h"

#include "server/physics/probes/readings.h"

namespace orrery::probes {
namespace {

// Joins the readings of two fluids that share the domain.
Reading Joined(ProbeDef::Kind kind, const Reading& a, const Reading& b) {
  if (kind == ProbeDef::Kind::kFlow) return {a.value + b.value};
  if (kind == ProbeDef::Kind::kSurfaceHeight) return {Max(a.value, b.value)};
  return b.wetness > a.wetness ? b : a;
}

// A group with nothing but diagnostics. It is never advanced or saved.
class ProbeGroup final : public Solver {
 public:
  ProbeGroup(std::shared_ptr<const ProbesDef> def, std::vector<const Solver*> solvers)
      : def_(std::move(def)), solvers_(std::move(solvers)) {
    for (const ProbeDef& probe : def_->probes)
      std::ranges::copy(DiagnosticsOf(probe), std::back_inserter(groups_[0].diagnostics));
  }

  const std::vector<GroupInfo>& Groups() const override { return groups_; }

  std::vector<double> Diagnostics(size_t /*group*/, Executor& executor) const override {
    const std::vector<ProbeDef>& probes = def_->probes;
    std::vector<Reading> readings;
    for (const FluidDef& fluid : def_->fluids) {
      std::vector<Reading> own = fluid.spacing > 0
                                     ? ReadParticles(probes, fluid, *solvers_[fluid.solver], executor)
                                     : ReadGrid(probes, fluid, *solvers_[fluid.solver], executor);
      for (size_t i = 0; i < readings.size(); ++i) own[i] = Joined(probes[i].kind, readings[i], own[i]);
      readings = std::move(own);
    }
    std::vector<double> values;
    for (size_t i = 0; i < readings.size(); ++i) {
      const int count = probes[i].kind == ProbeDef::Kind::kVelocity ? 3 : 1;
      // Adding 0 turns -0 into 0.
      for (int axis = 0; axis < count; ++axis) values.push_back(readings[i].value[axis] + 0.0);
    }
    return values;
  }

  absl::Status Advance(double /*duration*/, Executor& /*executor*/) override { return absl::OkStatus(); }
  double LargestStableSubstep() const override { return HUGE_VAL; }
  void ReadArray(size_t /*group*/, size_t /*array*/, size_t /*stride*/, std::span<std::byte> /*out*/,
                 Executor& /*executor*/) const override {}
  void HashState(StateHasher& /*hasher*/) const override {}
  void VisitState(Archive& /*archive*/, const StepTime& /*now*/) override {}

 private:
  std::shared_ptr<const ProbesDef> def_;
  std::vector<const Solver*> solvers_;
  std::vector<GroupInfo> groups_ = {{.name = "probes"}};
};

}  // namespace

std::vector<DiagnosticInfo> DiagnosticsOf(const ProbeDef& probe) {
  const std::string& name = probe.name;
  if (probe.kind == ProbeDef::Kind::kVelocity)
    return {{name + "_x", "m/s"}, {name + "_y", "m/s"}, {name + "_z", "m/s"}};
  if (probe.kind == ProbeDef::Kind::kFlow) return {{name, "m^3/s"}};
  return {{name, probe.kind == ProbeDef::Kind::kPressure ? "Pa" : "m"}};
}

std::unique_ptr<Solver> MakeProbes(std::shared_ptr<const ProbesDef> def, std::vector<const Solver*> solvers) {
  return std::make_unique<ProbeGroup>(std::move(def), std::move(solvers));
}

}  // namespace orrery::probes
