// The recursive descent behind parser.h.
#pragma once

#include "absl/strings/str_cat.h"
#include "server/physics/ode/formula/indexing.h"
#include "server/physics/ode/formula/parser.h"

namespace orrery::ode {

// What a formula shares with the definitions that it uses.
struct ParseContext {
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
  Parser(std::string_view text, ParseContext& context, Indexing indexing = {})
      : text_(text),
        context_(context),
        scope_(context.scope),
        graph_(*scope_.graph),
        indexing_(std::move(indexing)) {
    if (text.size() > kMaxFormulaBytes)
      throw FormulaError(1, absl::StrCat("a formula has at most ", kMaxFormulaBytes, " bytes"));
    graph_.Spend(text.size());
  }

  Expr Whole();
  Expr Sum();
  int Comparison();
  void ExpectEnd();

 private:
  static bool IsFunction(std::string_view name);
  Expr AsTruth(Expr value);
  Expr Known(Expr truth, Expr margin);
  Expr MarginOf(Expr truth) const { return context_.margins.at(truth.id); }
  Expr Or();
  Expr And();
  Expr Both(Expr first, Expr second) { return Known(first * second, Min(MarginOf(first), MarginOf(second))); }
  Expr Not();
  Expr Comparisons();
  Expr Product();
  Expr Signed();
  Expr Power();
  Expr Atom();
  const Definition* DefinitionOf(std::string_view name) const;
  bool IsTaken(std::string_view name) const;
  Expr Named(std::string_view name);
  Exprs Arguments(std::string_view name, size_t count, size_t start);
  Expr Call(std::string_view name, size_t start);
  Expr Unfold(const Definition& definition, const Indexing& indexing, size_t start);
  Expr Unfold(const std::string& text, const std::string& field, const Indexing& indexing);
  template <typename Map>
  static FormulaError Unknown(FormulaError error, std::string_view name, const Map& known) {
    error.unknown = name;
    for (const auto& entry : known) error.candidates.push_back(entry.first);
    return error;
  }

  void Close();
  bool Take(std::string_view symbol);
  bool TakeWord(std::string_view word);
  FormulaError Unexpected(const char* cause) const;
  FormulaError Error(const std::string& cause) const { return ErrorAt(at_, cause); }
  FormulaError ErrorAt(size_t at, const std::string& cause) const;

  // In parse_arrays.cc.
  Expr Listed();
  const Axes* AxesOfSize(size_t count) const;
  Indexing::Element Element() const;
  std::optional<Expr> IndexCalled(std::string_view name) const;
  void TakeAxesWith(std::string_view index);
  std::pair<Expr, std::pair<double, double>> WholeNumber(Expr value, size_t start) const;
  bool IsConstantSubscript() const;
  Exprs Subscripts(size_t count, size_t start);
  Indexing AtElement(Indexing::Element element) const;
  Expr ElementAt(const StateArray& array, Exprs subscripts, size_t start);
  Expr DefinitionAt(const Definition& definition, size_t start);
  bool HasArguments(size_t wanted) const;
  Expr NewIndex(double count, size_t start);
  Exprs BindNamedIndex(bool has_range, size_t start);
  Exprs BindFreeIndices(size_t start);
  Expr SumOverIndices(size_t start);

  std::string_view text_;
  ParseContext& context_;
  const Scope& scope_;
  Graph& graph_;
  Indexing indexing_;
  size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace orrery::ode
