// Bullet at its defaults, but with no sleep, on one thread. Usage: bullet_rigid STEPS < SCENE
#include <btBulletDynamicsCommon.h>

#include "rigid_scene.h"

int main(int /*argc*/, char** argv) {
  const PeerScene scene;
  auto* configuration = new btDefaultCollisionConfiguration;
  auto* world = new btDiscreteDynamicsWorld(new btCollisionDispatcher(configuration), new btDbvtBroadphase,
                                            new btSequentialImpulseConstraintSolver, configuration);
  world->setGravity({0, 0, -9.81f});
  std::vector<btRigidBody*> bodies;
  std::vector<PeerBody> all = scene.bodies;
  all.push_back({"box", {400, 400, 2}, {0, 0, -1}, 0, 0});
  for (const PeerBody& body : all) {
    const float *size = body.size, r = size[0];
    btCollisionShape* shape = new btSphereShape(r);
    float volume = 4 * SIMD_PI / 3 * r * r * r;
    if (body.kind == "box") {
      shape = new btBoxShape(btVector3(size[0], size[1], size[2]) / 2);
      volume = size[0] * size[1] * size[2];
    } else if (body.kind == "capsule") {
      shape = new btCapsuleShapeZ(r, size[1]);
      volume += SIMD_PI * r * r * size[1];
    }
    btRigidBody::btRigidBodyConstructionInfo info(body.density * volume, nullptr, shape);
    shape->calculateLocalInertia(info.m_mass, info.m_localInertia);
    info.m_startWorldTransform = btTransform(btQuaternion({0, 1, 0}, body.lying * SIMD_HALF_PI),
                                             {body.position[0], body.position[1], body.position[2]});
    info.m_friction = btSqrt(0.5f);  // It multiplies the two.
    bodies.push_back(new btRigidBody(info));
    if (body.density > 0) bodies.back()->setActivationState(DISABLE_DEACTIVATION);
    world->addRigidBody(bodies.back());
  }
  std::vector<btPoint2PointConstraint*> joints;
  for (const PeerJoint& joint : scene.joints) {
    const btVector3 anchor(joint.anchor[0], joint.anchor[1], joint.anchor[2]);
    btRigidBody &a = *bodies[joint.body], &b = joint.base < 0 ? *bodies.back() : *bodies[joint.base];
    joints.push_back(new btPoint2PointConstraint(a, b, a.getWorldTransform().invXform(anchor),
                                                 b.getWorldTransform().invXform(anchor)));
    world->addConstraint(joints.back(), true);
  }

  double seconds = 0, gap = 0, energy = 0;
  for (int step = 0; step < std::atoi(argv[1]); ++step) {
    seconds += SecondsOf([&] { world->stepSimulation(1.0f / 60, 0); });
    for (const btPoint2PointConstraint* joint : joints) {
      gap = std::max<double>(
          gap, (joint->getRigidBodyA().getWorldTransform() * joint->getPivotInA())
                   .distance(joint->getRigidBodyB().getWorldTransform() * joint->getPivotInB()));
    }
  }
  bodies.pop_back();
  for (const btRigidBody* body : bodies) {
    const btVector3 spin = body->getAngularVelocity() * body->getWorldTransform().getBasis();
    energy +=
        (body->getMass() * body->getLinearVelocity().length2() + spin.dot(body->getLocalInertia() * spin)) /
        2;
  }
  std::printf("%.9f %g %g\n", seconds, gap, energy);
  for (const btRigidBody* body : bodies) {
    const btVector3& p = body->getCenterOfMassPosition();
    std::printf("%.7g %.7g %.7g\n", p.x(), p.y(), p.z());
  }
}
