#include "server/physics/ode/formula/parser.h"

#include <unicode/utf8.h>

#include <algorithm>
#include <charconv>
#include <numbers>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "server/physics/ode/formula/indexing.h"

namespace orrery::ode {
namespace {

struct Function {
  size_t arguments;
  std::function<Expr(Graph&, const Exprs&)> build;
};

// 1 where a value is not 0, and else 0.
Expr Truth(Expr value) {
  Graph& graph = *value.graph;
  const Graph::Node node = graph[value.id];
  const bool is_truth = node.op == Op::kLess || node.op == Op::kLessOrEqual;
  return is_truth ? value : Less(graph.Constant(0), value) + Less(value, graph.Constant(0));
}

const std::map<std::string, Function, std::less<>>& Functions() {
  static const auto kFunctions = [] {
    std::map<std::string, Function, std::less<>> all;
    // clang-format off
    for (const auto& [name, op] : std::initializer_list<std::pair<const char*, Op>>{
        {"sqrt", Op::kSqrt}, {"abs", Op::kAbs}, {"sign", Op::kSign}, {"floor", Op::kFloor}, {"ceil", Op::kCeil},
        {"exp", Op::kExp}, {"log", Op::kLog}, {"ln", Op::kLog}, {"sin", Op::kSin}, {"cos", Op::kCos}, {"tan", Op::kTan},
        {"asin", Op::kAsin}, {"acos", Op::kAcos}, {"atan", Op::kAtan}, {"sinh", Op::kSinh}, {"cosh", Op::kCosh},
        {"tanh", Op::kTanh}, {"asinh", Op::kAsinh}, {"acosh", Op::kAcosh}, {"atanh", Op::kAtanh}, {"erf", Op::kErf},
        {"pow", Op::kPower}, {"min", Op::kMin}, {"max", Op::kMax}, {"atan2", Op::kAtan2}}) {
      all[name] = {op < Op::kCopy ? 2U : 1U, [op = op](Graph& g, const Exprs& x) { return g.Apply(op, x[0], x.back()); }};
    }
    // clang-format on
    all["log10"] = {
        1, [](Graph& g, const Exprs& x) { return g.Apply(Op::kLog, x[0]) / g.Constant(std::numbers::ln10); }};
    all["hypot"] = {2,
                    [](Graph& g, const Exprs& x) { return g.Apply(Op::kSqrt, x[0] * x[0] + x[1] * x[1]); }};
    all["mod"] = {2, [](Graph& g, const Exprs& x) { return x[0] - x[1] * g.Apply(Op::kFloor, x[0] / x[1]); }};
    return all;
  }();
  return kFunctions;
}

Expr AtMost(Expr a, Expr b) { return a.graph->Apply(Op::kLessOrEqual, a, b); }
Expr AtLeast(Expr a, Expr b) { return AtMost(b, a); }
Expr Greater(Expr a, Expr b) { return Less(b, a); }
Expr Equal(Expr a, Expr b) { return AtMost(a, b) * AtMost(b, a); }
Expr Unequal(Expr a, Expr b) { return Less(a, b) + Less(b, a); }

constexpr auto kComparisons =
    std::to_array<std::pair<std::string_view, Expr (*)(Expr, Expr)>>({{"<=", AtMost},
                                                                      {"≤", AtMost},
                                                                      {">=", AtLeast},
                                                                      {"≥", AtLeast},
                                                                      {"<", Less},
                                                                      {">", Greater},
                                                                      {"==", Equal},
                                                                      {"!=", Unequal},
                                                                      {"≠", Unequal}});

// What other languages write, and what is written here.
constexpr auto kHints = std::to_array<std::pair<std::string_view, const char*>>({
    {"?", "write a ? b : c as if(a, b, c)"},
    {"&", "write and, as in x > 0 and y > 0"},
    {"|", "write or, as in x < 0 or x > 1, and abs(x) for |x|"},
    {"!", "write not, as in not x > 0"},
    {"=", "write == to compare. A formula has only the right side of an equation"},
    {"%", "write a % b as mod(a, b)"},
    {"'", "the rate of a coordinate x is called x_dot"},
    {"if ", "write a choice as if(condition, a, b)"},
});

constexpr const char* kSumForms = "write a sum as sum(u), sum(k, u[k]^2) or sum(k, first, last, formula)";

// What a formula shares with the definitions that it uses.
struct Context {
  const Scope& scope;
  std::string_view whole;
  Axes axes;
  bool may_take_axes = false;
  int depth = 0;
  Domain sum_lengths = {};
  std::map<int, Expr>
      margins;  // For the values that are known to be 1 or 0: what is positive while they are 1.
  std::map<int, std::pair<Expr, Expr>> equalities, remainders;  // The operands of each == and each mod.
  std::vector<const std::string*> unfolding;  // The formulas that are being read inside this one.
  std::map<std::pair<const std::string*, std::vector<int>>, Expr> known;
};

class Parser {
 public:
  Parser(std::string_view text, Context& context, Indexing indexing = {})
      : text_(text),
        context_(context),
        scope_(context.scope),
        graph_(*scope_.graph),
        indexing_(std::move(indexing)) {
    if (text.size() > kMaxFormulaBytes)
      throw FormulaError(1, absl::StrCat("a formula has at most ", kMaxFormulaBytes, " bytes"));
    graph_.Spend(text.size());
  }

