// The walls, which act through the ghost layers beyond them.
#pragma once

#include <functional>
#include <optional>

#include "server/physics/grid/space.h"

namespace orrery::grid {

// Evaluates a formula at the sites of an extent, and writes the value of index (i, j, k), counted from the
// extent's start, to out[i strides[0] + j strides[1] + k strides[2]]. A value that is out of range becomes 0,
// and the first such is the error. Along `pinned`, all sites lie at `pin`, m.
struct Sampling {
  Extent extent;
  int sites = kCenters;
  std::array<ptrdiff_t, 3> strides = {};
  int pinned = -1;
  double pin = 0;
};
std::optional<std::string> Sample(const Formula& formula, double time, const Space& space,
                                  const Sampling& sampling, float* out, Executor& executor);

// As "is nan at [1, 2, 3]", or nothing for a good value.
std::optional<std::string> Complaint(double value, const Vec3& place, double time);

enum class Beyond {
  kSame,       // a mirror image
  kClean,      // that, but 0 beyond an inflow or an outflow
  kPotential,  // that, but 0 on an outflow
};

// Fills the ghosts of a field of cells, `layers` deep.
void FillGhosts(const Space& space, Beyond beyond, int layers, float* field, Executor& executor);
void FillGhostsAlong(int axis, const Space& space, Beyond beyond, int layers, float* field,
                     Executor& executor);

class Boundary {
 public:
  Boundary(const GridDef& def, const Space& space, Executor& executor);

  // Evaluates the inflows that depend on time.
  void SetTime(double time, Executor& executor);
  double time() const { return time_; }
  bool DependsOnTime() const;

  // The first bad value of a formula so far, with its path.
  const std::optional<std::string>& error() const { return error_; }

  // Cells a second that the walls' own velocities cross.
  double Pace() const;

  // Apply ends with this.
  void SetCover(std::function<void(const Fields&)> cover) { cover_ = std::move(cover); }

  // Sets the velocities on and beyond the walls.
  void Apply(const Fields& velocity, Executor& executor) const;

  // Fluid that is drawn in through an outflow has had to speed up from rest, so its pressure there is -u^2
  // / 2. Without that, a backflow would feed itself.
  void ApplyToPressure(const Fields& velocity, float* pressure, Executor& executor) const;

 private:
  // One component of one wall's velocity.
  struct Sheet {
    const Formula* formula = nullptr;
    std::vector<float> values;  // one, if it is the same everywhere
    Sampling sampling;
    double largest = 0;

    float At(const Index3& index) const;
  };

  void Evaluate(Sheet& sheet, double time, Executor& executor);
  void Balance();
  void ApplyAlong(int axis, int component, float* field, Executor& executor) const;

  const Space& space_;
  std::array<std::array<std::array<Sheet, 3>, 2>, 3> sheets_;  // by axis, side and component
  std::function<void(const Fields&)> cover_;
  double time_ = 0;
  std::optional<std::string> error_;
};

}  // namespace orrery::grid
