#include "server/world/bodies/catalog.h"

#include "server/physics/parallel/yield.h"

namespace orrery {
namespace {

template <typename Map>
void CopyEntries(const Map& from, Map& to) {
  if constexpr (requires { to.reserve(0); }) to.reserve(from.size());
  for (const auto& entry : from) {
    YieldPoint(200);
    to.insert(to.end(), entry);
  }
}

}  // namespace

BodyCatalog BodyCatalog::Copy() const {
  BodyCatalog copy;
  static_cast<BodyTotals&>(copy) = *this;
  CopyEntries(additions, copy.additions);
  CopyEntries(bodies, copy.bodies);
  CopyEntries(body_ids, copy.body_ids);
  CopyEntries(joint_ids, copy.joint_ids);
  CopyEntries(shape_numbers, copy.shape_numbers);
  copy.shapes = CopyOf(shapes);
  return copy;
}

void Discard(std::shared_ptr<const BodyCatalog> catalog) {
  if (catalog.use_count() > 1) return;
  const double time = 200 * static_cast<double>(catalog->bodies.size() + catalog->joint_ids.size());
  RunUninterruptible(time, [own = std::move(catalog)]() mutable { own.reset(); });
}

}  // namespace orrery
