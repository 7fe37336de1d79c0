// What emitters deliver, and the ids that are left when sinks have taken some.
#include "server/physics/particles/emitters_and_sinks.h"

#include <gtest/gtest.h>

#include <numbers>

#include "tests/support/draws.h"

namespace orrery::test {
namespace {

bool Anywhere(const Vec3& /*place*/) { return true; }

TEST(EmittersAndSinks, TheFluxIsTheAreaTimesTheSpeedHoweverTimeIsCut) {
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    Draws draws(seed);
    const double spacing = std::pow(10, draws.Uniform(-3, 0));
    EmitterDef emitter = {.position = draws.Point(-1, 1), .direction = Unit(draws.Point(-1, 1))};
    const Vec3 size = spacing * draws.Point(0.6, 8);
    if (seed % 2 == 0) {
      emitter.radius = size.z;
    } else {
      emitter.width = size.x;
      emitter.height = size.y;
    }
    const double area = seed % 2 == 0 ? std::numbers::pi * size.z * size.z : size.x * size.y;
    emitter.speed = spacing * draws.Uniform(5, 60);
    emitter.start = draws.Uniform(0, 0.3);
    emitter.stop = draws.Uniform(0.6, 1);
    EmittersAndSinks flow({.emitters = {emitter}, .most = 1e6}, spacing, 10, 1'000'000);

    uint32_t next_id = 10;
    for (double time = 0; time < 1.1;) {
      const double end = time + draws.Uniform(0.001, 0.1);
      for (const auto& [position, velocity, id] : flow.Emit(time, end, Anywhere)) {
        ASSERT_EQ(id, next_id++);
        ASSERT_EQ(Norm(velocity - emitter.speed * emitter.direction), 0);
        const double ahead = Dot(position - emitter.position, emitter.direction);
        ASSERT_GT(ahead, 0.499 * spacing);
        ASSERT_LT(ahead, 0.501 * spacing + emitter.speed * (end - time));
        ASSERT_LT(Norm(position - emitter.position - ahead * emitter.direction),
                  std::max(emitter.radius, std::hypot(emitter.width, emitter.height) / 2) + spacing / 2);
      }
      time = end;
      const double open = std::clamp(time, emitter.start, emitter.stop) - emitter.start;
      ASSERT_NEAR(next_id - 10, area * emitter.speed * open / std::pow(spacing, 3),
                  0.501 * LayerSize(emitter, spacing));
      ASSERT_EQ(flow.count(), next_id);
    }
  }
}

// The counts of particles that have been emitted, removed and withheld.
std::vector<double> Tally(const EmittersAndSinks& flow) {
  std::vector<double> values;
  flow.AddDiagnostics(values);
  return values;
}

TEST(EmittersAndSinks, WhatHasNoRoomOrNoIdIsWithheldAndCounted) {
  // In a second it offers ten layers of 16.
  const EmitterDef emitter = {.width = 4, .height = 4, .speed = 10};
  EmittersAndSinks crowded({.emitters = {emitter}, .most = 50}, 1, 0, 1000);
  EXPECT_EQ(crowded.Emit(0, 1, Anywhere).size(), 48);
  EXPECT_EQ(Tally(crowded), (std::vector<double>{48, 0, 112}));

  EmittersAndSinks out_of_ids({.emitters = {emitter}, .most = 1000}, 1, 8, 40);
  EXPECT_EQ(out_of_ids.Emit(0, 1, Anywhere).back().id, 39);

  EmittersAndSinks blocked({.emitters = {emitter}, .most = 1000}, 1, 0, 1000);
  EXPECT_EQ(blocked.Emit(0, 1, [](const Vec3& place) { return place.x > 1; }).size(), 40);
  EXPECT_EQ(Tally(blocked), (std::vector<double>{40, 0, 120}));
}

TEST(EmittersAndSinks, ASinkTakesWhatIsInItWhileItIsOpen) {
  const EmittersAndSinks flow({.sinks = {{Sphere{{1, 0, 0}, 0.5}, 2, 3}}}, 1, 0, 0);
  EXPECT_TRUE(flow.IsInSink(2.5, {1, 0.4, 0}));
  EXPECT_TRUE(flow.IsInSink(3, {1, 0.4, 0}));
  EXPECT_FALSE(flow.IsInSink(2.5, {1, 0.4, 0.4}));
  EXPECT_FALSE(flow.IsInSink(2, {1, 0.4, 0}));
  EXPECT_FALSE(flow.IsInSink(3.1, {1, 0.4, 0}));
}

TEST(EmittersAndSinks, RowsStayInOrderOfIdAsParticlesComeAndGo) {
  EmittersAndSinks flow({.emitters = {{.radius = 2}}, .sinks = {{Sphere{{}, 1}}}, .most = 1000}, 1, 3,
                        10'000);
  std::vector<uint32_t> alive = {0, 1, 2};
  Draws draws(1);
  for (int second = 0; second < 50; ++second) {
    for (const auto& particle : flow.Emit(second, second + 1, Anywhere)) alive.push_back(particle.id);
    std::vector<uint32_t> gone;
    for (size_t left = draws.Below(alive.size()); left > 0; --left) {
      const auto victim = alive.begin() + draws.Below(alive.size());
      gone.push_back(*victim);
      alive.erase(victim);
    }
    flow.Remove(gone);
    ASSERT_EQ(flow.count(), alive.size());
    EmittersAndSinks::IdCheck check(flow);
    for (const uint32_t id : gone) ASSERT_FALSE(check.Add(id));
    for (size_t row = 0; row < alive.size(); ++row) {
      ASSERT_EQ(flow.RowOf(alive[row]), row);
      ASSERT_TRUE(check.Add(alive[row]));
      ASSERT_FALSE(check.Add(alive[row]));
    }
  }
}

}  // namespace
}  // namespace orrery::test
