// The part of Parser that reads elements, lists and sums.
#include <algorithm>

#include "server/physics/ode/formula/descent.h"

namespace orrery::ode {
namespace {

constexpr const char* kSumForms = "write a sum as sum(u), sum(k, u[k]^2) or sum(k, first, last, formula)";

}  // namespace

// [a, b, c] is the entry at the element's place, row by row.
Expr Parser::Listed() {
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
    throw ErrorAt(start, absl::StrCat("this list has ", entries.size(), " entries, and the array has ", count,
                                      " elements"));
  Expr value = graph_.Constant(0);
  for (size_t i = 0; i < count; ++i)
    value =
        value + graph_.Apply(Op::kGate,
                             Less(Abs(place - graph_.Constant(static_cast<double>(i))), graph_.Constant(0.5)),
                             entries[i]);
  return value;
}

// Those of the first array with so many elements, or null.
const Axes* Parser::AxesOfSize(size_t count) const {
  const auto found = std::ranges::find(scope_.arrays, count,
                                       [](const auto& entry) { return SizeOf(entry.second.axes.domain()); });
  return found != scope_.arrays.end() ? &found->second.axes : nullptr;
}

// The element that a bare name means.
Indexing::Element Parser::Element() const {
  if (indexing_.element) return *indexing_.element;
  Indexing::Element own = {context_.axes.lengths, context_.axes.indices};
  for (size_t axis = 0; axis < own.lengths.size(); ++axis)
    own.place.push_back(graph_.Index(static_cast<int>(axis), own.lengths[axis]));
  return own;
}

std::optional<Expr> Parser::IndexCalled(std::string_view name) const {
  if (const std::optional<Expr> bound = indexing_.Find(name)) return bound;
  const Axes& axes = context_.axes;
  const auto axis = std::ranges::find(axes.indices, name) - axes.indices.begin();
  if (axis == std::ssize(axes.indices)) return std::nullopt;
  return graph_.Index(static_cast<int>(axis), axes.lengths[axis]);
}

// Lets a formula of any shape take that of an array which has such an index.
void Parser::TakeAxesWith(std::string_view index) {
  if (!context_.may_take_axes || !context_.axes.empty()) return;
  std::vector<const StateArray*> arrays = Mentions(context_.whole, scope_, /*skips_sums=*/false).arrays;
  for (const auto& [name, array] : scope_.arrays) arrays.push_back(&array);
  const auto found = std::ranges::find_if(
      arrays, [&](const StateArray* array) { return std::ranges::count(array->axes.indices, index) > 0; });
  if (found != arrays.end()) context_.axes = (*found)->axes;
}

// A whole number that is known when the scene is loaded, and its range.
std::pair<Expr, std::pair<double, double>> Parser::WholeNumber(Expr value, size_t start) const {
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
bool Parser::IsConstantSubscript() const {
  for (size_t at = at_; at < text_.size() && text_[at] != ']';) {
    const std::string_view name = text_.substr(at, NameLength(text_.substr(at)));
    if (!name.empty() && !IsTaken(name) && !IsFunction(name) && !IndexCalled(name)) return false;
    at += std::max<size_t>(name.size(), 1);
  }
  return true;
}

// Both u[j, k] and u[j][k].
Exprs Parser::Subscripts(size_t count, size_t start) {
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

Indexing Parser::AtElement(Indexing::Element element) const {
  Indexing inner = indexing_;
  for (size_t axis = 0; axis < element.place.size(); ++axis)
    inner.bound.emplace_back(element.indices[axis], element.place[axis]);
  inner.element = std::move(element);
  return inner;
}

// In its own `outside`, an array is 0 beyond the ends.
Expr Parser::ElementAt(const StateArray& array, Exprs subscripts, size_t start) {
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
Expr Parser::DefinitionAt(const Definition& definition, size_t start) {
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

// Whether the call that is being read has so many arguments.
bool Parser::HasArguments(size_t wanted) const {
  size_t count = 1;
  for (size_t at = at_, depth = 1; at < text_.size() && depth > 0; ++at) {
    if (text_[at] == '(' || text_[at] == '[') ++depth;
    if (text_[at] == ')' || text_[at] == ']') --depth;
    if (text_[at] == ',' && depth == 1) ++count;
  }
  graph_.Spend(text_.size() - at_);
  return count == wanted;
}

Expr Parser::NewIndex(double count, size_t start) {
  if (indexing_.sums == kDepths - kAxes)
    throw ErrorAt(start, absl::StrCat("sums nest over at most ", kDepths - kAxes, " indices"));
  if (count > Graph::kMaxElements) throw TooComplex();
  context_.sum_lengths[kAxes + indexing_.sums] = static_cast<int>(count);
  return graph_.Index(kAxes + indexing_.sums++, static_cast<int>(count));
}

// sum(k, first, last, formula), or sum(k, formula), where k runs over the array that it is first used in.
Exprs Parser::BindNamedIndex(bool has_range, size_t start) {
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
Exprs Parser::BindFreeIndices(size_t start) {
  const Mentions mentions(text_.substr(at_), scope_, /*skips_sums=*/true);
  if (mentions.arrays.empty()) throw ErrorAt(start, kSumForms);
  const Axes& axes = mentions.arrays[0]->axes;
  const auto is_free = [&](std::string_view name) {
    return !IsTaken(name) && !IndexCalled(name) && !IsFunction(name) && name != "if" && name != "pi";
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

Expr Parser::SumOverIndices(size_t start) {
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

}  // namespace orrery::ode
