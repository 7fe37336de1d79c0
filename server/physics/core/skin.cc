#include "server/physics/core/skin.h"

#include <algorithm>
#include <optional>

#include "server/physics/core/coarse_mesh.h"
#include "server/physics/core/nearest.h"

namespace orrery {
namespace {

// A surface counts apart from a nearer one if it stands out by this many grains.
constexpr double kRelief = 0.08;

float SquareGap(const Bounds& box, const Float4& point) {
  const float x = std::max(std::max(box.min.x - point.x, point.x - box.max.x), 0.0f),
              y = std::max(std::max(box.min.y - point.y, point.y - box.max.y), 0.0f),
              z = std::max(std::max(box.min.z - point.z, point.z - box.max.z), 0.0f);
  return x * x + y * y + z * z;
}

double Highest(const Bounds& box, const TouchPlane& plane) {
  const Vec3& n = plane.normal;
  return plane.Distance(
      {n.x > 0 ? box.max.x : box.min.x, n.y > 0 ? box.max.y : box.min.y, n.z > 0 ? box.max.z : box.min.z});
}

}  // namespace

Skin::Skin(std::shared_ptr<const Solid> solid, double grain) : solid_(std::move(solid)), grain_(grain) {
  std::vector<Bounds> bounds;
  if (solid_->mesh() != nullptr) {
    triangles_ = CoarseTriangles(*solid_->mesh(), grain);
    for (const auto& [a, b, c] : triangles_)
      bounds.push_back(Bounds::Around(Min(a, Min(b, c)), Max(a, Max(b, c))));
  }
  for (size_t index = 0; triangles_.empty() && index < solid_->pieces(); ++index) {
    const Solid::Piece piece = solid_->PieceAt(index);
    const Lump& lump = lumps_.emplace_back(Lump{piece.pose.position, piece.pose.rotation.Matrix()});
    const Vec3 reach = BoxReach(lump.axes, piece.half);
    bounds.push_back(Bounds::Around(lump.position - reach, lump.position + reach));
  }
  tree_ = Tree(bounds);
}

bool Skin::MayBeNear(const Vec3& point, double reach) const {
  const Float4 at = ToFloat4(point);
  const std::vector<Tree::Node>& nodes = tree_.nodes();
  for (uint32_t index = 0; index < nodes.size();) {
    const Tree::Node& node = nodes[index];
    if (SquareGap(node.bounds, at) > reach * reach) {
      index = node.next;
    } else if (++index == node.next) {
      return true;
    }
  }
  return false;
}

bool Skin::Measure(uint32_t item, const Vec3& point, double reach, const TouchPlanes& planes,
                   TouchPlane& plane) const {
  double distance = 0;
  if (triangles_.empty()) {
    const Lump& lump = lumps_[item];
    const Vec3 own = lump.axes.Into(point - lump.position);
    distance = solid_->Distance(item, own);
    if (distance >= reach) return false;
    plane.normal = lump.axes * solid_->Normal(item, own);
  } else {
    const auto& [a, b, c] = triangles_[item];
    for (const TouchPlane& known : planes) {
      if (std::max({known.Distance(a), known.Distance(b), known.Distance(c)}) < kRelief * grain_)
        return false;
    }
    const Vec3 away = point - NearestOf(a, b, c, point);
    if (Square(away) >= reach * reach) return false;
    distance = Norm(away);
    plane.normal = distance > 1e-9 * grain_ ? 1 / distance * away : Unit(Cross(b - a, c - a));
  }

  plane.offset = Dot(plane.normal, point) - distance;
  const Vec3 foot = point - distance * plane.normal;
  return std::all_of(planes.begin(), planes.end(),
                     [&](const TouchPlane& known) { return known.Distance(foot) > kRelief * grain_; });
}

bool Skin::FindNext(const Vec3& point, double reach, TouchPlanes& planes) const {
  const Float4 at = ToFloat4(point);
  const std::vector<Tree::Node>& nodes = tree_.nodes();
  std::optional<TouchPlane> best;
  const auto is_hidden = [&](const Bounds& box) {
    return std::any_of(planes.begin(), planes.end(),
                       [&](const TouchPlane& known) { return Highest(box, known) < kRelief * grain_; });
  };

  // The nearer half comes first, so that the reach soon shrinks.
  struct Visit {
    uint32_t index;
    float gap;
  };
  std::array<Visit, 64> stack;
  stack[0] = {0, SquareGap(nodes[0].bounds, at)};
  for (size_t depth = 1; depth > 0;) {
    const auto [index, gap] = stack[--depth];
    const Tree::Node& node = nodes[index];
    if ((gap > 0 && (reach <= 0 || gap > reach * reach)) || is_hidden(node.bounds)) continue;
    if (node.next != index + 1) {
      Visit near = {index + 1, SquareGap(nodes[index + 1].bounds, at)};
      Visit far = {nodes[index + 1].next, SquareGap(nodes[nodes[index + 1].next].bounds, at)};
      if (far.gap < near.gap) std::swap(near, far);
      stack[depth++] = far;
      stack[depth++] = near;
      continue;
    }
    for (const uint32_t item : tree_.ItemsOf(node)) {
      if (TouchPlane plane; Measure(item, point, reach, planes, plane)) {
        reach = plane.Distance(point);
        best = plane;
      }
    }
  }
  if (best) planes.push_back(*best);
  return best.has_value();
}

TouchPlanes Skin::Find(const Vec3& point, double reach) const {
  TouchPlanes planes;
  const size_t most = std::min(kMostTouchPlanes, lumps_.size() + triangles_.size());
  while (planes.size() < most && FindNext(point, reach, planes)) {
  }
  return planes;
}

// No stride is longer than the way to the nearest surface.
TouchPlanes Skin::Sweep(const Vec3& from, const Vec3& to, double gap, double reach) const {
  constexpr int kMostStrides = 12;
  const double travel = Norm(to - from);
  TouchPlanes planes = Find(to, reach);
  if (travel < (planes.empty() ? reach : planes[0].Distance(to))) return planes;

  Vec3 at = from, goal = to;
  for (int stride = 0; stride < kMostStrides; ++stride) {
    const double sight = std::max(reach, Norm(goal - at));
    planes = Find(at, sight);
    double free = planes.empty() ? sight : planes[0].Distance(at);
    if (free < gap) {
      for (const TouchPlane& plane : planes) {
        if (plane.Distance(at) >= gap) continue;
        at += (gap - plane.Distance(at)) * plane.normal;
        goal += std::max(gap - plane.Distance(goal), 0.0) * plane.normal;
      }
      free = gap;
    }
    const double left = Norm(goal - at);
    if (left < gap / 4) break;
    at += std::min(0.9 * free / left, 1.0) * (goal - at);
  }
  return planes;
}

double Skin::Clearance(const Vec3& point, double most) const {
  TouchPlanes planes;
  const double distance =
      !tree_.nodes().empty() && FindNext(point, most, planes) ? planes[0].Distance(point) : most;
  const TriangleMesh* const mesh = solid_->mesh();
  return !triangles_.empty() && mesh->is_solid() && mesh->Contains(point) ? -distance : distance;
}

}  // namespace orrery