  Expr Whole() {
    const Expr value = Or();
    ExpectEnd();
    return value;
  }

  Expr Sum() {
    Expr sum = Product();
    while (true) {
      if (Take("+")) {
        sum = sum + Product();
      } else if (Take("-") || Take("−")) {
        sum = sum - Product();
      } else {
        return sum;
      }
    }
  }

  // 0 for =, 1 for >= and -1 for <=.
  int Comparison() {
    if (Take("==") || Take("=")) return 0;
    if (Take(">=") || Take("≥") || Take(">")) return 1;
    if (Take("<=") || Take("≤") || Take("<")) return -1;
    throw Error("expected =, >= or <=, as in x^2 + y^2 = 1");
  }

  void ExpectEnd() {
    if (!Take("") || at_ == text_.size()) return;
    throw Unexpected(text_[at_] == ')' ? "this ) closes nothing"
                                       : "expected an operator. A product needs its *, as in 2*x");
  }

 private:
  Expr AsTruth(Expr value) {
    if (context_.margins.contains(value.id)) return value;
    const Expr truth = Truth(value);
    return Known(truth, truth - graph_.Constant(0.5));
  }
  Expr Known(Expr truth, Expr margin) {
    context_.margins.insert({truth.id, margin});
    return truth;
  }
  Expr MarginOf(Expr truth) const { return context_.margins.at(truth.id); }

  Expr Or() {
    Expr value = And();
    while (TakeWord("or")) {
      const Expr first = AsTruth(value), second = AsTruth(And());
      value = Known(first + second - first * second, Max(MarginOf(first), MarginOf(second)));
    }
    return value;
  }

  Expr And() {
    Expr value = Not();
    while (TakeWord("and")) {
      const Expr first = AsTruth(value);
      value = Both(first, AsTruth(Not()));
    }
    return value;
  }

  Expr Both(Expr first, Expr second) { return Known(first * second, Min(MarginOf(first), MarginOf(second))); }

  Expr Not() {
    int count = 0;
    while (!IsTaken("not") && TakeWord("not")) ++count;
    const Expr value = Comparisons();
    if (count == 0) return value;
    const Expr truth = AsTruth(value);
    return count % 2 == 0 ? truth : Known(graph_.Constant(1) - truth, -MarginOf(truth));
  }

  // As in mathematics, a < b < c is a < b and b < c.
  Expr Comparisons() {
    Expr left = Sum();
    std::optional<Expr> all;
    while (true) {
      const auto* const found =
          std::ranges::find_if(kComparisons, [&](const auto& own) { return Take(own.first); });
      if (found == kComparisons.end()) return all.value_or(left);
      const Expr right = Sum(), holds = found->second(left, right);
      const auto compare = found->second;
      if (compare == Equal) context_.equalities.insert({holds.id, {left, right}});
      Known(holds, compare == Equal || compare == Unequal     ? holds - graph_.Constant(0.5)
                   : compare == Greater || compare == AtLeast ? left - right
                                                              : right - left);
      all = all ? Both(*all, holds) : holds;
      left = right;
    }
  }

  Expr Product() {
    Expr product = Signed();
    while (true) {
      if (Take("*") || Take("×") || Take("·")) {
        product = product * Signed();
      } else if (Take("/")) {
        product = product / Signed();
      } else {
        return product;
      }
    }
  }

