#include <google/protobuf/text_format.h>

// What each call answers.
#include "common/array_view.h"
#include "common/problems.h"
#include "tests/end_to_end/service/fixture.h"

namespace orrery::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Calls, ASessionIsCreatedListedSteppedAndDeleted) {
  const Served served;
  const std::string first = served.Create({"name=first"});
  const std::string second = served.Create();
  const v1::Frame frame = served.Step(first, 3).value();
  EXPECT_EQ(frame.step(), 3);
  EXPECT_DOUBLE_EQ(frame.time(), 0.03);
  EXPECT_TRUE(frame.groups().at("water").arrays().empty());
  EXPECT_EQ(frame.groups().at("water").diagnostics().at("count"), 400);
  EXPECT_EQ(served.Step(first, 0).value().hash(), frame.hash());
  EXPECT_NE(served.Step(second, 0).value().hash(), frame.hash());

  const auto list = served.client.ListSessions().value();
  ASSERT_EQ(list.sessions_size(), 2);
  EXPECT_EQ(list.sessions(0).name(), "first");
  EXPECT_EQ(list.sessions(0).step(), 3);
  EXPECT_EQ(
      served.client.GetServerInfo().value().memory_bytes(),
      list.sessions(0).memory_bytes() + served.client.ValidateScene(SmallDamBreak()).value().memory_bytes());

  for (const std::string& id : {first, second}) EXPECT_TRUE(served.client.DeleteSession(id).ok());
  EXPECT_TRUE(absl::IsNotFound(served.Step(first, 0).status()));
  EXPECT_EQ(served.client.GetServerInfo().value().memory_bytes(), 0);
}

TEST(Calls, RunSendsTheFirstFrameEveryKthAndTheLast) {
  const Served served;
  auto request = RunOf(served.Create(), 7);
  request.set_every(3);
  std::vector<int64_t> steps;
  const auto note = [&](const v1::Layout& layout, const v1::Frame& frame) {
    EXPECT_EQ(layout.version(), frame.layout_version());
    EXPECT_EQ(frame.groups().at("water").arrays().size(), 3);
    steps.push_back(frame.step());
    return absl::OkStatus();
  };
  ASSERT_TRUE(served.client.Run(request, note).ok());
  request.set_steps(0);
  ASSERT_TRUE(served.client.Run(request, note).ok());
  EXPECT_THAT(steps, ElementsAre(0, 3, 6, 7, 7));
}

TEST(Calls, TheCallerPicksArraysAndStride) {
  const Served served;
  auto request = RequestFor<v1::StepRequest>(served.Create(), {"id", "water.position"});
  request.set_steps(5);
  const v1::Frame all = served.client.Step(request).value();
  request.set_steps(0);
  request.set_stride(7);
  const v1::Frame some = served.client.Step(request).value();
  const ArrayView ids = ArrayView::Of(some, "water", "id").value();
  ASSERT_EQ(ids.rows(), 58);
  for (size_t row = 0; row < ids.rows(); ++row) {
    EXPECT_EQ(ids[row], 7 * row);
    EXPECT_EQ(ArrayView::Of(some, "water", "position").value()(row, 2),
              ArrayView::Of(all, "water", "position").value()(7 * row, 2));
  }
}

TEST(Calls, ABadRequestNamesItsFieldAndTakesNoStep) {
  const Served served;
  const std::string id = served.Create();
  const auto refusal = [&](const auto& spoil) {
    auto request = RunOf(id, 1);
    spoil(request);
    const absl::Status status = served.client.Run(request, [](auto&&...) { return absl::OkStatus(); });
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << status;
    return std::string(status.message());
  };
  EXPECT_THAT(refusal([](auto& r) { r.set_steps(-1); }), HasSubstr("steps:"));
  EXPECT_THAT(refusal([](auto& r) { r.set_every(0); }), HasSubstr("every:"));
  EXPECT_THAT(refusal([](auto& r) { r.set_stride(0); }), HasSubstr("stride:"));
  EXPECT_THAT(refusal([](auto& r) { r.add_arrays("positon"); }), HasSubstr("Did you mean \"position\"?"));
  EXPECT_THAT(refusal([](auto& r) { r.clear_session_id(); }), HasSubstr("session_id:"));
  EXPECT_EQ(served.StepOf(id), 0);
  EXPECT_EQ(ProblemsOf(served.client.CreateSession(SmallDamBreak({"dt=-1"})).status()).at(0).path(), "dt");
}

