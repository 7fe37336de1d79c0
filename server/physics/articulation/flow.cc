#include "server/physics/articulation/flow.h"

#include "server/physics/articulation/tuning.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/articulation/flow.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "server/physics/articulation/tree_lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::articulation::HWY_NAMESPACE {
namespace {

template <typename R>
class Integrator {
  using Lanes = std::array<double, R::kCount>;

  // A freedom's part in a step.
  struct Sums {
    R first_speed, first_acceleration;
    R rates, accelerations;  // The weighted sums over the stages.
    R last_acceleration;     // Of the fourth stage.
  };

 public:
  Integrator(std::span<FlowTask* const> tasks, Flow& flow) : lanes_(tasks) {
    size_t freedoms = 0;
    for (const Link& link : tasks[0]->links) freedoms += DegreesOfFreedom(link.type);
    const size_t nodes = tasks[0]->links.size() + 1, room = freedoms + 1;
    std::byte* const memory =
        flow.Scratch(nodes * sizeof(Node<R>) + room * (sizeof(Freedom<R>) + sizeof(Sums)));
    tree_.nodes = {reinterpret_cast<Node<R>*>(memory), nodes};
    tree_.freedoms = {reinterpret_cast<Freedom<R>*>(tree_.nodes.data() + nodes), room};
    sums_ = {reinterpret_cast<Sums*>(tree_.freedoms.data() + room), freedoms};
  }

  void Run() {
    lanes_.Read(tree_);
    travel_ = Vector<R>::Zero();
    for (size_t i = 0; i < sums_.size(); ++i) tree_.freedoms[i].shift = R::Of(0);
    if (!tree_.has_loads && Coast()) return lanes_.Write(tree_, travel_);
    Evaluate(R::Of(0));
    Integrate();
    lanes_.Write(tree_, travel_);
  }

 private:
  void Evaluate(R time) {
    tree_.FindKinematics(time);
    tree_.FindAccelerations();
  }

  // The largest spin of a link, a hinge or the base, rad/s.
  Lanes FastestSpins() const {
    R square = Dot(tree_.nodes[0].spin, tree_.nodes[0].spin);
    for (const Node<R>& node : tree_.nodes.subspan(1)) {
      const Freedom<R>* const own = &tree_.freedoms[node.first_freedom];
      if (node.type == JointType::kHinge) square = Max(square, own->speed * own->speed);
      if (node.type >= JointType::kBall)
        square = Max(square, Dot(tree_.Get(own, &Freedom<R>::speed), tree_.Get(own, &Freedom<R>::speed)));
    }
    Lanes spins;
    square.Store(spins.data());
    for (double& spin : spins) spin = std::sqrt(spin);
    return spins;
  }

  // Takes a small turn by the midpoint method, and a slight one in a straight line. It is for one tree alone.
  bool Coast() {
    const double duration = lanes_.tasks[0].duration, turn = duration * FastestSpins()[0];
    if (!(turn < kTuning.midpoint_angle)) return false;
    const R h = R::Of(duration), half = R::Of(duration / 2);
    if (turn < kTuning.straight_angle) {
      for (size_t i = 0; i < sums_.size(); ++i) tree_.freedoms[i].shift = h * tree_.freedoms[i].speed;
    } else {
      Evaluate(R::Of(0));
      for (size_t i = 0; i < sums_.size(); ++i) sums_[i].first_speed = tree_.freedoms[i].speed;
      SetStage(half);
      Evaluate(half);
      SetStage(h);
    }
    Rebase(R::Of(1), h);
    tree_.FindKinematics(R::Of(0));
    return true;
  }

  // Goes from the step's start along the last stage's rates.
  HWY_INLINE void SetStage(R time) {
    for (size_t i = 0; i < sums_.size(); ++i) {
      Freedom<R>& own = tree_.freedoms[i];
      own.shift = time * own.rate;
      own.speed = MulAdd(time, own.acceleration, sums_[i].first_speed);
    }
  }

