// Ropes, cloth and soft bodies in a snapshot.
#include "server/physics/soft/stepper.h"

namespace orrery::soft {

namespace {

void VisitRecords(Archive& archive, const char* name, std::vector<Float4>& records) {
  archive.Array(name, kCache, std::span(records));
  archive.RequireEach(records, name, [](const Float4& record) { return IsSane(record); });
}

// Appends the object's pins to `all`.
void VisitPins(Archive& archive, const Model& model, const Object& object, std::vector<Pin>& all) {
  std::vector<uint32_t> ids;
  std::vector<Vec3> targets;
  for (uint32_t id = 0; id < object.places.size() && !archive.is_loading(); ++id) {
    YieldPoint(5);
    if (model.InverseMass(object.places[id]) > 0) continue;
    const auto pin = std::ranges::lower_bound(model.pins, uint64_t{object.places[id]}, {}, &Pin::point);
    archive.Require(pin != model.pins.end() && pin->point == object.places[id], "pin_id");
    ids.push_back(id);
    targets.push_back(pin->target);
  }
  archive.List("pin_id", "", ids, object.places.size());
  targets.resize(ids.size());
  archive.Array("pin_target", Units("m", 1, model.origin), std::span(targets));
  for (size_t i = 0; i < ids.size(); ++i) {
    YieldPoint(10);
    archive.Require(ids[i] < object.places.size() && (i == 0 || ids[i - 1] < ids[i]), "pin_id");
    archive.Require(IsSane(targets[i]), "pin_target");
    all.push_back({targets[i], object.places[ids[i]]});
  }
}

}  // namespace

void Model::HashState(StateHasher& hasher) const {
  for (const std::vector<Float4>* records : {&place, &shift, &remainder, &velocity, &support, &grip})
    hasher.Add(*records);
  hasher.Add(pins);
  for (const Object& object : objects) {
    hasher.AddValue(object.pace);
    hasher.AddValue(object.firmness);
  }
}

void Model::VisitState(Archive& archive, bool has_caches) {
  // The caches hold each position exactly, in its three parts.
  if (has_caches) {
    VisitRecords(archive, "places", place);
    VisitRecords(archive, "shifts", shift);
    VisitRecords(archive, "remainders", remainder);
    VisitRecords(archive, "supports", support);
    VisitRecords(archive, "grips", grip);
    archive.Rows("spare_velocities", kCache, patches.size(),
                 [&](size_t i) -> Float4& { return velocity[patches[i].end]; });
    archive.RequireEach(patches, "~spare_velocities",
                        [&](const Patch& patch) { return IsSane(velocity[patch.end]); });
    for (size_t point = 0; point < place.size(); ++point) {
      YieldPoint(5);
      const float inverse_mass = place[point].w, mass = rest[point].w;
      archive.Require(inverse_mass >= 0 && inverse_mass * mass < 1.001 && (mass > 0 || inverse_mass == 0),
                      "~places");
    }
  }

  std::vector<Pin> all_pins;
  for (Object& object : objects) {
    const std::vector<uint32_t>& points = object.places;
    archive.EnterGroup(object.def.name);
    const auto set_position = [&](size_t id, const Vec3& position) {
      archive.Require(Square(position) < 1e60 &&
                          (!has_caches || Norm(position - Position(points[id])) < 0.01 * object.size),
                      "position");
      if (has_caches) return;
      // A tied point keeps its share of its body's mass. Pins are set below.
      if (place[points[id]].w == 0) place[points[id]].w = 1 / rest[points[id]].w;
      Put(points[id], position);
    };
    archive.Rows(
        "position", Units("m", 1, origin), points.size(), [&](size_t id) { return Position(points[id]); },
        set_position);
    archive.Rows(
        "substep_velocity", "m/s", points.size(),
        [&](size_t id) { return ToFloat3(velocity[points[id]].xyz()); },
        [&](size_t id, const Float3& value) { velocity[points[id]] = ToFloat4(value.xyz()); });
    VisitPins(archive, *this, object, all_pins);
    archive.Value("loaded_substep", "s", object.pace);
    archive.Value("spring_force_share", "", object.firmness);
    archive.Require(IsWithin(object.pace, 0, 1e30) && IsWithin(object.firmness, 0, 1e3), "loaded_substep");
  }
  if (!archive.is_loading()) return;

  std::ranges::sort(all_pins, Yielding(), &Pin::point);
  pins = std::move(all_pins);
  for (const Pin& pin : pins) place[pin.point].w = 0;
}

void Stepper::HashState(StateHasher& hasher) const {
  hasher.AddValue(progress_);
  hasher.Add(falling_);
  hasher.Add(contacts_);
  hasher.Add(courses_.place);
  hasher.Add(courses_.velocity);
  for (const Chain& chain : chains_) chain.HashState(hasher);
  hasher.Add(load_substepping_);
  pairs_.HashState(hasher);
  tears_.HashState(hasher);
  body_contacts_.HashState(hasher);
}

void Stepper::VisitState(Archive& archive, bool has_caches, double time) {
  for (size_t object = 0; object < model_.objects.size(); ++object) {
    archive.EnterGroup(model_.objects[object].def.name);
    archive.Value("free_fall_share", "", falling_[object]);
    archive.Value("contacts", "", contacts_[object]);
    archive.Require(IsSane(contacts_[object]), "contacts");
    load_substepping_[object].VisitState(archive);
  }
  if (tears_.VisitState(archive) && archive.is_loading()) NoteTears();
  for (Chain& chain : chains_) {
    archive.EnterGroup(model_.objects[chain.object()].def.name);
    chain.VisitState(archive);
  }

  archive.EnterGroup(model_.objects[0].def.name);
  if (has_caches) archive.Value("progress", kCache, progress_);
  archive.Value("substeps", "", progress_.substeps);
  archive.Value("last_substep", "s", progress_.h);
  archive.Value("speed_bound", "m/s", progress_.speed);
  archive.Require(IsWithin(progress_.speed, 0, 1e30), "speed_bound");
  archive.Value("undamped_time", "s", progress_.undamped);
  archive.Value("tension_substep", Units("s").AllowingNonFinite(), progress_.for_tension);
  archive.Require(IsSane(progress_.substeps), "substeps");
  archive.Require(IsWithin(progress_.h, 0, 2 * time) && progress_.undamped >= 0 && progress_.for_tension >= 0,
                  "last_substep");
  pairs_.VisitState(archive, has_caches);
  if (has_caches) {
    const Progress& now = progress_;
    archive.Require(IsAbout(now.time, time) && AreSane(now.speed, now.age, now.life, now.stray) &&
                        std::min({now.speed, now.age, now.life}) >= 0 && now.for_load >= 0,
                    "~progress");
    archive.List("course_places", kCache, courses_.place, model_.place.size());
    archive.Require(courses_.place.empty() || courses_.place.size() == model_.place.size(), "~course_places");
    courses_.velocity.resize(courses_.place.size());
    VisitRecords(archive, "course_velocities", courses_.velocity);

    body_contacts_.VisitCaches(archive);
  } else if (archive.is_loading()) {
    progress_.time = time;

    for (const Object& object : model_.objects) {
      if (object.pace > 0) progress_.for_load = std::min(progress_.for_load, object.pace);
    }

    // Pairs limit the next substep. If they are too many, that substep looks again and reports it.
    if (pairs_.can_touch() && !FindPairs(archive.executor())) progress_.life = 0;
  }
}

}  // namespace orrery::soft
