#include "common/scene_file/scene_file.h"

#include <gmock/gmock.h>
#include <google/protobuf/util/json_util.h>

#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace orrery {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* kClean = R"({
  "name": "a // b # c, }",
  "steps": 100,
  "domain": {"min": [0, 0, 0], "max": [1, 1, 1]},
  "liquids": [
    {"name": "7",
     "spacing": 0.01,
     "surface_tension": 0.07,
     "fill": [{"sphere": {"center": [0.5, 0.5, 0.5], "radius": 0.1}}]}
  ]
}
)";

constexpr const char* kYaml = R"(# A comment
name: "a // b # c, }"
steps: 1e2
domain: {min: [0, 0, 0], max: [1, 1, +1.]}
liquids:
  - <<: {spacing: 1e-2, name: other, surface_tension: 5}
    name: 7
    surfaceTension: .07
    fill:
      - sphere:
          center: [&half 0.5, *half, *half]
          radius: 0.1
...
)";

// What protobuf's own parser makes of the clean file.
std::string Expected() {
  v1::Scene scene;
  EXPECT_TRUE(google::protobuf::util::JsonStringToMessage(kClean, &scene).ok());
  return scene.DebugString();
}

std::string Read(const std::string& bytes, const std::string& name = "t.json",
                 const std::vector<std::string>& overrides = {}) {
  const auto file = ParseSceneFile(bytes, name, overrides);
  return file.ok() ? file->scene.DebugString() : std::string(file.status().message());
}

std::string With(const char* from, const std::string& to) {
  return absl::StrReplaceAll(kClean, {{from, to}});
}

std::string Widened(const std::string& ascii, const std::string& before, const std::string& after) {
  std::string wide;
  for (const char c : ascii) wide += before + c + after;
  return wide;
}

TEST(SceneFile, EveryWayOfTypingGivesTheCleanResult) {
  const std::string zero(1, '\0');
  for (const std::string& text :
       {std::string(kClean), "\xEF\xBB\xBF" + With("\n", "\r\n"), With("\n", "\r"),
        "\xFF\xFE" + Widened(kClean, "", zero), "\xFE\xFF" + Widened(kClean, zero, ""),
        Widened(kClean, "", zero), Widened(kClean, "", zero + zero + zero),
        "/* \" */" + With("\n", " // it's \"x\n"), With("\n", " # x\n"), With("]", ", /**/ ]"),
        With("0.1}", "0.1,}"), With("surface_tension", "surfaceTension"), With("\"7\"", "7"),
        With("100", "\"100\""), With("100", "100.0"), With("\"steps\"", "\"dt\": null, \"steps\"")}) {
    EXPECT_EQ(Read(text), Expected()) << text;
    EXPECT_EQ(Read(text, "no ending"), Expected()) << text;
  }
  EXPECT_EQ(Read(kYaml, "t.yaml"), Expected());
  EXPECT_EQ(Read("\xFF\xFE" + Widened(absl::StrReplaceAll(kYaml, {{"\n", "\r\n"}}), "", zero), "-"),
            Expected());
}

TEST(SceneFile, ErrorsGiveFileLinePathAndCause) {
  const std::vector<std::array<std::string, 3>> cases = {
      {With("spacing", "spaceing"), "t.json:7: liquids[0].spaceing: ", "Did you mean \"spacing\"?"},
      {With("\"spacing\"", "\"surfaceTension\": 1, \"spacing\""),
       "t.json:8: liquids[0].surface_tension: ", "duplicate key"},
      {With("0.01", "\"fine\""), "t.json:7: liquids[0].spacing: ", "must be a number"},
      {With("0.01", "true"), "t.json:7: liquids[0].spacing: ", "must be a number"},
      {With("0.01", "NaN"), "t.json:7: liquids[0].spacing: ", "finite"},
      {With("0.01", "\"NaN\""), "t.json:7: liquids[0].spacing: ", "finite"},
      {With("0.01", "-Infinity"), "t.json:7: liquids[0].spacing: ", "finite"},
      {With("0.01", "1e999"), "t.json:7: liquids[0].spacing: ", "finite"},
      {With("100", "2.5"), "t.json:3: steps: ", "whole number"},
      {With("100", "1e30"), "t.json:3: steps: ", "must be from"},
      {With("[1, 1, 1]", "1"), "t.json:4: domain.max: ", "must be a list"},
      {With("[1, 1, 1]", "[[1, 1], [1]]"), "t.json:4: domain.max[0]: ", "not a list"},
      {With("[1, 1, 1]", "[1, null, 1]"), "t.json:4: domain.max[1]: ", "not null"},
      {With("{\"sphere\"", "{\"box\": {}, \"sphere\""),
       "t.json:9: liquids[0].fill[0].sphere: ", "only one shape"},
      {With("0.01,", "0.01"), "t.json:8: liquids[0]: ", "comma"},
      {With("\"steps\"", "steps"), "t.json:3: ", "double quotes"},
      {With("  ]\n}", ""), "t.json:9: ", "ends too early"},
      {With("\"7\"", "\"\xE9\""), "t.json:6: ", "UTF-8"},
      {" // nothing", "t.json:1: ", "empty"},
      {"[]", "t.json:1: ", "must be an object"}};
  for (const auto& [text, place, cause] : cases)
    EXPECT_THAT(Read(text), AllOf(StartsWith(place), HasSubstr(cause)));
}

