#include "server/physics/ode/formula/parser.h"

#include <unicode/utf8.h>

#include <algorithm>
#include <charconv>
#include <numbers>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace orrery::ode {
namespace {

struct Function {
  size_t arguments;
  std::function<Expr(Graph&, const Exprs&)> build;
};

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

// The length of the letter at the start of `text`, or 0. Beyond ASCII, those of two bytes count: Greek, for
// one.
size_t LetterLength(std::string_view text) {
  if (text.empty()) return 0;
  const auto first = static_cast<unsigned char>(text[0]);
  if (absl::ascii_isalpha(first) || first == '_') return 1;
  const bool is_operator = text.starts_with("×") || text.starts_with("÷");
  return first >= 0xC3 && first < 0xD5 && text.size() > 1 && !is_operator ? 2 : 0;
}

size_t NameLength(std::string_view text) {
  size_t length = 0;
  for (size_t next = LetterLength(text); next > 0;) {
    length += next;
    next = length < text.size() && absl::ascii_isdigit(text[length]) ? 1 : LetterLength(text.substr(length));
  }
  return length;
}

class Parser {
 public:
  Parser(std::string_view text, const Scope& scope) : text_(text), scope_(scope), graph_(*scope.graph) {
    if (text.size() > kMaxFormulaBytes)
      throw FormulaError(1, absl::StrCat("a formula has at most ", kMaxFormulaBytes, " bytes"));
    graph_.Spend(text.size());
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
    throw Error(text_[at_] == ')' ? "this ) closes nothing"
                                  : "expected an operator. A product needs its *, as in 2*x");
  }

 private:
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
    const Expr value = Take("-") || Take("−") ? -Signed() : Take("+") ? Signed() : Power();
    --depth_;
    return value;
  }

  Expr Power() {
    const Expr base = Atom();
    return Take("^") || Take("**") ? graph_.Apply(Op::kPower, base, Signed()) : base;
  }

  Expr Atom() {
    if (Take("(")) {
      const Expr inner = Sum();
      Close();
      return inner;
    }
    const std::string_view rest = text_.substr(at_);
    if (const size_t length = NameLength(rest); length > 0) return Named(rest.substr(0, length));
    double value = 0;
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), value);
    if (error == std::errc::result_out_of_range) throw Error("this number is out of range");
    if (error != std::errc())
      throw Error(rest.empty() ? "the formula ends where a value is expected"
                               : "expected a number, a name or (");
    at_ += end - rest.data();
    return graph_.Constant(value);
  }

  Expr Named(std::string_view name) {
    const size_t start = at_;
    at_ += name.size();
    const auto variable = scope_.names.find(name);
    const auto function = Functions().find(name);
    const auto complain = [&](const std::string& cause) {
      at_ = start;
      return Error(cause);
    };
    if (!Take("(")) {
      if (variable != scope_.names.end()) return variable->second;
      if (name == "pi" || name == "π") return graph_.Constant(std::numbers::pi);
      if (function != Functions().end())
        throw complain(absl::StrCat("a function needs brackets: ", function->first, "(...)"));
      throw Unknown(complain("unknown name"), name, scope_.names);
    }
    if (name == "random") {
      if (!scope_.random) throw complain("random() is for starting values only");
      Close();
      return scope_.random();
    }
    if (function == Functions().end()) {
      if (variable != scope_.names.end())
        throw complain(absl::StrCat("a product needs its *: ", variable->first, "*(...)"));
      throw Unknown(complain("unknown function"), name, Functions());
    }
    Exprs arguments = {Sum()};
    while (Take(",")) arguments.push_back(Sum());
    Close();
    if (arguments.size() != function->second.arguments) {
      throw complain(absl::StrCat(function->first, " takes ",
                                  function->second.arguments == 1 ? "one argument" : "two arguments"));
    }
    return function->second.build(graph_, arguments);
  }

  template <typename Map>
  static FormulaError Unknown(FormulaError error, std::string_view name, const Map& known) {
    error.unknown = name;
    for (const auto& entry : known) error.candidates.push_back(entry.first);
    return error;
  }

  void Close() {
    if (!Take(")")) throw Error(at_ == text_.size() ? "a ) is missing" : "expected an operator or )");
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

  FormulaError Error(const std::string& cause) const {
    size_t column = 1;
    for (size_t byte = 0; byte < at_; ++column) U8_FWD_1(text_.data(), byte, at_);
    return {column, cause};
  }

  std::string_view text_;
  const Scope& scope_;
  Graph& graph_;
  size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace

Expr ParseFormula(std::string_view text, const Scope& scope) {
  Parser parser(text, scope);
  const Expr value = parser.Sum();
  parser.ExpectEnd();
  return value;
}

Relation ParseRelation(std::string_view text, const Scope& scope) {
  Parser parser(text, scope);
  const Expr left = parser.Sum();
  const int comparison = parser.Comparison();
  const Expr right = parser.Sum();
  parser.ExpectEnd();
  return {comparison < 0 ? right - left : left - right, comparison == 0};
}

bool IsName(std::string_view text) { return !text.empty() && NameLength(text) == text.size(); }

}  // namespace orrery::ode
