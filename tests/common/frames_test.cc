#include <google/protobuf/util/message_differencer.h>
#include <gtest/gtest.h>

#include <random>

#include "common/frame_parts.h"
#include "common/problems.h"

namespace orrery {
namespace {

v1::Frame RandomFrame(std::mt19937& random) {
  v1::Frame frame;
  frame.set_step(7);
  for (const char* group : {"a", "b"}) {
    (*(*frame.mutable_groups())[group].mutable_diagnostics())["mass"] = 2.5;
    for (const char* name : {"x", "y"}) {
      v1::Array& array = (*(*frame.mutable_groups())[group].mutable_arrays())[name];
      const bool wide = random() % 2 == 0;
      array.set_type(wide ? v1::ELEMENT_TYPE_FLOAT64 : v1::ELEMENT_TYPE_UINT32);
      array.add_shape(static_cast<int64_t>(random() % 40));
      for (int64_t i = 0; i < array.shape(0) * (wide ? 8 : 4); ++i)
        array.mutable_data()->push_back(static_cast<char>(random()));
    }
  }
  return frame;
}

TEST(FrameParts, JoiningUndoesSplittingAtAnyPartSize) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const auto frame = std::make_shared<v1::Frame>(RandomFrame(random));
    FrameSplitter splitter(frame, 8 + random() % 300);
    FrameJoiner joiner;
    std::optional<v1::Frame> whole;
    while (!splitter.done()) {
      ASSERT_FALSE(whole.has_value());
      v1::Frame part;
      splitter.Next(part);
      whole = joiner.Add(part).value();
    }
    EXPECT_TRUE(google::protobuf::util::MessageDifferencer::Equals(whole.value(), *frame));
  }
}

TEST(FrameParts, AMissingPartIsNoticed) {
  std::mt19937 random(2);
  FrameSplitter splitter(std::make_shared<v1::Frame>(RandomFrame(random)), 8);
  FrameJoiner joiner;
  absl::Status status;
  for (int index = 0; !splitter.done(); ++index) {
    v1::Frame part;
    splitter.Next(part);
    if (index != 1) status.Update(joiner.Add(part).status());
  }
  EXPECT_TRUE(absl::IsDataLoss(status)) << status;
}

TEST(Problems, ManyOfThemStillFitAHeader) {
  v1::Problem problem;
  problem.set_path("liquids[0].spacing");
  problem.set_message(std::string(100, 'x'));
  const absl::Status status =
      StatusWithProblems(absl::StatusCode::kInvalidArgument, std::vector(500, problem));
  EXPECT_LT(status.message().size() + ToDetails(status).ByteSizeLong() * 4 / 3, 8000);
  EXPECT_EQ(ProblemsOf(status).at(0).path(), problem.path());
}

}  // namespace
}  // namespace orrery