  Expr Signed() {
    if (++depth_ > kMaxFormulaDepth)
      throw Error(absl::StrCat("a formula nests at most ", kMaxFormulaDepth, " deep"));
    if (++context_.depth > 2 * kMaxFormulaDepth)
      throw Error(
          absl::StrCat("with its definitions, a formula nests at most ", 2 * kMaxFormulaDepth, " deep"));
    const Expr value = Take("-") || Take("−") ? -Signed() : Take("+") ? Signed() : Power();
    --depth_;
    --context_.depth;
    return value;
  }

  Expr Power() {
    const Expr base = Atom();
    return Take("^") || Take("**") ? graph_.Apply(Op::kPower, base, Signed()) : base;
  }

  Expr Atom() {
    if (Take("(")) {
      const Expr inner = Or();
      Close();
      return inner;
    }
    if (Take("[")) return Listed();
    const std::string_view rest = text_.substr(at_);
    if (const size_t length = NameLength(rest); length > 0) return Named(rest.substr(0, length));
    double value = 0;
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), value);
    if (error == std::errc::result_out_of_range) throw Error("this number is out of range");
    if (error != std::errc())
      throw Unexpected(rest.empty() ? "the formula ends where a value is expected"
                                    : "expected a number, a name or (");
    at_ += end - rest.data();
    return graph_.Constant(value);
  }

  // [a, b, c] is the entry at the element's place, row by row.
  Expr Listed() {
    const size_t start = at_ - 1;
    Exprs entries = {Or()};
    while (Take(",")) entries.push_back(Or());
    if (!Take("]")) throw Unexpected("expected an operator, a comma or ]");
    Indexing::Element element = Element();
    if (element.lengths.empty() && context_.may_take_axes) {
      if (const Axes* const axes = AxesOfSize(entries.size())) context_.axes = *axes;
      element = Element();
    }
    Expr place = graph_.Constant(0);
    size_t count = 1;
    for (size_t axis = 0; axis < element.lengths.size(); count *= element.lengths[axis++])
      place = place * graph_.Constant(element.lengths[axis]) + element.place[axis];
    if (element.lengths.empty())
      throw ErrorAt(
          start,
          "a list gives the elements of an array, and this is a single number. Give the variable a size");
    if (count != entries.size())
      throw ErrorAt(start, absl::StrCat("this list has ", entries.size(), " entries, and the array has ",
                                        count, " elements"));
    Expr value = graph_.Constant(0);
    for (size_t i = 0; i < count; ++i)
      value =
          value + graph_.Apply(Op::kGate, Equal(place, graph_.Constant(static_cast<double>(i))), entries[i]);
    return value;
  }

  // Those of the first array with so many elements, or null.
  const Axes* AxesOfSize(size_t count) const {
    const auto found = std::ranges::find(
        scope_.arrays, count, [](const auto& entry) { return SizeOf(entry.second.axes.domain()); });
    return found != scope_.arrays.end() ? &found->second.axes : nullptr;
  }

  const Definition* DefinitionOf(std::string_view name) const {
    if (scope_.definitions == nullptr) return nullptr;
    const auto found = scope_.definitions->find(name);
    return found != scope_.definitions->end() ? &found->second : nullptr;
  }

  bool IsTaken(std::string_view name) const {
    return scope_.names.contains(name) || scope_.arrays.contains(name) || DefinitionOf(name) != nullptr;
  }

  // The element that a bare name means.
  Indexing::Element Element() const {
    if (indexing_.element) return *indexing_.element;
    Indexing::Element own = {context_.axes.lengths, context_.axes.indices};
    for (size_t axis = 0; axis < own.lengths.size(); ++axis)
      own.place.push_back(graph_.Index(static_cast<int>(axis), own.lengths[axis]));
    return own;
  }

  std::optional<Expr> IndexCalled(std::string_view name) const {
    if (const std::optional<Expr> bound = indexing_.Find(name)) return bound;
    const Axes& axes = context_.axes;
    const auto axis = std::ranges::find(axes.indices, name) - axes.indices.begin();
    if (axis == std::ssize(axes.indices)) return std::nullopt;
    return graph_.Index(static_cast<int>(axis), axes.lengths[axis]);
  }

