// A square metre of cotton that swings from two corners, in Jolt. Its threads are as stiff as Jolt can make
// them, and it bends by the cheaper of Jolt's two models. Usage: jolt_cloth POINTS STEPS ITERATIONS THREADS
// Prints the seconds, and the threads' mean stretch over all steps.
// clang-format off
#include <Jolt/Jolt.h>
// clang-format on
#include <Jolt/Core/Factory.h>
#include <Jolt/Core/JobSystemThreadPool.h>
#include <Jolt/Core/TempAllocator.h>
#include <Jolt/Physics/Collision/BroadPhase/BroadPhaseLayerInterfaceTable.h>
#include <Jolt/Physics/Collision/BroadPhase/ObjectVsBroadPhaseLayerFilterTable.h>
#include <Jolt/Physics/Collision/ObjectLayerPairFilterTable.h>
#include <Jolt/Physics/PhysicsSystem.h>
#include <Jolt/Physics/SoftBody/SoftBodyCreationSettings.h>
#include <Jolt/Physics/SoftBody/SoftBodyMotionProperties.h>
#include <Jolt/RegisterTypes.h>

#include <chrono>
#include <cstdio>

using namespace JPH;

int main(int /*argc*/, char** argv) {
  const uint n = std::atoi(argv[1]), steps = std::atoi(argv[2]);
  RegisterDefaultAllocator();
  Factory::sInstance = new Factory;
  RegisterTypes();
  TempAllocatorImpl memory(64 << 20);
  JobSystemThreadPool jobs(cMaxPhysicsJobs, cMaxPhysicsBarriers, std::atoi(argv[4]) - 1);
  BroadPhaseLayerInterfaceTable layers(1, 1);
  layers.MapObjectToBroadPhaseLayer(0, BroadPhaseLayer(0));
  ObjectLayerPairFilterTable pairs(1);
  ObjectVsBroadPhaseLayerFilterTable filter(layers, 1, pairs, 1);
  PhysicsSystem world;
  world.Init(16, 0, 16, 16, layers, filter, pairs);
  world.SetGravity(Vec3(0, 0, -9.81f));

  const float side = 1.0f / (n - 1);
  Ref<SoftBodySharedSettings> cloth = new SoftBodySharedSettings;
  for (uint point = 0; point < n * n; ++point) {
    const float weight = point == 0 || point == n - 1 ? 0 : n * n / 0.15f;
    cloth->mVertices.emplace_back(Float3(point % n * side, point / n * side, 0), Float3(0, 0, 0), weight);
  }
  for (uint point = 0; point + n < n * n; ++point) {
    if (point % n == n - 1) continue;
    cloth->AddFace({point, point + 1, point + n + 1});
    cloth->AddFace({point, point + n + 1, point + n});
  }
  const SoftBodySharedSettings::VertexAttributes compliances(0, 1 / 50.0f, 10);
  cloth->CreateConstraints(&compliances, 1, SoftBodySharedSettings::EBendType::Distance);
  cloth->Optimize();
  SoftBodyCreationSettings settings(cloth, RVec3::sZero(), Quat::sIdentity(), 0);
  settings.mNumIterations = std::atoi(argv[3]);
  settings.mLinearDamping = 0;
  settings.mAllowSleeping = false;
  Body* body = world.GetBodyInterface().CreateSoftBody(settings);
  world.GetBodyInterface().AddBody(body->GetID(), EActivation::Activate);

  double seconds = 0, stretch = 0;
  for (uint step = 0; step < steps; ++step) {
    const auto start = std::chrono::steady_clock::now();
    world.Update(1.0f / 60, 1, &memory, &jobs);
    seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    const auto& at = static_cast<SoftBodyMotionProperties*>(body->GetMotionProperties())->GetVertices();
    for (uint point = 0; point < n * n; ++point) {
      if (point % n + 1 < n)
        stretch += std::abs((at[point + 1].mPosition - at[point].mPosition).Length() / side - 1);
      if (point + n < n * n)
        stretch += std::abs((at[point + n].mPosition - at[point].mPosition).Length() / side - 1);
    }
  }
  std::printf("%g %g\n", seconds, stretch / steps / (2 * n * (n - 1)));
}