  // Leaves the tree evaluated at the step's end.
  void TryStep(R h) {
    const R half = R::Of(0.5) * h, sixth = R::Of(1.0 / 6) * h, two = R::Of(2);
    for (size_t i = 0; i < sums_.size(); ++i) {
      Freedom<R>& own = tree_.freedoms[i];
      own.rate = own.speed;
      sums_[i] = {own.speed, own.acceleration, own.speed, own.acceleration, own.acceleration};
    }
    for (const R time : {half, half}) {
      SetStage(time);
      Evaluate(time);
      for (size_t i = 0; i < sums_.size(); ++i) {
        sums_[i].rates = MulAdd(two, tree_.freedoms[i].rate, sums_[i].rates);
        sums_[i].accelerations = MulAdd(two, tree_.freedoms[i].acceleration, sums_[i].accelerations);
      }
    }
    SetStage(h);
    Evaluate(h);
    for (size_t i = 0; i < sums_.size(); ++i) {
      Freedom<R>& own = tree_.freedoms[i];
      sums_[i].last_acceleration = own.acceleration;
      own.shift = sixth * (sums_[i].rates + own.rate);
      own.speed = MulAdd(sixth, sums_[i].accelerations + own.acceleration, sums_[i].first_speed);
    }
    Evaluate(h);
  }

  // Twice the kinetic energy of the links' centres, seen from the base or from a free tree's own centre. It
  // borrows `drag` for the anchors' velocities.
  R TwiceInnerEnergy() {
    R sum = R::Of(0), mass = R::Of(0);
    Vector<R> momentum = Vector<R>::Zero();
    tree_.nodes[0].drag = momentum;
    for (Node<R>& node : tree_.nodes.subspan(1)) {
      const Node<R>& parent = tree_.nodes[node.parent];
      node.drag = CrossAdd(parent.spin, node.arm, parent.drag);
      if (node.type == JointType::kSlider)
        node.drag = MulAdd(tree_.freedoms[node.first_freedom].speed, node.gain.z, node.drag);
      const Vector<R> velocity = CrossAdd(node.spin, node.offset, node.drag);
      sum = MulAdd(node.mass, Dot(velocity, velocity), sum);
      momentum = MulAdd(node.mass, velocity, momentum);
      mass = mass + node.mass;
    }
    return tree_.nodes[1].type == JointType::kFree ? Max(sum - Dot(momentum, momentum) / mass, R::Of(0))
                                                   : sum;
  }

  // The square of the step's error over what is allowed. The error in a speed is h / 6 times the difference
  // of the last two accelerations. Its kinetic energy is held to a share of the tree's, and lest a light link
  // escape that, so is its effect on each freedom.
  Lanes SquareErrors(R h) {
    const R sixth = R::Of(1.0 / 6) * h, floor = R::Of(math::Squared(kTuning.least_speed));
    R error = R::Of(0), scale = TwiceInnerEnergy() + R::Of(1e-300), worst = R::Of(0);
    for (size_t i = 0; i < sums_.size(); ++i) {
      const Freedom<R>& own = tree_.freedoms[i];
      const R wrong = sixth * (own.acceleration - sums_[i].last_acceleration), gain = h * own.acceleration;
      error = MulAdd(own.inertia * wrong, wrong, error);
      scale = MulAdd(own.inertia, MulAdd(own.speed, own.speed, MulAdd(gain, gain, floor)), scale);
      worst = Max(worst, IfPositive(own.inertia, wrong * wrong, R::Of(0)));
    }
    Lanes errors;
    MulAdd(worst, h * h * R::Of(1 / math::Squared(kTuning.angle_tolerance)),
           error / (R::Of(math::Squared(kTuning.speed_tolerance)) * scale))
        .Store(errors.data());
    return errors;
  }

  // Makes the shifts part of the starting pose, in the lanes where `taken` is positive.
  void Rebase(R taken, R h) {
    const R zero = R::Of(0);
    for (size_t i = 0; i < sums_.size(); ++i)
      tree_.freedoms[i].shift = IfPositive(taken, tree_.freedoms[i].shift, zero);
    const auto settle = [&](Rotation<R>& start, const Rotation<R>& turned) HWY_ATTR {
      const Rotation<R> unit = turned.Normalized();
      start = {IfPositive(taken, unit.w, start.w),
               {IfPositive(taken, unit.v.x, start.v.x), IfPositive(taken, unit.v.y, start.v.y),
                IfPositive(taken, unit.v.z, start.v.z)}};
    };
    Node<R>& base = tree_.nodes[0];
    if (tree_.base_turns) base.start = Rotation<R>::Turn(IfPositive(taken, h, zero) * base.spin) * base.start;
    for (Node<R>& node : tree_.nodes.subspan(1)) {
      const Freedom<R>* const own = &tree_.freedoms[node.first_freedom];
      if (node.type == JointType::kFree) travel_ = travel_ + tree_.Get(own + 3, &Freedom<R>::shift);
      if (node.type >= JointType::kBall)
        settle(node.start, Rotation<R>::Turn(tree_.Get(own, &Freedom<R>::shift)) * node.start);
      if (node.type == JointType::kHinge)
        settle(node.start, node.start * Rotation<R>::Turn(own->shift * node.axis));
      if (DegreesOfFreedom(node.type) == 1) node.coordinate = node.coordinate + own->shift;
    }
    for (size_t i = 0; i < sums_.size(); ++i) tree_.freedoms[i].shift = zero;
  }

