#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/text/quote.h"
#include "server/physics/ode/equations.h"
#include "server/world/load/formula_reader.h"
#include "server/world/load/load_integrator.h"
#include "server/world/load/loader.h"

namespace orrery {
namespace {

using ode::Bank;
using ode::Expr;
using ode::Exprs;

constexpr int kMaxSystems = 64;
constexpr int kMaxEntries = 1000;  // The limit for each list or map of a system.

// The most state variables for an implicit method, whose Jacobian is dense and whose factorisation cannot be
// interrupted.
constexpr size_t kMaxImplicitSize = 500;

template <typename Map>
std::map<std::string, typename Map::mapped_type> ByName(const Map& map) {
  return {map.begin(), map.end()};
}

class SystemLoader {
 public:
  SystemLoader(const v1::Equations& in, std::string path, ode::Graph& graph, SceneCheck& check)
      : in_(in),
        path_(std::move(path)),
        check_(check),
        reader_(check),
        graph_(graph),
        errors_(check.error_count()) {}

  // Returns null after errors.
  std::shared_ptr<ode::EquationsDef> Load(std::string name, uint64_t seed, double dt) {
    def_.name = std::move(name);
    // Each group draws its own numbers.
    def_.seed = seed;
    for (const char letter : def_.name)
      def_.seed = def_.seed * 1'000'003 + static_cast<unsigned char>(letter);
    if (!CheckOutline()) return nullptr;
    if (in_.has_copies())
      def_.copies =
          static_cast<size_t>(check_.Number(At("copies"), static_cast<double>(in_.copies()), {1, 1e12}));
    def_.integrator = LoadIntegrator(At("integrator"), in_.integrator(), second_order(), check_);
    def_.restitution = check_.Number(At("restitution"), in_.restitution(), {0, 1});
    LoadParameters();
    LoadState();
    if (def_.integrator.method->implicit && state_.size() > kMaxImplicitSize) {
      check_.Error(At("integrator.method"),
                   absl::StrCat("an implicit method takes at most ", kMaxImplicitSize,
                                " state variables, not ", state_.size()));
    }
    const Exprs events = LoadEvents();
    for (const auto& [key, text] : ByName(in_.observe())) {
      reader_.Claim(KeyAt("observe", key), key);
      AddOutput(key, reader_.Formula(KeyAt("observe", key), text, motion_), true);
    }
    if (second_order()) {
      LoadMechanics(events);
    } else {
      LoadRates(events);
    }
    if (failed()) return nullptr;
    if (const auto tableau = def_.integrator.method->tableau;
        tableau != nullptr && !def_.integrator.tolerance)
      def_.model.Fuse(tableau(), dt / static_cast<double>(def_.integrator.substeps));
    FindDrawn();
    if (const auto fault = ode::CheckStart(def_)) {
      check_.Error(fault->field.empty() ? path_ : At(fault->field),
                   def_.copies > 1 ? absl::StrCat("copy ", fault->lane, ": ", fault->cause) : fault->cause);
    }
    def_.model.rates = {};
    def_.model.constraint_forces = {};
    return failed() ? nullptr : std::make_shared<ode::EquationsDef>(std::move(def_));
  }

 private:
  bool second_order() const { return !in_.coordinates().empty(); }
  bool failed() const { return check_.error_count() > errors_; }
  std::string At(const std::string& field) const { return absl::StrCat(path_, ".", field); }
  std::string KeyAt(const char* map, const std::string& key) const {
    return absl::StrCat(At(map), ".", ode::IsName(key) && key.size() <= 64 ? key : Quote(key));
  }

