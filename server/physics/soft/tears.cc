#include "server/physics/soft/tears.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"

namespace orrery::soft {
namespace {

double TearStrainOf(const Object& object) {
  const auto* const cloth = std::get_if<ClothDef>(&object.def.kind);
  return cloth != nullptr ? cloth->tear_strain : HUGE_VAL;
}

Line Ordered(uint32_t a, uint32_t b) { return {std::min(a, b), std::max(a, b)}; }

Line EdgeOf(const Triangle& triangle, size_t i) { return Ordered(triangle[i], triangle[(i + 1) % 3]); }

template <size_t kPoints, size_t kNumbers>
Line LineIn(const Batch<kPoints, kNumbers>& batch, size_t lane, size_t a, size_t b) {
  return Ordered(batch.offsets[a][lane] / sizeof(Float4), batch.offsets[b][lane] / sizeof(Float4));
}

// Takes the stiffness, which is one of its numbers, from each element that has two points which `is_cut`.
template <size_t kPoints, size_t kNumbers, typename IsCut>
void Slacken(std::vector<Batch<kPoints, kNumbers>>& batches, size_t stiffness, const IsCut& is_cut) {
  for (Batch<kPoints, kNumbers>& batch : batches) {
    YieldPoint(100 * kPoints * kPoints);
    for (size_t lane = 0; lane < kMaxLanes; ++lane) {
      for (size_t pair = 0; pair < kPoints * kPoints; ++pair) {
        if (pair / kPoints < pair % kPoints && is_cut(LineIn(batch, lane, pair / kPoints, pair % kPoints)))
          batch.numbers[stiffness][lane] = 0;
      }
    }
  }
}

}  // namespace

Tears::Tears(Model& model, Schedule& schedule) : model_(model), schedule_(schedule) {
  for (const Object& object : model.objects) {
    if (std::isinf(TearStrainOf(object))) continue;
    ids_.resize(model.place.size());
    YieldPoint(2 * object.places.size());
    for (uint32_t id = 0; id < object.places.size(); ++id) ids_[object.places[id]] = id;
  }
}

template <typename Visit>
void Tears::ForTasks(const Visit& visit) {
  const auto visit_tearable = [&](Task& task) {
    if (std::isfinite(TearStrainOf(model_.objects[task.object]))) visit(task);
  };
  std::ranges::for_each(schedule_.insides, visit_tearable);
  for (std::vector<Task>& phase : schedule_.seams) std::ranges::for_each(phase, visit_tearable);
}

// A rectangle's diagonals only stand for its shear, and are no threads.
bool Tears::IsDiagonal(const Line& line) const {
  const Object& object = model_.objects[model_.patches[model_.patch_of[line[0]]].object];
  const auto* const rectangle = std::get_if<Rectangle>(&std::get<ClothDef>(object.def.kind).shape);
  if (rectangle == nullptr) return false;
  const uint32_t across = rectangle->points[0], a = ids_[line[0]], b = ids_[line[1]];
  return a % across != b % across && a / across != b / across;
}

// After a pass, lengths alternate about their true values, by the order of the springs. Their forces do not.
// So where a spring is near its limit, the next pass is rehearsed to find those.
bool Tears::Check(double h) {
  bool is_near = false;
  const auto for_springs = [&](const auto& visit) {
    ForTasks([&](const Task& task) {
      const Object& object = model_.objects[task.object];
      for (const SpringBatch& batch : task.springs) {
        YieldPoint(200);
        for (size_t lane = 0; lane < kMaxLanes; ++lane) {
          if (batch.numbers[1][lane] > 0)
            visit(object, LineIn(batch, lane, 0, 1), batch.numbers[0][lane], batch.numbers[1][lane]);
        }
      }
    });
  };
  for_springs([&](const Object& object, const Line& line, double length, double /*stiffness*/) {
    const Quad arm = AsQuad(model_.place[line[1]]) - AsQuad(model_.place[line[0]]);
    is_near = is_near ||
              (Dot3(arm, arm) > math::Squared((1 + TearStrainOf(object) / 2) * length) && !IsDiagonal(line));
  });
  if (!is_near) return false;
  const size_t before = broken_.size();
  MeteredVector<Vec3> places(model_.place.size());
  for (uint32_t point = 0; point < places.size(); ++point) places[point] = model_.Position(point);
  for_springs([&](const Object& object, const Line& line, double length, double stiffness) {
    const auto [a, b] = line;
    const Vec3 arm = places[b] - places[a];
    const double softness =
        stiffness * math::Squared(std::max(h, object.pace)) * (model_.InverseMass(a) + model_.InverseMass(b));
    const double stretch = (Norm(arm) - length) / std::max(1 + softness / 2, softness);
    const Vec3 pull = stiffness * h * h * stretch / (Norm(arm) + 1e-30) * arm;
    places[a] += model_.InverseMass(a) * pull;
    places[b] -= model_.InverseMass(b) * pull;
    if (stretch > TearStrainOf(object) * length && !IsDiagonal(line)) broken_.insert(line);
  });
  if (broken_.size() > before) Break();
  return broken_.size() > before;
}

// A cell of a rectangle goes as a whole. An edge that no triangle has any more is broken too.
void Tears::Break() {
  const auto is_broken = [&](const Line& line) { return broken_.contains(line); };
  const auto is_torn = [&](const Triangle& t) {
    YieldPoint(100);
    return is_broken(EdgeOf(t, 0)) || is_broken(EdgeOf(t, 1)) || is_broken(EdgeOf(t, 2));
  };
  for (Object& object : model_.objects) {
    if (std::isinf(TearStrainOf(object))) continue;
    std::vector<Triangle>& triangles = object.rest_mesh.triangles;
    for (const Triangle& triangle : triangles) {
      for (size_t i = 0; i < 3 && is_torn(triangle); ++i) {
        if (IsDiagonal(EdgeOf(triangle, i))) broken_.insert(EdgeOf(triangle, i));
      }
    }
    absl::flat_hash_set<Line> loose;
    std::erase_if(triangles, [&](const Triangle& triangle) {
      if (!is_torn(triangle)) return false;
      loose.insert({EdgeOf(triangle, 0), EdgeOf(triangle, 1), EdgeOf(triangle, 2)});
      return true;
    });
    for (const Triangle& triangle : triangles) {
      YieldPoint(50);
      for (size_t i = 0; i < 3; ++i) loose.erase(EdgeOf(triangle, i));
    }
    broken_.insert(loose.begin(), loose.end());
  }
  ForTasks([&](Task& task) {
    Slacken(task.springs, 1, is_broken);
    Slacken(task.kinks, 0, is_broken);
    Slacken(task.hinges, 4, is_broken);
  });
}

void Tears::HashState(StateHasher& hasher) const {
  if (can_tear()) hasher.Add(std::vector(broken_.begin(), broken_.end()));
}

bool Tears::VisitState(Archive& archive) {
  for (const Object& object : model_.objects) {
    if (std::isinf(TearStrainOf(object))) continue;
    const auto [first, last] = std::ranges::minmax(object.places);
    std::vector<Line> lines;
    for (auto line = broken_.lower_bound(Line{first, 0}); line != broken_.end() && (*line)[0] <= last; ++line)
      lines.push_back(Ordered(ids_[(*line)[0]], ids_[(*line)[1]]));
    std::ranges::sort(lines, Yielding());
    archive.EnterGroup(object.def.name);
    archive.List("broken_edge", "", lines, 3 * object.rest_mesh.triangles.size() + lines.size());
    archive.RequireEach(lines, "broken_edge", [&](const Line& line) {
      return line[0] < line[1] && line[1] < object.places.size();
    });
    for (const auto [a, b] : lines) broken_.insert(Ordered(object.places[a], object.places[b]));
  }
  if (archive.is_loading() && !broken_.empty()) Break();
  return !broken_.empty();
}

}  // namespace orrery::soft
