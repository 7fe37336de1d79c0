#include "server/world/load/equations/system_names.h"

#include "absl/strings/str_cat.h"
#include "common/text/nearest_name.h"
#include "common/text/quote.h"
#include "server/physics/ode/formula/algebra.h"
#include "server/physics/parallel/yield.h"

namespace orrery {
namespace {

using ode::Bank;
using ode::Expr;

// With all elements, rates and sensitivities.
constexpr double kMostStateNumbers = 2e7;

}  // namespace

std::string SensitivityName(const std::string& value, const std::string& parameter) {
  return absl::StrCat("d", value, "_d", parameter);
}

SystemNames::SystemNames(const v1::Equations& in, std::string path, ode::Graph& graph, ode::EquationsDef& def,
                         SceneCheck& check)
    : reader(check),
      start{&graph},
      motion{&graph},
      in_(in),
      path_(std::move(path)),
      graph_(graph),
      def_(def),
      check_(check) {
  for (const auto& [name, text] : InOrderOfName(in.definitions())) {
    reader.Claim(KeyAt("definitions", name), name);
    definitions_[name] = {text, KeyAt("definitions", name)};
  }
  start.definitions = motion.definitions = &definitions_;
  start.freeze = motion.freeze = [this](Expr value) { return Freeze(value); };
  LoadParameters();
  past = motion;
  def_.model.state.is_second_order = !in.coordinates().empty();
  LoadVariables(in.variables(), "variables");
  LoadVariables(in.coordinates(), "coordinates");
  ListStates();
}

std::string SystemNames::At(const std::string& field) const { return absl::StrCat(path_, ".", field); }

std::string SystemNames::KeyAt(const std::string& map, const std::string& key) const {
  return absl::StrCat(At(map), ".", ode::IsName(key) && key.size() <= 64 ? key : Quote(key));
}

const SystemNames::Variable* SystemNames::FindVariable(const std::string& name) const {
  const auto found = std::ranges::find(variables, name, &Variable::name);
  return found != variables.end() ? &*found : nullptr;
}

// A parameter that an event sets is a copy's own.
void SystemNames::LoadParameters() {
  std::set<std::string> set;
  for (const v1::Event& event : in_.events()) {
    for (const auto& entry : event.set()) set.insert(entry.first);
  }
  const auto add = [&](const char* map, const std::string& name) {
    reader.Claim(KeyAt(map, name), name);
    def_.parameters.push_back({.name = name, .is_set = set.contains(name)});
    return motion.names[name] = graph_.Input(Bank::kParameter, def_.parameters.size() - 1);
  };
  const auto number = [&](const std::string& name, double value) {
    return check_.Number(KeyAt("parameters", name), value, {-Range().high, Range().high});
  };
  const auto marked = [&](const std::string& name, Expr value) {
    return own_parameters.emplace_back(
        std::ranges::count(in_.sensitivities(), name) > 0 ? value + motion.names[name] : value);
  };
  motion.names["t"] = graph_.Input(Bank::kTime, 0);
  start.names = {{"t", graph_.Constant(0)}, {"i", graph_.Input(Bank::kExtra, 0)}};
  start.random = [this](const ode::Domain& domain) {
    const size_t first = 1 + std::exchange(def_.randoms, def_.randoms + ode::SizeOf(domain));
    if (def_.randoms > ode::Graph::kMaxElements) throw ode::TooComplex();
    return graph_.Load(Bank::kExtra, first, graph_.PlaceIn(domain));
  };

  const auto shared = InOrderOfName(in_.parameters());
  for (const auto& [name, value] : shared) {
    if (set.contains(name)) continue;
    start.names[name] = add("parameters", name);
    def_.shared_parameters.push_back(number(name, value));
  }
  def_.model.parameters.own = def_.parameters.size();
  for (const auto& [name, value] : shared) {
    if (!set.contains(name)) continue;
    add("parameters", name);
    start.names[name] = marked(name, graph_.Constant(number(name, value)));
  }
  const auto own = InOrderOfName(in_.copy_parameters());
  for (const auto& [name, text] : own) add("copy_parameters", name);
  ode::ByName<Expr> values;
  for (const auto& [name, text] : own)
    values[name] = marked(name, reader.Formula(KeyAt("copy_parameters", name), text, start));
  for (const auto& [name, value] : values) start.names[name] = value;
  LoadSensitivities();
}

void SystemNames::LoadSensitivities() {
  std::vector<std::string> names;
  for (const ode::ParameterDef& parameter : def_.parameters) names.push_back(parameter.name);
  for (int i = 0; i < in_.sensitivities_size(); ++i) {
    const std::string& name = in_.sensitivities(i);
    const size_t row = std::ranges::find(names, name) - names.begin();
    if (row == names.size()) {
      check_.Error(Indexed(At("sensitivities"), i),
                   absl::StrCat("no parameter is called ", Quote(name), ".", DidYouMean(name, names),
                                " For a starting value, give it a parameter as its initial"));
    } else if (std::ranges::count(sensitivities, row) > 0) {
      check_.Error(Indexed(At("sensitivities"), i), absl::StrCat(Quote(name), " is listed twice"));
    } else {
      sensitivities.push_back(row);
    }
  }
  for (const size_t by : sensitivities) {
    YieldPoint(100 * names.size());
    for (size_t row = def_.model.parameters.own; row < names.size(); ++row)
      def_.parameters.push_back({SensitivityName(names[row], names[by])});
  }
  def_.model.state.sensitivities = sensitivities.size();
  def_.model.parameters.events = def_.model.parameters.contacts = def_.parameters.size();
}

Expr SystemNames::Freeze(Expr value) {
  if (!value.Reads(Bank::kParameter)) return value;
  return ode::Rewrite({value}, [&](Expr /*own*/, const ode::Graph::Node& node, Expr a, Expr b) {
    const bool is_shared = node.op == ode::Op::kInput && node.bank() == Bank::kParameter &&
                           node.first_row() < def_.shared_parameters.size();
    if (!is_shared) return graph_.Rebuild(node, a, b);
    def_.parameters[node.first_row()].is_frozen = true;
    return graph_.Constant(def_.shared_parameters[node.first_row()]);
  })[0];
}

template <typename Entry>
ode::Axes SystemNames::LoadAxes(const Entry& entry, const std::string& path) {
  ode::Axes axes;
  const int count = entry.size_size();
  if (count > ode::kAxes) {
    check_.Error(path + ".size", absl::StrCat("must have one or two lengths, not ", count));
    return axes;
  }
  for (const auto& [field, is_given] : {std::pair{".index", !entry.index().empty()},
                                        {".outside", !entry.outside().empty()},
                                        {".periodic", !entry.periodic().empty()}}) {
    if (is_given && count == 0) check_.Error(path + field, "needs an array: give a size");
  }
  if (count > 0 && !entry.index().empty() && entry.index_size() != count)
    check_.Error(path + ".index", "must have a name for each length in size");
  if (count > 0 && entry.periodic_size() > count)
    check_.Error(path + ".periodic", "must have one entry, or one for each length in size");

  double elements = 1;
  for (int axis = 0; axis < count; ++axis) {
    const ode::Graph::Node length =
        graph_[Freeze(reader.Formula(path + ".size", entry.size(axis), motion)).id];
    elements *= length.value;
    const bool is_good = length.op == ode::Op::kConstant && length.value >= 1 &&
                         length.value == std::floor(length.value) && elements <= kMostStateNumbers;
    if (!is_good)
      check_.Error(path + ".size",
                   "must be a whole number from 1 on, which may depend only on parameters that all copies "
                   "share. An array has at most 20,000,000 elements");
    axes.lengths.push_back(is_good ? static_cast<int>(length.value) : 1);
    const std::string& index = axes.indices.emplace_back(axis < entry.index_size() ? entry.index(axis)
                                                         : axis == 0               ? "j"
                                                                                   : "k");
    if (!ode::IsName(index) || index == "t" || (axis > 0 && index == axes.indices[0]))
      check_.Error(path + ".index", absl::StrCat(Quote(index), " cannot be the name of this index"));
  }
  return axes;
}

template <typename Entry>
void SystemNames::AddVariable(const Entry& entry, const std::string& path, const ode::Axes& axes,
                              size_t first, bool is_rate) {
  const std::string name = is_rate ? entry.name() + "_dot" : entry.name();
  reader.Claim(path + ".name", name);
  variables.push_back(
      {name, path, axes, first, graph_.Load(Bank::kState, first, graph_.PlaceIn(axes.domain()))});
  if (axes.empty()) {
    motion.names[name] = variables.back().value;
    return;
  }
  ode::StateArray& array = motion.arrays[name] = {first, axes, {}, entry.outside(), path + ".outside"};
  for (int axis = 0; axis < std::ssize(axes.lengths); ++axis)
    array.is_periodic.push_back(!entry.periodic().empty() &&
                                entry.periodic(std::min(axis, entry.periodic_size() - 1)));
  if (!is_rate) return;

  // Beyond the ends, the rate of a coordinate is that of its `outside`.
  array.from_outside = [&graph = graph_, half = def_.model.state.half()](Expr value) {
    return ode::Tangents({value}, [&](const ode::Graph::Node& node) {
      if (node.bank() == Bank::kState && node.first_row() < half && !node.is_past())
        return graph.Moved(node, Bank::kState, node.first_row() + half);
      return graph.Constant(node.bank() == Bank::kTime ? 1 : 0);
    })[0];
  };
}

template <typename Entries>
void SystemNames::LoadVariables(const Entries& entries, const char* field) {
  ode::StateLayout& layout = def_.model.state;
  std::vector<ode::Axes> axes;
  for (int i = 0; i < entries.size(); ++i) {
    axes.push_back(LoadAxes(entries[i], Indexed(At(field), i)));
    layout.variables += ode::SizeOf(axes.back().domain());
  }
  if (!entries.empty() && static_cast<double>(layout.size()) > kMostStateNumbers) {
    check_.Error(At(field), absl::StrCat("would have ", layout.size(),
                                         " numbers for each copy, and may have at most 20,000,000"));
    return;
  }
  for (size_t half = 0; half < (layout.is_second_order ? 2U : 1U); ++half) {
    size_t first = half * layout.half();
    for (int i = 0; i < entries.size(); first += ode::SizeOf(axes[i++].domain()))
      AddVariable(entries[i], Indexed(At(field), i), axes[i], first, half > 0);
  }

  // In an array's formulas, its index would hide what else has that name.
  for (int i = 0; i < entries.size(); ++i) {
    for (const std::string& index : axes[i].indices) {
      if (reader.IsClaimed(index))
        check_.Error(
            Indexed(At(field), i) + ".index",
            absl::StrCat("its index is called ", Quote(index), ", which is taken. Give it another name"));
    }
  }
}

void SystemNames::ClaimSensitivity(const std::string& name) {
  if (!reader.TryClaim(At("sensitivities"), name))
    check_.Error(At("sensitivities"), absl::StrCat("one would be called ", Quote(name), ", which is taken"));
}

void SystemNames::ListStates() {
  for (size_t block = 0; block <= sensitivities.size(); ++block) {
    for (const Variable& variable : variables) {
      graph_.Spend(200);
      const std::string name =
          block == 0 ? variable.name
                     : SensitivityName(variable.name, def_.parameters[sensitivities[block - 1]].name);
      if (block > 0) ClaimSensitivity(name);
      def_.states.push_back({name,
                             {variable.first + block * def_.model.state.variables, variable.value.size()},
                             variable.axes.lengths});
    }
  }
  std::ranges::sort(def_.states, {}, [](const ode::StateDef& state) { return state.rows.first; });
}

void SystemNames::CheckUnusedDefinitions() {
  ode::Scope any = motion;
  any.names.insert(start.names.begin(), start.names.end());
  any.random = [&](const ode::Domain& /*domain*/) { return graph_.Constant(0); };
  any.delay = [](Expr value, Expr /*lag*/) { return value; };
  for (const auto& [name, definition] : definitions_) {
    if (!definition.is_used) reader.AnyShape(definition.field, name, any);
  }
}

}  // namespace orrery
