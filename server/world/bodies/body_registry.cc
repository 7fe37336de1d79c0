// The body registry: adds and removes bodies, and records that in snapshots.
#include "server/physics/base/check.h"
#include "server/physics/parallel/yield.h"
#include "server/world/bodies/control.h"
#include "server/world/bodies/load_keyframes.h"

namespace orrery {
namespace {

constexpr uint32_t kLastId = rigid::kNone - 2 * kMaxBodies;

}  // namespace

std::vector<rigid::BodyDef> BodyControl::Register(const std::string& path, const v1::Body& body,
                                                  BodyCatalog& catalog, SceneCheck& check) {
  const uint32_t first_id = catalog.next_id;
  const size_t shapes = catalog.shapes.size();
  std::vector<rigid::BodyDef> defs;
  if (Deforms(body)) {
    check.Error(path + ".keyframes", "may have vertices only for the bodies of a scene");
    return defs;
  }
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

void BodyControl::Unregister(uint32_t id, BodyCatalog& catalog) const {
  ORRERY_DCHECK(catalog.bodies.contains(id));
  const BodyCatalog::Entry entry = std::move(catalog.bodies.extract(id).mapped());
  const size_t pieces = catalog.shapes[entry.shape].shape->pieces.size();
  catalog.pieces -= static_cast<int64_t>(pieces);
  catalog.bytes -= catalog.BytesOfBody(pieces, entry.collides);
  catalog.body_ids.erase(entry.name);

  if (auto found = catalog.additions.upper_bound(id); found != catalog.additions.begin()) {
    --found;
    BodyCatalog::Addition& addition = found->second;
    --addition.remaining;
    if (addition.remaining > 0 || addition.brings_shape) return;
    catalog.bytes -= addition.Bytes();
    catalog.additions.erase(found);
    return;
  }
  // Only the scene's own bodies have joints.
  const rigid::Model& model = Structure().model();
  absl::erase_if(catalog.joint_ids, [&](const auto& named) {
    YieldPoint(200);
    const rigid::Joint& joint = *Structure().FindJoint(named.second);
    return model.bodies[joint.a].id == id || model.bodies[joint.b].id == id;
  });
}

// Replays an add_body command from a snapshot, and keeps the bodies in `remaining`. Returns false if no run
// could have had that command.
bool BodyControl::ReplayAddition(uint32_t first_id, std::string_view body,
                                 const std::vector<uint32_t>& remaining) {
  BodyCatalog& catalog = Draft();
  v1::Body parsed;
  if (first_id < catalog.next_id || first_id > kLastId ||
      !parsed.ParseFromArray(body.data(), static_cast<int>(body.size())))
    return false;
  catalog.next_id = first_id;
  SceneCheck check;
  const std::vector<rigid::BodyDef> defs = Register("", parsed, catalog, check);
  if (check.error_count() > 0) return false;
  for (uint32_t id = first_id; id < catalog.next_id; ++id) {
    YieldPoint(300);
    if (std::ranges::binary_search(remaining, id)) {
      Edit().SkipToId(id);
      Edit().Add(defs[id - first_id]);
    } else {
      Unregister(id, catalog);
    }
  }
  return true;
}

void BodyControl::VisitState(Archive& archive, const StepTime& now) {
  std::vector<uint32_t> remaining, first_ids;
  for (const auto& [id, entry] : catalog().bodies) {
    YieldPoint(30);
    remaining.push_back(id);
  }
  std::vector<int64_t> sizes;
  std::string commands;  // Each is a serialised v1::Body.
  for (const auto& [id, addition] : catalog().additions) {
    YieldPoint(30 + addition.body->size());
    first_ids.push_back(id);
    sizes.push_back(std::ssize(*addition.body));
    commands += *addition.body;
  }
  uint32_t next_id = catalog().next_id;
  archive.Value("next_id", "", next_id);
  archive.List("id", "", remaining, kMaxBodies);
  archive.List("added_first_id", "", first_ids, next_id);
  sizes.resize(first_ids.size());
  archive.Array("added_size", "", std::span(sizes));
  archive.List("added_body", "", commands, INT_MAX);
  archive.Require(std::ranges::adjacent_find(remaining, std::greater_equal()) == remaining.end(), "id");
  if (!archive.is_loading()) return SolverControl::VisitState(archive, now);

  for (uint32_t id = 0; id < catalog_->next_id; ++id) {
    YieldPoint(50);
    if (std::ranges::binary_search(remaining, id)) continue;
    archive.executor().Yield();
    archive.Require(!catalog_->deforming.contains(id), "id");
    Unregister(id, Draft());
    Edit().Remove(id);
  }
  std::string_view rest = commands;
  for (size_t i = 0; i < first_ids.size(); ++i) {
    archive.executor().Yield();
    archive.Require(sizes[i] >= 0 && sizes[i] <= std::ssize(rest), "added_size");
    archive.Require(ReplayAddition(first_ids[i], rest.substr(0, sizes[i]), remaining), "added_body");
    rest.remove_prefix(sizes[i]);
    if (const absl::Status status = memory_source_(ExtraBytes()); !status.ok()) throw NoRoom(status);
  }
  archive.Require(rest.empty(), "added_body");
  archive.Require(next_id >= catalog().next_id && next_id <= kLastId, "next_id");
  archive.Require(
      remaining.size() == catalog().bodies.size() && (remaining.empty() || remaining.back() < next_id), "id");
  if (next_id != catalog().next_id) Draft().next_id = next_id;
  Edit().SkipToId(next_id);
  if (draft_) catalog_ = std::move(draft_);
  SolverControl::VisitState(archive, now);
}

}  // namespace orrery
