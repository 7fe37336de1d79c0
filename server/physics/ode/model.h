// A system of equations as the programs that integrators run.
#pragma once

#include <string>
#include <vector>

#include "server/physics/ode/formula/program.h"
#include "server/physics/ode/sparsity.h"
#include "server/physics/ode/system.h"

namespace orrery::ode {

// Consecutive rows of the state, or of another bank.
struct RowRange {
  size_t first = 0, count = 0;
};

// The variables come first in the state, and then their derivatives by each parameter of `sensitivities` in
// turn. With coordinates, it has two such halves: one for them, and one for their rates.
struct StateLayout {
  size_t half() const { return variables * (1 + sensitivities); }
  size_t size() const { return is_second_order ? 2 * half() : half(); }

  // The rows of the variables themselves.
  std::vector<RowRange> Plain() const {
    return is_second_order ? std::vector<RowRange>{{0, variables}, {half(), variables}}
                           : std::vector<RowRange>{{0, variables}};
  }

  size_t variables = 0;  // With each element of an array.
  size_t sensitivities = 0;
  bool is_second_order = false;
};

// What each element of an event keeps from one crossing to the next.
enum EventRow : size_t {
  kZeroAt,  // The value of its formula that counts as 0.
  kLastTime,
  kLastInterval,
  kLongestInterval,  // The first of those that have been shrinking since.
  kShrinkings,       // How many those are. It is -1 if the formula has been left at rest on its zero.
  kEventRows
};

// The first rows of the parts of Bank::kParameter. The parameters that all copies share come before them.
struct ParameterLayout {
  size_t own = 0;       // A copy's own parameters, and then their derivatives as in StateLayout.
  size_t contacts = 0;  // For each, 1 while it is closed.
  size_t events = 0;    // See EventRow.
  size_t shifts = 0;    // During a jump, the derivatives of its time by the parameters of `sensitivities`.
  size_t switches = 0;  // See SwitchRow.
  size_t end = 0;
};

struct EventDef {
  // What the outputs of `set` replace, in turn.
  struct Target {
    Bank bank;
    RowRange rows;
    size_t outputs;  // One for each row, or else for each element of the event.
  };

  bool cuts_steps() const { return stop || !targets.empty() || !times.empty(); }
  size_t record_size() const { return 1 + kept_state + samples.outputs; }

  std::string name;
  bool on_rising = true, on_falling = true;
  bool stop = false;
  size_t keep = 16;       // So many of the latest crossings have a record: their time, state and samples.
  size_t kept_state = 0;  // The numbers of the state in a record. There are none if it is too large.
  RowRange guards;        // One for each element.
  std::vector<double> times;
  std::vector<Target> targets;
  Program set, samples;
  std::vector<std::string> sample_names;
};

// Frames can have the Jacobian of a system with up to so many state variables.
inline constexpr size_t kMostShownJacobian = 500;

struct Model {
  StateLayout state;
  ParameterLayout parameters;
  Traits traits;
  bool has_arrays = false;  // Sums count as such.

  // The first two have their switches locked. The third is as written, and only there if that differs.
  Program rate, free_rate, written_rate;
  size_t written_scratch_rows = 0;  // Those of a program of the rates as written.
  Program step;                     // a whole step, in place; Bank::kExtra has its end. May be empty
  int step_evaluations = 0;

  // The derivative of the rates in the direction that Bank::kExtra has: one for the state, and then one for
  // time.
  Program tangent;
  std::optional<Sparsity> sparsity;  // Set if there is that program.
  MeteredVector<double> masses;      // The diagonal of M, if there are residuals.

  Program noise;
  std::vector<RowRange> noisy_rows;

  MeteredVector<uint32_t> delayed_rows;
  Program delayed_times;  // Those that the delays look back to.
  bool has_constant_delays = false;

  Program sweeps;  // See Sweeps.

  // The formulas of events, contacts and switches, and then their rates, if Bank::kExtra has the state's.
  Program guards;
  Program guard_sensitivities;  // The same for their derivatives by each parameter.
  Program switch_sizes;
  std::vector<char> has_whole_levels;  // For each switch.
  std::vector<EventDef> events;

  Program mass_health;  // see Factors::health
  double restitution = 0;
  size_t constraints = 0;
  std::vector<int> switch_rows;  // for each: its row of parameters, or -1 for an equality
  std::vector<size_t> rubbing;   // for each friction: its constraint
  Program
      position_fix;  // a Newton step to subtract from q; Bank::kExtra has the anchor's q, and then its time
  Program velocity_fix;  // to subtract from u
  Program constraint_health;

  // It has a row for each constraint, and then for each friction. For each row: its value or its coefficient,
  // the sum of its terms' sizes, its rate, the like sum for that, and its acceleration under the applied
  // forces. Then G M^-1 G^T, and M^-1 G^T by columns.
  Program contact;
};

// What is wrong with a state, and the field of the scene that is to blame.
struct Fault {
  size_t lane = 0;
  std::string field, cause;
};

}  // namespace orrery::ode
