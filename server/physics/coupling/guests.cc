// Particles that have taken their coupling step as if they were free are taken through it again by the solver
// that they may touch. What its contacts add to their motion is then added to them.
#include <map>

#include "server/physics/coupling/coupler.h"
#include "server/physics/geometry/shape.h"
#include "server/physics/solver/sheets.h"

namespace orrery {
namespace {

// A position-based liquid finds no density in a sheet, so its last layer crowds until it holds a third more.
// It keeps that much more than half a spacing away, and so has its true volume.
constexpr double kLiquidClearance = 0.5 + 1.0 / 3;

constexpr Aabb kEverywhere = {{-1e300, -1e300, -1e300}, {1e300, 1e300, 1e300}};

class Hosting : public Coupler {
 public:
  Hosting(Party& particles, Party& host) : particles_(particles), host_(host) {}

  double LongestStep(const Moment& next, Executor& /*executor*/) override {
    const double near =
        particles_.solver->Resolution() > 0 ? particles_.solver->ExchangeInterval() : 1.0 / 240;
    return std::max(near, TimeApart(particles_, host_, next.gravity));
  }

  void Prepare(Party& party, const Moment& now, Executor& executor) final {
    if (&party == &host_ && !guests_.empty()) Admit();
    if (&party != &particles_) return;
    is_near_ = TimeApart(particles_, host_, now.gravity) < now.h * (1 - 1e-9);
    starts_.clear();
    if (is_near_) particles_.solver->ListGrains(kEverywhere, Grain::kBall, starts_, executor);
  }

  void Conclude(Party& party, const Moment& now, Executor& executor) final {
    if (&party == &particles_ && is_near_) FindGuests(now, executor);
    if (&party == &host_ && !guests_.empty()) Dismiss(now);
  }

  void Finish(const Moment& now, Executor& executor) final {
    if (guests_.empty()) return;
    MeteredVector<GrainLoad> loads;
    for (const Guest& guest : guests_)
      loads.push_back({.jump = ToFloat3(guest.jump), .shift = ToFloat3(guest.shift)});
    particles_.solver->LoadGrains(grains_, loads, now.h, executor);
    guests_.clear();
  }

 protected:
  virtual void Admit() = 0;
  virtual void Dismiss(const Moment& /*now*/) {}

  Party& host() { return host_; }
  std::span<Guest> guests() { return guests_; }
  const Grain& GrainOf(size_t guest) const { return grains_[guest]; }

 private:
  // A point mass goes by the parabola that has its two places and its change of velocity. A liquid's particle
  // has come straight.
  void FindGuests(const Moment& now, Executor& executor) {
    const double travel = now.h * (2 * (particles_.bounds.speed + host_.bounds.speed) +
                                   now.h * std::max(Norm(now.gravity), particles_.bounds.acceleration));
    grains_.clear();
    particles_.solver->ListGrains(
        host_.bounds.box.Grown(travel + particles_.solver->Resolution() + host_.solver->Resolution()),
        Grain::kBall | Grain::kDrop, grains_, executor);
    for (const Grain& grain : grains_) {
      YieldPoint(20);
      Guest& guest =
          guests_.emplace_back(Guest{.position = grain.position - now.h * grain.velocity.xyz(),
                                     .velocity = grain.velocity.xyz(),
                                     .inverse_mass = grain.mass < Grain::kHeldMass ? 1 / grain.mass : 0,
                                     .radius = kLiquidClearance * grain.size});
      if (grain.kind != Grain::kBall) continue;
      const Grain& start = starts_[grain.slot];
      const Vec3 gain = grain.velocity.xyz() - start.velocity.xyz();
      guest = {start.position,
               (grain.position - start.position) / now.h - gain / 2,
               gain / now.h,
               guest.inverse_mass,
               0,
               true};
    }
  }

  Party &particles_, &host_;
  bool is_near_ = false;
  MeteredVector<Grain> starts_;  // All point masses, before their step.
  MeteredVector<Grain> grains_;
  MeteredVector<Guest> guests_;  // One for each of those grains.
};

class HostingOnSheets final : public Hosting {
 public:
  using Hosting::Hosting;

 private:
  void Admit() override { dynamic_cast<DeformableBoundary&>(*host().solver).AddGuests(guests()); }
};

class HostingAsBalls final : public Hosting {
 public:
  using Hosting::Hosting;

 private:
  // A ball does not turn. Its id follows those of all bodies.
  void Admit() override {
    constexpr uint32_t kFirstId = UINT32_MAX - (1U << 21U);
    first_ = host().guests.size();
    for (size_t i = 0; i < guests().size(); ++i) {
      YieldPoint(100);
      const Guest& guest = guests()[i];
      const double radius = GrainOf(i).diameter / 2;
      std::shared_ptr<const Solid>& solid = solids_[radius];
      if (!solid) solid = SolidOf(std::make_shared<Shape>(MakeSphere(radius)));
      host().guests.push_back(
          {.id = kFirstId + static_cast<uint32_t>(first_ + i),
           .solid = solid,
           .motion = {{guest.position}, guest.velocity},
           .reach = radius,
           .friction = 0.5,
           .is_steered = true,
           .inverse_mass = guest.inverse_mass,
           .inverse_inertia = 1e-6 * guest.inverse_mass / (radius * radius) * Vec3{1, 1, 1},
           .acceleration = guest.acceleration});
    }
  }

  void Dismiss(const Moment& now) override {
    for (size_t i = 0; i < guests().size(); ++i) {
      Guest& guest = guests()[i];
      const Collider& ball = host().guests[first_ + i];
      if (IsZero(ball.received) || guest.inverse_mass == 0) continue;
      guest.jump = ball.motion.velocity - guest.velocity - now.h * guest.acceleration;
      guest.shift = ball.motion.pose.position - guest.position -
                    now.h * (guest.velocity + now.h / 2 * guest.acceleration);
    }
  }

  size_t first_ = 0;
  std::map<double, std::shared_ptr<const Solid>> solids_;  // By radius.
};

}  // namespace

std::unique_ptr<Coupler> HostOnSheets(Party& particles, Party& sheets) {
  return std::make_unique<HostingOnSheets>(particles, sheets);
}

std::unique_ptr<Coupler> HostAsBalls(Party& points, Party& matter) {
  return std::make_unique<HostingAsBalls>(points, matter);
}

}  // namespace orrery
