// Drops the edges between pieces that are flush with each other, whether those are parts, triangles or
// separate bodies. A piece that rides on one of them is wholly on one side of the plane of that contact. If
// another piece is wholly on the other side, the rider can meet it only through that plane, so their contact
// gets the plane's normal.
#pragma once

#include "absl/functional/function_ref.h"
#include "server/physics/geometry/manifold.h"
#include "server/physics/rigid/model.h"

namespace orrery::rigid {

class InnerEdges {
 public:
  // A contact, as one of its pieces sees it.
  struct View {
    uint64_t key;  // Those with the same key can hide each other.
    uint32_t contact;
    bool rider_is_b;
    const PlacedConvex *rider, *other;
    Vec3 normal;  // Towards the rider.
    double gap, size;
  };

  void clear() { views_.clear(); }

  // `normal` leads from a to b. `contact` is the caller's number for it.
  void Add(const Model& model, const Pair& pair, uint32_t contact, const PlacedConvex& a,
           const PlacedConvex& b, const Vec3& normal, double gap);

  // Calls `replace` for each contact on an inner edge, with the normal from a to b that it should have.
  void Find(absl::FunctionRef<void(const View& view, const Vec3& normal)> replace);

 private:
  MeteredVector<View> views_;
};

// The manifold of a hidden contact, from the face that lies in the plane. It has no points if there is none.
Manifold FlushManifold(const InnerEdges::View& view, const Vec3& normal, double reach);

}  // namespace orrery::rigid
