#include "server/physics/particles/emitters_and_sinks.h"

#include <numbers>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "server/physics/base/check.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/math/elementary.h"
#include "server/physics/parallel/yield.h"

namespace orrery {
namespace {

using Place = std::array<double, 2>;

// A staggered layer comes out in so many parts. They start half a part ahead of the opening.
constexpr int64_t kTurns = 8;

// The directions of an emitter's width and height.
std::array<Vec3, 2> SidesOf(const Vec3& direction) {
  const Vec3 level = Cross({0, 0, 1}, direction), width = Square(level) > 1e-12 ? Unit(level) : Vec3{1, 0, 0};
  return {width, Cross(direction, width)};
}

// Returns a point's distance from the centre of the opening, scaled to be 1 on the rim.
double RelativeRadius(const EmitterDef& emitter, const Place& place) {
  if (emitter.radius > 0) return math::Hypot(place[0], place[1]) / emitter.radius;
  return 2 * std::max(std::abs(place[0]) / emitter.width, std::abs(place[1]) / emitter.height);
}

double PlacesAlong(double side, double spacing) { return std::max(std::ceil(side / spacing - 1e-6), 1.0); }

// Returns a layer's positions: the innermost sites of a square lattice.
MeteredVector<Place> MakeLayer(const EmitterDef& emitter, double spacing) {
  const auto count = [&](double side) {
    return static_cast<int>(PlacesAlong(emitter.radius > 0 ? 2 * emitter.radius : side, spacing));
  };
  const int columns = count(emitter.width), rows = count(emitter.height);
  MeteredVector<Place> places;
  places.reserve(static_cast<size_t>(columns) * rows);
  for (int j = 0; j < rows; ++j) {
    for (int i = 0; i < columns; ++i)
      places.push_back({spacing * (i - (columns - 1) / 2.0), spacing * (j - (rows - 1) / 2.0)});
  }
  std::stable_sort(places.begin(), places.end(), [&](const Place& a, const Place& b) {
    YieldPoint(50);
    return std::pair(RelativeRadius(emitter, a), math::Hypot(a[0], a[1])) <
           std::pair(RelativeRadius(emitter, b), math::Hypot(b[0], b[1]));
  });
  places.resize(std::min(places.size(), static_cast<size_t>(LayerSize(emitter, spacing))));
  return places;
}

}  // namespace

double EmitterDef::Area() const { return radius > 0 ? std::numbers::pi * radius * radius : width * height; }

Vec3 Opening::PointOf(size_t site) const {
  return def->position + lead * def->direction + sites[site][0] * sides[0] + sites[site][1] * sides[1];
}

bool Opening::Covers(const Vec3& point) const {
  return RelativeRadius(*def, {Dot(point - def->position, sides[0]), Dot(point - def->position, sides[1])}) <=
         rim;
}

double LayerSize(const EmitterDef& emitter, double spacing) {
  // The outermost places of a slit are its ends, so it keeps them all.
  const double columns = PlacesAlong(emitter.width, spacing), rows = PlacesAlong(emitter.height, spacing);
  if (emitter.radius == 0 && std::min(columns, rows) < 3) return columns * rows;
  return std::max(std::ceil(emitter.Area() / (spacing * spacing) - 1e-6), 1.0);
}

EmittersAndSinks::EmittersAndSinks(const EmittersAndSinksDef& def, double spacing, uint32_t filled,
                                   uint32_t id_limit)
    : spacing_(spacing),
      most_(def.most),
      is_staggered_(def.is_staggered),
      domain_(def.domain),
      id_limit_(id_limit),
      sinks_(def.sinks),
      counts_{filled},
      ids_(sinks_.empty() ? 0 : filled) {
  std::iota(ids_.begin(), ids_.end(), 0);
  for (const EmitterDef& emitter : def.emitters) {
    emitters_.push_back({emitter});
    layers_.push_back(MakeLayer(emitter, spacing));
  }
}

// Returns the distance between layers, m. It makes the flow rate equal the area times the speed, and is never
// less than the spacing at rest.
double EmittersAndSinks::LayerDistance(size_t emitter) const {
  return static_cast<double>(layers_[emitter].size()) * spacing_ * spacing_ * spacing_ /
         emitters_[emitter].def.Area();
}

double EmittersAndSinks::Fastest(double from, double to) const {
  double fastest = 0;
  for (const Emitter& emitter : emitters_) {
    if (emitter.def.start < to && emitter.def.stop > from) fastest = std::max(fastest, emitter.def.speed);
  }
  return fastest;
}

// Emits every `stride`-th site of a layer, `ahead` metres from the opening.
void EmittersAndSinks::EmitSites(size_t emitter, size_t first, size_t stride, double ahead,
                                 absl::FunctionRef<bool(const Vec3&)> has_room,
                                 std::vector<NewParticle>& new_particles) {
  YieldPoint(20);
  const MeteredVector<Place>& layer = layers_[emitter];
  if (first >= layer.size()) return;
  const EmitterDef& def = emitters_[emitter].def;
  const auto [across, up] = SidesOf(def.direction);
  const auto size = static_cast<int64_t>((layer.size() - first + stride - 1) / stride);
  const bool fits =
      static_cast<double>(count() + size) <= most_ && counts_.filled + counts_.emitted + size <= id_limit_;
  emitters_[emitter].is_flowing = fits ? 1 : 0;
  counts_.withheld += size;
  for (size_t i = first; fits && i < layer.size(); i += stride) {
    YieldPoint(100);
    const Vec3 position = def.position + ahead * def.direction + layer[i][0] * across + layer[i][1] * up;
    if (!has_room(position)) continue;
    --counts_.withheld;
    MakeRoom(new_particles);
    new_particles.push_back(
        {position, def.speed * def.direction, static_cast<uint32_t>(counts_.filled + counts_.emitted)});
    ++counts_.emitted;
    if (!sinks_.empty()) ids_.push_back(new_particles.back().id);
  }
}

std::vector<EmittersAndSinks::NewParticle> EmittersAndSinks::Emit(
    double from, double to, absl::FunctionRef<bool(const Vec3&)> has_room) {
  std::vector<NewParticle> new_particles;
  for (size_t index = 0; index < emitters_.size(); ++index) {
    auto& [def, travel, is_flowing] = emitters_[index];
    const double pitch = LayerDistance(index),
                 advance = def.speed * (std::min(to, def.stop) - std::max(from, def.start));
    if (advance <= 0) {
      is_flowing = 0;
      continue;
    }

    if (!is_staggered_) {
      for (travel += advance; travel >= pitch / 2; travel -= pitch)
        EmitSites(index, 0, 1, travel - (pitch - spacing_) / 2, has_room, new_particles);
      continue;
    }
    const double part = pitch / kTurns;
    const auto turns_at = [&](double at) {
      return static_cast<int64_t>(std::floor(at / part + 1e-6)) + kTurns / 2;
    };
    const int64_t first = turns_at(travel), end = turns_at(travel + advance);
    travel += advance;
    for (int64_t turn = first + 1; turn <= end; ++turn) {
      const double ahead = travel + pitch / 2 - part * static_cast<double>(turn) + spacing_ / (2 * kTurns);
      EmitSites(index, (turn + kTurns - 1) % kTurns, kTurns, ahead, has_room, new_particles);
    }
    travel -= pitch * std::floor(static_cast<double>(end) / kTurns);
  }
  ORRERY_DCHECK(count() <= Capacity());
  return new_particles;
}

std::vector<Opening> EmittersAndSinks::FlowingOpenings() const {
  std::vector<Opening> openings;
  for (size_t index = 0; index < emitters_.size(); ++index) {
    YieldPoint(50);
    const EmitterDef& def = emitters_[index].def;
    if (emitters_[index].is_flowing == 0 || def.speed == 0) continue;
    openings.push_back({&def, index, layers_[index], SidesOf(def.direction), spacing_ / (2 * kTurns),
                        std::max(1.0, 1.02 * RelativeRadius(def, layers_[index].back()))});
  }
  return openings;
}

// A particle just behind the opening is kept from entering it.
std::optional<Vec3> EmittersAndSinks::Steer(const Vec3& position, const Vec3& velocity) const {
  for (const auto& [def, travel, is_flowing] : emitters_) {
    YieldPoint(10);
    const Vec3 offset = position - def.position;
    const double ahead = Dot(offset, def.direction) / spacing_;
    if (is_flowing == 0 || ahead < -0.5 || ahead > 1.5) continue;
    const auto [across, up] = SidesOf(def.direction);
    const auto inward = [&](const Vec3& side) {
      return std::max(std::abs(Dot(offset, side)) - spacing_ / 2, 0.0);
    };
    if (RelativeRadius(def, {inward(across), inward(up)}) > 1) continue;
    if (ahead >= 0) return def.speed * def.direction;
    return velocity - std::max(Dot(velocity, def.direction), 0.0) * def.direction;
  }
  return std::nullopt;
}

double EmittersAndSinks::SpeedNear(const Vec3& position, double reach) const {
  double fastest = 0;
  for (const auto& [def, travel, is_flowing] : emitters_) {
    YieldPoint(10);
    const Vec3 offset = position - def.position;
    if (is_flowing == 0 || std::abs(Dot(offset, def.direction)) > reach) continue;
    const auto [across, up] = SidesOf(def.direction);
    const auto inward = [&](const Vec3& side) { return std::max(std::abs(Dot(offset, side)) - reach, 0.0); };
    if (RelativeRadius(def, {inward(across), inward(up)}) <= 1) fastest = std::max(fastest, def.speed);
  }
  return fastest;
}

bool EmittersAndSinks::IsInSink(double time, const Vec3& position) const {
  YieldPoint(20 * sinks_.size());
  return std::any_of(sinks_.begin(), sinks_.end(), [&](const SinkDef& sink) {
    return sink.start < time && time <= sink.stop && Contains(sink.region, position);
  });
}

void EmittersAndSinks::Remove(std::vector<uint32_t> ids) {
  if (ids.empty()) return;
  ORRERY_DCHECK(has_sinks());
  std::sort(ids.begin(), ids.end(), Yielding());
  auto gone = ids.begin();
  std::erase_if(ids_, [&](uint32_t id) {
    if (gone != ids.end() && *gone < id) ++gone;
    return gone != ids.end() && *gone == id;
  });
  counts_.removed += std::ssize(ids);
  ORRERY_DCHECK(ids_.size() == count());
}

absl::Status EmittersAndSinks::Check(const Assignment& assignment) const {
  const auto refuse = [](const auto&... parts) { return absl::InvalidArgumentError(absl::StrCat(parts...)); };
  const std::string& name = assignment.name;
  const std::vector<double>& values = assignment.values;
  if (assignment.is_push || is_empty())
    return refuse("group: this kind of group takes no such command, but to its emitters and sinks");
  if (name != "emitter_speed" && name != "emitter_position" && name != "emitter_direction" &&
      name != "sink_open")
    return refuse("name: must be emitter_speed, emitter_position, emitter_direction or sink_open");

  const bool is_sink = name == "sink_open";
  const size_t count = is_sink ? sinks_.size() : emitters_.size(),
               each = is_sink || name == "emitter_speed" ? 1 : 3;
  if (count == 0) return refuse("name: the group has no ", is_sink ? "sink" : "emitter");
  if (assignment.row.value_or(0) >= count)
    return refuse("copy: must be the number of ", is_sink ? "a sink" : "an emitter", ", from 0 to ",
                  count - 1);
  if (values.size() != each && (assignment.row || values.size() != each * count))
    return refuse("values: must have ", each == 1 ? "1 number" : "3 numbers", ", or as many for each, not ",
                  values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::abs(values[i]) > 1e6) return refuse("values: must be within 1e6 of 0");
    if (name == "emitter_speed" && values[i] < 0) return refuse("values: a speed must be at least 0");
    if (name == "emitter_position" && i % 3 == 0 &&
        !Contains(domain_, {values[i], values[i + 1], values[i + 2]}))
      return refuse("values: the position is outside the domain");
    if (name == "emitter_direction" && i % 3 == 0 && Norm({values[i], values[i + 1], values[i + 2]}) < 1e-100)
      return refuse("values: a direction must not be [0, 0, 0]");
  }
  return absl::OkStatus();
}

