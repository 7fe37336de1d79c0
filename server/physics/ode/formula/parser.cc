#include "server/physics/ode/formula/parser.h"

#include <unicode/utf8.h>

#include <algorithm>
#include <charconv>
#include <numbers>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "server/physics/ode/formula/descent.h"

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

}  // namespace

bool Parser::IsFunction(std::string_view name) { return Functions().contains(name); }

Expr Parser::Whole() {
  const Expr value = Or();
  ExpectEnd();
  return value;
}

Expr Parser::Sum() {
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
int Parser::Comparison() {
  if (Take("==") || Take("=")) return 0;
  if (Take(">=") || Take("≥") || Take(">")) return 1;
  if (Take("<=") || Take("≤") || Take("<")) return -1;
  throw Error("expected =, >= or <=, as in x^2 + y^2 = 1");
}

void Parser::ExpectEnd() {
  if (!Take("") || at_ == text_.size()) return;
  throw Unexpected(text_[at_] == ')' ? "this ) closes nothing"
                                     : "expected an operator. A product needs its *, as in 2*x");
}

Expr Parser::AsTruth(Expr value) {
  if (context_.margins.contains(value.id)) return value;
  const Expr truth = Truth(value);
  return Known(truth, truth - graph_.Constant(0.5));
}

Expr Parser::Known(Expr truth, Expr margin) {
  context_.margins.insert({truth.id, margin});
  return truth;
}

Expr Parser::Or() {
  Expr value = And();
  while (TakeWord("or")) {
    const Expr first = AsTruth(value), second = AsTruth(And());
    value = Known(first + second - first * second, Max(MarginOf(first), MarginOf(second)));
  }
  return value;
}

Expr Parser::And() {
  Expr value = Not();
  while (TakeWord("and")) {
    const Expr first = AsTruth(value);
    value = Both(first, AsTruth(Not()));
  }
  return value;
}

Expr Parser::Not() {
  int count = 0;
  while (!IsTaken("not") && TakeWord("not")) ++count;
  const Expr value = Comparisons();
  if (count == 0) return value;
  const Expr truth = AsTruth(value);
  return count % 2 == 0 ? truth : Known(graph_.Constant(1) - truth, -MarginOf(truth));
}

// As in mathematics, a < b < c is a < b and b < c.
Expr Parser::Comparisons() {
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

Expr Parser::Product() {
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

Expr Parser::Signed() {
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

Expr Parser::Power() {
  const Expr base = Atom();
  return Take("^") || Take("**") ? graph_.Apply(Op::kPower, base, Signed()) : base;
}

Expr Parser::Atom() {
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

const Definition* Parser::DefinitionOf(std::string_view name) const {
  if (scope_.definitions == nullptr) return nullptr;
  const auto found = scope_.definitions->find(name);
  return found != scope_.definitions->end() ? &found->second : nullptr;
}

bool Parser::IsTaken(std::string_view name) const {
  return scope_.names.contains(name) || scope_.arrays.contains(name) || DefinitionOf(name) != nullptr;
}

Expr Parser::Named(std::string_view name) {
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
  if (const auto variable = scope_.names.find(name); variable != scope_.names.end()) return variable->second;
  if (definition != nullptr) return Unfold(*definition, indexing_, start);
  if (array != scope_.arrays.end()) {
    if (context_.may_take_axes && context_.axes.empty() && !indexing_.element)
      context_.axes = array->second.axes;
    const Indexing::Element element = Element();
    if (element.lengths == array->second.axes.lengths) return ElementAt(array->second, element.place, start);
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

Exprs Parser::Arguments(std::string_view name, size_t count, size_t start) {
  constexpr std::array kCounts = {"one argument", "two arguments", "three arguments"};
  Exprs arguments = {Or()};
  while (Take(",")) arguments.push_back(Or());
  Close();
  if (arguments.size() != count)
    throw ErrorAt(start, absl::StrCat(std::string(name), " takes ", kCounts[count - 1]));
  return arguments;
}

Expr Parser::Call(std::string_view name, size_t start) {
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

Expr Parser::Unfold(const Definition& definition, const Indexing& indexing, size_t start) {
  if (std::ranges::count(context_.unfolding, &definition.text) > 0)
    throw ErrorAt(start, "this definition uses itself");
  definition.is_used = true;
  return Unfold(definition.text, definition.field, indexing);
}

Expr Parser::Unfold(const std::string& text, const std::string& field, const Indexing& indexing) {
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

void Parser::Close() {
  if (!Take(")")) throw Unexpected(at_ == text_.size() ? "a ) is missing" : "expected an operator or )");
}

// Skips spaces, and then `symbol` if it comes next.
bool Parser::Take(std::string_view symbol) {
  while (at_ < text_.size() && (absl::ascii_isspace(text_[at_]) || text_.substr(at_).starts_with("\u00a0"))) {
    at_ += absl::ascii_isspace(text_[at_]) ? 1 : 2;
  }
  if (!text_.substr(at_).starts_with(symbol)) return false;
  at_ += symbol.size();
  return true;
}

bool Parser::TakeWord(std::string_view word) {
  return Take("") && NameLength(text_.substr(at_)) == word.size() && Take(word);
}

FormulaError Parser::Unexpected(const char* cause) const {
  const auto* const hint =
      std::ranges::find_if(kHints, [&](const auto& own) { return text_.substr(at_).starts_with(own.first); });
  return Error(hint != kHints.end() ? hint->second : cause);
}

FormulaError Parser::ErrorAt(size_t at, const std::string& cause) const {
  size_t column = 1;
  for (size_t byte = 0; byte < at; ++column) U8_FWD_1(text_.data(), byte, at);
  return {column, cause};
}

Expr ParseFormula(std::string_view text, const Scope& scope) { return ParseElements(text, scope, {}); }

Expr ParseElements(std::string_view text, const Scope& scope, const Axes& axes) {
  ParseContext context{scope, text, axes};
  return Parser(text, context).Whole();
}

Shaped ParseAnyShape(std::string_view text, const Scope& scope) {
  ParseContext context{.scope = scope, .whole = text, .may_take_axes = true};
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
  ParseContext context{scope, text};
  Parser parser(text, context);
  const Expr left = parser.Sum();
  const int comparison = parser.Comparison();
  const Expr right = parser.Sum();
  parser.ExpectEnd();
  return {comparison < 0 ? right - left : left - right, comparison == 0};
}

}  // namespace orrery::ode
