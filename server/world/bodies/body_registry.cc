// Bodies that come and go, and the record of that in a snapshot.
#include "server/physics/parallel/yield.h"
#include "server/world/bodies/control.h"

namespace orrery {
namespace {

constexpr uint32_t kLastId = rigid::kNone - 2 * kMaxBodies;

}  // namespace

std::vector<rigid::BodyDef> BodyControl::Enter(const std::string& path, const v1::Body& body,
                                               BodyCatalog& catalog, SceneCheck& check) {
  const uint32_t first_id = catalog.next_id;
  const size_t shapes = catalog.shapes.size();
  std::vector<rigid::BodyDef> defs;
  LoadBody(path, body, catalog, defs, check);
  if (catalog.next_id > kLastId) check.Error(path, "the session has used up its ids");
  if (check.error_count() == 0) check.NoUnknownFields(path, body);
  const auto count = static_cast<uint32_t>(defs.size());
  const BodyCatalog::Addition addition{std::make_shared<std::string>(body.SerializeAsString()), count, count,
                                       catalog.shapes.size() > shapes};
  catalog.additions.emplace(first_id, addition);
  catalog.bytes += addition.Bytes();
  return defs;
}

void BodyControl::Strike(uint32_t id, BodyCatalog& catalog) const {
  const BodyCatalog::Entry entry = std::move(catalog.bodies.extract(id).mapped());
  const size_t pieces = catalog.shapes[entry.shape].shape->pieces.size();
  catalog.pieces -= static_cast<int64_t>(pieces);
  catalog.bytes -= catalog.BytesOfBody(pieces, entry.collides);
  catalog.body_ids.erase(entry.name);

  if (auto found = catalog.additions.upper_bound(id); found != catalog.additions.begin()) {
    BodyCatalog::Addition& addition = (--found)->second;
    if (--addition.remaining > 0 || addition.brings_shape) return;
    catalog.bytes -= addition.Bytes();
    catalog.additions.erase(found);
    return;
  }
  // Only the scene's own bodies have joints.
  const rigid::Model& model = solver_.model();
  absl::erase_if(catalog.joint_ids, [&](const auto& named) {
    YieldPoint(200);
    const rigid::Joint& joint = model.joints[solver_.JointIndex(named.second)];
    return model.bodies[joint.a].id == id || model.bodies[joint.b].id == id;
  });
}

void BodyControl::Repeat(uint32_t first_id, std::string_view body, const std::vector<uint32_t>& remaining) {
  v1::Body parsed;
  Archive::Insist(first_id >= catalog_.next_id && first_id <= kLastId &&
                      parsed.ParseFromArray(body.data(), static_cast<int>(body.size())),
                  "added_body");
  catalog_.next_id = first_id;
  SceneCheck check;
  const std::vector<rigid::BodyDef> defs = Enter("", parsed, catalog_, check);
  Archive::Insist(check.error_count() == 0, "added_body");
  for (uint32_t id = first_id; id < catalog_.next_id; ++id) {
    YieldPoint(300);
    if (std::ranges::binary_search(remaining, id)) {
      solver_.SkipToId(id);
      solver_.Add(defs[id - first_id]);
    } else {
      Strike(id, catalog_);
    }
  }
}

void BodyControl::VisitState(Archive& archive, absl::FunctionRef<void()> claim, Executor& executor) {
  std::vector<uint32_t> remaining, first_ids;
  for (const auto& [id, entry] : catalog_.bodies) {
    YieldPoint(30);
    remaining.push_back(id);
  }
  for (const auto& [id, addition] : catalog_.additions) first_ids.push_back(id);
  uint32_t next_id = catalog_.next_id;
  archive.Value("next_body_id", next_id);
  archive.List("body_ids", remaining, kMaxBodies);
  archive.List("additions", first_ids, next_id);
  Archive::Insist(std::ranges::is_sorted(remaining), "body_ids");

  for (uint32_t id = 0; archive.is_loading() && id < catalog_.next_id; ++id) {
    YieldPoint(50);
    if (std::ranges::binary_search(remaining, id)) continue;
    executor.Yield();
    Strike(id, catalog_);
    solver_.Remove(id);
  }
  for (const uint32_t first_id : first_ids) {
    executor.Yield();
    std::string body = archive.is_loading() ? "" : *catalog_.additions.at(first_id).body;
    archive.List("added_body", body, INT_MAX);
    if (!archive.is_loading()) continue;
    Repeat(first_id, body, remaining);
    claim();
  }
  Archive::Insist(
      next_id >= catalog_.next_id && next_id <= kLastId && remaining.size() == catalog_.bodies.size(),
      "body_ids");
  solver_.SkipToId(catalog_.next_id = next_id);
}

}  // namespace orrery