  // Lets a formula of any shape take that of an array which has such an index.
  void TakeAxesWith(std::string_view index) {
    if (!context_.may_take_axes || !context_.axes.empty()) return;
    std::vector<const StateArray*> arrays = Mentions(context_.whole, scope_, /*skips_sums=*/false).arrays;
    for (const auto& [name, array] : scope_.arrays) arrays.push_back(&array);
    const auto found = std::ranges::find_if(
        arrays, [&](const StateArray* array) { return std::ranges::count(array->axes.indices, index) > 0; });
    if (found != arrays.end()) context_.axes = (*found)->axes;
  }

  Expr Named(std::string_view name) {
    const size_t start = at_;
    at_ += name.size();
    if (Take("(")) return Call(name, start);
    const auto array = scope_.arrays.find(name);
    const Definition* const definition = DefinitionOf(name);
    if (Take("[")) {
      if (array != scope_.arrays.end())
        return ElementAt(array->second, Subscripts(array->second.axes.lengths.size(), start), start);
      if (definition == nullptr && !IsTaken(name))
        throw Unknown(ErrorAt(start, "unknown array"), name, scope_.arrays);
      if (context_.may_take_axes && context_.axes.empty() && definition != nullptr) {
        const Mentions mentions(definition->text, scope_, /*skips_sums=*/true);
        if (!mentions.arrays.empty() && !IsConstantSubscript()) context_.axes = mentions.arrays[0]->axes;
      }
      if (definition != nullptr) return DefinitionAt(*definition, start);
      throw ErrorAt(start, absl::StrCat(std::string(name), " is a single number. For elements such as ",
                                        std::string(name), "[1], give a variable a size"));
    }
    if (const std::optional<Expr> index = IndexCalled(name)) return *index;
    if (const auto variable = scope_.names.find(name); variable != scope_.names.end())
      return variable->second;
    if (definition != nullptr) return Unfold(*definition, indexing_, start);
    if (array != scope_.arrays.end()) {
      if (context_.may_take_axes && context_.axes.empty() && !indexing_.element)
        context_.axes = array->second.axes;
      const Indexing::Element element = Element();
      if (element.lengths == array->second.axes.lengths)
        return ElementAt(array->second, element.place, start);
      throw ErrorAt(start, absl::StrCat(array->first, " is an array: pick an element, as in ", array->first,
                                        "[0], or add them all, as in sum(", array->first, ")"));
    }
    if (name == "pi" || name == "π") return graph_.Constant(std::numbers::pi);
    TakeAxesWith(name);
    if (const std::optional<Expr> index = IndexCalled(name)) return *index;
    if (Functions().contains(name) || name == "if" || name == "sum" || name == "delay")
      throw ErrorAt(start, absl::StrCat("a function needs brackets: ", std::string(name),
                                        name == "if" ? "(condition, a, b)" : "(...)"));
    FormulaError error = Unknown(ErrorAt(start, "unknown name"), name, scope_.names);
    error = Unknown(error, name, scope_.arrays);
    throw scope_.definitions != nullptr ? Unknown(error, name, *scope_.definitions) : error;
  }

  Exprs Arguments(std::string_view name, size_t count, size_t start) {
    constexpr std::array kCounts = {"one argument", "two arguments", "three arguments"};
    Exprs arguments = {Or()};
    while (Take(",")) arguments.push_back(Or());
    Close();
    if (arguments.size() != count)
      throw ErrorAt(start, absl::StrCat(std::string(name), " takes ", kCounts[count - 1]));
    return arguments;
  }

  Expr Call(std::string_view name, size_t start) {
    if (const auto function = Functions().find(name); function != Functions().end()) {
      const Exprs arguments = Arguments(name, function->second.arguments, start);
      const Expr value = function->second.build(graph_, arguments);
      if (name == "mod") context_.remainders.insert({value.id, {arguments[0], arguments[1]}});
      return value;
    }
    if (name == "random") {
      if (!scope_.random)
        throw ErrorAt(start,
                      "random() is for starting values only. For noise in time, give a variable a noise");
      Close();
      Domain domain = context_.axes.domain();
      std::copy_n(&context_.sum_lengths[kAxes], indexing_.sums, &domain[kAxes]);
      return scope_.random(domain);
    }
    if (name == "if") {
      const Exprs arguments = Arguments(name, 3, start);
      return If(AsTruth(arguments[0]), arguments[1], arguments[2]);
    }
    if (name == "sum") return SumOverIndices(start);
    if (name == "delay") {
      const Exprs arguments = Arguments(name, 2, start);
      if (!scope_.delay) throw ErrorAt(start, "delay() cannot be used here");
      return scope_.delay(arguments[0], arguments[1]);
    }
    if (!IsTaken(name)) throw Unknown(ErrorAt(start, "unknown function"), name, Functions());
    const std::string own(name);
    if (scope_.arrays.contains(name))
      throw ErrorAt(start, absl::StrCat("an element takes square brackets: ", own, "[...]"));
    const auto variable = scope_.names.find(name);
    if (variable != scope_.names.end() && variable->second.Reads(Bank::kState) && TakeWord("t")) {
      throw ErrorAt(start, Take(")") ? absl::StrCat("write just ", own, " for its present value")
                                     : absl::StrCat("write an earlier value, such as ", own,
                                                    "(t - 1), as delay(", own, ", 1)"));
    }
    throw ErrorAt(start, absl::StrCat("a product needs its *: ", own, "*(...)"));
  }

