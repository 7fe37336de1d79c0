// Sheets in the air, by the Robin conditions that liquid/flip/sheet_coupling.h sets out.
//
// Each part of a sheet is an anchor, which holds the air with a mass and with the pressure that the sheet
// last bore. The sheet gets the opposite impulse, and is held back by the same mass. The air then gets what
// that has taken from the sheet, in the next coupling step, so momentum is kept.
#include <algorithm>

#include "server/physics/coupling/coupler.h"
#include "server/physics/solver/sanity.h"
#include "server/physics/solver/sheets.h"

namespace orrery {
namespace {

// The mass with which a sheet holds the air, in layers of cells. With more, paying it back would be unstable.
constexpr double kLayerShare = 0.5;

// It is at most this multiple of the sheet's own, which bounds the sheet's substeps in one of the air.
constexpr double kMostLayerRatio = 200;

// The drag coefficients of a plate across the flow and along it (Hoerner 1965, "Fluid-dynamic drag").
constexpr double kNormalDrag = 1.2, kTangentialDrag = 0.02;

class AirOnSheets final : public Coupler {
 public:
  AirOnSheets(Party& air, Party& sheets)
      : party_(air),
        others_(sheets),
        air_(dynamic_cast<Air&>(*air.solver)),
        boundary_(dynamic_cast<DeformableBoundary&>(*sheets.solver)) {}

  double LongestStep(const Moment& next, Executor& /*executor*/) override {
    const double cell = party_.solver->Resolution();
    const double near = std::min(party_.solver->ExchangeInterval(),
                                 cell / (others_.bounds.speed + std::sqrt(Norm(next.gravity) * cell)));
    return std::max(near, TimeApart(party_, others_, next.gravity));
  }

  void Prepare(Party& party, const Moment& now, Executor& executor) override {
    if (&party != &party_) return;
    const Sheets& sheets = boundary_.sheets();
    FindSamples(sheets);
    memories_.resize(sheets.positions.size());
    points_.assign(sheets.positions.size(), {});
    for (const Sample& sample : samples_) {
      for (int i = 0; i < 3; ++i) points_[sample.points[i]].area += sample.shares[i] * sample.area;
    }
    for (size_t point = 0; point < points_.size(); ++point) {
      if (memories_[point].is_known == 0) memories_[point].velocity = sheets.velocities[point];
    }
    first_ = party_.anchors.size();
    party_.anchors.resize(first_ + samples_.size());
    executor.ForRanges(samples_.size(), 512, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) party_.anchors[first_ + i] = AnchorOf(sheets, now.h, samples_[i]);
    });
  }

  void Conclude(Party& party, const Moment& now, Executor& /*executor*/) override {
    if (&party != &party_) return;
    const Fluid fluid = air_.fluid();
    const Sheets& sheets = boundary_.sheets();
    for (size_t index = 0; index < samples_.size(); ++index) {
      YieldPoint(60);
      const Sample& sample = samples_[index];
      const Anchor& anchor = party_.anchors[first_ + index];
      const Vec3 force = sample.repaid - 1 / now.h * anchor.impulse, &normal = anchor.direction;
      for (int i = 0; i < 3; ++i) {
        Point& point = points_[sample.points[i]];
        const double share = sample.shares[i], across = share * anchor.mass_across / now.h,
                     along = share * anchor.mass_along / now.h;
        point.force += share * force;
        for (int axis = 0; axis < 3; ++axis) {
          point.damping.columns[axis] += (along - across) * normal[axis] * normal;
          point.damping.columns[axis][axis] += across;
        }
        // The grid's pressure leaves out that of the fluid at rest, which acts on what has an inside.
        if (sheets.parts[sample.part].is_closed)
          point.lift -= share * sample.area * fluid.density *
                        Dot(now.gravity, anchor.position - centers_[sample.part]) * normal;
      }
    }
    for (uint32_t index = 0; index < points_.size(); ++index) {
      Point& point = points_[index];
      point.is_free = point.area > 0 && sheets.inverse_masses[index] > 0;
      if (point.is_free)
        boundary_.AddLoad(index, point.force + point.lift + point.damping * memories_[index].velocity,
                          point.damping);
    }
  }

  void Finish(const Moment& now, Executor& /*executor*/) override {
    YieldPoint(20 * points_.size());
    for (uint32_t index = 0; index < points_.size(); ++index) {
      const Point& point = points_[index];
      Memory& memory = memories_[index];
      const Vec3 mean = point.is_free ? boundary_.MeanVelocity(index) : memory.velocity,
                 held_back = point.damping * (mean - memory.velocity);
      memory = point.area > 0 ? Memory{(point.force - held_back) / point.area, now.h / point.area * held_back,
                                       mean, point.is_free ? 1 : 0}
                              : Memory();
    }
  }

  void HashState(StateHasher& hasher) const override { hasher.Add(memories_); }

  // Before the first step it keeps nothing.
  void VisitState(Archive& archive) override {
    const std::vector<uint32_t> points = boundary_.PointsInOrder();
    if (archive.CountRows<int64_t>("sheet_in_air", "", memories_.empty() ? 0 : points.size(),
                                   points.size()) == 0)
      return;
    if (archive.is_loading()) memories_.assign(boundary_.sheets().positions.size(), {});
    const auto rows = [&](const char* name, const char* unit, auto member) {
      archive.Rows(
          name, unit, points.size(), [&](size_t i) -> auto& { return memories_[points[i]].*member; });
    };
    rows("sheet_in_air", "", &Memory::is_known);
    rows("sheet_traction", "Pa", &Memory::traction);
    rows("sheet_owed_impulse", "Pa s", &Memory::debt);
    rows("sheet_mean_velocity", "m/s", &Memory::velocity);
    archive.RequireEach(memories_, "sheet_traction",
                        [](const Memory& own) { return AreSane(own.traction, own.debt, own.velocity); });
  }