  bool CheckOutline() {
    if (in_.variables().empty() == in_.coordinates().empty()) {
      check_.Error(
          path_, "needs either variables, for a first-order system, or coordinates, for one of second order");
    }
    for (const auto& [field, size] : std::initializer_list<std::pair<const char*, size_t>>{
             {"variables", in_.variables_size()},
             {"coordinates", in_.coordinates_size()},
             {"parameters", in_.parameters_size()},
             {"copy_parameters", in_.copy_parameters_size()},
             {"observe", in_.observe_size()},
             {"events", in_.events_size()},
             {"constraints", in_.constraints_size()}}) {
      if (size > kMaxEntries)
        check_.Error(At(field), absl::StrCat("must have at most ", kMaxEntries, " entries, not ", size));
    }
    for (const auto& [field, given] : {std::pair{"mass_matrix", !in_.mass_matrix().empty()},
                                       {"lagrangian", !in_.lagrangian().empty()},
                                       {"constraints", !in_.constraints().empty()}}) {
      if (given && !second_order()) check_.Error(At(field), "needs a second-order system, with coordinates");
    }
    return !failed();
  }

  Expr AddParameter(const char* map, const std::string& name) {
    reader_.Claim(KeyAt(map, name), name);
    def_.parameter_names.push_back(name);
    const Expr parameter = graph_.Input(Bank::kParameter, def_.parameter_names.size() - 1);
    motion_.names[name] = parameter;
    return parameter;
  }

  void LoadParameters() {
    motion_.names["t"] = graph_.Input(Bank::kTime, 0);
    start_.names = {{"t", graph_.Constant(0)}, {"i", graph_.Input(Bank::kExtra, 0)}};
    start_.random = [this] { return graph_.Input(Bank::kExtra, ++def_.randoms); };
    for (const auto& [name, value] : ByName(in_.parameters())) {
      start_.names[name] = AddParameter("parameters", name);
      def_.shared_parameters.push_back(
          check_.Number(KeyAt("parameters", name), value, {-Range().high, Range().high}));
    }
    const auto own = ByName(in_.copy_parameters());
    for (const auto& [name, text] : own) AddParameter("copy_parameters", name);
    for (const auto& [name, text] : own)
      initial_.push_back(reader_.Formula(KeyAt("copy_parameters", name), text, start_));
    auto value = initial_.begin();
    for (const auto& [name, text] : own) start_.names[name] = *value++;
  }

  void AddState(const std::string& path, const std::string& name) {
    reader_.Claim(path + ".name", name);
    const Expr variable = graph_.Input(Bank::kState, state_.size());
    motion_.names[name] = variable;
    state_.push_back(variable);
    def_.state_names.push_back(name);
  }

  void LoadState() {
    const auto add_all = [&](const auto& list, const char* field, const char* suffix) {
      for (int i = 0; i < list.size(); ++i) AddState(Indexed(At(field), i), list[i].name() + suffix);
    };
    const auto start_all = [&](const auto& list, const char* field, const char* part, const auto& text_of) {
      for (int i = 0; i < list.size(); ++i)
        initial_.push_back(
            reader_.Formula(Indexed(At(field), i) + part, std::invoke(text_of, list[i]), start_, 0));
    };
    add_all(in_.variables(), "variables", "");
    add_all(in_.coordinates(), "coordinates", "");
    add_all(in_.coordinates(), "coordinates", "_dot");
    start_all(in_.variables(), "variables", ".initial", &v1::Variable::initial);
    start_all(in_.coordinates(), "coordinates", ".initial", &v1::Coordinate::initial);
    start_all(in_.coordinates(), "coordinates", ".velocity", &v1::Coordinate::velocity);
    def_.initial = ode::Program(initial_);
  }

