#include "server/physics/grid/footprints.h"

#include "server/physics/base/memory_meter.h"

#include <algorithm>
#include <tuple>

#include "server/physics/grid/tuning.h"
#include "server/physics/math/elementary.h"
#include "server/physics/parallel/yield.h"

namespace orrery::grid {
namespace {

// A piece in the world.
struct ConvexPiece {
  double Distance(const Vec3& point) const {
    return solid->Distance(piece, axes.Into(point - position)) - swell;
  }

  const Solid* solid;
  size_t piece;
  uint32_t body;
  Vec3 position;
  Mat3 axes;
  double swell = 0;
  Extent faces;
};

// What is thinner than a cell swells to that, so that nothing leaks through it.
ConvexPiece Place(const Collider& collider, uint32_t body, size_t index, const Space& space, int axis) {
  const Solid::Piece piece = collider.solid->PieceAt(index);
  const Pose pose = collider.motion.pose * piece.pose;
  ConvexPiece convex{collider.solid.get(), index, body, pose.position, pose.rotation.Matrix()};
  const Vec3 cell = space.ToWorld({space.cell.x, space.is_flat() ? 0 : space.cell.y, space.cell.z});
  const auto half_cell_along = [&](const Vec3& direction) {
    const Vec3 crossing = Abs(Times(direction, cell));
    return std::max({crossing.x, crossing.y, crossing.z}) / 2;
  };
  convex.swell = half_cell_along(convex.axes * piece.normal);
  Vec3 reach = BoxReach(convex.axes, piece.half);
  for (int side = 0; side < 3; ++side) {
    double needed = half_cell_along(convex.axes[side]);
    // What is small in another direction too is no wall, and need only be seen.
    const bool is_wall = std::max(piece.half[(side + 1) % 3], piece.half[(side + 2) % 3]) > 2 * needed;
    if (!is_wall) needed = std::min(needed, space.finest / 2);
    if (piece.half[side] < needed && Square(piece.normal) == 0)
      convex.swell = std::max(convex.swell, needed - (piece.tapers ? 0 : piece.half[side]));
  }
  convex.swell += 1e-5 * space.finest;  // A face on the surface is in the body.
  reach += 2 * convex.swell * Vec3{1, 1, 1};
  convex.faces = space.Covering({pose.position - reach, pose.position + reach}, axis, space.Faces(axis));
  return convex;
}

// From an open face to a closed one.
struct Link {
  auto Key() const { return std::tuple(at, way, share, body); }

  ptrdiff_t at;
  int way;      // twice the axis, and the side
  float share;  // of it that is in the fluid
  uint32_t body;
};

// Keeps the shortest of those that several pieces gave.
void Prune(MeteredVector<Link>& links) {
  std::sort(links.begin(), links.end(),
            Yielding([](const Link& a, const Link& b) { return a.Key() < b.Key(); }));
  const auto same = [](const Link& a, const Link& b) { return a.at == b.at && a.way == b.way; };
  links.erase(std::unique(links.begin(), links.end(), same), links.end());
}

}  // namespace

// For the faces along one axis.
class Footprints::Search {
 public:
  Search(Footprints& found, const std::vector<Collider>& colliders, int axis)
      : found_(found), space_(found.space_), colliders_(colliders), axis_(axis), faces_(space_.Faces(axis)) {}

  void Run(Executor& executor) {
    MeteredVector<ClosedRun>& runs = found_.runs[axis_];
    ForChords(runs, executor, [&](const ConvexPiece& convex, Index3 face, int end, auto& out) {
      Close(convex, face, end, out);
    });
    std::sort(runs.begin(), runs.end(),
              Yielding([](const ClosedRun& a, const ClosedRun& b) { return a.at < b.at; }));

    MeteredVector<Link> links;
    ForChords(links, executor, [&](const ConvexPiece& convex, Index3 face, int end, auto& out) {
      for (; face[0] < end; ++face[0]) {
        YieldPoint(100);
        LinkTo(convex, face, out);
      }
    });
    Prune(links);
    for (const Link& link : links) {
      YieldPoint(100);
      AddImmersedFace(link);
    }
  }

 private:
  float SpeedOf(uint32_t body, const Index3& face) const {
    return static_cast<float>(
        space_.ToOwn(colliders_[body].motion.VelocityAt(space_.Place(face, axis_)))[axis_]);
  }

