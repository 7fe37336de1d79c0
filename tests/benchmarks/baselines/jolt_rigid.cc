// Jolt at its defaults, but with no damping and no sleep. Usage: jolt_rigid STEPS THREADS < SCENE
// clang-format off
#include <Jolt/Jolt.h>
// clang-format on
#include <Jolt/Core/Factory.h>
#include <Jolt/Core/JobSystemThreadPool.h>
#include <Jolt/Core/TempAllocator.h>
#include <Jolt/Physics/Body/BodyCreationSettings.h>
#include <Jolt/Physics/Collision/BroadPhase/BroadPhaseLayerInterfaceTable.h>
#include <Jolt/Physics/Collision/BroadPhase/ObjectVsBroadPhaseLayerFilterTable.h>
#include <Jolt/Physics/Collision/GroupFilterTable.h>
#include <Jolt/Physics/Collision/ObjectLayerPairFilterTable.h>
#include <Jolt/Physics/Collision/Shape/BoxShape.h>
#include <Jolt/Physics/Collision/Shape/CapsuleShape.h>
#include <Jolt/Physics/Collision/Shape/SphereShape.h>
#include <Jolt/Physics/Constraints/PointConstraint.h>
#include <Jolt/Physics/PhysicsSystem.h>
#include <Jolt/RegisterTypes.h>

#include "rigid_scene.h"

using namespace JPH;

int main(int /*argc*/, char** argv) {
  const PeerScene scene;
  RegisterDefaultAllocator();
  Factory::sInstance = new Factory;
  RegisterTypes();
  const uint count = scene.bodies.size() + 1;
  TempAllocatorImpl memory((8 << 20) + 8000 * count);
  JobSystemThreadPool jobs(cMaxPhysicsJobs, cMaxPhysicsBarriers, std::atoi(argv[2]) - 1);
  BroadPhaseLayerInterfaceTable layers(2, 2);
  ObjectLayerPairFilterTable pairs(2);
  for (const uint8 layer : {0, 1}) {
    layers.MapObjectToBroadPhaseLayer(layer, BroadPhaseLayer(layer));
    pairs.EnableCollision(layer, 1);
  }
  ObjectVsBroadPhaseLayerFilterTable filter(layers, 2, pairs, 2);
  PhysicsSystem world;
  world.Init(count, 0, 16 * count, 8 * count, layers, filter, pairs);
  world.SetGravity(Vec3(0, 0, -9.81f));

  Ref<GroupFilterTable> jointed = new GroupFilterTable(scene.joints.empty() ? 1 : count);
  std::vector<Body*> bodies;
  std::vector<PeerBody> all = scene.bodies;
  all.push_back({"box", {400, 400, 2}, {0, 0, -1}, 0, 0});
  for (const PeerBody& body : all) {
    const float* size = body.size;
    ConvexShape* shape = new SphereShape(size[0]);
    if (body.kind == "box") shape = new BoxShape(Vec3(size[0], size[1], size[2]) / 2);
    if (body.kind == "capsule") shape = new CapsuleShape(size[1] / 2, size[0]);
    const bool moves = body.density > 0;
    if (moves) shape->SetDensity(body.density);
    // Its capsules run along Y.
    const Quat rotation = body.kind != "capsule"
                              ? Quat::sIdentity()
                              : Quat::sRotation(body.lying ? Vec3::sAxisZ() : Vec3::sAxisX(), JPH_PI / 2);
    BodyCreationSettings settings(shape, RVec3(body.position[0], body.position[1], body.position[2]),
                                  rotation, moves ? EMotionType::Dynamic : EMotionType::Static,
                                  moves ? 1 : 0);
    settings.mFriction = 0.5f;
    settings.mLinearDamping = settings.mAngularDamping = 0;
    settings.mAllowSleeping = false;
    if (!scene.joints.empty()) settings.mCollisionGroup = CollisionGroup(jointed, 0, bodies.size());
    bodies.push_back(world.GetBodyInterface().CreateBody(settings));
    world.GetBodyInterface().AddBody(bodies.back()->GetID(), EActivation::Activate);
  }
  std::vector<PointConstraint*> joints;
  for (const PeerJoint& joint : scene.joints) {
    PointConstraintSettings settings;
    settings.mPoint1 = settings.mPoint2 = RVec3(joint.anchor[0], joint.anchor[1], joint.anchor[2]);
    joints.push_back(static_cast<PointConstraint*>(
        settings.Create(joint.base < 0 ? Body::sFixedToWorld : *bodies[joint.base], *bodies[joint.body])));
    world.AddConstraint(joints.back());
    if (joint.base >= 0) jointed->DisableCollision(joint.base, joint.body);
  }
  world.OptimizeBroadPhase();

  double seconds = 0, gap = 0, energy = 0;
  for (int step = 0; step < std::atoi(argv[1]); ++step) {
    seconds += SecondsOf([&] { world.Update(1.0f / 60, 1, &memory, &jobs); });
    for (const PointConstraint* joint : joints) {
      gap = std::max<double>(gap,
                             (joint->GetBody1()->GetCenterOfMassTransform() * joint->GetLocalSpacePoint1() -
                              joint->GetBody2()->GetCenterOfMassTransform() * joint->GetLocalSpacePoint2())
                                 .Length());
    }
  }
  bodies.pop_back();
  for (const Body* body : bodies) {
    if (!body->IsDynamic()) continue;
    const MassProperties mass = body->GetShape()->GetMassProperties();
    const Vec3 spin = body->GetRotation().Conjugated() * body->GetAngularVelocity();
    energy +=
        (mass.mMass * body->GetLinearVelocity().LengthSq() + spin.Dot(mass.mInertia.Multiply3x3(spin))) / 2;
  }
  std::printf("%.9f %g %g\n", seconds, gap, energy);
  for (const Body* body : bodies)
    std::printf("%.7g %.7g %.7g\n", body->GetPosition().GetX(), body->GetPosition().GetY(),
                body->GetPosition().GetZ());
}
