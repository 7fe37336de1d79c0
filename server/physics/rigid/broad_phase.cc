#include "server/physics/rigid/broad_phase.h"

#include "server/physics/base/memory_meter.h"

#include <atomic>

#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/mechanisms.h"

namespace orrery::rigid {
namespace {

constexpr size_t kGrain = 64;

inline Aabb Grown(const Aabb& box, const Vec3& travel, double margin) {
  const Vec3 all{margin, margin, margin};
  return {box.min + Min(travel, {}) - all, box.max + Max(travel, {}) + all};
}

bool IsWall(const Piece& piece) { return piece.placed.convex->kind == ConvexKind::kWall; }

float Girth(const Aabbf& box) {
  return box.max[0] - box.min[0] + (box.max[1] - box.min[1]) + (box.max[2] - box.min[2]);
}

}  // namespace

BroadPhase::BroadPhase(const BroadPhase& other, Model& model)
    : model_(model),
      max_pairs_(other.max_pairs_),
      is_crowded_(other.is_crowded_),
      fixed_(other.fixed_),
      movable_(other.movable_),
      needs_bvhs_(other.needs_bvhs_),
      walls_(other.walls_),
      before_(other.before_),
      has_left_(other.has_left_),
      jointed_(other.jointed_) {}

void BroadPhase::Rebuild() {
  needs_bvhs_ = true;
  max_pairs_ = 100'000 + 50 * model_.pieces.size();
  before_ = CopyOf(model_.loose);
  has_left_.assign(model_.pieces.size(), 0);
  jointed_.clear();
  for (const Joint& joint : model_.joints) {
    YieldPoint(50);
    jointed_.insert(std::minmax(joint.a, joint.b));
  }
}

inline void BroadPhase::Place(const Body& body, Piece& piece) {
  const Convex& convex = *piece.placed.convex;
  const bool is_centered =
      convex.pose.rotation.w == 1 && Square(convex.pose.position) + Square(convex.pose.rotation.v) == 0;
  piece.placed = {convex, is_centered ? body.pose : body.pose * convex.pose};
  piece.reach = static_cast<float>(body.reach);
  piece.size = body.motion == Motion::kFixed ? kUnlimited : static_cast<float>(body.size);
}

void BroadPhase::Follow(uint32_t index, double dt) {
  const Body& body = model_.bodies[index];
  const bool is_fixed = body.motion == Motion::kFixed;
  const double spin = Norm(body.spin), margin = is_fixed ? 0 : model_.Margin(body.size, dt) + body.stray;
  for (uint32_t i = body.first_piece; i < body.first_piece + body.pieces; ++i) {
    YieldPoint(100);
    Piece& piece = model_.pieces[i];
    const Convex& convex = *piece.placed.convex;
    const double swing = Norm(convex.pose.position) + convex.core_reach;
    Place(body, piece);
    piece.whirl = static_cast<float>(spin * swing);
    piece.turned = static_cast<float>(body.turn * swing);
    piece.stray = static_cast<float>(body.stray);
    piece.velocity = ToFloat4(body.velocity);
    piece.shift = ToFloat4(body.shift);
    // However it turns, it stays within a ball about the body's centre.
    const Vec3 ball = (swing + convex.radius) * Vec3{1, 1, 1},
               turned = std::min(spin * dt, 2.0) * swing * Vec3{1, 1, 1};
    Aabb bounds = piece.placed.Bounds();
    if (spin > 0)
      bounds = {Max(bounds.min - turned, body.pose.position - ball),
                Min(bounds.max + turned, body.pose.position + ball)};
    const Aabb swept = Grown(bounds, dt * body.velocity, margin);
    piece.swept = RoundedOutward(swept);

    Aabbf& loose = model_.loose[i];
    const double slack = is_fixed ? 0 : 0.08 * body.size;
    if (loose.Contains(piece.swept) && Girth(loose) <= 3 * Girth(piece.swept)) continue;
    loose = RoundedOutward(Grown(
        swept, std::min(3 * dt, body.reach / (Norm(body.velocity) + 1e-30) * 2) * body.velocity, slack));
    has_left_[i] = 1;
  }
}

bool BroadPhase::CanCollide(const Piece& first, const Piece& second) const {
  const Body &a = model_.bodies[first.body], &b = model_.bodies[second.body];
  if (&a == &b || !(a.is_dynamic() || b.is_dynamic()) ||
      model_.mechanisms->AreWelded(first.body, second.body))
    return false;
  const int rule = model_.rules ? model_.rules->Collide(model_.ClassOf(first), model_.ClassOf(second)) : -1;
  if (rule >= 0) return rule > 0;
  return (a.group & b.mask) != 0 && (b.group & a.mask) != 0 &&
         !jointed_.contains(std::pair(std::min(first.body, second.body), std::max(first.body, second.body)));
}

// A pair is there already just if the bounds overlapped before.
void BroadPhase::FindPairs(uint32_t piece, std::vector<uint32_t>& near, MeteredVector<Pair>& pairs) const {
  const uint32_t body = model_.pieces[piece].body;
  near.clear();
  const auto keep = [&near](uint32_t other) { near.push_back(other); };
  movable_.ForOverlaps(model_.loose, model_.loose[piece], keep);
  if (model_.bodies[body].is_dynamic()) {
    fixed_.ForOverlaps(model_.loose, model_.loose[piece], keep);
    std::ranges::copy_if(walls_, std::back_inserter(near),
                         [&](uint32_t wall) { return model_.loose[wall].Overlaps(model_.loose[piece]); });
  }
  YieldPoint(200 + 50 * near.size());
  std::erase_if(near, [&](uint32_t other) {
    return (has_left_[other] != 0 && other >= piece) || before_[other].Overlaps(before_[piece]) ||
           !CanCollide(model_.pieces[piece], model_.pieces[other]);
  });
  std::ranges::sort(near);
  MakeRoom(pairs, near.size());
  for (const uint32_t other : near) {
    const bool leads = model_.pieces[piece].placed.convex->kind > model_.pieces[other].placed.convex->kind;
    const uint32_t a = leads ? piece : other, b = leads ? other : piece;
    pairs.push_back({a, b, model_.pieces[a].body, model_.pieces[b].body});
  }
}

void BroadPhase::DropParted(Executor& executor) {
  parted_.Collect(model_.pairs.size(), 1024, executor,
                  [&](size_t begin, size_t end, std::vector<uint32_t>& part) {
                    for (size_t i = begin; i < end; ++i) {
                      const Pair& pair = model_.pairs[i];
                      if ((has_left_[pair.a] | has_left_[pair.b]) != 0 &&
                          !model_.loose[pair.a].Overlaps(model_.loose[pair.b]))
                        part.push_back(static_cast<uint32_t>(i));
                    }
                  });
  for (size_t part = parted_.size(); part-- > 0;) {
    for (auto index = parted_[part].rbegin(); index != parted_[part].rend(); ++index) {
      YieldPoint(50);
      model_.contact_forces.Keep(model_, *index);
      model_.pairs[*index] = model_.pairs.back();
      model_.pairs.pop_back();
      model_.contacts[*index] = model_.contacts.back();
      model_.contacts.pop_back();
    }
  }
}

// It adds all of them or none.
void BroadPhase::AddPairs(const std::vector<uint32_t>& left, Executor& executor) {
  std::atomic<size_t> total = model_.pairs.size();
  found_.Collect(left.size(), kGrain, executor, [&](size_t begin, size_t end, MeteredVector<Pair>& pairs) {
    std::vector<uint32_t> near;
    near.reserve(64);
    for (size_t i = begin; i < end && total <= max_pairs_; ++i) {
      const size_t known = pairs.size();
      FindPairs(left[i], near, pairs);
      if (pairs.size() > known) total += pairs.size() - known;
    }
  });
  is_crowded_ = is_crowded_ || total > max_pairs_;
  if (is_crowded_) return;

  Reserve(model_.pairs, SizeClass(total));
  Reserve(model_.contacts, SizeClass(total));
  for (const MeteredVector<Pair>& pairs : found_) {
    YieldPoint(10 * pairs.size());
    model_.pairs.insert(model_.pairs.end(), pairs.begin(), pairs.end());
  }
  Resize(model_.contacts, model_.pairs.size());
}

void BroadPhase::BuildBvhs(Executor& executor) {
  std::vector<uint32_t> fixed, movable;
  walls_.clear();
  for (uint32_t index = 0; index < model_.pieces.size(); ++index) {
    YieldPoint(20);
    const Piece& piece = model_.pieces[index];
    (IsWall(piece) ? walls_ : piece.size == kUnlimited ? fixed : movable).push_back(index);
  }
  fixed_ = Bvh(model_.loose, fixed, executor);
  movable_ = Bvh(model_.loose, movable, executor);
  needs_bvhs_ = false;
}

void BroadPhase::PlacePieces(Executor& executor) {
  executor.ForRanges(model_.pieces.size(), 4096, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) Place(model_.bodies[model_.pieces[i].body], model_.pieces[i]);
  });
}

