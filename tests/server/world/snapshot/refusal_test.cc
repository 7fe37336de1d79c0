// Snapshots that must not be opened, each with its reason.
#include <gmock/gmock.h>

#include <cstring>
#include <random>

#include "tests/support/snapshots.h"

namespace orrery::test {
namespace {

using testing::HasSubstr;

class Refusal : public testing::Test {
 protected:
  std::string SnapshotOf(const std::string& name) {
    const v1::Scene scene = SnapshotScene(name);
    const std::unique_ptr<World> world = Built(scene, executor_).value();
    for (int step = 0; step < 8; ++step) Must(world->Step(executor_));
    return Saved(*world, scene, executor_).value();
  }

  std::string Of(std::string_view bytes) {
    return std::string(Restored(bytes, executor_).status().message());
  }

  // With a value written into the last block of that name, and good checksums.
  template <typename T>
  std::string OfChanged(const std::string& scene, const std::string& block, size_t offset, T value) {
    Blocks blocks = BlocksOf(SnapshotOf(scene));
    const auto found =
        std::find_if(blocks.rbegin(), blocks.rend(), [&](const auto& entry) { return entry.first == block; });
    if (found == blocks.rend() || found->second.size() < offset + sizeof(value))
      return "there is no such place";
    std::memcpy(&found->second[offset], &value, sizeof(value));
    return Of(FileOf(blocks));
  }

  FixedCores cores_{1};
  Executor executor_{cores_};
};

TEST_F(Refusal, EveryCutIsToldAsOne) {
  const std::string bytes = SnapshotOf("point_masses");
  for (size_t size = 0; size < bytes.size(); ++size)
    ASSERT_THAT(Of(bytes.substr(0, size)), HasSubstr("cut short")) << size;
  EXPECT_EQ(Of(bytes), "");
  EXPECT_THAT(Of(bytes + "x"), HasSubstr("follow its end"));
}

TEST_F(Refusal, EveryFlippedBitIsNoticed) {
  std::string bytes = SnapshotOf("point_masses");
  for (size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
    bytes[bit / 8] ^= static_cast<char>(1U << bit % 8);
    const bool is_of_version = bit > 64 && bit < 96;
    ASSERT_THAT(Of(bytes), HasSubstr(is_of_version ? "newer" : "damaged")) << bit;
    bytes[bit / 8] ^= static_cast<char>(1U << bit % 8);
  }
}

TEST_F(Refusal, BlocksMustBeThoseThatTheSceneNeeds) {
  for (const char* scene : kSnapshotScenes) {
    const Blocks whole = BlocksOf(SnapshotOf(scene));
    ASSERT_EQ(Of(FileOf(whole)), "");
    for (size_t i = 2; i < whole.size(); ++i) {
      Blocks fewer = whole, longer = whole;
      fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(i));
      EXPECT_THAT(Of(FileOf(fewer)), HasSubstr("impossible")) << scene << " " << whole[i].first;
      longer[i].second += "x";
      EXPECT_THAT(Of(FileOf(longer)), HasSubstr("impossible")) << scene << " " << whole[i].first;
    }
    Blocks more = whole;
    more.push_back(whole.back());
    EXPECT_THAT(Of(FileOf(more)), HasSubstr("more blocks"));
  }
}

TEST_F(Refusal, GoodChecksumsDoNotExcuseImpossibleContents) {
  const auto names = [](const char* block) {
    return testing::AllOf(HasSubstr("impossible"), HasSubstr(block));
  };
  EXPECT_THAT(OfChanged("liquids", "position", 0, NAN), names("position"));
  EXPECT_THAT(OfChanged("liquids", "position", 4, 1e6f), names("position"));
  EXPECT_THAT(OfChanged("liquids", "velocity", 0, 1e20f), names("velocity"));
  EXPECT_THAT(OfChanged("liquids", "id", 0, uint64_t{0}), names("id"));
  EXPECT_THAT(OfChanged("liquids", "tally", 8, int64_t{1} << 30), names("tally"));
  EXPECT_THAT(OfChanged("liquids", "step", 0, int64_t{9}), names("progress"));
  EXPECT_THAT(OfChanged("mpm", "bins", 8, 77), names("bins"));
  EXPECT_THAT(OfChanged("mpm", "bins", 0, uint64_t{1000}), names("bins"));
  EXPECT_THAT(OfChanged("mpm", "state", 0, 40.0f), names("state"));
  EXPECT_THAT(OfChanged("bodies", "pairs", 0, 1 << 30), names("pairs"));
  EXPECT_THAT(OfChanged("bodies", "joints", 4, 1 << 30), names("joints"));
  EXPECT_THAT(OfChanged("bodies", "bodies", 24, 5.0), names("bodies"));
  EXPECT_THAT(OfChanged("soft", "pins", 24, uint64_t{1} << 40), names("pins"));
  EXPECT_THAT(OfChanged("soft", "pairs", 0, 1 << 30), names("pairs"));
  EXPECT_THAT(OfChanged("grid_fluid", "pressure", 400, INFINITY), names("pressure"));
  EXPECT_THAT(OfChanged("grid_fluid", "tracers", 0, -1.0), names("tracers"));
  EXPECT_THAT(OfChanged("equations", "tiles", 0, double{NAN}), names("tiles"));
  EXPECT_THAT(OfChanged("point_masses", "resting_count", 0, uint64_t{1000}), names("resting_count"));
}

TEST_F(Refusal, AStateOfAnotherSceneIsImpossible) {
  Blocks blocks = BlocksOf(SnapshotOf("liquids"));
  blocks[1].second =
      SnapshotScene("liquids", {"liquids[1].fill[0].box.max=[0.1, 0.03, 0.08]"}).SerializeAsString();
  EXPECT_THAT(Of(FileOf(blocks)), HasSubstr("impossible"));
}

}  // namespace
}  // namespace orrery::test
