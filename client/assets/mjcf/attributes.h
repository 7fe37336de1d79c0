// The values of an element's attributes, with those that it takes from its default class.
#pragma once

#include <Eigen/Core>
#include <map>
#include <optional>
#include <span>

#include "client/assets/mjcf/document.h"

namespace orrery::assets::mjcf {

// Each getter marks the attribute as read, and throws a Failure with its line if the value is malformed.
class Attributes {
 public:
  // Later layers override earlier ones. The last is the element itself.
  explicit Attributes(std::vector<const Element*> layers);
  explicit Attributes(const Element& element) : Attributes(std::vector{&element}) {}

  const Element& element() const { return *layers_.back(); }
  const std::vector<const Element*>& layers() const { return layers_; }

  bool Has(const char* name) const { return Giver(name) != nullptr; }
  void Require(const char* name) const;
  std::string Text(const char* name, const std::string& fallback = "") const;
  double Number(const char* name, double fallback) const;
  double NonNegative(const char* name, double fallback) const;
  int Integer(const char* name, int fallback) const;
  bool Flag(const char* name, bool fallback) const;

  // The first of the choices is the default.
  std::string Keyword(const char* name, const std::vector<std::string>& choices) const;

  // Takes any number of them.
  std::vector<double> List(const char* name) const;

  // A layer may give as few as `least` numbers, and the rest then stay as they were.
  template <int N>
  Eigen::Vector<double, N> Numbers(const char* name, Eigen::Vector<double, N> values,
                                   size_t least = N) const {
    Overlay(name, std::span(values.data(), N), least);
    return values;
  }

  // Throws a Failure with the line that gave the attribute.
  [[noreturn]] void Refuse(const char* name, const std::string& cause) const;

 private:
  // Returns the last layer that has the attribute.
  const Element* Giver(const char* name) const;
  void Overlay(const char* name, std::span<double> values, size_t least) const;

  std::vector<const Element*> layers_;
};

// The tree of <default> classes.
class Defaults {
 public:
  explicit Defaults(const Element& root);

  // `inherited` is the class of an element that names none.
  Attributes Of(const Element& element, const std::string& inherited = "main") const;

  // Returns the class that an attribute names, or else `inherited`.
  std::string ClassOf(const Attributes& attributes, const char* name, const std::string& inherited) const;

 private:
  using Layers = std::map<std::string, std::vector<const Element*>>;  // By the kind of element.

  void Read(const Element& element, const std::string& name);

  std::map<std::string, Layers> classes_;
};

// The names of one kind of thing, and their places in its list.
class Names {
 public:
  explicit Names(const char* kind) : kind_(kind) {}

  // Records and returns the element's name, which may be empty.
  std::string Add(const Attributes& attributes, int place, const std::string& fallback = "");

  // Records and returns `wish`, with a number after it if it is taken. The file cannot refer to such a name.
  std::string Invent(const std::string& wish);

  bool Contains(const std::string& name) const { return places_.contains(name) || invented_.contains(name); }

  // Returns the place of what a required attribute names.
  int Find(const Attributes& attributes, const char* name) const;

 private:
  const char* kind_;
  std::map<std::string, int> places_;
  std::map<std::string, int> invented_;  // With the last number that was put after each.
};

bool IsActuator(const std::string& tag);

}  // namespace orrery::assets::mjcf
