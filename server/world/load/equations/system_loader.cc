#include "server/world/load/equations/system_loader.h"

#include "absl/strings/str_cat.h"
#include "server/world/load/load_integrator.h"

namespace orrery {

using ode::Bank;
using ode::Expr;
using ode::Exprs;

SystemLoader::SystemLoader(const v1::Equations& in, const std::string& path, ode::Graph& graph,
                           ode::EquationsDef& def, SceneCheck& check)
    : in_(in),
      path_(path),
      graph_(graph),
      def_(def),
      check_(check),
      errors_(check.error_count()),
      names_(in, path, graph, def, check) {}

Expr SystemLoader::FormulaFor(const SystemNames::Variable& variable, const char* field,
                              const std::string& text, const ode::Scope& scope,
                              std::optional<double> fallback) {
  return graph_.Spread(
      names_.reader.Formula(absl::StrCat(variable.path, ".", field), text, scope, fallback, variable.axes),
      variable.axes.domain());
}

void SystemLoader::LoadIntegration() {
  constexpr size_t kLargeState = 32;
  if (in_.has_copies())
    def_.copies =
        static_cast<size_t>(check_.Number(At("copies"), static_cast<double>(in_.copies()), {1, 1e12}));
  const auto any = [&](auto text_of) {
    return std::ranges::any_of(in_.variables(),
                               [&](const v1::Variable& own) { return !(own.*text_of)().empty(); });
  };
  const bool has_arrays = !names_.motion.arrays.empty();
  const SystemKind kind = {.is_second_order = def_.model.state.is_second_order,
                           .has_residuals = any(&v1::Variable::residual),
                           .has_noise = any(&v1::Variable::noise),
                           .is_large = def_.model.state.size() > kLargeState && in_.constraints().empty() &&
                                       (has_arrays || def_.copies < ode::kLaneBlock / 2)};
  if (kind.has_noise && kind.has_residuals)
    return check_.Error(At("variables"), "cannot have both a noise and a residual");
  def_.integrator = LoadIntegrator(At("integrator"), in_.integrator(), kind, check_);
  def_.model.restitution = check_.Number(At("restitution"), in_.restitution(), {0, 1});
}

void SystemLoader::LoadStart() {
  auto variable = names_.variables.begin();
  for (const v1::Variable& own : in_.variables())
    starts_.push_back(FormulaFor(*variable++, "initial", own.initial(), names_.start, 0));
  for (const v1::Coordinate& own : in_.coordinates())
    starts_.push_back(FormulaFor(*variable++, "initial", own.initial(), names_.start, 0));
  for (const v1::Coordinate& own : in_.coordinates())
    starts_.push_back(FormulaFor(*variable++, "velocity", own.velocity(), names_.start, 0));
}

void SystemLoader::LoadRates() {
  ode::Model& model = def_.model;
  Exprs noises;
  std::vector<ode::RowRange> algebraic;
  for (int i = 0; i < in_.variables_size(); ++i) {
    const v1::Variable& in = in_.variables(i);
    const SystemNames::Variable& variable = names_.variables[i];
    const ode::RowRange rows = {variable.first, variable.value.size()};
    const bool is_algebraic = !in.residual().empty();
    if (is_algebraic && !in.rate().empty())
      check_.Error(variable.path + ".residual", "is not allowed beside a rate");
    formulas_.rates.push_back(is_algebraic ? FormulaFor(variable, "residual", in.residual(), names_.motion)
                                           : FormulaFor(variable, "rate", in.rate(), names_.motion));
    noises.push_back(FormulaFor(variable, "noise", in.noise(), names_.motion, 0));
    if (is_algebraic) algebraic.push_back(rows);
    if (!in.noise().empty()) model.noisy_rows.push_back(rows);
  }
  if (!model.noisy_rows.empty()) formulas_.noises = noises;
  if (!algebraic.empty()) model.masses.assign(model.state.size(), 1);
  for (const auto& [first, count] : algebraic) {
    for (size_t row = first; row < model.masses.size(); row += model.state.variables)
      std::fill_n(&model.masses[row], count, 0.0);
  }
}

void SystemLoader::LoadObserved() {
  for (const auto& [name, text] : InOrderOfName(in_.observe())) {
    const std::string path = names_.KeyAt("observe", name);
    // A definition can be observed under its own name.
    if (!in_.definitions().contains(name) || text != name) names_.reader.Claim(path, name);
    const ode::Shaped own = names_.reader.AnyShape(path, text, names_.motion);
    outputs_.push_back(
        {name, "observe." + name, graph_.Spread(own.value, own.axes.domain()), own.axes.lengths});
  }
}

bool SystemLoader::HasArrays() const {
  ode::Matrix all = {formulas_.rates,         formulas_.noises, formulas_.events,
                     formulas_.delayed_times, starts_,          names_.own_parameters};
  for (const Output& output : outputs_) all.push_back({output.value});
  for (const Sets& sets : sets_) all.push_back(sets.values);
  if (const auto& mechanics = formulas_.mechanics) {
    all.insert(all.end(), {mechanics->force, mechanics->constraints, ode::Joined(mechanics->mass)});
    for (const ode::Mechanics::Friction& friction : mechanics->frictions)
      all.push_back({friction.coefficient, friction.slip});
  }
  return std::ranges::any_of(graph_.Reach(ode::Joined(all)), [&](int id) { return graph_[id].domain != 0; });
}

void SystemLoader::CompileStart(const ode::ModelBuilder& builder) {
  const ode::ParameterLayout& rows = def_.model.parameters;
  const auto half = starts_.begin() + std::ssize(starts_) / (def_.model.state.is_second_order ? 2 : 1);
  const Exprs marked = ode::Joined({builder.WithSensitivities(names_.own_parameters),
                                    builder.WithSensitivities({starts_.begin(), half}),
                                    builder.WithSensitivities({half, starts_.end()})});

  // The marks of a copy's own parameters are 0, and so are their derivatives, except by themselves.
  const size_t own = names_.own_parameters.size();
  Exprs values = ode::Rewrite(marked, [&](Expr /*own*/, const ode::Graph::Node& node, Expr a, Expr b) {
    if (node.op != ode::Op::kInput || node.bank() != Bank::kParameter || node.first_row() < rows.own)
      return graph_.Rebuild(node, a, b);
    const size_t block = (node.first_row() - rows.own) / own;
    return graph_.Constant(
        block > 0 && node.first_row() - block * own == names_.sensitivities[block - 1] ? 1 : 0);
  });
  for (size_t i = 0; i < values.size(); ++i) values[i] = graph_.Spread(values[i], marked[i].domain());
  def_.initial = ode::Program(values);
}

void SystemLoader::CompileOutputs(ode::ModelBuilder& builder) {
  for (size_t i = 0; i < builder.constraint_forces().size(); ++i) {
    const std::string name = "constraint_force_" + names_.variables[i].name;
    if (!names_.reader.IsClaimed(name)) outputs_.push_back({name, "", builder.constraint_forces()[i]});
  }
  for (const Output& output : outputs_)
    def_.outputs.push_back(
        {output.name, builder.Output({output.value}), output.lengths, output.sent_by_default, output.field});
  for (size_t by = 0; by < names_.sensitivities.size(); ++by) {
    for (const Output& output : outputs_) {
      if (output.field.empty()) continue;
      const std::string name = SensitivityName(output.name, def_.parameters[names_.sensitivities[by]].name);
      names_.ClaimSensitivity(name);
      def_.outputs.push_back(
          {name, builder.Output(builder.Sensitivities({output.value}, by)), output.lengths});
    }
  }
  def_.shows_jacobian = def_.model.sparsity && def_.model.state.size() <= ode::kMostShownJacobian &&
                        !names_.reader.IsClaimed("jacobian");
}

void SystemLoader::Compile(double dt) {
  for (const size_t row : names_.sensitivities) {
    if (def_.parameters[row].is_frozen)
      return check_.Error(At("sensitivities"),
                          absl::StrCat(def_.parameters[row].name,
                                       " decides a size or an index, so nothing has a derivative by it"));
  }
  delays_->AddTo(formulas_, def_);
  def_.model.has_arrays = HasArrays();
  ode::ModelBuilder builder(graph_, names_.sensitivities, def_.model);
  builder.Build(formulas_, def_.integrator, def_.copies, dt);
  if (!def_.model.sparsity) def_.integrator.when_stiff = nullptr;
  if (!def_.model.sparsity && def_.integrator.method->implicit) {
    return check_.Error(
        At("integrator.method"),
        "the variables are tied too widely for an implicit method, whose Jacobian may have 20,000,000 "
        "entries, or 5,000,000 if it is full. Use fewer variables, or an explicit method");
  }
  CompileStart(builder);
  CompileOutputs(builder);
  CompileEvents(builder);
}

void SystemLoader::FindDrawn() {
  for (const char* axis : {"x", "y", "z"}) {
    const SystemNames::Variable* const variable = names_.FindVariable(axis);
    if (variable == nullptr || !variable->axes.empty()) break;
    def_.drawn.push_back(variable->first);
  }
  if (def_.drawn.size() < 2 || names_.reader.IsClaimed("position")) def_.drawn.clear();
}

bool SystemLoader::Load(double dt) {
  LoadIntegration();
  if (names_.variables.empty()) return false;
  delays_.emplace(in_, names_);
  LoadStart();
  LoadEvents();
  LoadObserved();
  if (def_.model.state.is_second_order) {
    LoadMechanics();
  } else {
    LoadRates();
  }
  if (!failed()) names_.CheckUnusedDefinitions();
  if (!failed()) Compile(dt);
  if (failed()) return false;
  FindDrawn();

  std::vector<ode::Fault> warnings;
  if (const auto fault = ode::CheckStart(def_, dt, warnings)) {
    check_.Error(fault->field.empty() ? path_ : At(fault->field),
                 def_.copies > 1 ? absl::StrCat("copy ", fault->lane, ": ", fault->cause) : fault->cause);
  }
  for (const ode::Fault& warning : warnings) check_.Warn(At(warning.field), warning.cause);
  return !failed();
}

}  // namespace orrery