  Exprs LoadEvents() {
    Exprs formulas;
    size_t kept = 0;
    for (const v1::Event& in : in_.events()) {
      const std::string path = Indexed(At("events"), static_cast<int>(formulas.size()));
      ode::EventDef event{in.name().empty() ? absl::StrCat("event", formulas.size()) : in.name(),
                          in.direction() != "falling", in.direction() != "rising", in.stop()};
      for (const char* suffix : {"_count", "_times", "_states"})
        reader_.Claim(path + ".name", event.name + suffix);
      if (event.on_rising && event.on_falling && !in.direction().empty() && in.direction() != "any") {
        check_.Error(path + ".direction",
                     absl::StrCat("must be rising, falling or any, not ", Quote(in.direction())));
      }
      if (in.has_keep())
        event.keep =
            static_cast<size_t>(check_.Number(path + ".keep", static_cast<double>(in.keep()), {1, 1e5}));
      kept += event.keep * (1 + state_.size());
      formulas.push_back(reader_.Formula(path + ".formula", in.formula(), motion_));
      def_.events.push_back(std::move(event));
    }
    if (kept > 2'000'000)
      check_.Error(At("events"), "would keep more than 2,000,000 numbers for each copy; lower keep");
    return formulas;
  }

  void AddOutput(const std::string& name, Expr value, bool by_default) {
    def_.outputs.push_back({name, ode::Program({value}), by_default});
  }

  void LoadRates(const Exprs& events) {
    Exprs rates;
    for (int i = 0; i < in_.variables_size(); ++i)
      rates.push_back(
          reader_.Formula(Indexed(At("variables"), i) + ".rate", in_.variables(i).rate(), motion_));
    if (!failed()) def_.model = ode::Model::FirstOrder(rates, events, def_.integrator.method->implicit);
  }

  Expr WithoutVelocities(const std::string& path, Expr value) {
    if (ode::DependsOn({value}, {state_.begin() + in_.coordinates_size(), state_.end()}))
      check_.Error(path, "may depend on coordinates and time, but not on velocities");
    return value;
  }

  ode::Matrix LoadMass() {
    const int n = in_.coordinates_size();
    ode::Matrix mass(n, Exprs(n, graph_.Constant(0)));
    const bool full = !in_.mass_matrix().empty(), derived = !in_.lagrangian().empty();
    for (int i = 0; i < n; ++i) {
      const std::string path = Indexed(At("coordinates"), i) + ".mass";
      if ((full || derived) && !in_.coordinates(i).mass().empty())
        check_.Error(path, "is not allowed beside a mass_matrix or a lagrangian");
      mass[i][i] = WithoutVelocities(path, reader_.Formula(path, in_.coordinates(i).mass(), motion_, 1));
    }
    if (full && derived) check_.Error(At("mass_matrix"), "is not allowed beside a lagrangian");
    if (full && in_.mass_matrix_size() != n * n) {
      check_.Error(At("mass_matrix"), absl::StrCat("must have ", n, " rows of ", n, " formulas, not ",
                                                   in_.mass_matrix_size(), " in all"));
      return mass;
    }
    for (int i = 0; i < in_.mass_matrix_size(); ++i) {
      const std::string path = Indexed(At("mass_matrix"), i);
      mass[i % n][i / n] = WithoutVelocities(path, reader_.Formula(path, in_.mass_matrix(i), motion_));
    }
    return mass;
  }

  void LoadMechanics(const Exprs& events) {
    const int n = in_.coordinates_size();
    ode::Mechanics mechanics{.mass = LoadMass()};
    for (int i = 0; i < n; ++i)
      mechanics.force.push_back(
          reader_.Formula(Indexed(At("coordinates"), i) + ".force", in_.coordinates(i).force(), motion_, 0));
    for (int i = 0; i < in_.constraints_size(); ++i) {
      const std::string path = Indexed(At("constraints"), i);
      const size_t errors = check_.error_count();
      const ode::Relation relation = reader_.Relation(path, in_.constraints(i), motion_);
      mechanics.constraints.push_back(WithoutVelocities(path, relation.gap));
      if (errors == check_.error_count() && !ode::DependsOn({relation.gap}, state_))
        check_.Error(path, "mentions no coordinate");
      mechanics.switches.push_back(
          relation.is_equality
              ? graph_.Constant(1)
              : graph_.Input(Bank::kParameter, def_.parameter_names.size() + def_.contacts++));
    }
    if (!in_.lagrangian().empty()) {
      const Expr lagrangian = reader_.Formula(At("lagrangian"), in_.lagrangian(), motion_);
      ode::AddLagrangian(lagrangian, mechanics);
      if (!reader_.IsClaimed("energy")) AddOutput("energy", ode::EnergyOf(lagrangian, n), false);
    }
    if (failed()) return;
    def_.model = ode::Model::SecondOrder(mechanics, events, def_.integrator.method->implicit);
    for (size_t i = 0; i < def_.model.constraint_forces.size(); ++i) {
      const std::string name = "constraint_force_" + def_.state_names[i];
      if (!reader_.IsClaimed(name)) AddOutput(name, def_.model.constraint_forces[i], true);
    }
  }

