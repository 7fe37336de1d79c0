#include "server/world/load/scene_check.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/problems.h"
#include "common/text/quote.h"
#include "server/physics/parallel/yield.h"

namespace orrery {
namespace {

void Add(std::vector<v1::Problem>& problems, const std::string& path, const std::string& message) {
  if (problems.size() == SceneCheck::kMaxProblems) return;
  v1::Problem& problem = problems.emplace_back();
  problem.set_path(path);
  problem.set_message(message);
}

std::string WithUnit(double value, const Range& range) {
  return absl::StrCat(Shown(value), *range.unit == '\0' ? "" : " ", range.unit);
}

}  // namespace

std::string Indexed(const std::string& path, int index) { return absl::StrCat(path, "[", index, "]"); }

std::string Shown(double value) { return absl::StrFormat("%.9g", value); }

void SceneCheck::Error(const std::string& path, const std::string& message) {
  YieldPoint(1000);
  ++error_count_;
  Add(errors_, path, message);
}

absl::Status SceneCheck::Refusal() const {
  return error_count_ > 0 ? StatusWithProblems(absl::StatusCode::kInvalidArgument, errors_)
                          : absl::OkStatus();
}

void SceneCheck::Warn(const std::string& path, const std::string& message) { Add(warnings_, path, message); }

bool SceneCheck::AllowsSubsteps(const std::string& path, double substeps, const std::string& cause,
                                const std::string& remedy) {
  if (substeps <= static_cast<double>(max_substeps_)) return true;
  ++over_limits_;
  Error(path, absl::StrCat(cause, ", which is ", MoreSubstepsThan(max_substeps_), ". ", remedy));
  return false;
}

double SceneCheck::Number(const std::string& path, double value, const Range& range) {
  YieldPoint(200);
  if (range.Has(value)) return value;
  if (!std::isfinite(value)) {
    Error(path, absl::StrCat("must be a finite number, not ", std::isnan(value) ? "NaN" : "infinity"));
  } else if (value > range.high) {
    Error(path, absl::StrCat("must be at most ", WithUnit(range.high, range), ", not ", Shown(value)));
  } else if (range.low > 0 && value <= 0) {
    Error(path, absl::StrCat("must be positive, not ", Shown(value)));
  } else {
    Error(path, absl::StrCat("must be at least ", WithUnit(range.low, range), ", not ", Shown(value)));
  }
  return std::clamp(1.0, range.low, range.high);
}

double SceneCheck::RequiredNumber(const std::string& path, double value, const Range& range) {
  if (value != 0) return Number(path, value, range);
  Error(path, absl::StrCat("is required, and must be positive (", range.unit, ")"));
  return std::clamp(1.0, range.low, range.high);
}

Vec3 SceneCheck::Vector(const std::string& path, const Numbers& values, const Range& range,
                        std::optional<Vec3> fallback) {
  YieldPoint(200);
  if (values.empty()) {
    if (!fallback) Error(path, absl::StrCat("is required: give [x, y, z] in ", range.unit));
    return fallback.value_or(Vec3());
  }
  if (values.size() != 3) {
    Error(path, absl::StrCat("must have 3 numbers, [x, y, z], not ", values.size()));
    return {};
  }
  Vec3 vector;
  for (int axis = 0; axis < 3; ++axis) vector[axis] = Number(Indexed(path, axis), values[axis], range);
  return vector;
}

Aabb SceneCheck::Corners(const std::string& path, const Numbers& min, const Numbers& max) {
  const size_t before = error_count_;
  const Aabb box{Vector(path + ".min", min, kCoordinates), Vector(path + ".max", max, kCoordinates)};
  for (int axis = 0; axis < 3 && error_count_ == before; ++axis) {
    if (box.max[axis] > box.min[axis]) continue;
    Error(path + ".max",
          absl::StrFormat("must be greater than min along every axis, but along %c it is %s and min is %s",
                          "xyz"[axis], Shown(box.max[axis]), Shown(box.min[axis])));
  }
  return box;
}

void SceneCheck::Label(const std::string& path, const std::string& text) {
  if (text.size() > kMaxNameBytes) {
    Error(path, absl::StrCat("must be at most ", kMaxNameBytes, " bytes long, not ", text.size()));
  }
}

void SceneCheck::GroupName(const std::string& path, const std::string& name) {
  if (name.size() > kMaxNameBytes) {
    Label(path, name);
  } else if (!IsPrintable(name)) {
    Error(path, absl::StrCat(Quote(name), " has a control character"));
  } else if (name == "bodies") {
    Error(path, "\"bodies\" is taken by the rigid bodies; choose another name");
  } else if (const auto [first, is_new] = group_paths_.emplace(name, path); !is_new) {
    Error(path,
          absl::StrCat(Quote(name), " is already taken by ", first->second, "; group names are unique"));
  }
}

void SceneCheck::NoUnknownFields(const std::string& path, const google::protobuf::Message& message) {
  YieldPoint(1000);
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  if (const auto& unknown = reflection.GetUnknownFields(message); !unknown.empty()) {
    Error(path, absl::StrCat("has field number ", unknown.field(0).number(), ", which ",
                             message.GetDescriptor()->full_name(),
                             " does not have in this server's release, " ORRERY_VERSION));
  }
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const google::protobuf::FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr || field->is_map()) continue;
    const std::string inner = absl::StrCat(path, path.empty() ? "" : ".", field->name());
    if (!field->is_repeated()) {
      NoUnknownFields(inner, reflection.GetMessage(message, field));
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
      NoUnknownFields(Indexed(inner, i), reflection.GetRepeatedMessage(message, field, i));
    }
  }
}

}  // namespace orrery
