#include "server/physics/soft/chain.h"

#include "server/physics/parallel/yield.h"
#include "server/physics/soft/tuning.h"

namespace orrery::soft {
// It is short of 1 by more than the rounding of a normal.
constexpr double kHeldShare = 1 - 1e-6;

Chain::Chain(const Model& model, uint32_t object) : object_(object) {
  const Object& rope = model.objects[object];
  double mass = rope.mass;
  for (const TieDef& tie : rope.def.ties) mass += tie.load;
  length_ = rope.rest_mesh.spacing;
  stiffness_ = std::get<RopeDef>(rope.def.kind)
                   .stiffness.value_or(mass * std::max(Norm(model.gravity), 9.81) / kTuning.rope_strain) /
               length_;

  links_.resize(rope.rest_mesh.lines.size());
  stretches_.resize(links_.size());
}

// Their system is tridiagonal (Thomas 1949). A point that rests on a body is taken to stay on its surface,
// where its contact then puts it back. Otherwise a rope over a drum would shorten by cutting into it.
double Chain::Solve(Model& model, std::span<const Float4> rests, double h, double last_h) {
  const auto rest_of = [&](uint32_t point) { return rests.empty() ? Float4{} : rests[point]; };
  const std::vector<uint32_t>& points = model.objects[object_].places;
  const double compliance = 1 / (stiffness_ * h * h);
  YieldPoint(60 * links_.size());
  double pivot = 1;
  for (size_t i = 0; i < links_.size(); ++i) {
    const Float4 near = rest_of(points[i]), far = rest_of(points[i + 1]);
    const Vec3 free_arm = model.Position(points[i + 1]) - model.Position(points[i]),
               arm = free_arm + far.w * far.xyz() - near.w * near.xyz();
    const double length = Norm(arm), weight = model.InverseMass(points[i]);
    Link& link = links_[i];
    double& slipped = stretches_[i].slipped;
    slipped -= std::clamp(slipped, -kTuning.rope_recovery_rate * h * length_,
                          kTuning.rope_recovery_rate * h * length_);
    // What contacts undid of the last substep stands for a force, which a shorter substep must not take for a
    // larger. Where it is friction, that bounds it.
    const double undone = Norm(free_arm - model.Move(points[i + 1]) + model.Move(points[i])) - length_ -
                          slipped - stretches_[i].elastic;
    if (h < last_h && Square(near.xyz()) + Square(far.xyz()) == 0)
      slipped += undone * (1 - h * h / (last_h * last_h));
    const double error = length - length_ - slipped;
    link = {length > 0 ? 1 / length * arm : Vec3{0, 0, 1}, error, 0, error};
    const double into_near = Dot(link.direction, near.xyz()), into_far = Dot(link.direction, far.xyz());
    double diagonal = weight * (1 - kHeldShare * into_near * into_near) +
                      model.InverseMass(points[i + 1]) * (1 - kHeldShare * into_far * into_far) + compliance;
    if (i > 0) {
      Link& before = links_[i - 1];
      const double coupling = -weight * (Dot(before.direction, link.direction) -
                                         kHeldShare * Dot(before.direction, near.xyz()) * into_near);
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
    most = std::max(
        most, std::abs(link.pull) * std::min(model.InverseMass(points[i]), model.InverseMass(points[i + 1])));
  }
  const double share = std::min(kTuning.max_rope_correction * length_ / most, 1.0);
  for (size_t i = 0; i < links_.size(); ++i) {
    const double pull = share * links_[i].pull;
    model.Nudge(points[i], model.InverseMass(points[i]) * pull * links_[i].direction);
    model.Nudge(points[i + 1], -model.InverseMass(points[i + 1]) * pull * links_[i].direction);
    stretches_[i] = {compliance * pull, stretches_[i].slipped + (1 - share) * links_[i].error};
  }
  return 0.4 * h * std::sqrt(length_ / most);
}

void Chain::VisitState(Archive& archive) {
  archive.Rows("link_stretch", "m", stretches_.size(),
               [&](size_t i) -> double& { return stretches_[i].elastic; });
  archive.Rows("link_slip", "m", stretches_.size(),
               [&](size_t i) -> double& { return stretches_[i].slipped; });
}

double Chain::Energy() const {
  double sum = 0;
  for (const Stretch& stretch : stretches_) sum += stretch.elastic * stretch.elastic;
  return stiffness_ * sum / 2;
}

}  // namespace orrery::soft