  void FindDrawn() {
    for (const char* axis : {"x", "y", "z"}) {
      const auto found = std::ranges::find(def_.state_names, axis);
      if (found == def_.state_names.end()) break;
      def_.drawn.push_back(found - def_.state_names.begin());
    }
    if (def_.drawn.size() < 2 || reader_.IsClaimed("position")) def_.drawn.clear();
  }

  const v1::Equations& in_;
  const std::string path_;
  SceneCheck& check_;
  FormulaReader reader_;
  ode::Graph& graph_;
  const size_t errors_;
  ode::Scope motion_{&graph_}, start_{&graph_};
  Exprs state_, initial_;
  ode::EquationsDef def_;
};

SolverPlan Plan(const std::shared_ptr<const ode::EquationsDef>& def, const std::string& path, double dt) {
  const ode::EquationsCost cost = ode::EstimateEquations(*def);
  SolverPlan plan{.bytes = cost.bytes + kFramesHeld * cost.frame_bytes,
                  .frame_bytes = kFramesHeld * cost.frame_bytes,
                  .size_path = path + ".copies"};
  v1::GroupEstimate& group = plan.groups.emplace_back();
  group.set_name(def->name);
  group.set_count(static_cast<int64_t>(def->copies));
  group.set_substeps(def->integrator.substeps);
  plan.advise = [each = plan.bytes / static_cast<double>(def->copies)](double allowed) {
    return absl::StrFormat("About %.2g copies would fit", std::floor(std::max(0.9 * allowed / each, 0.0)));
  };
  plan.definition = std::shared_ptr<const ode::EquationsDef>(def);
  plan.make = [def, dt](Executor& executor) { return ode::MakeEquationsSolver(def, dt, executor); };
  return plan;
}

}  // namespace

std::vector<SolverPlan> LoadEquations(const v1::Scene& scene, const Setting& setting, SceneCheck& check) {
  if (scene.equations_size() > kMaxSystems) {
    check.Error("equations",
                absl::StrCat("must have at most ", kMaxSystems, " entries, not ", scene.equations_size()));
    return {};
  }
  // All systems share one expression graph, so that its limits bound the whole scene.
  ode::Graph graph;
  std::vector<SolverPlan> plans;
  for (int i = 0; i < scene.equations_size(); ++i) {
    const v1::Equations& equations = scene.equations(i);
    const std::string path = Indexed("equations", i);
    const std::string name = equations.name().empty() ? absl::StrCat("equations", i) : equations.name();
    check.GroupName(path + ".name", name);
    try {
      if (const auto def = SystemLoader(equations, path, graph, check).Load(name, scene.seed(), setting.dt))
        plans.push_back(Plan(def, path, setting.dt));
    } catch (const ode::TooComplex&) {
      check.Error(path,
                  absl::StrCat("is too complex: with their derivatives, a scene's formulas may have ",
                               ode::Graph::kMaxNodes, " operations, and take about a second to derive"));
      break;
    }
  }
  return plans;
}

}  // namespace orrery
