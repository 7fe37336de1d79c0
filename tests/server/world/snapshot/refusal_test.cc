// Snapshots that must not be opened, each with its reason.
#include <gmock/gmock.h>

#include <cstring>
#include <random>

#include "common/files.h"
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

  // With good checksums, and a value written into a block: at an offset into a cache, or at the end of an
  // array.
  template <typename T>
  std::string OfChanged(const std::string& scene, const std::string& block, T value, size_t offset = 0) {
    Blocks blocks = BlocksOf(SnapshotOf(scene));
    const auto found = std::ranges::find(blocks, block, &Blocks::value_type::first);
    if (found == blocks.end() || found->second.size() < offset + sizeof(value))
      return "there is no such place";
    std::memcpy(&found->second[IsCache(block) ? offset : found->second.size() - sizeof(value)], &value,
                sizeof(value));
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
    const bool is_of_version = bit >= 64 && bit < 96 && bit != 65;
    ASSERT_THAT(Of(bytes), HasSubstr(is_of_version ? "newer" : "damaged")) << bit;
    bytes[bit / 8] ^= static_cast<char>(1U << bit % 8);
  }
}

TEST_F(Refusal, BlocksMustBeThoseThatTheSceneNeeds) {
  for (const char* scene : kSnapshotScenes) {
    const Blocks whole = BlocksOf(SnapshotOf(scene));
    ASSERT_EQ(Of(FileOf(whole)), "");
    for (const bool keeps_caches : {true, false}) {
      Blocks own = whole;
      std::erase_if(own, [&](const auto& block) { return !keeps_caches && IsCache(block.first); });
      ASSERT_EQ(Of(FileOf(own)), "");
      for (size_t i = 2; i < own.size(); ++i) {
        // A missing tag only drops the caches. With caches, some arrays that they repeat are not read.
        const std::string& name = own[i].first;
        const bool is_repeated = name.starts_with("bodies/contact_") ||
                                 name.find("/crossed_") != std::string::npos ||
                                 name.starts_with("/exchanged_") || name.starts_with("/copies") ||
                                 name.starts_with("/point_copies");
        // Held efforts are left out when they are all 0, and so is what sheets bear in a fluid.
        if (name.ends_with("/~layout") || name == "bodies/joint_held_effort" || name == "/sheet_in_air" ||
            name == "/wet_sheet_axis" || (keeps_caches && is_repeated))
          continue;
        Blocks fewer = own, longer = own;
        fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(i));
        EXPECT_THAT(Of(FileOf(fewer)), HasSubstr("impossible")) << scene << " " << name;
        longer[i].second += "x";
        EXPECT_THAT(Of(FileOf(longer)), HasSubstr("impossible")) << scene << " " << name;
      }
    }
    Blocks more = whole;
    more.push_back(whole.back());
    EXPECT_THAT(Of(FileOf(more)), HasSubstr("two blocks of one name"));
  }
}