void EmittersAndSinks::Assign(const Assignment& assignment) {
  const std::string& name = assignment.name;
  const bool is_sink = name == "sink_open";
  const size_t each = is_sink || name == "emitter_speed" ? 1 : 3, first = assignment.row.value_or(0);
  const size_t end = assignment.row ? first + 1 : is_sink ? sinks_.size() : emitters_.size();
  ORRERY_DCHECK(end <= (is_sink ? sinks_.size() : emitters_.size()));
  for (size_t i = first; i < end; ++i) {
    const double* const values = &assignment.values[assignment.values.size() > each ? each * i : 0];
    if (is_sink)
      std::tie(sinks_[i].start, sinks_[i].stop) = std::pair(values[0] != 0 ? 0 : HUGE_VAL, HUGE_VAL);
    if (name == "emitter_speed") emitters_[i].def.speed = values[0];
    if (name == "emitter_position") emitters_[i].def.position = {values[0], values[1], values[2]};
    if (name == "emitter_direction") emitters_[i].def.direction = Unit({values[0], values[1], values[2]});
  }
}

void EmittersAndSinks::HashState(StateHasher& hasher) const {
  if (is_empty()) return;
  hasher.AddValue(counts_);
  hasher.Add(emitters_);
  hasher.Add(ids_);
  for (const SinkDef& sink : sinks_) {
    hasher.AddValue(sink.start);
    hasher.AddValue(sink.stop);
  }
}