void BroadPhase::VisitCaches(Archive& archive) {
  uint8_t is_crowded = is_crowded_ ? 1 : 0;
  archive.Value("is_crowded", kCache, is_crowded);
  if (!archive.is_loading()) return;
  is_crowded_ = is_crowded != 0;
  before_ = CopyOf(model_.loose);

  // A refitted tree may fit its pieces badly, which only a small one can afford.
  constexpr size_t kFewPieces = 2048;
  if (needs_bvhs_ || model_.pieces.size() > kFewPieces) return BuildBvhs(archive.executor());
  fixed_.Refit(model_.loose);
  movable_.Refit(model_.loose);
}

void BroadPhase::Update(std::span<const uint32_t> bodies, double dt, Executor& executor) {
  executor.ForRanges(bodies.size(), kGrain, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) Follow(bodies[i], dt);
  });
  std::vector<uint32_t> left, fixed, movable;
  for (uint32_t piece = 0; piece < has_left_.size(); ++piece) {
    if (has_left_[piece] != 0) left.push_back(piece);
  }
  if (needs_bvhs_) {
    BuildBvhs(executor);
  } else {
    for (const uint32_t piece : left) {
      YieldPoint(20);
      if (!IsWall(model_.pieces[piece]))
        (model_.pieces[piece].size == kUnlimited ? fixed : movable).push_back(piece);
    }
    fixed_.Update(model_.loose, fixed, executor);
    movable_.Update(model_.loose, movable, executor);
  }

  if (left.empty()) return;
  DropParted(executor);
  // The solver reports the refusal, at the end of its step or its edits.
  try {
    AddPairs(left, executor);
  } catch (const NoRoom& error) {
    is_crowded_ = true;
    refusal_ = error.refusal();
  }
  for (const uint32_t piece : left) {
    YieldPoint(20);
    before_[piece] = model_.loose[piece];
    has_left_[piece] = 0;
  }
}

