#include "server/physics/ode/frame_arrays.h"

#include "absl/strings/str_cat.h"
#include "server/physics/parallel/yield.h"

namespace orrery::ode {

GroupInfo Describe(const EquationsDef& def, const TileLayout& layout, std::vector<Source>& sources) {
  GroupInfo info{.name = def.name,
                 .diagnostics = {{"evaluations", ""}, {"accepted_steps", ""}, {"rejected_steps", ""}}};
  const auto add = [&](const std::string& name, const std::vector<int>& lengths, bool by_default,
                       std::vector<RowRange> rows, const Program* program = nullptr) {
    YieldPoint(100);
    std::vector<int64_t> shape = {static_cast<int64_t>(def.copies)};
    Source source = {1, std::move(rows), program};
    for (const int length : lengths) {
      shape.push_back(length);
      source.width *= length;
    }
    info.arrays.push_back({name, ElementType::kFloat64, std::move(shape), "", by_default});
    sources.push_back(std::move(source));
  };
  for (const StateDef& state : def.states) add(state.name, state.lengths, true, {state.rows});
  for (const OutputDef& output : def.outputs)
    add(output.name, output.lengths, output.sent_by_default, {}, &output.program);
  for (size_t i = 0; i < def.own_parameters() / (1 + def.model.state.sensitivities); ++i) {
    const ParameterDef& parameter = def.parameters[def.shared_parameters.size() + i];
    add(parameter.name, {}, parameter.is_set, {{layout.parameters + i, 1}});
  }
  for (size_t e = 0; e < def.model.events.size(); ++e) {
    const EventDef& event = def.model.events[e];
    const auto part = [&](size_t first, size_t count) {
      std::vector<RowRange> rows;
      YieldPoint(10 * event.keep);
      for (size_t i = 0; i < event.keep; ++i)
        rows.push_back({layout.events[e] + 1 + i * event.record_size() + first, count});
      return rows;
    };
    const auto keep = static_cast<int>(event.keep);
    add(event.name + "_count", {}, true, {{layout.events[e], 1}});
    add(event.name + "_times", {keep}, true, part(0, 1));
    if (event.kept_state > 0)
      add(event.name + "_states", {keep, static_cast<int>(event.kept_state)}, false,
          part(1, event.kept_state));
    for (size_t i = 0; i < event.sample_names.size(); ++i)
      add(event.sample_names[i], {keep}, false, part(1 + event.kept_state + i, 1));
  }
  if (!def.drawn.empty()) {
    add("position", {3}, false,
        {{def.drawn[0], 1}, {def.drawn[1], 1}, {def.drawn.size() > 2 ? def.drawn[2] : Source::kZeros, 1}});
    info.point_radius = 0;
  }
  const auto size = static_cast<int>(def.model.state.size());
  if (def.shows_jacobian) add("jacobian", {size, size}, false, {});
  return info;
}

std::string EquationsDef::NameOfRow(size_t row) const {
  const StateDef& state = *std::ranges::find_if(
      states, [&](const StateDef& own) { return row < own.rows.first + own.rows.count; });
  const size_t place = row - state.rows.first;
  if (state.lengths.empty()) return state.name;
  if (state.lengths.size() == 1) return absl::StrCat(state.name, "[", place, "]");
  return absl::StrCat(state.name, "[", place / state.lengths[1], ", ", place % state.lengths[1], "]");
}

}  // namespace orrery::ode