MatterBounds EmittersAndSinks::Bounds(double time) const {
  MatterBounds bounds;
  for (const Emitter& emitter : emitters_) {
    const EmitterDef& def = emitter.def;
    if (def.stop < time || def.speed == 0) continue;
    bounds.Add({Aabb{def.position, def.position}.Grown(def.radius + def.width + def.height), def.speed});
  }
  return bounds;
}

void EmittersAndSinks::VisitState(Archive& archive) {
  if (const int64_t places = counts_.filled + left_out_; left_out_ > 0) {
    counts_.filled = archive.is_loading() ? places : counts_.filled;
    if (archive.CountRows<int64_t>("filled", "", 1, 1) == 1) archive.Value("filled", "", counts_.filled);
    archive.Require(counts_.filled >= 0 && counts_.filled <= places, "filled");
    left_out_ = static_cast<uint32_t>(places - counts_.filled);
  }
  if (is_empty()) return;
  archive.Value("emitted", "", counts_.emitted);
  archive.Value("removed", "", counts_.removed);
  archive.Value("withheld", "", counts_.withheld);
  archive.Require(IsSane(counts_.emitted) && counts_.filled + counts_.emitted <= id_limit_, "emitted");
  archive.Require(IsSane(counts_.removed) && (has_sinks() || counts_.removed == 0), "removed");
  archive.Require(IsSane(counts_.withheld), "withheld");
  archive.Require(count() <= Capacity(), "emitted");

  const auto column = [&](const char* name, const Units& units, const auto& of) {
    archive.Rows(
        name, units, emitters_.size(), [&](size_t i) -> auto& { return of(emitters_[i]); });
  };
  column(
      "emitter_position", "m", [](Emitter & emitter) -> auto& { return emitter.def.position; });
  column(
      "emitter_direction", "", [](Emitter & emitter) -> auto& { return emitter.def.direction; });
  column(
      "emitter_speed", "m/s", [](Emitter & emitter) -> auto& { return emitter.def.speed; });
  column(
      "emitter_travel", "m", [](Emitter & emitter) -> auto& { return emitter.travel; });
  column(
      "emitter_flowing", "", [](Emitter & emitter) -> auto& { return emitter.is_flowing; });
  for (size_t i = 0; i < emitters_.size(); ++i) {
    const EmitterDef& def = emitters_[i].def;
    archive.Require(IsSane(def.position), "emitter_position");
    archive.Require(std::abs(Square(def.direction) - 1) < 1e-6, "emitter_direction");
    archive.Require(IsWithin(def.speed, 0, 1e9), "emitter_speed");
    archive.Require(std::abs(emitters_[i].travel) <= LayerDistance(i), "emitter_travel");
  }
  if (!has_sinks()) return;

  ids_.resize(count());
  archive.Array("id", "", std::span(ids_));
  archive.Require(std::ranges::adjacent_find(ids_, std::greater_equal()) == ids_.end() &&
                      (ids_.empty() || ids_.back() < counts_.filled + counts_.emitted),
                  "id");
  const Units times = Units("s").AllowingNonFinite();
  archive.Rows(
      "sink_start", times, sinks_.size(), [&](size_t i) -> auto& { return sinks_[i].start; });
  archive.Rows(
      "sink_stop", times, sinks_.size(), [&](size_t i) -> auto& { return sinks_[i].stop; });
  archive.RequireEach(sinks_, "sink_start",
                      [](const SinkDef& sink) { return !std::isnan(sink.start) && !std::isnan(sink.stop); });
}

void EmittersAndSinks::Describe(GroupInfo& info) const {
  if (is_empty()) return;
  for (ArrayInfo& array : info.arrays) {
    array.shape[0] = 0;
    array.rows_vary = true;
    array.most_rows = static_cast<int64_t>(Capacity());
  }
  info.diagnostics.insert(info.diagnostics.end(), {{"emitted", ""}, {"removed", ""}, {"withheld", ""}});
}

void EmittersAndSinks::AddDiagnostics(std::vector<double>& values) const {
  if (is_empty()) return;
  for (const int64_t count : {counts_.emitted, counts_.removed, counts_.withheld})
    values.push_back(static_cast<double>(count));
}

}  // namespace orrery