  // A whole number that is known when the scene is loaded, and its range.
  std::pair<Expr, std::pair<double, double>> WholeNumber(Expr value, size_t start) const {
    const Expr frozen = scope_.freeze(value);
    if (graph_[frozen.id].banks != 0)
      throw ErrorAt(start,
                    "an index may depend only on other indices, and on parameters that all copies share and "
                    "no event sets");
    if (graph_.HasSum(frozen)) throw ErrorAt(start, "an index cannot hold a sum");
    const auto range = RangeOfWholeNumbers(frozen);
    if (!range)
      throw ErrorAt(start, "an index must be a whole number of at most nine digits; floor() makes one");
    return {frozen, *range};
  }

  // Whether the subscripts that come next use no index that is still free.
  bool IsConstantSubscript() const {
    for (size_t at = at_; at < text_.size() && text_[at] != ']';) {
      const std::string_view name = text_.substr(at, NameLength(text_.substr(at)));
      if (!name.empty() && !IsTaken(name) && !Functions().contains(name) && !IndexCalled(name)) return false;
      at += std::max<size_t>(name.size(), 1);
    }
    return true;
  }

  // Both u[j, k] and u[j][k].
  Exprs Subscripts(size_t count, size_t start) {
    Exprs subscripts;
    do {
      subscripts.push_back(Or());
      while (Take(",")) subscripts.push_back(Or());
      if (!Take("]")) throw Unexpected("expected an operator or ]");
    } while (Take("["));
    if (subscripts.size() != count)
      throw ErrorAt(start, count == 1 ? "this takes one index" : "this takes two indices");
    return subscripts;
  }

  Indexing AtElement(Indexing::Element element) const {
    Indexing inner = indexing_;
    for (size_t axis = 0; axis < element.place.size(); ++axis)
      inner.bound.emplace_back(element.indices[axis], element.place[axis]);
    inner.element = std::move(element);
    return inner;
  }

  // In its own `outside`, an array is 0 beyond the ends.
  Expr ElementAt(const StateArray& array, Exprs subscripts, size_t start) {
    std::vector<std::pair<double, double>> ranges;
    for (Expr& subscript : subscripts)
      std::tie(subscript, ranges.emplace_back()) = WholeNumber(subscript, start);
    return ElementOf(array, subscripts, ranges, [&](const Exprs& place) {
      if (array.outside.empty() || std::ranges::count(context_.unfolding, &array.outside) > 0)
        return graph_.Constant(0);
      const Expr value = Unfold(array.outside, array.outside_field,
                                AtElement({array.axes.lengths, array.axes.indices, place}));
      return array.from_outside ? array.from_outside(value) : value;
    });
  }

  // A definition with subscripts is what it would be in the formula of that element.
  Expr DefinitionAt(const Definition& definition, size_t start) {
    Indexing::Element element = Element();
    if (element.lengths.empty()) {
      const Mentions mentions(definition.text, scope_, /*skips_sums=*/true);
      const Axes* const axes = !mentions.arrays.empty() ? &mentions.arrays[0]->axes
                               : definition.text.starts_with('[')
                                   ? AxesOfSize(1 + std::ranges::count(definition.text, ','))
                                   : nullptr;
      if (axes == nullptr) throw ErrorAt(start, "this definition uses no array, so it has no elements here");
      element = {axes->lengths, axes->indices};
    }
    element.place = Subscripts(element.lengths.size(), start);
    return Unfold(definition, AtElement(element), start);
  }

