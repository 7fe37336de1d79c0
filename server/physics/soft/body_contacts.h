// The bodies whose motion may change within a step: the points that touch them, and those that are tied to
// any body.
#pragma once

#include "absl/container/flat_hash_set.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/soft/load_substepping.h"
#include "server/physics/solver/matter_solver.h"

namespace orrery::soft {

class BodyContacts {
 public:
  // In the place of a body.
  static constexpr uint32_t kWall = UINT32_MAX;

  // By this a contact is known again when it is found anew.
  struct Key {
    auto operator<=>(const Key&) const = default;

    Triangle points;
    uint32_t id, piece;
    uint32_t kind = 0;  // It tells apart those of one triangle and one piece.
  };

  // A mean of three points, which stays in front of a plane that moves with a body.
  struct Contact {
    Key key;
    Vec3 shares;
    uint32_t body;  // its place in the list
    Vec3 normal;    // in the body's frame
    double offset, friction;
    double skin;  // How far from the surface that plane is.
    // Between two bodies, a point cannot come out. Trying to would wind the forces up.
    bool is_pinched = false;
    double push = 0;  // the force along the normal, and that of friction, as the last pass left them
    Vec3 grip;
  };

  explicit BodyContacts(Model& model) : model_(model), loads_(model.objects.size()) {}

  // At the first call, ties take hold where their points are.
  void SetColliders(std::span<Collider> colliders);

  // Whether a point is tied to the body with an id, or started inside one that its object is tied to.
  bool Ignores(uint32_t point, uint32_t id) const {
    return !embedded_.empty() && embedded_.contains(std::pair(point, id));
  }

  // Contacts are replaced by these three, in this order. Those that come again keep their forces.
  void Clear();
  void Add(const Contact& contact) {
    MakeRoom(contacts_);
    contacts_.push_back(contact);
  }
  void RecallForces();

  // A substep of h seconds: before any point is launched; after the launch of each patch; before ropes and
  // pairs; and after the constraints.
  void Start(double h);
  void PredictPositions(const Patch& patch, double h);
  void WarmStart(double h);
  void Finish(double h);

  // After WarmStart, for each point of a rope that rests on a body which cannot yield: the normal, and how
  // far along it the surface is. Other points have zeros. It is empty if none has ever rested so.
  std::span<const Float4> rests() const { return rests_; }

  // Of each object, since the last call.
  std::vector<Load> TakeLoads();

  size_t Contacts(uint32_t object) const;
  void HashState(StateHasher& hasher) const {
    hasher.Add(ties_);
    hasher.Add(forces_);
  }
  void VisitCaches(Archive& archive);

 private:
  // The point takes on a share of the body's mass. What moves that share off the body's course is a push on
  // the body. It has no padding, so it can be hashed as bytes.
  struct Tie {
    uint32_t point, id;
    Vec3 anchor;      // in the body
    double most;      // mass
    double mass = 0;  // of the share
    Vec3 velocity;    // of the share, as far as the body has been told
    Vec3 slack{};     // the part of its distance from the anchor that gives no force
    double last_substep = 0;
    int32_t body = -1;      // its place in the list
    int32_t has_moved = 0;  // with the body, in the last substep
  };

  // It has no padding, so it can be hashed as bytes.
  struct Force {
    Key key;
    double push;
    Vec3 grip;
  };

  Collider& BodyOf(const Contact& contact) {
    return contact.body == kWall ? walls_ : colliders_[contact.body];
  }
  const Collider& BodyOf(const Contact& contact) const {
    return contact.body == kWall ? walls_ : colliders_[contact.body];
  }
  Vec3 NormalOf(const Contact& contact) const {
    return contact.body == kWall ? contact.normal : axes_[contact.body] * contact.normal;
  }

  bool IsOfRope(const Contact& contact) const {
    return !model_.objects[model_.patches[model_.patch_of[contact.key.points[0]]].object]
                .rest_mesh.lines.empty();
  }

  void FollowSurface(Contact& contact) const;
  void Fasten();
  void Note(const Collider& body, uint32_t point, double impulse);
  double Gap(const Contact& contact) const;
  // Where a contact is at the substep's start, from its body's centre, and how it moves.
  struct Spot {
    Vec3 arm, move;
    double weight = 0;
  };

  Spot SpotOf(const Contact& contact) const;
  void Apply(const Contact& contact, const Vec3& arm, const Vec3& force, double h);
  double DepthOf(const Contact& contact, const Spot& spot, double h) const;
  double Solve(Contact& contact, double h);
  void SolveContacts(double h);

  Model& model_;
  std::span<Collider> colliders_;
  std::vector<Mat3> axes_;  // of each
  Collider walls_;
  MeteredVector<Contact> contacts_;
  MeteredVector<Force> forces_;  // Of the contacts that were last cleared, in order of key.
  std::vector<Tie> ties_;        // in order of point
  std::vector<Vec3> owed_;       // for each: what was done to its share after the body's last substep
  using PointAndBody = std::pair<uint32_t, uint32_t>;
  absl::flat_hash_set<PointAndBody, absl::Hash<PointAndBody>, std::equal_to<>, MeteredAllocator<PointAndBody>>
      embedded_;
  MeteredVector<Float4> rests_;
  std::vector<Load> loads_;
  bool has_met_ = false;
};

}  // namespace orrery::soft
