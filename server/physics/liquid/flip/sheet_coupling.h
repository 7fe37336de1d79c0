// How the liquid and the sheets that close its faces move each other.
//
// As in Robinson-Mosher et al. 2008, a closed face moves with the sheet's points, and the liquid that lines
// it is lumped onto those. But the sheets take far shorter substeps than the liquid, so the two are not
// solved as one. Each is solved with a Robin condition for the other, which is stable for any masses and
// stiffnesses (Burman, Durst and Guzman 2022). For a point with the lining m and a chosen mass M, in a
// substep of k seconds:
//
//   liquid:  m (u - u*) + M (u - V) + k M a = the pressure's impulse
//   sheet:   force = M (a + (u - v(t)) / k)
//   then:    a += (u - V') / k
//
// Here u is the liquid's velocity at the point, u* what it would be with no pressure, v the sheet's, and V
// and V' the means of v over the last substep and this one. M a is the force that the sheet last bore. In a
// steady state u = v, whatever M is.
#pragma once

#include "server/physics/linear/sparse_poisson.h"
#include "server/physics/liquid/flip/body_links.h"
#include "server/physics/liquid/flip/free_parts.h"
#include "server/physics/liquid/flip/sheet_faces.h"
#include "server/physics/solver/archive.h"
#include "server/physics/solver/state_hasher.h"

namespace orrery::flip {

class SheetCoupling {
 public:
  explicit SheetCoupling(const Space& space) : space_(space) {}

  // The longest substep in which the present loads would build up within the allowed lag, s.
  double LongestSubstep() const;

  // The stages of a substep, in order. `boundary` is null if no sheet is near.
  void Cut(DeformableBoundary* boundary, Grid& grid, Executor& executor);
  size_t face_count() const { return faces_.size(); }

  // Once the faces have their velocities. It gives the grid the sheets' velocities with no pressure.
  void Link(const Leapfrog& leap, Grid& grid);

  // The rows of the cells beside sheets that can give way.
  MeteredVector<uint32_t> YieldingRows() const;

  // Lets the preconditioner take those faces for open ones. Returns whether there is any.
  bool Open(std::span<linear::SparsePoisson::Row> rows) const;

  // Adds the flow that the sheets give way by under a pressure, less what Open has put in the rows.
  void Respond(std::span<const float> pressure, std::span<float> outflow);

  // Moves the sheets' faces by a pressure that has been solved for.
  void Take(std::span<const float> pressure, Grid& grid);

  // Once the faces have their last velocities, loads the sheets.
  void Load(const Grid& grid);

  // After the sheets have moved, charges what they have taken to the parts of the liquid.
  void Settle(FreeParts& parts);

  void HashState(StateHasher& hasher) const { hasher.Add(memories_); }
  void VisitState(Archive& archive, const DeformableBoundary& boundary);

 private:
  // A point's motion along one axis. Masses and speeds are in the units of Space.
  struct Unknown {
    uint32_t number;  // Three times the point, plus the axis.
    uint32_t block;
    float lining = 0, momentum = 0, robin_mass = 0;
    float inverse_mass = 0, support = 0, speed = 0, speed_before = 0;
    float rest = 0;  // The impulse of the particles that its faces have turned aside.
    float push = 0;  // This is scratch.
  };

  // A face with liquid on at least one side.
  struct Wet {
    uint32_t face, lower, upper;
    float share, weight;  // The second is its conductance in the preconditioner.
    uint32_t first_term, end_term;
    float lining;
  };

  struct Term {
    uint32_t unknown;
    float weight;
  };

  // What an unknown keeps for the next substep. It has no padding, so it can be hashed as bytes.
  struct Memory {
    uint32_t number;
    float support, mean_speed;
  };

  using Shares = std::vector<absl::InlinedVector<std::pair<uint32_t, float>, 8>>;

  Shares SharesOfPoints(const Grid& grid) const;
  void AddWet(uint32_t face, std::span<const std::pair<uint32_t, float>> shares, const Grid& grid);
  void Gather(std::span<const float> pressure);
  void SetTwists(Grid& grid) const;

  const Space& space_;
  MeteredVector<Memory> memories_;  // In order of number.

  // These belong to the present substep.
  DeformableBoundary* boundary_ = nullptr;
  const Sheets* sheets_ = nullptr;
  Leapfrog leap_{};
  size_t first_twist_ = 0;
  MeteredVector<SheetFace> faces_;
  MeteredVector<Wet> wets_;
  MeteredVector<Term> terms_;
  MeteredVector<Unknown> unknowns_;
  MeteredVector<uint32_t> places_;  // For each number, the place of its unknown.
};

}  // namespace orrery::flip
