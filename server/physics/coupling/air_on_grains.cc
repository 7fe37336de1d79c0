// The air drags grains, and they drag it. Where they fill a cell, that drag has no bound, so they carry the
// air along and the projection makes it flow round them (Angot, Bruneau and Fabrie 1999).
#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "server/physics/coupling/coupler.h"

namespace orrery {
namespace {

// The most that a cloud's mass counts for, in masses of its cell's air. The air then keeps a twentieth of its
// slip.
constexpr double kMostMassRatio = 20;

class AirOnGrains final : public Coupler {
 public:
  AirOnGrains(Party& air, Party& others)
      : party_(air), others_(others), air_(dynamic_cast<Air&>(*air.solver)) {}

  double LongestStep(const Moment& next, Executor& executor) override {
    const double cell = party_.solver->Resolution();
    const double near = std::min(party_.solver->ExchangeInterval(),
                                 cell / (others_.bounds.speed + std::sqrt(Norm(next.gravity) * cell)));
    return std::max(std::min(near, ResponseOfBalls(executor)), TimeApart(party_, others_, next.gravity));
  }

  void Prepare(Party& party, const Moment& now, Executor& executor) override {
    if (&party != &party_) return;
    grains_.clear();
    others_.solver->ListGrains(air_.box(), ~unsigned{Grain::kVertex}, grains_, executor);
    FormClouds();
    first_ = party_.anchors.size();
    party_.anchors.resize(first_ + clouds_.size());
    executor.ForRanges(clouds_.size(), 512, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) party_.anchors[first_ + i] = AnchorOf(clouds_[i], now.h);
    });
  }

