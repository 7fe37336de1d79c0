// Checks the values of a scene, and gathers every problem with the path of its field.
#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "orrery/v1/service.pb.h"
#include "server/physics/geometry/region.h"
#include "server/physics/math/vec3.h"
#include "server/physics/solver/solver.h"

namespace orrery {

// The values that a number may take, both ends included.
struct Range {
  constexpr bool Has(double value) const { return value >= low && value <= high; }

  double low = 0;
  double high = std::numeric_limits<double>::max();
  const char* unit = "";
};

// Wide enough for anything physical, and narrow enough that products of a few of them stay finite.
inline constexpr Range kCoordinates{-1e15, 1e15, "m"};
inline constexpr Range kLengths{1e-15, 1e15, "m"};
inline constexpr Range kVelocities{-1e9, 1e9, "m/s"};
inline constexpr Range kAngularVelocities{-1e9, 1e9, "rad/s"};

// "liquids" and 2 give "liquids[2]".
std::string Indexed(const std::string& path, int index);

// A number as a message shows it.
std::string Shown(double value);

class SceneCheck {
 public:
  using Numbers = google::protobuf::RepeatedField<double>;

  // Errors and warnings beyond this many of each are dropped.
  static constexpr size_t kMaxProblems = 100;
  static constexpr size_t kMaxNameBytes = 200;

  explicit SceneCheck(int64_t max_substeps = kDefaultMaxSubsteps) : max_substeps_(max_substeps) {}

  void Error(const std::string& path, const std::string& message);
  void Warn(const std::string& path, const std::string& message);

  // Returns whether the server allows this many substeps in a step, and notes an error if not. `cause` says
  // how many there are, and why.
  bool AllowsSubsteps(const std::string& path, double substeps, const std::string& cause,
                      const std::string& remedy);

  // Each of these returns the value if it is good. Otherwise it notes an error, and returns a harmless value.
  double Number(const std::string& path, double value, const Range& range);
  double RequiredNumber(const std::string& path, double value, const Range& range);  // 0 counts as missing.
  Vec3 Vector(const std::string& path, const Numbers& values, const Range& range,
              std::optional<Vec3> fallback = std::nullopt);  // It is required if there is no fallback.
  Aabb Corners(const std::string& path, const Numbers& min, const Numbers& max);

  // Checks the length of text that is shown to people.
  void Label(const std::string& path, const std::string& text);

  // Checks the name of a group, which no other group may have.
  void GroupName(const std::string& path, const std::string& name);

  // Refuses fields that a newer client sent and this server does not know, at any depth.
  void NoUnknownFields(const std::string& path, const google::protobuf::Message& message);

  // Counts dropped errors too, so a loader can compare it before and after a part of the scene.
  size_t error_count() const { return error_count_; }

  // INVALID_ARGUMENT with the errors, or OK if there are none.
  absl::Status Refusal() const;

  bool is_only_over_limits() const { return error_count_ == over_limits_; }
  const std::vector<v1::Problem>& errors() const { return errors_; }
  const std::vector<v1::Problem>& warnings() const { return warnings_; }

 private:
  int64_t max_substeps_;
  size_t error_count_ = 0, over_limits_ = 0;
  std::vector<v1::Problem> errors_, warnings_;
  absl::flat_hash_map<std::string, std::string> group_paths_;
};

}  // namespace orrery
