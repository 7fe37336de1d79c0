#include "server/physics/soft/chain.h"

#include <numeric>

namespace orrery::soft {
namespace {

// A rope that cannot stretch at all would have no bound on its tension when it is jerked taut.
constexpr double kStretchUnderWeight = 1e-5;

}  // namespace

Chain::Chain(const Model& model, uint32_t object) : object_(object) {
  const Object& rope = model.objects[object];
  const double mass = std::accumulate(rope.figure.masses.begin(), rope.figure.masses.end(), 0.0);
  length_ = rope.figure.spacing;
  stiffness_ = std::get<RopeDef>(rope.def.kind)
                   .stiffness.value_or(mass * std::max(Norm(model.gravity), 9.81) / kStretchUnderWeight) /
               length_;
  links_.resize(rope.figure.lines.size());
}

// Their system is tridiagonal (Thomas 1949).
double Chain::Solve(Model& model, double h) {
  const std::vector<uint32_t>& points = model.objects[object_].places;
  const double compliance = 1 / (stiffness_ * h * h);
  double pivot = 1;
  for (size_t i = 0; i < links_.size(); ++i) {
    const Vec3 arm = model.Position(points[i + 1]) - model.Position(points[i]);
    const double length = Norm(arm), weight = model.Weight(points[i]);
    Link& link = links_[i];
    link = {length > 0 ? 1 / length * arm : Vec3{0, 0, 1}, 0, length - length_};
    double diagonal = weight + model.Weight(points[i + 1]) + compliance;
    if (i > 0) {
      Link& before = links_[i - 1];
      const double coupling = -weight * Dot(before.direction, link.direction);
      before.upper = coupling / pivot;
      diagonal -= coupling * before.upper;
      link.pull -= coupling * before.pull;
    }
    link.pull /= pivot = diagonal;
  }
  double most = 0;
  for (size_t i = links_.size(); i-- > 0;) {
    Link& link = links_[i];
    if (i + 1 < links_.size()) link.pull -= link.upper * links_[i + 1].pull;
    model.Nudge(points[i], model.Weight(points[i]) * link.pull * link.direction);
    model.Nudge(points[i + 1], -model.Weight(points[i + 1]) * link.pull * link.direction);
    most =
        std::max(most, std::abs(link.pull) * std::min(model.Weight(points[i]), model.Weight(points[i + 1])));
  }
  return 0.7 * h * std::sqrt(length_ / most);
}

double Chain::Energy(const Model& model) const {
  double sum = 0;
  for (const auto& [a, b] : model.objects[object_].figure.lines)
    sum += std::pow(Norm(model.Position(b) - model.Position(a)) - length_, 2);
  return stiffness_ * sum / 2;
}

}  // namespace orrery::soft
