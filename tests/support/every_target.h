// A fixture for tests that run once on each SIMD target that this CPU has.
#pragma once

#include <gtest/gtest.h>

#include "server/physics/math/simd_target.h"

namespace orrery::test {

class OnEveryTarget : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { ASSERT_TRUE(PinSimdTarget(GetParam()).ok()); }
  void TearDown() override { ASSERT_TRUE(PinSimdTarget("auto").ok()); }
};

inline auto EveryTarget() { return testing::ValuesIn(AvailableSimdTargets()); }

}  // namespace orrery::test