 private:
  // A part of a triangle that is no larger than a cell.
  struct Sample {
    std::array<uint32_t, 3> points;
    uint32_t part;
    Vec3 shares, position, normal;
    double area;
    Vec3 repaid;  // The force by which the air gets what it is owed.
  };

  // Of a point of the sheets, in the present coupling step.
  struct Point {
    double area = 0;
    Vec3 force, lift;
    Mat3 damping = {{Vec3(), Vec3(), Vec3()}};
    bool is_free = false;
  };

  // What it keeps for the next. It has no padding, so it can be hashed as bytes.
  struct Memory {
    Vec3 traction,
        debt;       // For each unit of area: the force that it bore, and the impulse that the air is owed.
    Vec3 velocity;  // Its mean.
    int64_t is_known = 0;
  };

  // A large triangle is cut into like ones, and their centres stand for them.
  void FindSamples(const Sheets& sheets) {
    samples_.clear();
    centers_.assign(sheets.parts.size(), {});
    const Aabb box = air_.box();
    for (const Sheets::Facet& facet : sheets.facets) {
      YieldPoint(50);
      const Mat3 at = sheets.CornersOf(facet);
      const Vec3 area = Cross(at[1] - at[0], at[2] - at[0]) / 2;
      if (facet.is_line() || !sheets.parts[facet.part].meets_air || Square(area) == 0) continue;
      centers_[facet.part] = at[0];
      const double longest =
          std::sqrt(std::max({Square(at[1] - at[0]), Square(at[2] - at[1]), Square(at[0] - at[2])}));
      const int cuts =
          static_cast<int>(std::clamp(std::ceil(longest / (1.5 * party_.solver->Resolution())), 1.0, 100.0));
      for (int index = 0; index < cuts * cuts; ++index) {
        YieldPoint(30);
        const int i = index % cuts, j = index / cuts;
        const bool is_upright = i + j < cuts;
        const double s = is_upright ? (i + 1.0 / 3) / cuts : 1 - (i + 1.0 / 3) / cuts,
                     t = is_upright ? (j + 1.0 / 3) / cuts : 1 - (j + 1.0 / 3) / cuts;
        const Vec3 shares = {1 - s - t, s, t};
        const Vec3 position = at * shares;
        MakeRoom(samples_);
        if (box.Contains({position, position}))
          samples_.push_back(
              {facet.points, facet.part, shares, position, Unit(area), Norm(area) / (cuts * cuts)});
      }
    }
  }

  // A sheet that is narrower than a cell stops only a part of that cell's air. So it is a screen, whose loss
  // coefficient runs from a plate's drag coefficient to no bound as the grid resolves it.
  Anchor AnchorOf(const Sheets& sheets, double h, Sample& sample) const {
    Anchor anchor = {.position = sample.position, .direction = sample.normal};
    Vec3 traction, debt;
    double lightest = HUGE_VAL;
    for (int i = 0; i < 3; ++i) {
      const uint32_t point = sample.points[i];
      anchor.velocity += sample.shares[i] * memories_[point].velocity;
      traction += sample.shares[i] * memories_[point].traction;
      debt += sample.shares[i] * memories_[point].debt;
      lightest = std::min(lightest, 1 / (sheets.inverse_masses[point] * points_[point].area));
    }
    const Fluid fluid = air_.fluid();
    const double cell = party_.solver->Resolution(), pressure = Dot(traction, sample.normal);
    const Vec3 slip = air_.VelocityAt(sample.position) - anchor.velocity;
    const double loss = fluid.density / 2 * kNormalDrag *
                        math::Squared(1 + math::Squared(sheets.parts[sample.part].width / cell));
    const double creeping = 2 * fluid.density * fluid.viscosity / cell;
    const double resistance = h * (std::max(loss * Norm(slip), std::sqrt(loss * std::abs(pressure))) +
                                   creeping * loss / fluid.density);
    const double layer = std::min(kLayerShare * fluid.density * cell, kMostLayerRatio * lightest),
                 kept = resistance / (resistance + layer);
    anchor.mass_along = sample.area * kept * layer;
    anchor.mass_across =
        sample.area * std::min(h * (fluid.density / 2 * kTangentialDrag * Norm(slip) + creeping), layer);
    sample.repaid = sample.area / h * debt;
    anchor.force = sample.repaid - sample.area * kept * pressure * sample.normal;
    return anchor;
  }

  Party &party_, &others_;
  Air& air_;
  DeformableBoundary& boundary_;
  MeteredVector<Memory> memories_;

  // Of the present coupling step.
  MeteredVector<Sample> samples_;
  MeteredVector<Point> points_;
  std::vector<Vec3> centers_;  // A point of each part.
  size_t first_ = 0;           // Among the air's anchors.
};

}  // namespace

std::unique_ptr<Coupler> CoupleSheetsInAir(Party& air, Party& sheets) {
  return std::make_unique<AirOnSheets>(air, sheets);
}

}  // namespace orrery
