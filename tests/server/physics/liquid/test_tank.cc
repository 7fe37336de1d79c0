#include "tests/server/physics/liquid/test_tank.h"

#include <algorithm>
#include <stdexcept>

#include "server/physics/liquid/flip/flip.h"

namespace orrery::test {
namespace {

template <typename Info>
size_t IndexOf(const std::vector<Info>& infos, const std::string& name) {
  const auto found = std::ranges::find(infos, name, &Info::name);
  if (found == infos.end()) throw std::invalid_argument("nothing is called " + name);
  return found - infos.begin();
}

}  // namespace

TankDef TankWithWater(Method method, double spacing, Vec3 size, Vec3 filled) {
  return {.method = method,
          .domain = {{}, size},
          .spacing = spacing,
          .liquids = {{.name = "water", .fills = {{Aabb{{}, filled}}}}}};
}

TestTank::TestTank(const TankDef& def, int threads)
    : cores_(threads),
      executor_(cores_),
      solver_((def.method == Method::kFlip ? flip::MakeSolver : MakeLiquidSolver)(def, executor_)) {}

void TestTank::Advance(double dt, int steps) {
  for (int step = 0; step < steps; ++step) {
    if (const absl::Status status = solver_->Advance(dt, executor_); !status.ok()) {
      throw std::runtime_error(status.ToString());
    }
  }
}

std::vector<float> TestTank::Numbers(const std::string& array, size_t group, size_t stride) {
  const std::vector<ArrayInfo>& arrays = solver_->Groups().at(group).arrays;
  const size_t index = IndexOf(arrays, array);
  const std::vector<int64_t>& shape = arrays[index].shape;
  std::vector<float> numbers((shape[0] + stride - 1) / stride * (shape.size() > 1 ? shape[1] : 1));
  solver_->ReadArray(group, index, stride, std::as_writable_bytes(std::span(numbers)), executor_);
  return numbers;
}

std::vector<Vec3> TestTank::Vectors(const std::string& array, size_t group) {
  const std::vector<float> numbers = Numbers(array, group);
  std::vector<Vec3> vectors;
  for (size_t i = 0; i < numbers.size(); i += 3)
    vectors.push_back({numbers[i], numbers[i + 1], numbers[i + 2]});
  return vectors;
}

double TestTank::Diagnostic(const std::string& name, size_t group) {
  return solver_->Diagnostics(group, executor_).at(IndexOf(solver_->Groups().at(group).diagnostics, name));
}

Vec3 TestTank::VectorDiagnostic(const std::string& name, size_t group) {
  return {Diagnostic(name + "_x", group), Diagnostic(name + "_y", group), Diagnostic(name + "_z", group)};
}

Vec3 TestTank::CenterOfMass(size_t group) {
  const std::vector<Vec3> positions = Vectors("position", group);
  Vec3 sum;
  for (const Vec3& position : positions) sum += position;
  return sum / static_cast<double>(positions.size());
}

double TestTank::RmsSpeed() { return std::sqrt(2 * Diagnostic("kinetic_energy") / Diagnostic("mass")); }

double TestTank::Energy() { return Diagnostic("kinetic_energy") + Diagnostic("potential_energy"); }

std::string TestTank::State() {
  struct Recorder final : StateHasher {
    void AddBytes(std::span<const std::byte> bytes) override {
      state.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    }
    std::string state;
  } recorder;
  solver_->HashState(recorder);
  return recorder.state;
}

}  // namespace orrery::test