  void Conclude(Party& party, const Moment& now, Executor& executor) override {
    if (&party != &party_ || grains_.empty()) return;
    ResizeScratch(loads_, grains_.size());
    const Vec3 lift = -air_.fluid().density * now.gravity;
    for (size_t i = 0; i < clouds_.size(); ++i) {
      YieldPoint(10);
      Cloud& cloud = clouds_[i];
      const Anchor& anchor = party_.anchors[first_ + i];
      cloud.acceleration =
          1 / cloud.mass * (cloud.volume * lift - 1 / now.h * anchor.impulse) + cloud.rate * anchor.velocity;
    }
    executor.ForRanges(grains_.size(), 4096, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) {
        const Cloud& cloud = clouds_[cloud_of_[i]];
        loads_[i] = {.acceleration = ToFloat3(cloud.acceleration - cloud.rate * grains_[i].velocity.xyz())};
      }
    });
    others_.solver->LoadGrains(grains_, loads_, now.h, executor);
  }

 private:
  // The particles of one group in one cell, or a single point.
  struct Cloud {
    const Grain* first;
    double mass = 0, volume = 0;
    Vec3 moment, momentum;
    double rate = 0;    // At which the air evens out their velocities, 1/s.
    Vec3 acceleration;  // That of a particle at rest.
  };

  // The shortest time in which drag would stop a point mass. With a longer step, it would sink too fast.
  double ResponseOfBalls(Executor& executor) {
    constexpr double kShortest = 1e-3;  // s
    grains_.clear();
    others_.solver->ListGrains(air_.box(), Grain::kBall, grains_, executor);
    double time = HUGE_VAL;
    for (const Grain& ball : grains_) {
      YieldPoint(100);
      const double slip = Norm(air_.VelocityAt(ball.position) - ball.velocity.xyz());
      time =
          std::min(time, ball.mass / (2 * ball.volume * DragOnBalls(air_.fluid(), ball.diameter, 0, slip)));
    }
    return std::max(time, kShortest);
  }

  void FormClouds() {
    const Vec3 corner = air_.box().min, cell = air_.cell(), per_cell = {1 / cell.x, 1 / cell.y, 1 / cell.z};
    using Key = std::pair<uint64_t, uint16_t>;
    absl::flat_hash_map<Key, uint32_t> known;
    const size_t expected = clouds_.size();
    clouds_.clear();
    ResizeScratch(cloud_of_, grains_.size());
    known.reserve(expected);
    // Grains come in about the order of their places, so most find their cloud among the latest.
    std::array<std::pair<Key, uint32_t>, 64> latest;
    latest.fill({{UINT64_MAX, 0}, 0});
    for (size_t i = 0; i < grains_.size(); ++i) {
      YieldPoint(20);
      const Grain& grain = grains_[i];
      const Vec3 place = Times(grain.position - corner, per_cell);
      const auto bits = [](double at) { return static_cast<uint64_t>(static_cast<int64_t>(at)); };
      const uint64_t x = bits(place.x), y = bits(place.y), z = bits(place.z);
      auto index = static_cast<uint32_t>(clouds_.size());
      if (grain.is_bulk()) {
        const Key key = {x | y << 21U | z << 42U, grain.group};
        auto& recent = latest[x % 4 + 4 * (y % 4) + 16 * (z % 4)];
        if (recent.first != key) recent = {key, known.try_emplace(key, index).first->second};
        index = recent.second;
      }
      if (index == clouds_.size()) clouds_.push_back({&grain});
      Cloud& cloud = clouds_[index];
      cloud.mass += grain.mass;
      cloud.volume += grain.volume;
      cloud.moment += grain.mass * grain.position;
      cloud.momentum += grain.mass * grain.velocity.xyz();
      cloud_of_[i] = index;
    }
  }

  Anchor AnchorOf(Cloud& cloud, double h) const {
    YieldPoint(200);
    const Grain& grain = *cloud.first;
    const Fluid fluid = air_.fluid();
    const Aabb box = air_.box();
    Anchor anchor = {Max(box.min, Min(cloud.moment / cloud.mass, box.max)), cloud.momentum / cloud.mass};
    const Vec3 slip = air_.VelocityAt(anchor.position) - anchor.velocity, cell = air_.cell();
    const auto mass_of = [&](double drag) { return std::min(h * drag, cloud.mass); };
    if (grain.kind == Grain::kRope) {
      const RopeDrag drag(fluid, grain, slip);
      if (Square(grain.axis.xyz()) > 0) anchor.direction = Unit(grain.axis.xyz());
      anchor.mass_along = mass_of(drag.along);
      anchor.mass_across = mass_of(drag.across);
      return anchor;
    }
    const double room = cell.x * cell.y * cell.z,
                 lone = cloud.volume * DragOnBalls(fluid, grain.diameter, 0, Norm(slip));
    anchor.mass_along = anchor.mass_across = mass_of(lone);
    if (!grain.is_bulk()) return anchor;

    // The grid's air has no pores, so its slip is that of the flow over a whole section.
    const double packing = std::min(cloud.volume / room, grain.kind == Grain::kSand ? kSandPacking : 0.98),
                 pores = 1 - packing;
    const double drag =
        cloud.volume * DragOnBalls(fluid, grain.diameter, packing, Norm(slip) / pores) / (pores * pores);
    anchor.mass_along = anchor.mass_across = std::min(mass_of(drag), kMostMassRatio * fluid.density * room);
    cloud.rate =
        std::max(1 - 10 * packing, 0.0) * std::min(mass_of(lone), anchor.mass_along) / (h * cloud.mass);
    return anchor;
  }

  Party &party_, &others_;
  Air& air_;

  // Of the present coupling step.
  MeteredVector<Grain> grains_;
  MeteredVector<GrainLoad> loads_;
  MeteredVector<Cloud> clouds_;
  MeteredVector<uint32_t> cloud_of_;
  size_t first_ = 0;  // Among the air's anchors.
};

}  // namespace

std::unique_ptr<Coupler> CoupleGrainsInAir(Party& air, Party& grains) {
  return std::make_unique<AirOnGrains>(air, grains);
}

}  // namespace orrery
