// Viscosity is the Laplacian of Morris, Fox and Zhu 1997, taken of the velocity that is left when the local
// rigid rotation is removed (after Mueller, Fedosov and Gompper 2015, J. Comput. Phys. 281:301):
//     m_i a_i = 4 sum_j mu_ij F_ij (v_j - v_i - (S_i + S_j) / 2 x (x_j - x_i)),   F = -W'(r) / r.
// The spin S_i is the least-squares fit to the neighbours' velocities, under the same weights. So a spinning
// drop does not slow down, and a free surface carries no stress.
#include "server/physics/liquid/shear.h"
#include "server/physics/liquid/tuning.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/liquid/shear.cc"
#include "hwy/foreach_target.h"
#include "server/physics/liquid/walls-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::liquid::HWY_NAMESPACE {
namespace {

// A neighbour or its image in a wall, as seen from a particle.
struct Pair {
  V3 apart, relative_velocity;
  V weight;
  V3 spin_flip;  // what the mirror does to an axis of rotation
};

// Calls visit(pair, slot), with weights mu_ij F_ij times `duration`.
template <typename Visit>
HWY_INLINE void ForPairs(const Particles& particles, const NeighborLists& neighbors, const Tank& tank,
                         size_t first, float duration, const Visit& visit) {
  const V4 position = Load(&particles.position[first]);
  const V4 velocity = Load(&particles.velocity[first]);
  // The harmonic mean of two viscosities is 2 / (the sum of these). Liquids with none get equal weights.
  const auto fluidity = [&](V viscosity) {
    return Splat(1) / hn::MulAdd(viscosity, Splat(duration), Splat(1e-12f));
  };
  const V own = fluidity(velocity.w);
  ForImages(position.xyz, tank.size, kRadius, [&](const Image& image) {
    const V3 spin_flip = image.flip.x * image.flip.y * image.flip.z * image.flip;
    ForNeighbors(neighbors, first, [&](const uint32_t* slot) {
      const V4 other_velocity = Gather(particles.velocity.data(), slot);
      const V3 apart = image.Reflect(Gather(particles.position.data(), slot).xyz - image.position);
      const V slope = Kernel(apart).Slope();
      visit(Pair{apart, image.Reflect(other_velocity.xyz) - velocity.xyz,
                 (slope + slope) / (own + fluidity(other_velocity.w)), spin_flip},
            slot);
    });
  });
}

// Solves (trace(M) - M) spin = turning, for the symmetric M that has `squares` on its diagonal and `products`
// (yz, zx, xy) off it. Particles in a line leave the spin about that line open; it comes out as 0.
HWY_INLINE V3 FitSpin(V3 squares, V3 products, const V3& turning) {
  const V scale = Splat(1) / (squares.x + squares.y + squares.z + Splat(1e-30f));
  squares = scale * squares;
  products = scale * products;
  const V slack = Splat(1e-4f);
  const V3 a = {squares.y + squares.z + slack, hn::Neg(products.z), hn::Neg(products.y)};
  const V3 b = {a.y, squares.z + squares.x + slack, hn::Neg(products.x)};
  const V3 c = {a.z, b.z, squares.x + squares.y + slack};
  const V3 right = scale * turning;
  const V3 bc = Cross(b, c);
  return Splat(1) / Dot(a, bc) * V3{Dot(bc, right), Dot(Cross(c, a), right), Dot(Cross(a, b), right)};
}

}  // namespace

// Leaves each particle's spin, which is half its vorticity, and the spin's size in `spare`.
HWY_FLATTEN void SpinRange(Particles& particles, const NeighborLists& neighbors, const Tank& tank,
                           float duration, size_t begin, size_t end) {
  for (size_t i = begin; i < end; i += kLanes) {
    V3 squares = Zero3(), products = Zero3(), turning = Zero3();
    ForPairs(particles, neighbors, tank, i, duration, [&](const Pair& pair, const uint32_t*) {
      const V3& r = pair.apart;
      const V3 arm = pair.weight * r;
      squares = squares + V3{arm.x * r.x, arm.y * r.y, arm.z * r.z};
      products = products + V3{arm.y * r.z, arm.z * r.x, arm.x * r.y};
      turning = turning + Cross(arm, pair.relative_velocity);
    });
    const V3 spin = FitSpin(squares, products, turning);
    Store(V4{spin, hn::Sqrt(Dot(spin, spin))}, &particles.spare[i]);
  }
}

