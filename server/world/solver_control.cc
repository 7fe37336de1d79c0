#include "server/world/solver_control.h"

#include "absl/strings/str_cat.h"

#include "server/physics/base/check.h"

namespace orrery {

namespace {

v1::ElementType ToProto(ElementType type) {
  if (type == ElementType::kFloat32) return v1::ELEMENT_TYPE_FLOAT32;
  return type == ElementType::kFloat64 ? v1::ELEMENT_TYPE_FLOAT64 : v1::ELEMENT_TYPE_UINT32;
}

// An error starts with the name of its field.
absl::Status AppendNumbers(const char* field, const google::protobuf::RepeatedField<double>& numbers,
                           std::vector<double>& values) {
  if (!std::all_of(numbers.begin(), numbers.end(), [](double value) { return std::abs(value) <= 1e300; }))
    return absl::InvalidArgumentError(absl::StrCat(field, ": must be finite numbers"));
  values.insert(values.end(), numbers.begin(), numbers.end());
  return absl::OkStatus();
}

absl::Status ReadCommand(const v1::Command& command, Assignment& assignment) {
  if (command.has_set()) {
    assignment.name = command.set().name();
    if (command.set().has_copy()) assignment.row = command.set().copy();
    return AppendNumbers("values", command.set().values(), assignment.values);
  }
  const v1::Push& push = command.push();
  assignment.is_push = true;
  assignment.row = push.point();
  for (const auto& [field, vector] : {std::pair{"force", &push.force()}, {"impulse", &push.impulse()}}) {
    if (!vector->empty() && vector->size() != 3)
      return absl::InvalidArgumentError(absl::StrCat(field, ": must have 3 numbers, not ", vector->size()));
    if (vector->empty()) assignment.values.insert(assignment.values.end(), 3, 0);
    if (absl::Status status = AppendNumbers(field, *vector, assignment.values); !status.ok()) return status;
  }
  return absl::OkStatus();
}

}  // namespace

const std::string& GroupOf(const v1::Command& command) {
  static const std::string kBodies = "bodies";
  if (command.has_set()) return command.set().group();
  return command.has_push() ? command.push().group() : kBodies;
}

absl::Status SolverControl::Prepare(const std::string& path, const v1::Command& command, size_t group) {
  Assignment assignment{group};
  absl::Status status = ReadCommand(command, assignment);
  if (status.ok()) status = solver_->Check(assignment);
  if (!status.ok()) return Prefixed(path + (command.has_set() ? ".set." : ".push."), status);
  MakeRoom(assignments_);
  assignments_.push_back(std::move(assignment));
  return absl::OkStatus();
}

bool SolverControl::Commit(Executor& executor) {
  if (assignments_.empty()) return false;
  // A commit must not fail halfway, so no claim is refused here. The next step asks for the memory that was
  // taken.
  const OverdraftScope overdraft;
  for (const Assignment& assignment : std::exchange(assignments_, {})) {
    YieldPoint(200);
    solver_->Assign(assignment, executor);
  }
  solver_->FinishAssignments(executor);
  return false;
}

void SolverControl::Describe(size_t index, v1::GroupLayout& group) const {
  ORRERY_DCHECK(index < solver_->Groups().size());
  const GroupInfo& info = solver_->Groups()[index];
  group.set_name(info.name);
  for (const ArrayInfo& array : info.arrays) {
    v1::ArrayLayout& out = *group.add_arrays();
    out.set_name(array.name);
    out.set_type(ToProto(array.type));
    out.mutable_shape()->Add(array.shape.begin(), array.shape.end());
    out.set_unit(array.unit);
    out.set_rows_vary(array.rows_vary);
    out.set_most_rows(array.most_rows);
    out.set_on_grid(array.on_grid);
    out.set_sent_by_default(array.sent_by_default);
  }
  for (const DiagnosticInfo& diagnostic : info.diagnostics) {
    v1::DiagnosticLayout& out = *group.add_diagnostics();
    out.set_name(diagnostic.name);
    out.set_unit(diagnostic.unit);
  }
  if (!info.grid_array.empty()) {
    group.mutable_grid()->set_array(info.grid_array);
    group.mutable_grid()->mutable_cells()->Add(info.arrays[0].shape.begin(),
                                               info.arrays[0].shape.begin() + 3);
  }
  if (!info.point_radius) return;
  if (!info.lines.empty() || !info.triangles.empty()) {
    group.mutable_mesh()->mutable_lines()->Add(info.lines.begin(), info.lines.end());
    group.mutable_mesh()->mutable_triangles()->Add(info.triangles.begin(), info.triangles.end());
    return group.mutable_mesh()->set_radius(*info.point_radius);
  }
  group.mutable_points()->set_radius(*info.point_radius);
  group.mutable_points()->set_links(info.links);
  group.mutable_points()->set_liquid(info.is_liquid);
}

}  // namespace orrery