TEST_F(Refusal, GoodChecksumsDoNotExcuseImpossibleContents) {
  const auto refuses = [&](const char* scene, const char* block, auto value, size_t offset = 0) {
    const std::string array = std::string(block).substr(std::string(block).find('/'));
    EXPECT_THAT(OfChanged(scene, block, value, offset),
                testing::AllOf(HasSubstr("impossible"), HasSubstr(array)))
        << block;
  };
  refuses("flip", "water/position", 1e6f);
  refuses("flip", "water/substep_velocity", 1e20f);
  refuses("flip", "water/~order", uint64_t{0});
  refuses("liquids", "oil/position", NAN);
  refuses("liquids", "water/position", 1e6f);
  refuses("liquids", "water/velocity", 1e20f);
  refuses("liquids", "water/id", uint32_t{0});
  refuses("liquids", "water/~order", uint64_t{0});
  refuses("liquids", "water/emitted", int64_t{1} << 30);
  refuses("liquids", "water/~time", 9.0);
  refuses("mpm", "water/~bins", 77, 8);
  refuses("mpm", "water/~bins", uint64_t{1000});
  refuses("mpm", "water/~slots", 40.0f);
  refuses("mpm", "jelly/position", 0.19);
  refuses("mpm", "jelly/elastic_strain", INFINITY);
  refuses("bodies", "bodies/~pairs", 1 << 30);
  refuses("bodies", "bodies/~joints", NAN, 4);
  refuses("bodies", "bodies/~bodies", 5.0, 24);
  refuses("bodies", "bodies/quaternion", 5.0);
  refuses("bodies", "bodies/position", 5.0);
  refuses("bodies", "bodies/joint_motor_effort", -1.0f);
  refuses("robots", "bodies/lanes/~positions", double{NAN});
  refuses("robots", "bodies/lanes/~touches", int64_t{1} << 30);
  refuses("robots", "bodies/lanes/~status", int64_t{77});
  refuses("soft", "rope/pin_id", 1 << 30);
  refuses("soft", "rope/~pairs", 1 << 30);
  refuses("grid_fluid", "air/pressure", INFINITY);
  refuses("grid_fluid", "dust/position", -1.0);
  refuses("equations", "lorenz/state", double{NAN});
}

// Whatever becomes of a block of format 1, the converters refuse it or give a state that can be stepped.
TEST_F(Refusal, ChangedBlocksOfFormat1DoNoHarm) {
  std::mt19937 random(1);
  for (const std::string scene : kSnapshotScenes) {
    if (scene == "flip" || scene == "robots" || scene == "all_matter")
      continue;  // That release had none of these.
    const Blocks whole =
        BlocksOf(ReadFile(ORRERY_SOURCE_DIR "/tests/snapshots/v1/" + scene + ".snapshot").value());
    ASSERT_EQ(Of(FileOf(whole, 1)), "");
    for (size_t i = 2; i < whole.size(); ++i) {
      Blocks fewer = whole, changed = whole;
      fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(i));
      EXPECT_THAT(Of(FileOf(fewer, 1)), HasSubstr("impossible")) << scene << " " << whole[i].first;
      std::string& data = changed[i].second;
      if (data.size() >= 4) std::memset(&data[random() % (data.size() / 4) * 4], 0xFF, 4);
      const auto world = Restored(FileOf(changed, 1), executor_);
      if (world.ok()) {
        (*world)->Step(executor_).IgnoreError();
      } else {
        EXPECT_THAT(std::string(world.status().message()), HasSubstr("impossible"))
            << scene << " " << whole[i].first;
      }
    }
  }
}

// The liquids of that release fell through the ground, so some of their particles lie below it.
TEST_F(Refusal, LiquidsOfFormat1GoOnBelowTheGround) {
  Blocks blocks = BlocksOf(ReadFile(ORRERY_SOURCE_DIR "/tests/snapshots/v1/liquids.snapshot").value());
  const std::unique_ptr<World> plain = Restored(FileOf(blocks, 1), executor_).value();
  v1::Scene scene;
  ASSERT_TRUE(scene.ParseFromString(blocks[1].second));
  scene.mutable_ground()->set_height(0.03);
  blocks[1].second = scene.SerializeAsString();
  const std::unique_ptr<World> grounded = Restored(FileOf(blocks, 1), executor_).value();
  Must(plain->Step(executor_));
  Must(grounded->Step(executor_));
  EXPECT_EQ(grounded->Summary(executor_).hash(), plain->Summary(executor_).hash());
}

TEST_F(Refusal, AStateOfAnotherSceneIsImpossible) {
  Blocks blocks = BlocksOf(SnapshotOf("liquids"));
  blocks[1].second =
      SnapshotScene("liquids", {"liquids[1].fill[0].box.max=[0.1, 0.03, 0.08]"}).SerializeAsString();
  EXPECT_THAT(Of(FileOf(blocks)), HasSubstr("impossible"));
}

}  // namespace
}  // namespace orrery::test