  void Integrate() {
    const std::array<FlowTask*, R::kCount>& tasks = lanes_.tasks.lists;
    Lanes left, wanted, lengths, is_taken;
    std::array<int64_t, R::kCount> steps{};
    std::array<bool, R::kCount> is_shortest{};
    for (size_t lane = 0; lane < R::kCount; ++lane) {
      left[lane] = tasks[lane]->duration;
      wanted[lane] = tasks[lane]->step;
    }
    while (std::ranges::any_of(left, [](double time) { return time > 0; })) {
      const Lanes spins = FastestSpins();
      for (size_t lane = 0; lane < R::kCount; ++lane) {
        const double longest = std::max(Shortest(lane), std::min(wanted[lane], 1 / spins[lane]));
        is_shortest[lane] = longest <= Shortest(lane);
        lengths[lane] = left[lane] > 0 ? left[lane] / std::max(std::ceil(left[lane] / longest), 1.0) : 0;
      }
      const R h = R::Load(lengths.data());
      TryStep(h);
      const Lanes errors = SquareErrors(h);
      for (size_t lane = 0; lane < R::kCount; ++lane) {
        const double length = lengths[lane], error = errors[lane];
        is_taken[lane] = length > 0 && (error <= 1 || is_shortest[lane]) ? 1 : 0;
        if (length == 0) continue;
        // The error grows with the fourth power of the step.
        const double factor =
            error < 1e30 ? std::clamp(0.85 / std::sqrt(std::sqrt(std::sqrt(error + 1e-30))), 0.2, 4.0) : 0.2;
        wanted[lane] = factor < 4 ? factor * length : std::max(factor * length, std::min(wanted[lane], 1.0));
        if (is_taken[lane] == 0) continue;
        ++steps[lane];
        left[lane] = length < left[lane] && std::isfinite(error) ? left[lane] - length : 0;
      }
      const R taken = R::Load(is_taken.data());
      for (size_t i = 0; i < sums_.size(); ++i) {
        Freedom<R>& own = tree_.freedoms[i];
        own.speed = IfPositive(taken, own.speed, sums_[i].first_speed);
        own.acceleration = IfPositive(taken, own.acceleration, sums_[i].first_acceleration);
      }
      Rebase(taken, h);
    }
    for (size_t lane = 0; lane < R::kCount; ++lane) {
      tasks[lane]->step = wanted[lane];
      tasks[lane]->steps = steps[lane];
    }
  }

  double Shortest(size_t lane) const { return lanes_.tasks.lists[lane]->duration / kTuning.max_steps; }

  TreeLanes<R> lanes_;
  Dynamics<R> tree_;
  std::span<Sums> sums_;
  Vector<R> travel_;
};

}  // namespace

void AdvanceTrees(std::span<FlowTask* const> tasks, Flow& flow) {
  using Wide = Numbers<kMaxTreesAtOnce>;
  while (Wide::kCount > 2 && tasks.size() > 1) {
    const size_t count = std::min(tasks.size(), Wide::kCount);
    Integrator<Wide>(tasks.first(count), flow).Run();
    tasks = tasks.subspan(count);
  }
  for (size_t i = 0; i < tasks.size(); ++i) Integrator<Numbers<1>>(tasks.subspan(i, 1), flow).Run();
}

}  // namespace orrery::articulation::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery::articulation {

HWY_EXPORT(AdvanceTrees);

bool HaveSameTopology(std::span<const Link> a, std::span<const Link> b) {
  return std::ranges::equal(a, b, [](const Link& p, const Link& q) {
    return p.parent_offset == q.parent_offset && p.type == q.type;
  });
}

void Flow::Advance(FlowTask& task) {
  FlowTask* const only = &task;
  Advance({&only, 1});
}

void Flow::Advance(std::span<FlowTask* const> tasks) { HWY_DYNAMIC_DISPATCH(AdvanceTrees)(tasks, *this); }

std::byte* Flow::Scratch(size_t bytes) {
  if (bytes > scratch_.size()) {
    claim_.Resize(SizeClass(bytes));
    scratch_ = Buffer<std::byte>(SizeClass(bytes));
  }
  return &scratch_[0];
}

}  // namespace orrery::articulation
#endif