HWY_FLATTEN void ViscosityRange(Particles& particles, const NeighborLists& neighbors, const Tank& tank,
                                float duration, size_t begin, size_t end) {
  for (size_t i = begin; i < end; i += kLanes) {
    const V3 spin = Load(&particles.spare[i]).xyz;
    V3 impulse = Zero3();
    ForPairs(particles, neighbors, tank, i, duration, [&](const Pair& pair, const uint32_t* slot) {
      const V3 turning = Cross(spin + pair.spin_flip * Gather(particles.spare.data(), slot).xyz, pair.apart);
      impulse = MulAdd(pair.weight, MulAdd(Splat(-0.5f), turning, pair.relative_velocity), impulse);
    });
    Store(V4{Splat(4) * Load(&particles.position[i]).w * impulse, Splat(0)}, &particles.other_spare[i]);
  }
}

// The acceleration is |S| (N x S) for the unit vector N towards more spin, to be scaled by each liquid's
// strength.
HWY_FLATTEN void ConfinementRange(Particles& particles, const NeighborLists& neighbors, size_t begin,
                                  size_t end) {
  for (size_t i = begin; i < end; i += kLanes) {
    const V3 position = Load(&particles.position[i]).xyz;
    const V4 spin = Load(&particles.spare[i]);
    V3 uphill = Zero3();
    ForNeighbors(neighbors, i, [&](const uint32_t* slot) {
      const V3 apart = Gather(particles.position.data(), slot).xyz - position;
      uphill =
          MulAdd(Kernel(apart).Slope() * (Gather(particles.spare.data(), slot).w - spin.w), apart, uphill);
    });
    // Where the spin is all but even, as in a rigid rotation, the direction would be noise.
    const V length = hn::Sqrt(Dot(uphill, uphill)) + hn::MulAdd(Splat(0.05f), spin.w, Splat(1e-20f));
    Store(V4{spin.w / length * Cross(uphill, spin.xyz), Splat(0)}, &particles.other_spare[i]);
  }
}

}  // namespace orrery::liquid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery::liquid {

HWY_EXPORT(SpinRange);
HWY_EXPORT(ViscosityRange);
HWY_EXPORT(ConfinementRange);

namespace {

void FindSpins(Particles& particles, const NeighborLists& neighbors, const Tank& tank, float duration,
               Executor& executor) {
  executor.ForRanges(particles.count, NeighborLists::kChunk, [&](size_t begin, size_t end) {
    HWY_DYNAMIC_DISPATCH(SpinRange)(particles, neighbors, tank, duration, begin, end);
  });
}

}  // namespace

void FindViscousChange(Particles& particles, const NeighborLists& neighbors, const Tank& tank, float duration,
                       Executor& executor) {
  FindSpins(particles, neighbors, tank, duration, executor);
  executor.ForRanges(particles.count, NeighborLists::kChunk, [&](size_t begin, size_t end) {
    HWY_DYNAMIC_DISPATCH(ViscosityRange)(particles, neighbors, tank, duration, begin, end);
  });
}

void FindConfinementChange(Particles& particles, const NeighborLists& neighbors, const Tank& tank,
                           float duration, Executor& executor) {
  FindSpins(particles, neighbors, tank, 0, executor);
  executor.ForRanges(particles.count, NeighborLists::kChunk, [&](size_t begin, size_t end) {
    HWY_DYNAMIC_DISPATCH(ConfinementRange)(particles, neighbors, begin, end);
    for (size_t i = begin; i < end; ++i) {
      const double strength =
          kTuning.confinement_gain * tank.MaterialOf(particles.id[i]).vorticity_confinement;
      particles.other_spare[i] = ToFloat4(strength * duration * particles.other_spare[i].xyz());
    }
  });
}

}  // namespace orrery::liquid
#endif