TEST(Calls, AStockClientStreamsAMillionParticlesAndStepPointsToRun) {
  const Served served;
  const std::string id = served.Create({"liquids[0].spacing=0.0007"});
  const int64_t count = served.client.GetSession(id).value().layout().groups(0).arrays(0).shape(0);
  ASSERT_GT(count, 1'000'000);

  grpc::ClientContext run_context;
  const auto stream = served.stock->Run(&run_context, RunOf(id, 0));
  int64_t bytes = 0;
  for (v1::RunResponse part; stream->Read(&part);) {
    for (const auto& [name, array] : part.frame().groups().at("water").arrays())
      bytes += std::ssize(array.data());
  }
  EXPECT_TRUE(stream->Finish().ok());
  EXPECT_EQ(bytes, count * 28);

  auto request = RequestFor<v1::StepRequest>(id, {"position"});
  request.set_steps(1);
  grpc::ClientContext step_context;
  v1::StepResponse response;
  const grpc::Status status = served.stock->Step(&step_context, request, &response);
  EXPECT_EQ(status.error_code(), grpc::RESOURCE_EXHAUSTED);
  EXPECT_THAT(status.error_message(), HasSubstr("Use Run"));
  request.set_steps(0);
  EXPECT_EQ(served.client.Step(request).value().step(), 0);
}

// A proportional-derivative controller holds a unit mass at 2.
TEST(Calls, CommandsCloseAControlLoopAndABadBatchChangesNothing) {
  const Served served;
  const std::string id = served.Create(
      {"liquids=null", "dt=0.1",
       "equations=[{name: cart, copies: 2, copy_parameters: {u: 0}, coordinates: [{name: x, force: u}]}]"});
  auto request = RequestFor<v1::StepRequest>(id, {"x", "x_dot"});
  request.set_steps(1);
  v1::SetValue& set = *request.add_commands()->mutable_set();
  set.set_group("cart");
  set.set_name("u");
  set.set_copy(1);
  set.add_values(0);
  v1::StepResponse response;
  const auto read = [&](const char* name, size_t copy) {
    return ArrayView::Of(response.frame(), "cart", name).value()[copy];
  };
  for (int step = 0; step < 150; ++step) {
    grpc::ClientContext context;
    ASSERT_TRUE(served.stock->Step(&context, request, &response).ok());
    ASSERT_EQ(response.commands_step(), step);
    set.set_values(0, 4 * (2 - read("x", 1)) - 4 * read("x_dot", 1));
  }
  EXPECT_NEAR(read("x", 1), 2, 1e-6);
  EXPECT_EQ(read("x", 0), 0);

  set.set_name("x");
  *request.add_commands()->mutable_set() = set;
  request.mutable_commands(1)->mutable_set()->set_copy(2);
  EXPECT_THAT(served.client.Step(request).status().ToString(), HasSubstr("commands[1].set.copy"));
  EXPECT_EQ(served.Step(id, 0).value().hash(), response.frame().hash());
}

