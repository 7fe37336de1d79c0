// The part of SystemLoader that reads events.
#include "absl/strings/str_cat.h"
#include "common/text/nearest_name.h"
#include "common/text/quote.h"
#include "server/world/load/equations/system_loader.h"

namespace orrery {
namespace {

constexpr int kMostRecords = 100'000;
constexpr size_t kMostKeptNumbers = 2'000'000;

}  // namespace

// Returns what passes through 0 at the event.
ode::Shaped SystemLoader::LoadTrigger(const v1::Event& in, const std::string& path, ode::EventDef& event) {
  if (!in.times().empty()) {
    if (!in.formula().empty() || !in.direction().empty())
      check_.Error(path + ".times", "is not allowed beside a formula or a direction");
    if (in.times_size() > kMostRecords) {
      check_.Error(path + ".times",
                   absl::StrCat("must have at most ", kMostRecords, " entries, not ", in.times_size()));
    } else if (!std::ranges::all_of(in.times(), [](double time) { return time >= 0 && time <= 1e30; }) ||
               !std::ranges::is_sorted(in.times())) {
      check_.Error(path + ".times", "must be times from 0 on, in rising order");
    } else {
      event.times.assign(in.times().begin(), in.times().end());
      event.keep = event.times.size();
    }
    return {graph_.Input(ode::Bank::kTime, 0)};
  }
  ode::Shaped trigger = names_.reader.AnyShape(path + ".formula", in.formula(), names_.motion);
  if (!trigger.margin) return trigger;
  trigger.value = *trigger.margin;
  if (in.direction().empty() && !trigger.is_equality) event.on_falling = false;
  return trigger;
}

// `axes` are those of the event.
SystemLoader::Sets SystemLoader::LoadSets(const v1::Event& in, const std::string& field,
                                          const ode::Axes& axes) {
  Sets sets;
  for (const auto& [name, text] : InOrderOfName(in.set())) {
    const std::string path = names_.KeyAt(field + ".set", name);
    const SystemNames::Variable* const variable = names_.FindVariable(name);
    const auto parameter = std::ranges::find(def_.parameters, name, &ode::ParameterDef::name);
    if (variable == nullptr && (parameter == def_.parameters.end() || !names_.motion.names.contains(name))) {
      std::vector<std::string> known;
      for (const auto& entry : names_.motion.names) known.push_back(entry.first);
      for (const auto& entry : names_.motion.arrays) known.push_back(entry.first);
      std::erase(known, "t");
      check_.Error(path, absl::StrCat("no variable or parameter is called ", Quote(name), ".",
                                      DidYouMean(name, known)));
      continue;
    }
    const bool is_array = variable != nullptr && !variable->axes.empty();
    if (is_array && !axes.empty() && variable->axes.lengths != axes.lengths) {
      check_.Error(path, "an event of each element can only set arrays of its own size, and single numbers");
      continue;
    }
    const ode::Axes& own = is_array ? variable->axes : axes;
    const ode::Expr value = sets.values.emplace_back(
        graph_.Spread(names_.reader.Formula(path, text, names_.motion, std::nullopt, own), own.domain()));
    sets.targets.push_back(
        variable != nullptr
            ? ode::EventDef::Target{ode::Bank::kState,
                                    {variable->first, variable->value.size()},
                                    value.size()}
            : ode::EventDef::Target{ode::Bank::kParameter,
                                    {static_cast<size_t>(parameter - def_.parameters.begin()), 1},
                                    value.size()});
  }
  return sets;
}

void SystemLoader::LoadEvents() {
  const ode::StateLayout& state = def_.model.state;
  const size_t plain_size = state.size() / (1 + state.sensitivities);
  for (int i = 0; i < in_.events_size(); ++i) {
    const v1::Event& in = in_.events(i);
    const std::string field = Indexed("events", i), path = At(field);
    ode::EventDef event{in.name().empty() ? absl::StrCat("event", i) : in.name(), in.direction() != "falling",
                        in.direction() != "rising", in.stop()};
    for (const char* suffix : {"_count", "_times", "_states"})
      names_.reader.Claim(path + ".name", event.name + suffix);
    if (event.on_rising && event.on_falling && !in.direction().empty() && in.direction() != "any")
      check_.Error(path + ".direction",
                   absl::StrCat("must be rising, falling or any, not ", Quote(in.direction())));
    const ode::Shaped trigger = LoadTrigger(in, path, event);
    if (in.has_keep())
      event.keep = static_cast<size_t>(
          check_.Number(path + ".keep", static_cast<double>(in.keep()), {1, kMostRecords}));
    event.kept_state =
        !names_.motion.arrays.empty() && event.keep * plain_size > kMostKeptNumbers / 20 ? 0 : plain_size;
    event.guards = {ode::SizeOf(formulas_.events), ode::SizeOf(trigger.axes.domain())};
    formulas_.events.push_back(graph_.Spread(trigger.value, trigger.axes.domain()));
    sets_.push_back(LoadSets(in, field, trigger.axes));
    def_.model.events.push_back(std::move(event));
  }
  if (ode::SizeOf(formulas_.events) > ode::Graph::kMaxElements / ode::kEventRows) throw ode::TooComplex();
}

void SystemLoader::CompileEvents(ode::ModelBuilder& builder) {
  // What an event with times records: each variable and each observed value that is one number.
  std::vector<std::string> names;
  ode::Exprs values;
  for (const SystemNames::Variable& variable : names_.variables) {
    if (!variable.axes.empty()) continue;
    names.push_back(variable.name);
    values.push_back(variable.value);
  }
  for (const Output& output : outputs_) {
    if (!output.lengths.empty() || output.field.empty()) continue;
    names.push_back(output.name);
    values.push_back(output.value);
  }

  size_t kept = 0;
  for (size_t index = 0; index < sets_.size(); ++index) {
    ode::EventDef& event = def_.model.events[index];
    for (const auto& [name, text] : InOrderOfName(in_.events(static_cast<int>(index)).set())) {
      if (!names_.sensitivities.empty() && delays_->Recalls(name))
        check_.Error(At("sensitivities"), absl::StrCat("cannot follow the jump that an event gives ",
                                                       Quote(name), " through a delay"));
    }
    event.set = builder.Output(builder.WithSensitivities(sets_[index].values, /*is_in_jump=*/true));
    const ode::Exprs all = event.times.empty() ? ode::Exprs() : builder.WithSensitivities(values);
    ode::Exprs samples;
    for (size_t block = 0; block <= names_.sensitivities.size(); ++block) {
      for (ode::EventDef::Target target : sets_[index].targets) {
        target.rows.first += block * (target.bank == ode::Bank::kState ? def_.model.state.variables
                                                                       : names_.own_parameters.size());
        event.targets.push_back(target);
      }
      for (size_t i = 0; i < names.size() && !all.empty(); ++i) {
        graph_.Spend(200);
        const std::string name = absl::StrCat(
            event.name, "_",
            block == 0 ? names[i]
                       : SensitivityName(names[i], def_.parameters[names_.sensitivities[block - 1]].name));
        if (!names_.reader.TryClaim(At("events"), name)) continue;
        event.sample_names.push_back(name);
        samples.push_back(all[block * names.size() + i]);
      }
    }
    event.samples = builder.Output(samples);
    kept += event.keep * event.record_size();
  }
  if (kept > kMostKeptNumbers)
    check_.Error(At("events"),
                 "would keep more than 2,000,000 numbers for each copy. Lower keep, or give fewer times");
}

}  // namespace orrery