  Expr Unfold(const Definition& definition, const Indexing& indexing, size_t start) {
    if (std::ranges::count(context_.unfolding, &definition.text) > 0)
      throw ErrorAt(start, "this definition uses itself");
    definition.is_used = true;
    return Unfold(definition.text, definition.field, indexing);
  }

  Expr Unfold(const std::string& text, const std::string& field, const Indexing& indexing) {
    const std::pair key = {&text, indexing.Key()};
    graph_.Spend(20 + key.second.size());
    if (const auto known = context_.known.find(key); known != context_.known.end()) return known->second;
    context_.unfolding.push_back(&text);
    try {
      const Expr value = Parser(text, context_, indexing).Whole();
      context_.unfolding.pop_back();
      return context_.known[key] = value;
    } catch (FormulaError& error) {
      if (error.field.empty()) std::tie(error.field, error.text) = std::tie(field, text);
      throw;
    }
  }

  // Whether the call that is being read has so many arguments.
  bool HasArguments(size_t wanted) const {
    size_t count = 1;
    for (size_t at = at_, depth = 1; at < text_.size() && depth > 0; ++at) {
      if (text_[at] == '(' || text_[at] == '[') ++depth;
      if (text_[at] == ')' || text_[at] == ']') --depth;
      if (text_[at] == ',' && depth == 1) ++count;
    }
    graph_.Spend(text_.size() - at_);
    return count == wanted;
  }

  Expr NewIndex(double count, size_t start) {
    if (indexing_.sums == kDepths - kAxes)
      throw ErrorAt(start, absl::StrCat("sums nest over at most ", kDepths - kAxes, " indices"));
    if (count > Graph::kMaxElements) throw TooComplex();
    context_.sum_lengths[kAxes + indexing_.sums] = static_cast<int>(count);
    return graph_.Index(kAxes + indexing_.sums++, static_cast<int>(count));
  }

  // sum(k, first, last, formula), or sum(k, formula), where k runs over the array that it is first used in.
  Exprs BindNamedIndex(bool has_range, size_t start) {
    Take("");
    const std::string name(text_.substr(at_, NameLength(text_.substr(at_))));
    at_ += name.size();
    if (name.empty() || !Take(",")) throw ErrorAt(start, kSumForms);
    if (IsTaken(name))
      throw ErrorAt(start, absl::StrCat("the index of this sum is called ", name,
                                        ", which is taken. Give it another name"));
    double first = 0, last = 0;
    if (has_range) {
      for (double* const end : {&first, &last}) {
        const auto [value, range] = WholeNumber(Or(), start);
        if (value.size() > 1)
          throw ErrorAt(
              start,
              "the range of a sum cannot depend on an index. Sum over all, as in sum(k, if(k < j, u[k], 0))");
        if (!Take(",")) throw Unexpected("expected an operator or a comma");
        *end = range.first;
      }
      if (last < first) throw ErrorAt(start, "the range of this sum is empty");
    } else {
      const Mentions mentions(text_.substr(at_), scope_, /*skips_sums=*/false);
      const auto found = std::ranges::find(mentions.subscripts, name, &Mentions::Subscript::name);
      if (found == mentions.subscripts.end())
        throw ErrorAt(start, absl::StrCat(name, " picks no element of an array, so it needs a range: sum(",
                                          name, ", first, last, formula)"));
      last = found->array->axes.lengths[found->axis] - 1;
    }
    const Expr index = NewIndex(last - first + 1, start);
    indexing_.bound.emplace_back(name, graph_.Constant(first) + index);
    return {index};
  }

  // sum(formula) runs over the subscripts that have no meaning yet, or else over the first array's elements.
  Exprs BindFreeIndices(size_t start) {
    const Mentions mentions(text_.substr(at_), scope_, /*skips_sums=*/true);
    if (mentions.arrays.empty()) throw ErrorAt(start, kSumForms);
    const Axes& axes = mentions.arrays[0]->axes;
    const auto is_free = [&](std::string_view name) {
      return !IsTaken(name) && !IndexCalled(name) && !Functions().contains(name) && name != "if" &&
             name != "pi";
    };
    const auto is_foreign = [&](const Mentions::Subscript& own) {
      return is_free(own.name) && std::ranges::count(axes.indices, own.name) == 0;
    };
    Exprs indices;
    if (std::ranges::none_of(mentions.subscripts, is_foreign)) {
      for (const int length : axes.lengths) indices.push_back(NewIndex(length, start));
      indexing_ = AtElement({axes.lengths, axes.indices, indices});
      return indices;
    }
    for (const Mentions::Subscript& subscript : mentions.subscripts) {
      if (!is_free(subscript.name)) continue;
      indices.push_back(NewIndex(subscript.array->axes.lengths[subscript.axis], start));
      indexing_.bound.emplace_back(subscript.name, indices.back());
    }
    return indices;
  }

