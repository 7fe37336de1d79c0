#include "server/physics/soft/pair_solver.h"

#include <algorithm>

#include "server/physics/parallel/coloring.h"
#include "server/physics/parallel/flush_denormals.h"
#include "server/physics/soft/contact.h"

namespace orrery::soft {
namespace {

constexpr size_t kRunPairs = 512, kParallelPairs = 8192;
constexpr uint32_t kRunColors = 64;

Four PositionsOf(const Model& model, const std::array<uint32_t, 4>& points) {
  return {model.Position(points[0]), model.Position(points[1]), model.Position(points[2]),
          model.Position(points[3])};
}

// What is further behind than the gap may have gone round instead.
bool HasCrossed(const Nearest& nearest, const Vec3& between, const Float4& normal) {
  const double distance = Norm(between);
  return nearest.is_inside && Dot(between, normal.xyz()) < -0.5 * distance && distance < 2 * normal.w;
}

float ClearanceOf(const Model& model, const Pair& pair) {
  std::array<float, 4> heights = {};
  for (size_t i = 0; i < 4; ++i)
    heights[i] =
        Dot3(AsQuad(pair.normal), AsQuad(model.place[pair.points[i]]) + AsQuad(model.shift[pair.points[i]]));
  return Clearance(heights, pair.firsts);
}

std::array<float, 4> WeightsOf(const Pair& pair) {
  const auto [s, t] = pair.shares;
  return pair.firsts == 1 ? std::array{1.0f, s + t - 1, -s, -t} : std::array{1 - s, s, t - 1, -t};
}

constexpr Quad kSpatial = {1, 1, 1, 0};

// Moves the points as a force, times the square of the substep, does.
void Pull(Model& model, const Pair& pair, Quad pull) {
  const std::array<float, 4> weights = WeightsOf(pair);
  for (size_t i = 0; i < 4; ++i) {
    Float4& shift = model.shift[pair.points[i]];
    shift = AsFloat4(AsQuad(shift) + weights[i] * model.InverseMass(pair.points[i]) * pull);
  }
}

}  // namespace

bool IsCrossed(const Model& model, const Pair& pair) {
  YieldPoint(20);
  if (ClearanceOf(model, pair) > 0) return false;
  const Four at = PositionsOf(model, pair.points);
  const Nearest nearest = NearestOf(at, pair.firsts);
  return HasCrossed(nearest, Sum(nearest, at), pair.normal);
}

void PairSolver::SetPairs(std::span<Pair> pairs) {
  colors_.clear();
  if (pairs.empty()) return;
  if (pairs.size() < kParallelPairs) return colors_.push_back({{pairs}});
  GreedyColoring coloring(kRunColors);
  coloring.Reset(model_.place.size(), model_.place.size());
  std::vector<uint32_t> points;
  std::vector<Run> unplaced;
  for (size_t first = 0; first < pairs.size(); first += kRunPairs) {
    YieldPoint(20 * kRunPairs);
    const std::span<Pair> own = pairs.subspan(first, std::min(kRunPairs, pairs.size() - first));
    points.clear();
    for (const Pair& pair : own) points.insert(points.end(), pair.points.begin(), pair.points.end());
    const uint32_t color = coloring.AssignLowest(points);
    if (color < kRunColors) colors_.resize(std::max<size_t>(colors_.size(), color + 1));
    (color < kRunColors ? colors_[color] : unplaced).push_back({own});
  }
  for (Run& run : unplaced) colors_.emplace_back().push_back(std::move(run));
}

void PairSolver::ForRuns(bool is_worth_threads, Executor& executor, absl::FunctionRef<void(Run&)> visit) {
  for (std::vector<Run>& runs : colors_) {
    executor.ForRanges(runs.size(), is_worth_threads ? 1 : runs.size(), [&](size_t begin, size_t end) {
      const FlushDenormals flush;
      for (size_t run = begin; run < end; ++run) visit(runs[run]);
    });
  }
}

void PairSolver::Start(Run& run, float h) {
  run.near.clear();
  for (Pair& pair : run.pairs) {
    YieldPoint(10);
    if (ClearanceOf(model_, pair) >= 1.5f * pair.normal.w) {
      if (pair.grip.w > 0) pair.grip = {};
      continue;
    }
    run.near.push_back(&pair);
    if (pair.grip.w > 0) Pull(model_, pair, h * h * kSpatial * AsQuad(pair.grip));
  }
}

void PairSolver::Rub(Pair& pair, float h) {
  const std::array<float, 4> weights = WeightsOf(pair);
  Quad move = {};
  float mobility = 0;
  for (size_t i = 0; i < 4; ++i) {
    const uint32_t point = pair.points[i];
    move += weights[i] * (AsQuad(model_.shift[point]) - AsQuad(model_.remainder[point]));
    mobility += weights[i] * weights[i] * model_.InverseMass(point);
  }
  if (mobility == 0) {
    pair.grip = {};
    return;
  }
  const Quad normal = kSpatial * AsQuad(pair.normal), before = kSpatial * AsQuad(pair.grip);
  Quad grip = before - kSpatial * move / (h * h * mobility);
  grip -= Dot3(grip, normal) * normal;
  const float most = pair.friction * pair.grip.w, square = Dot3(grip, grip);
  if (square > most * most) grip *= most / std::sqrt(square);
  Pull(model_, pair, h * h * (grip - before));
  grip[3] = (1 - static_cast<float>(kTuning.load_averaging)) * pair.grip.w;
  // A force that moves nothing that a float can tell is over.
  pair.grip = h * h * mobility * grip[3] > 1e-9f * pair.normal.w ? AsFloat4(grip) : Float4{};
}

// Returns whether it was so deep that another pass should follow.
bool PairSolver::Separate(Pair& pair, double h, double speed) {
  const Four at = PositionsOf(model_, pair.points);
  const Nearest nearest = NearestOf(at, pair.firsts);
  const Vec3 between = Sum(nearest, at);
  Vec3 normal = pair.normal.xyz();
  double distance = Norm(between);
  if (HasCrossed(nearest, between, pair.normal)) distance = -distance;
  if (std::abs(distance) > 1e-3 * pair.normal.w) normal = 1 / distance * between;
  pair.normal = ToFloat4(normal, pair.normal.w);
  if (distance >= pair.normal.w) return false;

  // A point that lies on the ground passes most of its push on to that.
  std::array<double, 4> passed = {};
  Vec3 move;
  double weight = 0;
  for (size_t i = 0; i < 4; ++i) {
    const double pressed = Dot(normal, model_.support[pair.points[i]].xyz());
    if (nearest.weights[i] * pressed < 0) passed[i] = kTuning.supported_share * pressed;
    move += nearest.weights[i] * model_.Move(pair.points[i]);
    weight += nearest.weights[i] * nearest.weights[i] * model_.InverseMass(pair.points[i]) *
              (1 - passed[i] * pressed);
  }
  if (weight == 0) return false;
  const double sunk = std::clamp(1.5 * (0.7 - distance / pair.normal.w), 0.0, 1.0);
  const double recovery =
      kTuning.shallow_depenetration_speed + sunk * sunk * std::max(speed / 3, 0.1 * pair.normal.w / h);
  const double push = NormalPush(normal, move, pair.normal.w - distance, h, recovery);
  for (size_t i = 0; i < 4; ++i) {
    Float4& support = model_.support[pair.points[i]];
    const double own = nearest.weights[i] * model_.InverseMass(pair.points[i]) * push / weight;
    model_.Nudge(pair.points[i], own * (normal - passed[i] * support.xyz()));
    support.w -= static_cast<float>(own * passed[i]);
  }
  if (pair.friction > 0) pair.grip.w += static_cast<float>(kTuning.load_averaging * push / (h * h * weight));
  pair.shares = {static_cast<float>(pair.firsts == 1 ? -nearest.weights[2] : nearest.weights[1]),
                 static_cast<float>(-nearest.weights[3])};
  const auto object_of = [&](size_t i) { return model_.patches[model_.patch_of[pair.points[i]]].object; };
  if (object_of(0) != object_of(3)) {
    model_.Touch(pair.points[0]);
    model_.Touch(pair.points[3]);
  }
  return distance < 0.6 * pair.normal.w && push > pair.normal.w / 20;
}

void PairSolver::Solve(double h, double speed, Executor& executor) {
  constexpr int kMostPasses = 20;
  ForRuns(true, executor, [&](Run& run) { Start(run, static_cast<float>(h)); });
  size_t near = 0;
  for (const std::vector<Run>& runs : colors_) {
    for (const Run& run : runs) near += run.near.size();
  }
  const bool is_worth_threads = 8 * near > kParallelPairs;
  bool is_deep = near > 0;
  for (int pass = 0; pass < kMostPasses && is_deep; ++pass) {
    ForRuns(is_worth_threads, executor, [&](Run& run) {
      run.is_deep = false;
      for (Pair* const pair : run.near) {
        YieldPoint(60);
        if (pass == 0 && pair->grip.w > 0) Rub(*pair, static_cast<float>(h));
        if (ClearanceOf(model_, *pair) < pair->normal.w) run.is_deep |= Separate(*pair, h, speed);
      }
    });
    is_deep = std::ranges::any_of(colors_,
                                  [](const auto& runs) { return std::ranges::any_of(runs, &Run::is_deep); });
  }
}

}  // namespace orrery::soft