  // Calls visit(convex, first face, end along x, out) for each row that passes through a piece. Pieces come
  // in batches, so that no chunk is long, and each plane of a batch is one thread's.
  template <typename T, typename Visit>
  void ForChords(MeteredVector<T>& out, Executor& executor, const Visit& visit) const {
    constexpr int64_t kBatchRows = 1 << 12;
    std::vector<ConvexPiece> batch;
    int64_t rows = 0;
    const auto flush = [&] {
      int low = faces_.end[2], high = 0;
      for (const ConvexPiece& convex : batch) {
        low = std::min(low, convex.faces.begin[2]);
        high = std::max(high, convex.faces.end[2]);
      }
      std::vector<MeteredVector<T>> planes(std::max(high - low, 0));
      executor.ForRanges(planes.size(), space_.is_flat() ? 64 : 1, [&](size_t begin, size_t end) {
        for (size_t plane = begin; plane < end; ++plane) {
          for (const ConvexPiece& convex : batch)
            ChordsIn(convex, low + static_cast<int>(plane), planes[plane], visit);
        }
      });
      for (const MeteredVector<T>& plane : planes) {
        YieldPoint(20 * plane.size());
        MakeRoom(out, plane.size());
        out.insert(out.end(), plane.begin(), plane.end());
      }
      if constexpr (std::is_same_v<T, Link>) {
        if (out.size() > 8 * space_.size) Prune(out);
      }
      batch.clear();
      rows = 0;
    };
    for (uint32_t body = 0; body < colliders_.size(); ++body) {
      for (size_t piece = 0; piece < colliders_[body].solid->pieces(); ++piece) {
        YieldPoint(200);
        const ConvexPiece convex = Place(colliders_[body], body, piece, space_, axis_);
        const int64_t own =
            convex.faces.size(0) > 0 ? int64_t{convex.faces.size(1)} * convex.faces.size(2) : 0;
        if (own > 0) batch.push_back(convex);
        rows += own + 1;
        if (rows > kBatchRows) flush();
      }
    }
    flush();
  }

  template <typename T, typename Visit>
  void ChordsIn(const ConvexPiece& convex, int k, MeteredVector<T>& out, const Visit& visit) const {
    if (k < convex.faces.begin[2] || k >= convex.faces.end[2]) return;
    const int end = convex.faces.end[0];
    for (int j = convex.faces.begin[1]; j < convex.faces.end[1]; ++j) {
      // It steps as far as the distance allows.
      const auto pass = [&](int i, bool inside) {
        while (i < end) {
          YieldPoint(30);
          const double distance = convex.Distance(space_.Place({i, j, k}, axis_));
          if ((distance < 0) != inside) return i;
          i += static_cast<int>(std::clamp<double>(std::abs(distance) / space_.cell.x, 1, end - i));
        }
        return end;
      };
      const int first = pass(convex.faces.begin[0], false);
      if (first < end) visit(convex, {first, j, k}, pass(first + 1, true), out);
    }
  }

  void Close(const ConvexPiece& convex, Index3 face, int end, MeteredVector<ClosedRun>& runs) const {
    for (bool continues = false; face[0] < end; ++face[0]) {
      const ptrdiff_t at = space_.At(face);
      const bool is_new = !found_.IsClosed(axis_, at);
      found_.mask_[at] |= 1U << axis_;
      if (is_new && !continues) runs.push_back({at, 0, convex.body, 0, 0});
      if (is_new) ++runs.back().count;
      continues = is_new;
    }
  }

  void LinkTo(const ConvexPiece& convex, const Index3& closed, MeteredVector<Link>& links) const {
    for (int way = 0; way < 6; ++way) {
      const int axis = way / 2;
      Index3 open = closed;
      open[axis] += way % 2 == 0 ? 1 : -1;
      if (open[axis] < faces_.begin[axis] || open[axis] >= faces_.end[axis] ||
          found_.IsClosed(axis_, space_.At(open)))
        continue;
      const Vec3 from = space_.Place(open, axis_), step = space_.Place(closed, axis_) - from;
      double outside = 0, inside = 1;
      for (int halving = 0; halving < 9; ++halving) {
        const double middle = (outside + inside) / 2;
        (convex.Distance(from + middle * step) < 0 ? inside : outside) = middle;
      }
      links.push_back({space_.At(open), way, static_cast<float>((outside + inside) / 2), convex.body});
    }
  }

