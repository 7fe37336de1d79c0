#include "client/assets/mjcf/attributes.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/text/nearest_name.h"
#include "common/text/quote.h"

namespace orrery::assets::mjcf {
namespace {

// Products of a few such numbers are still finite.
constexpr double kMaxMagnitude = 1e30;
constexpr size_t kMaxClasses = 10'000, kMaxLayers = 100;

std::vector<double> ParseNumbers(const Element& element, const Element::Attribute& attribute) {
  std::vector<double> numbers;
  for (const absl::string_view word :
       absl::StrSplit(attribute.value, absl::ByAnyChar(" \t\n"), absl::SkipEmpty())) {
    double number = 0;
    if (!absl::SimpleAtod(word, &number) || !(std::abs(number) <= kMaxMagnitude)) {
      element.Refuse(absl::StrCat(attribute.name, " has ", Quote(std::string(word)),
                                  ", which is not a number from ", -kMaxMagnitude, " to ", kMaxMagnitude));
    }
    numbers.push_back(number);
  }
  return numbers;
}

// A class has one set of defaults for all actuators, one for all tendons and one for all equalities.
std::string KindOfDefault(const std::string& tag) {
  if (IsActuator(tag)) return "general";
  if (tag == "fixed" || tag == "spatial") return "tendon";
  return tag;
}

template <typename Value>
std::vector<std::string> KeysOf(const std::map<std::string, Value>& map) {
  std::vector<std::string> keys;
  for (const auto& [key, value] : map) keys.push_back(key);
  return keys;
}

}  // namespace

Attributes::Attributes(std::vector<const Element*> layers) : layers_(std::move(layers)) {
  for (const Element* layer : layers_) layer->use = Element::Use::kRead;
}

const Element* Attributes::Giver(const char* name) const {
  const Element* giver = nullptr;
  for (const Element* layer : layers_) {
    if (const Element::Attribute* attribute = layer->Find(name)) {
      attribute->is_read = true;
      giver = layer;
    }
  }
  return giver;
}

void Attributes::Require(const char* name) const {
  if (!Has(name)) Refuse(name, "is required");
}

void Attributes::Refuse(const char* name, const std::string& cause) const {
  (Has(name) ? *Giver(name) : element()).Refuse(absl::StrCat(name, " ", cause));
}

std::string Attributes::Text(const char* name, const std::string& fallback) const {
  const Element* const giver = Giver(name);
  return giver == nullptr ? fallback : giver->Find(name)->value;
}

void Attributes::Overlay(const char* name, std::span<double> values, size_t least) const {
  if (!Has(name)) return;
  for (const Element* layer : layers_) {
    const Element::Attribute* const attribute = layer->Find(name);
    if (attribute == nullptr) continue;
    const std::vector<double> given = ParseNumbers(*layer, *attribute);
    if (given.size() < least || given.size() > values.size()) {
      layer->Refuse(absl::StrCat(name, " needs ", least < values.size() ? absl::StrCat(least, " to ") : "",
                                 values.size(), values.size() == 1 ? " number" : " numbers", ", not ",
                                 given.size()));
    }
    std::ranges::copy(given, values.begin());
  }
}

double Attributes::Number(const char* name, double fallback) const {
  Overlay(name, std::span(&fallback, 1), 1);
  return fallback;
}

double Attributes::NonNegative(const char* name, double fallback) const {
  const double number = Number(name, fallback);
  if (number < 0) Refuse(name, absl::StrCat("must be at least 0, not ", number));
  return number;
}

int Attributes::Integer(const char* name, int fallback) const {
  const double number = Number(name, fallback);
  if (number != std::floor(number) || number < std::numeric_limits<int>::min() ||
      number > std::numeric_limits<int>::max())
    Refuse(name, absl::StrCat("must be a whole number of 32 bits, not ", number));
  return static_cast<int>(number);
}

bool Attributes::Flag(const char* name, bool fallback) const {
  return Has(name) ? Keyword(name, {"false", "true"}) == "true" : fallback;
}

std::string Attributes::Keyword(const char* name, const std::vector<std::string>& choices) const {
  std::string word = Text(name, choices[0]);
  if (std::ranges::find(choices, word) == choices.end())
    Refuse(name, absl::StrCat("must be one of ", absl::StrJoin(choices, ", "), ", not ", Quote(word)));
  return word;
}

std::vector<double> Attributes::List(const char* name) const {
  const Element* const giver = Giver(name);
  return giver == nullptr ? std::vector<double>() : ParseNumbers(*giver, *giver->Find(name));
}

Defaults::Defaults(const Element& root) : classes_{{"main", {}}} {
  for (const Element& section : root.children) {
    if (section.tag != "default") continue;
    const Attributes attributes(section);
    if (attributes.Text("class", "main") != "main")
      attributes.Refuse("class",
                        "of the outermost <default> must be \"main\"; put a plain <default> around it");
    Read(section, "main");
  }
}

void Defaults::Read(const Element& element, const std::string& name) {
  static const std::set<std::string> kKinds = {"mesh",  "material", "joint",  "geom",     "site",   "camera",
                                               "light", "pair",     "tendon", "equality", "general"};
  for (const Element& child : element.children) {
    const std::string kind = KindOfDefault(child.tag);
    if (!kKinds.contains(kind)) continue;
    child.use = Element::Use::kDismissed;
    std::vector<const Element*>& layers = classes_[name][kind];
    layers.push_back(&child);
    if (layers.size() > kMaxLayers)
      child.Refuse(absl::StrCat("has more than ", kMaxLayers, " defaults of its kind above it"));
  }
  for (const Element& child : element.children) {
    if (child.tag != "default") continue;
    const Attributes attributes(child);
    attributes.Require("class");
    const std::string inner = attributes.Text("class");
    if (!classes_.emplace(inner, classes_[name]).second)
      child.Refuse("another class is called " + Quote(inner));
    if (classes_.size() > kMaxClasses)
      child.Refuse(absl::StrCat("is past the limit of ", kMaxClasses, " classes"));
    Read(child, inner);
  }
}

std::string Defaults::ClassOf(const Attributes& attributes, const char* name,
                              const std::string& inherited) const {
  std::string given = attributes.Text(name, inherited);
  if (!classes_.contains(given)) {
    attributes.element().Refuse(
        absl::StrCat("no default class is called ", Quote(given), ".", DidYouMean(given, KeysOf(classes_))));
  }
  return given;
}

Attributes Defaults::Of(const Element& element, const std::string& inherited) const {
  const Layers& all = classes_.at(ClassOf(Attributes(element), "class", inherited));
  const bool is_equality = element.tag == "connect" || element.tag == "weld" ||
                           element.Find("joint1") != nullptr || element.Find("tendon1") != nullptr;
  const auto found = all.find(is_equality ? "equality" : KindOfDefault(element.tag));
  std::vector<const Element*> layers = found == all.end() ? std::vector<const Element*>() : found->second;
  layers.push_back(&element);
  return Attributes(std::move(layers));
}

std::string Names::Add(const Attributes& attributes, int place, const std::string& fallback) {
  std::string name = attributes.Text("name", fallback);
  if (!IsPrintable(name)) attributes.Refuse("name", Quote(name) + " must be printable text in UTF-8");
  if (!name.empty() && !places_.emplace(name, place).second)
    attributes.element().Refuse(absl::StrCat("another ", kind_, " is called ", Quote(name)));
  return name;
}

std::string Names::Invent(const std::string& wish) {
  std::string name = wish;
  while (Contains(name)) name = absl::StrCat(wish, "_", ++invented_.try_emplace(wish, 1).first->second);
  invented_.emplace(name, 1);
  return name;
}

int Names::Find(const Attributes& attributes, const char* name) const {
  attributes.Require(name);
  const std::string given = attributes.Text(name);
  const auto found = places_.find(given);
  if (found == places_.end()) {
    attributes.element().Refuse(
        absl::StrCat("no ", kind_, " is called ", Quote(given), ".", DidYouMean(given, KeysOf(places_))));
  }
  return found->second;
}

bool IsActuator(const std::string& tag) {
  static const std::set<std::string> kTags = {"general",     "motor",   "position", "velocity",
                                              "intvelocity", "damper",  "cylinder", "muscle",
                                              "adhesion",    "dcmotor", "pid",      "orientation"};
  return kTags.contains(tag);
}

}  // namespace orrery::assets::mjcf