void BroadPhase::Find(const Aabbf& box, std::vector<uint32_t>& found) const {
  found = walls_;
  for (const Bvh* bvh : {&fixed_, &movable_})
    bvh->ForOverlaps(model_.loose, box, [&found](uint32_t piece) { found.push_back(piece); });
  std::ranges::sort(found, Yielding());
}

void BroadPhase::FindMovable(const Aabbf& box, std::vector<uint32_t>& found) const {
  found.clear();
  movable_.ForOverlaps(model_.loose, box, [&found](uint32_t piece) { found.push_back(piece); });
  std::ranges::sort(found, Yielding());
}

void BroadPhase::FindAlong(const Vec3& from, const Vec3& travel, std::vector<uint32_t>& found) const {
  found = walls_;
  const auto is_met = [&](const Aabbf& box) { return SegmentMeets(box, from, travel); };
  for (const Bvh* bvh : {&fixed_, &movable_}) {
    bvh->Search(is_met, [&](const Bvh::Node& leaf) {
      YieldPoint(200);
      for (const uint32_t piece : bvh->ItemsOf(leaf)) {
        if (is_met(model_.loose[piece])) found.push_back(piece);
      }
      return true;
    });
  }
  std::ranges::sort(found, Yielding());
}

}  // namespace orrery::rigid
