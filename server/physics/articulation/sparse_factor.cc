#include "server/physics/articulation/sparse_factor.h"

#include "server/physics/parallel/yield.h"

namespace orrery::articulation {
namespace {

// X^T times an impulse: it moves to the parent's centre.
inline Vec6 ToParent(const Vec3& arm, const Vec6& a) {
  return ToVec6(FirstHalf(a), SecondHalf(a) + Cross(arm, FirstHalf(a)));
}

// X^T times a matrix.
inline void RowsToParent(const Vec3& arm, Mat6& m) {
  for (int i = 0; i < 3; ++i) {
    AddScaled(arm[(i + 1) % 3], m[(i + 2) % 3], m[3 + i]);
    AddScaled(-arm[(i + 2) % 3], m[(i + 1) % 3], m[3 + i]);
  }
}

inline void AddOuter(double scale, const Vec6& a, const Vec6& b, Mat6& sum) {
  const Vec6 own = b;
  for (int i = 0; i < 6; ++i) AddScaled(scale * a[i], own, sum[i]);
}

inline Vec6 RowTimes(const Vec6& row, const Mat6& m) {
  Vec6 product{};
  for (int i = 0; i < 6; ++i) AddScaled(row[i], m[i], product);
  return product;
}

// Replaces the first rows of a matrix by L^-1 S^T times it.
template <int kFreedoms>
inline void Project(const std::array<Vec6, 3>& motions, const Mat6& lower, Mat6& m) {
  if constexpr (kFreedoms < 6) {
    std::array<Vec6, kFreedoms> rows;
    for (int i = 0; i < kFreedoms; ++i) rows[i] = RowTimes(motions[i], m);
    std::ranges::copy(rows, m.begin());
  }
  for (int i = 0; i < kFreedoms; ++i) {
    for (int j = 0; j < i; ++j) AddScaled(-lower[i][j], m[j], m[i]);
    for (double& entry : m[i]) entry *= lower[i][i];
  }
}

}  // namespace

void SparseFactor::Plan(std::span<const Link> links, std::span<const LinkState> states,
                        std::span<const uint32_t> members, std::span<const LinkPair> couplings) {
  links_ = links;
  order_.Plan(links, members, couplings);
  if (nodes_.size() < links.size()) Resize(nodes_, links.size());
  Resize(blocks_, order_.neighbors().size());
  for (const uint32_t i : members) {
    YieldPoint(50);
    const Link& link = links[i];
    Node& node = nodes_[i];
    const Mat3 axes = states[i].pose.rotation.Matrix(),
               rows = {{Vec3{axes[0].x, axes[1].x, axes[2].x}, Vec3{axes[0].y, axes[1].y, axes[2].y},
                        Vec3{axes[0].z, axes[1].z, axes[2].z}}};
    for (int k = 0; k < 3; ++k) node.inertia[k] = axes * Times(link.moments, rows[k]);
    if (link.type == JointType::kFree) continue;
    node.arm = states[i].pose.position - states[i - link.parent_offset].pose.position;
    const Vec3 anchor = axes * link.anchor, axis = axes * link.axis;
    if (link.type == JointType::kSlider) node.motions[0] = ToVec6(axis, {});
    if (link.type == JointType::kHinge) node.motions[0] = ToVec6(Cross(anchor, axis), axis);
    for (int k = 0; k < 3 && link.type == JointType::kBall; ++k)
      node.motions[k] = ToVec6(Cross(anchor, Mat3()[k]), Mat3()[k]);
  }
}

void SparseFactor::Reset() {
  for (const EliminationOrder::Step& step : order_.steps()) {
    YieldPoint(20 + 20 * step.count);
    Node& node = nodes_[step.link];
    for (int k = 0; k < 3; ++k) {
      node.h[k] = {};
      node.h[k][k] = links_[step.link].mass;
      node.h[3 + k] = ToVec6({}, node.inertia[k]);
    }
    node.joint_stiffness = {Vec3{links_[step.link].armature, 0, 0}, Vec3(), Vec3()};
    std::fill_n(blocks_.begin() + step.first, step.count, Mat6{});
  }
}

void SparseFactor::Add(double stiffness, std::span<const Term> jacobian) {
  for (size_t i = 0; i < jacobian.size(); ++i) {
    const Term& term = jacobian[i];
    Node& node = nodes_[term.link];
    if (term.is_on_joint) {
      for (int k = 0; k < 3; ++k)
        node.joint_stiffness[k] += stiffness * term.jacobian[k] * FirstHalf(term.jacobian);
      return;
    }
    AddOuter(stiffness, term.jacobian, term.jacobian, node.h);
    for (const Term& other : jacobian.first(i)) {
      const bool leads = order_.IsBefore(term.link, other.link);
      const Term &earlier = leads ? term : other, &later = leads ? other : term;
      AddOuter(stiffness, earlier.jacobian, later.jacobian,
               blocks_[order_.PlaceOf(earlier.link, later.link)]);
    }
  }
}

// Takes A^T B from the block between two links, where the arguments are the rows of A and B.
void SparseFactor::SubtractProducts(uint32_t a, std::span<const Vec6> of_a, uint32_t b,
                                    std::span<const Vec6> of_b) {
  YieldPoint(100);
  if (order_.IsBefore(b, a)) {
    std::swap(a, b);
    std::swap(of_a, of_b);
  }
  Mat6& block = a == b ? nodes_[a].h : blocks_[order_.PlaceOf(a, b)];
  Mat6 sum = block;
  for (size_t i = 0; i < of_a.size(); ++i) AddOuter(-1, of_a[i], of_b[i], sum);
  block = sum;
}

// What couples a link to others also couples its parent to them, by X^T C.
void SparseFactor::PassCouplingsOn(const EliminationOrder::Step& step) {
  const uint32_t parent = step.link - links_[step.link].parent_offset;
  for (uint32_t place = step.first; place < step.first + step.count; ++place) {
    YieldPoint(50);
    const uint32_t other = order_.neighbors()[place];
    Mat6 moved = blocks_[place];
    RowsToParent(nodes_[step.link].arm, moved);
    const bool leads = order_.IsBefore(parent, other);
    Mat6& block = other == parent
                      ? nodes_[parent].h
                      : blocks_[leads ? order_.PlaceOf(parent, other) : order_.PlaceOf(other, parent)];
    for (int i = 0; i < 6; ++i) {
      if (leads || other == parent) AddScaled(1, moved[i], block[i]);
      for (int j = 0; j < 6 && !leads; ++j) block[i][j] += moved[j][i];
    }
  }
}

template <int kFreedoms>
void SparseFactor::Eliminate(const EliminationOrder::Step& step) {
  const Link& link = links_[step.link];
  Node& node = nodes_[step.link];
  Mat6& lower = node.lower;
  for (int i = 0; i < kFreedoms; ++i) {
    if constexpr (kFreedoms < 6) node.gain[i] = RowTimes(node.motions[i], node.h);
    for (int j = 0; j <= i; ++j) {
      double own = node.h[i][j];
      if constexpr (kFreedoms < 6) own = Dot(node.gain[i], node.motions[j]) + node.joint_stiffness[i][j];
      double rest = own;
      for (int k = 0; k < j; ++k) rest -= lower[i][k] * lower[j][k];
      // Rounding may have taken all of a pivot beside a far larger penalty.
      lower[i][j] =
          j < i ? rest * lower[j][j] : 1 / std::sqrt(std::max(rest, 1e-15 * std::abs(own) + 1e-300));
    }
  }

  const uint32_t parent = step.link - link.parent_offset;
  if (!link.is_root()) {
    PassCouplingsOn(step);
    Mat6 moved;
    for (int i = 0; i < 6; ++i) moved[i] = ToParent(node.arm, node.h[i]);
    RowsToParent(node.arm, moved);
    for (int i = 0; i < kFreedoms; ++i) {
      node.gain[i] = ToParent(node.arm, node.gain[i]);
      for (int j = 0; j < i; ++j) AddScaled(-lower[i][j], node.gain[j], node.gain[i]);
      for (double& entry : node.gain[i]) entry *= lower[i][i];
      AddOuter(-1, node.gain[i], node.gain[i], moved);
    }
    for (int i = 0; i < 6; ++i) AddScaled(1, moved[i], nodes_[parent].h[i]);
  }

  const std::span<const Vec6> to_parent(node.gain.data(), kFreedoms);
  for (uint32_t place = step.first; place < step.first + step.count; ++place) {
    const uint32_t other = order_.neighbors()[place];
    const std::span<const Vec6> to_other(blocks_[place].data(), kFreedoms);
    Project<kFreedoms>(node.motions, lower, blocks_[place]);
    if (!link.is_root()) SubtractProducts(parent, to_parent, other, to_other);
    if (other == parent) SubtractProducts(other, to_other, parent, to_parent);
    for (uint32_t before = step.first; before <= place; ++before)
      SubtractProducts(order_.neighbors()[before], {blocks_[before].data(), kFreedoms}, other, to_other);
  }
}

void SparseFactor::Factor() {
  for (const EliminationOrder::Step& step : order_.steps()) {
    YieldPoint(200);
    const int freedoms = DegreesOfFreedom(links_[step.link].type);
    if (freedoms == 0) Eliminate<0>(step);
    if (freedoms == 1) Eliminate<1>(step);
    if (freedoms == 3) Eliminate<3>(step);
    if (freedoms == 6) Eliminate<6>(step);
  }
}

void SparseFactor::Solve(std::span<LinkVector> vectors) const {
  const std::span<const EliminationOrder::Step> steps = order_.steps();
  for (const EliminationOrder::Step& step : steps) {
    YieldPoint(60 + 40 * step.count);
    const Link& link = links_[step.link];
    const Node& node = nodes_[step.link];
    const int freedoms = DegreesOfFreedom(link.type);
    LinkVector& own = vectors[step.link];
    Vec6 passed = link.is_root() ? Vec6{} : ToParent(node.arm, own.link);
    for (int i = 0; i < freedoms; ++i) {
      double rest = freedoms == 6 ? own.link[i] : own.joint[i] + Dot(node.motions[i], own.link);
      for (int j = 0; j < i; ++j) rest -= node.lower[i][j] * own.joint[j];
      rest *= node.lower[i][i];
      own.joint[i] = rest;
      if (!link.is_root()) AddScaled(-rest, node.gain[i], passed);
      for (uint32_t place = step.first; place < step.first + step.count; ++place)
        AddScaled(-rest, blocks_[place][i], vectors[order_.neighbors()[place]].link);
    }
    if (!link.is_root()) AddScaled(1, passed, vectors[step.link - link.parent_offset].link);
  }

  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    YieldPoint(60 + 40 * step->count);
    const Link& link = links_[step->link];
    const Node& node = nodes_[step->link];
    const int freedoms = DegreesOfFreedom(link.type);
    LinkVector& own = vectors[step->link];
    const Vec6 parent = link.is_root() ? Vec6{} : vectors[step->link - link.parent_offset].link;
    Vec6 twist{};
    if (!link.is_root())
      twist = ToVec6(FirstHalf(parent) + Cross(SecondHalf(parent), node.arm), SecondHalf(parent));
    for (int i = freedoms - 1; i >= 0; --i) {
      double rest = link.is_root() ? own.joint[i] : own.joint[i] - Dot(node.gain[i], parent);
      for (uint32_t place = step->first; place < step->first + step->count; ++place)
        rest -= Dot(blocks_[place][i], vectors[order_.neighbors()[place]].link);
      for (int j = i + 1; j < freedoms; ++j) rest -= node.lower[j][i] * own.joint[j];
      own.joint[i] = rest * node.lower[i][i];
      if (freedoms < 6) AddScaled(own.joint[i], node.motions[i], twist);
    }
    own.link = freedoms == 6 ? own.joint : twist;
  }
}

}  // namespace orrery::articulation