  Expr SumOverIndices(size_t start) {
    if (!scope_.freeze) throw ErrorAt(start, "sum() is for equations only");
    const Indexing outer = indexing_;
    if (!HasArguments(1) && !HasArguments(2) && !HasArguments(4)) throw ErrorAt(start, kSumForms);
    const Exprs indices = HasArguments(1) ? BindFreeIndices(start) : BindNamedIndex(HasArguments(4), start);
    Expr sum = Or();
    Close();
    for (auto index = indices.rbegin(); index != indices.rend(); ++index) sum = graph_.Sum(sum, *index);
    indexing_ = outer;
    return sum;
  }

  template <typename Map>
  static FormulaError Unknown(FormulaError error, std::string_view name, const Map& known) {
    error.unknown = name;
    for (const auto& entry : known) error.candidates.push_back(entry.first);
    return error;
  }

  void Close() {
    if (!Take(")")) throw Unexpected(at_ == text_.size() ? "a ) is missing" : "expected an operator or )");
  }

  // Skips spaces, and then `symbol` if it comes next.
  bool Take(std::string_view symbol) {
    while (at_ < text_.size() &&
           (absl::ascii_isspace(text_[at_]) || text_.substr(at_).starts_with("\u00a0"))) {
      at_ += absl::ascii_isspace(text_[at_]) ? 1 : 2;
    }
    if (!text_.substr(at_).starts_with(symbol)) return false;
    at_ += symbol.size();
    return true;
  }

  bool TakeWord(std::string_view word) {
    return Take("") && NameLength(text_.substr(at_)) == word.size() && Take(word);
  }

  FormulaError Unexpected(const char* cause) const {
    const auto* const hint = std::ranges::find_if(
        kHints, [&](const auto& own) { return text_.substr(at_).starts_with(own.first); });
    return Error(hint != kHints.end() ? hint->second : cause);
  }

  FormulaError Error(const std::string& cause) const { return ErrorAt(at_, cause); }

  FormulaError ErrorAt(size_t at, const std::string& cause) const {
    size_t column = 1;
    for (size_t byte = 0; byte < at; ++column) U8_FWD_1(text_.data(), byte, at);
    return {column, cause};
  }

  std::string_view text_;
  Context& context_;
  const Scope& scope_;
  Graph& graph_;
  Indexing indexing_;
  size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace

Expr ParseFormula(std::string_view text, const Scope& scope) { return ParseElements(text, scope, {}); }

Expr ParseElements(std::string_view text, const Scope& scope, const Axes& axes) {
  Context context{scope, text, axes};
  return Parser(text, context).Whole();
}

Shaped ParseAnyShape(std::string_view text, const Scope& scope) {
  Context context{.scope = scope, .whole = text, .may_take_axes = true};
  const Expr value = Parser(text, context).Whole();
  if (!context.margins.contains(value.id)) return {value, context.axes};
  if (!context.equalities.contains(value.id)) return {value, context.axes, context.margins.at(value.id)};
  const auto [left, right] = context.equalities.at(value.id);
  if (!context.remainders.contains(left.id)) return {value, context.axes, left - right, true};
  // A remainder jumps back to 0 without passing it.
  const auto [dividend, period] = context.remainders.at(left.id);
  Graph& graph = *scope.graph;
  return {value, context.axes,
          graph.Apply(Op::kSin, graph.Constant(std::numbers::pi) * ((dividend - right) / period)), true};
}

Relation ParseRelation(std::string_view text, const Scope& scope) {
  Context context{scope, text};
  Parser parser(text, context);
  const Expr left = parser.Sum();
  const int comparison = parser.Comparison();
  const Expr right = parser.Sum();
  parser.ExpectEnd();
  return {comparison < 0 ? right - left : left - right, comparison == 0};
}

}  // namespace orrery::ode