TEST(Calls, AnAddedBodyChangesTheLayoutTakesMemoryAndIsHitByRays) {
  const Served served({"--max-memory", "8MiB"});
  const std::string id = served.Create({"liquids=null", "domain=null", "rigid={}"});
  const auto step = [&](const std::string& text, v1::StepResponse& response) {
    v1::StepRequest request;
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &request));
    request.set_session_id(id);
    grpc::ClientContext context;
    return served.stock->Step(&context, request, &response).error_message();
  };
  const std::string add = "commands {add_body {name: 'ball' shape {sphere {radius: 1}} ";
  v1::StepResponse response;
  EXPECT_THAT(step(add + "repeat {counts: [99, 99, 9] pitch: [3, 3, 3]}}}", response),
              HasSubstr("--max-memory"));
  EXPECT_THAT(step(add + "}} rays {origin: [0, 0, 5]}", response), HasSubstr("rays[0].direction"));
  ASSERT_EQ(step(add + "}} rays {origin: [0, 0, 5] direction: [0, 0, -1]} arrays: 'position'", response), "");
  EXPECT_EQ(response.hits(0).body(), "ball");
  EXPECT_NEAR(response.hits(0).distance(), 4, 1e-9);
  EXPECT_EQ(response.frame().layout_version(), 2);
  EXPECT_EQ(response.layout().groups(0).shapes().names(0), "ball");
  const auto check = [](const v1::Layout& layout, const v1::Frame& frame) {
    EXPECT_EQ(layout.version(), 2);
    EXPECT_EQ(ArrayView::Of(frame, "bodies", "id").value().rows(), 1);
    return absl::OkStatus();
  };
  EXPECT_TRUE(served.client.Run(RunOf(id, 1), check).ok());
}

TEST(Calls, TheClientSendsALargeRequestInPartsAndGetsTypedErrors) {
  const Served served({"--max-message-size", "1KiB", "--max-upload-size", "64KiB"});
  v1::Scene scene = SmallDamBreak({"liquids=null", "domain=null"});
  const auto add_balls = [&](int count) {
    for (int i = 0; i < count; ++i) {
      v1::Body& ball = *scene.add_bodies();
      ball.mutable_shape()->mutable_sphere()->set_radius(0.1);
      for (const int coordinate : {scene.bodies_size(), 0, 0}) ball.add_position(coordinate);
    }
  };
  add_balls(100);
  v1::ResetSessionRequest reset;
  reset.set_session_id(served.client.CreateSession(scene).value().session().id());
  EXPECT_EQ(served.client.GetScene(reset.session_id()).value().SerializeAsString(),
            scene.SerializeAsString());

  reset.set_request_id("once");
  ASSERT_TRUE(served.client.ResetSession(reset).ok());
  ASSERT_TRUE(served.Step(reset.session_id(), 2).ok());
  EXPECT_EQ(served.client.ResetSession(reset).value().step(), 2);

  add_balls(10'000);
  const v1::ErrorInfo info = InfoOf(served.client.CreateSession(scene).status());
  EXPECT_EQ(info.reason(), v1::ERROR_REASON_OVER_LIMIT);
  EXPECT_EQ(info.limit(), v1::LIMIT_UPLOAD_SIZE);
}

TEST(Calls, LimitsCountAllSessionsTogether) {
  const Served served({"--max-memory", "2.5MiB", "--max-sessions", "2"});
  const v1::Scene large = SmallDamBreak({"liquids[0].spacing=0.005", "liquids[0].method=position_based"});
  const std::string id = served.client.CreateSession(large).value().session().id();
  EXPECT_THAT(served.client.CreateSession(large).status().ToString(), HasSubstr("--max-memory"));
  served.Create();
  EXPECT_THAT(served.client.CreateSession(SmallDamBreak()).status().ToString(), HasSubstr("--max-sessions"));
  ASSERT_TRUE(served.client.DeleteSession(id).ok());
  EXPECT_TRUE(served.client.CreateSession(large).ok());
}

// A drop at rest needs few substeps. Once it has fallen far it needs too many.
TEST(Calls, AFailureGivesStepTimeGroupAndCauseAndHarmsNoOther) {
  const Served served;
  const std::string healthy = served.Create();
  const std::string doomed = served.Create(
      {"dt=1000", "domain.max[2]=100", "liquids[0].fill[0].box={min: [0, 0, 99], max: [0.01, 0.01, 99.01]}"});
  const absl::Status status = served.Step(doomed, 2).status();
  EXPECT_TRUE(absl::IsResourceExhausted(status)) << status;
  EXPECT_THAT(status.ToString(), HasSubstr("step 1, after t = 0 s: liquid \"water\": its speed"));
  EXPECT_EQ(served.client.GetSession(doomed).value().state(), v1::SESSION_STATE_FAILED);
  EXPECT_EQ(served.Step(doomed, 0).status(), status);
  EXPECT_TRUE(served.Step(healthy, 1).ok());
}

}  // namespace
}  // namespace orrery::test