  // A face between two bodies counts for the first, and is drawn to a mean of their speeds.
  void AddImmersedFace(const Link& link) {
    MeteredVector<ImmersedFace>& immersed_faces = found_.immersed_faces[axis_];
    if (immersed_faces.empty() || immersed_faces.back().at != link.at)
      immersed_faces.push_back({link.at, link.body, 0, 0});
    const double least =
        colliders_[link.body].motion.IsMoving() ? kTuning.min_moving_cut_fraction : kTuning.min_cut_fraction;
    const double grip = (1 / std::max<double>(link.share, least) - 1) *
                        math::Squared(space_.finest / space_.cell[link.way / 2]);
    ImmersedFace& immersed = immersed_faces.back();
    immersed.grip += static_cast<float>(grip);
    if (immersed.grip > 0)
      immersed.speed += static_cast<float>(grip / immersed.grip) *
                        (SpeedOf(link.body, space_.IndexOf(link.at)) - immersed.speed);
  }

  Footprints& found_;
  const Space& space_;
  const std::vector<Collider>& colliders_;
  const int axis_;
  const Extent faces_;
};

void Footprints::SetSpeeds(std::span<const ColliderMotion> motions) {
  for (int axis = 0; axis < 3; ++axis) {
    for (ClosedRun& run : runs[axis]) {
      YieldPoint(50);
      const ColliderMotion& motion = motions[run.body];
      run.speed = static_cast<float>(
          space_.ToOwn(motion.VelocityAt(space_.Place(space_.IndexOf(run.at), axis)))[axis]);
      run.slope =
          static_cast<float>(space_.ToOwn(Cross(motion.spin, space_.ToWorld({space_.cell.x, 0, 0})))[axis]);
    }
  }
}

bool Footprints::Find(const std::vector<Collider>& colliders, Executor& executor) {
  mask_.swap(last_mask_);
  mask_.assign(colliders.empty() ? 0 : space_.size, 0);
  near_.assign(colliders.empty() ? 0 : static_cast<size_t>(space_.n[1] + 1) * (space_.n[2] + 1), 0);
  for (int axis = 0; axis < 3; ++axis) {
    runs[axis].clear();
    immersed_faces[axis].clear();
    if (space_.Moves(axis)) Search(*this, colliders, axis).Run(executor);
    for (const ClosedRun& run : runs[axis]) {
      YieldPoint(30);
      const Index3 first = space_.IndexOf(run.at);
      MarkRow(first[1], first[2]);
      if (!space_.IsPeriodic(axis) || first[axis] > 0) continue;
      for (int i = 0; i < (axis == 0 ? 1 : run.count); ++i)
        mask_[run.at + i + space_.n[axis] * space_.stride[axis]] |= 1U << axis;
    }
  }
  SetSpeeds(MotionsOf(colliders));
  return mask_ != last_mask_;
}

void Footprints::MarkRow(int j, int k) {
  for (const int axis : {1, 2}) {
    for (const int step : {-1, 0, 1}) {
      Index3 row = {0, j, k};
      const int n = space_.n[axis], next = row[axis] + step;
      row[axis] = space_.IsPeriodic(axis) ? (next + n) % n : std::clamp(next, 0, n);
      near_[row[1] + static_cast<size_t>(space_.n[1] + 1) * row[2]] = 1;
    }
  }
}

bool Footprints::IsShut(int axis, const Index3& face) const {
  const auto is_wall = [&](int side) {
    return space_.Wall(axis, side) != WallKind::kOutflow && !space_.IsPeriodic(axis);
  };
  return (face[axis] == 0 && is_wall(0)) || (face[axis] == space_.n[axis] && is_wall(1)) ||
         IsClosed(axis, space_.At(face));
}

bool Footprints::IsSolid(const Index3& cell) const {
  if (!IsNear(cell[1], cell[2])) return false;
  for (int axis = 0; axis < 3; ++axis) {
    Index3 high = cell;
    ++high[axis];
    if (!IsShut(axis, cell) || !IsShut(axis, high)) return false;
  }
  return true;
}

size_t Footprints::Bytes() const { return mask_.capacity() + last_mask_.capacity() + near_.capacity(); }

}  // namespace orrery::grid