TEST(SceneFile, YamlErrorsDoToo) {
  EXPECT_THAT(Read("dt: 1\nname: x\ndt: 2\n", "t.yml"),
              StartsWith("t.yml:3: dt: duplicate key: it is already given on line 1"));
  EXPECT_THAT(Read("gravity:\n - 0\n - .NaN\n", "t.yml"),
              StartsWith("t.yml:3: gravity[1]: must be a finite"));
  EXPECT_THAT(Read("domain:\n\tmin: 1\n", "t.yml"), AllOf(StartsWith("t.yml:2: "), HasSubstr("tabs")));
  EXPECT_THAT(Read("dt:\u00a01\nsteps: 2\n", "t.yml"), HasSubstr("Line 1 has a no-break space"));
  EXPECT_THAT(Read("<<: {dt: 1, dt: 2}", "t.yml"), HasSubstr("duplicate key"));
  EXPECT_THAT(Read("dt: 1\n---\ndt: 2\n", "t.yml"), HasSubstr("second document"));
}

TEST(SceneFile, LaterErrorsFindTheNearestLine) {
  const SceneFile file = ParseSceneFile(kClean, "t.json", {"dt=-1"}).value();
  EXPECT_EQ(file.Describe("liquids[0].fill[0].sphere.center[1]", "x"),
            "t.json:9: liquids[0].fill[0].sphere.center[1]: x");
  EXPECT_EQ(file.Describe("liquids[0].density", "x"), "t.json:6: liquids[0].density: x");
  EXPECT_EQ(file.Describe("dt", "x"), "--set: dt: x");
}

TEST(SceneFile, OverridesReplaceAddAndRemove) {
  const v1::Scene scene =
      ParseSceneFile(kClean, "t.json",
                     {"liquids[0].surfaceTension=0.5", "gravity = [0, 0, -1.6]", "domain.max[2]=3",
                      "name=a: b", "steps=null", "liquids[1]={spacing: 2}"})
          .value()
          .scene;
  EXPECT_EQ(scene.liquids(0).surface_tension(), 0.5);
  EXPECT_EQ(scene.gravity(2), -1.6);
  EXPECT_EQ(scene.domain().max(2), 3);
  EXPECT_EQ(scene.name(), "a: b");
  EXPECT_FALSE(scene.has_steps());
  EXPECT_EQ(scene.liquids(1).spacing(), 2);
  for (const char* bad : {"dt", "=1", "liquids[5].spacing=1", "liquids.spacing=1", "liquids[-1]=1", "dtt=1",
                          "dt=", "dt=[1", "steps.a=1"}) {
    EXPECT_THAT(Read(kClean, "t.json", {bad}), StartsWith("--set: ")) << bad;
  }
}

TEST(SceneFile, ARobotFileStandsForASceneOfThatRobot) {
  EXPECT_EQ(Read("<robot/>", "kit/arm.urdf", {"robots[0].hold=true"}),
            Read("robots: [{file: arm.urdf, hold: true}]", "t.yaml"));
  EXPECT_EQ(Read("\xEF\xBB\xBF\n<!-- \xE9 --><robot/>", "arm"), Read("robots: [{file: arm}]", "t.yaml"));
  EXPECT_EQ(Read("<<: {dt: 1}", "merged"), Read("dt: 1", "t.yaml"));
}

TEST(SceneFile, LimitsHold) {
  EXPECT_THAT(Read(std::string(kMaxSceneFileBytes + 1, ' ')), HasSubstr("16 MiB"));
  for (const char* name : {"t.json", "t.yaml"})
    EXPECT_THAT(Read(std::string(100'000, '['), name), HasSubstr("32 levels"));
  std::string bomb = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 30; ++i) absl::StrAppend(&bomb, "a", i, ": &a", i, " [*a", i - 1, ", *a", i - 1, "]\n");
  EXPECT_THAT(Read(bomb, "t.yaml"), HasSubstr("more than 2000000 values"));
}

TEST(SceneFile, ADamagedFileIsReadOrRefusedByName) {
  std::mt19937 random(3);
  const std::string symbols = "{}[],:\"'#/*&<-\\\n\t 0e.\xC3";
  for (int trial = 0; trial < 4000; ++trial) {
    std::string text = trial % 2 == 0 ? kClean : kYaml;
    for (size_t edits = 1 + random() % 3; edits > 0; --edits) {
      text.replace(random() % text.size(), random() % 3, random() % 3, symbols[random() % symbols.size()]);
    }
    const auto file = ParseSceneFile(text, "scene");
    if (!file.ok()) {
      ASSERT_THAT(std::string(file.status().message()), testing::ContainsRegex("^scene:[0-9]+: ")) << text;
    }
  }
}

}  // namespace
}  // namespace orrery
