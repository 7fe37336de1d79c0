// The server as a process: flags, ports and signals.
#include "tests/end_to_end/service/fixture.h"

namespace orrery::test {
namespace {

using testing::HasSubstr;

TEST(ServerProcess, SigtermEndsItCleanlyWithStreamsOpen) {
  Served served;
  const std::string stalled = served.Create({"liquids[0].spacing=0.002", "gravity=[0, 0, 0]"});
  const std::string busy = served.Create({"liquids[0].spacing=0.002", "dt=100"});
  grpc::ClientContext run_context, watch_context;
  const auto run = served.stock->Run(&run_context, RunOf(stalled, kEndless));
  const auto watch = served.stock->Watch(&watch_context, RequestFor<v1::WatchRequest>(served.Create()));
  v1::WatchResponse frame;
  ASSERT_TRUE(watch->Read(&frame));
  ASSERT_TRUE(served.FallsIdle());
  BackgroundStep step(served, busy, 1);
  ASSERT_TRUE(served.Becomes(busy, v1::SESSION_STATE_RUNNING));

  const ProcessResult result = served.server.Stop();
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_THAT(result.err, testing::Not(testing::ContainsRegex("\"(warning|error)\"")));
  EXPECT_TRUE(absl::IsUnavailable(step.Join().status()));
  EXPECT_FALSE(watch->Read(&frame));
  EXPECT_EQ(watch->Finish().error_code(), grpc::UNAVAILABLE);
}

TEST(ServerProcess, ASecondServerDoesNotTakeABusyAddress) {
  for (const auto transport : {TestServer::Transport::kTcp, TestServer::Transport::kUnix}) {
    const TestServer first({}, transport);
    const ProcessResult second = RunProcess({ProgramPath("orrery-server"), "--listen", first.address()});
    EXPECT_EQ(second.exit_code, 4);
    EXPECT_THAT(second.err, HasSubstr("already in use"));
    EXPECT_TRUE(Client(first.address()).GetServerInfo().ok());
  }
}

TEST(ServerProcess, ABadFlagIsNamed) {
  for (const std::string flag : {"--threads=0", "--threads=many", "--simd=mmx", "--max-memory=lots",
                                 "--listen=50051", "--listen=127.0.0.1:99999"}) {
    const ProcessResult result = RunProcess({ProgramPath("orrery-server"), "--exit-with-stdin", flag});
    EXPECT_EQ(result.exit_code, 2) << flag;
    EXPECT_THAT(result.err, HasSubstr(flag.substr(0, flag.find('='))));
  }
}

TEST(ServerProcess, ListensOnLoopbackByDefault) {
  EXPECT_THAT(RunProcess({ProgramPath("orrery-server"), "--help"}).out,
              testing::ContainsRegex("--listen ADDR[^-]*default: 127.0.0.1:50051"));
}

TEST(ServerProcess, SimdPinsTheTarget) {
  const v1::GetServerInfoResponse info = Served().client.GetServerInfo().value();
  EXPECT_EQ(info.simd_target(), info.simd_targets(0));
  for (const std::string& target : info.simd_targets())
    EXPECT_EQ(Served({"--simd", target}).client.GetServerInfo().value().simd_target(), target);
}

}  // namespace
}  // namespace orrery::test
