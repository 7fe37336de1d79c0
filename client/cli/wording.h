// What the CLI says to people. Text from scenes and servers is made harmless here.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "orrery/v1/service.pb.h"

namespace orrery::cli {

// "1 step", "96,000 steps".
std::string Counted(int64_t count, const std::string& noun);

// "0.42 s", "3 min 20 s", "2 h 5 min".
std::string Duration(double seconds);

// "step 10, t = 0.1 s, hash 9f3c...".
std::string Moment(const v1::Frame& frame);

// "idle at step 10, t = 0.1 s".
std::string StateText(const v1::Session& session);

// "never", "in 3 min 20 s, unless it is used".
std::string ExpiryText(const v1::Session& session);

using Rows = std::vector<std::vector<std::string>>;

// Each of these is whole lines.
std::string Table(const Rows& rows);
std::string GroupSummaries(const v1::Layout& layout, const v1::Frame& frame);
std::string EstimateText(const std::string& source, const v1::ValidateSceneResponse& report);
std::string SessionTable(const v1::ListSessionsResponse& list);
std::string SessionText(const v1::Session& session);
std::string ServerText(const std::string& address, const v1::GetServerInfoResponse& info);
std::string JsonText(const google::protobuf::Message& message, bool with_defaults = true);

}  // namespace orrery::cli
