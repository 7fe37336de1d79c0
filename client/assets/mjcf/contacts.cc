// Says with contact rules which geoms collide, and with what friction.
//
// The last rule wins, so the rules go from the general to the particular. Geoms with equal parameters share a
// rule.
#include "absl/strings/str_cat.h"
#include "client/assets/mjcf/translation.h"

namespace orrery::assets::mjcf {
namespace {

// Rules may list so many geoms in all.
constexpr size_t kMaxRuleEntries = 5'000'000;

using GeomSet = std::vector<int>;

void Append(const GeomSet& more, GeomSet& set) { set.insert(set.end(), more.begin(), more.end()); }

class RuleWriter {
 public:
  RuleWriter(bool sets_ground_friction, Translation& translation)
      : out_(translation),
        model_(translation.model),
        sets_ground_friction_(sets_ground_friction),
        parts_of_(model_.bodies.size()) {
    for (int i = 0; i < std::ssize(model_.geoms); ++i) {
      if (!out_.part_names[i].empty()) parts_of_[model_.geoms[i].body].push_back(i);
      if (!out_.part_names[i].empty() || i == out_.ground) all_.push_back(i);
    }
  }

  void Run(const std::vector<GeomPair>& pairs) {
    MixFrictions();
    AllowJoinedBodies();
    FilterByType();
    OverrideSelfCollision();
    FilterRelatives();
    AddExclusions();
    for (const GeomPair& pair : pairs) AddPair(pair);
  }

 private:
  const Body& BodyOfGeom(int geom) const { return model_.bodies[model_.geoms[geom].body]; }

  bool AnyMoves(const GeomSet& set) const {
    return std::ranges::any_of(set, [&](int geom) { return !BodyOfGeom(geom).is_fixed; });
  }

  bool FiltersParentOf(int weld) const {
    const Body& parent = model_.bodies[model_.bodies[weld].parent];
    if (out_.robot.self_collision()) return model_.bodies[weld].parent != kWorld;
    return model_.options.filters_parents && parent.weld != kWorld;
  }

  // Whether two bodies are one, or are a parent and a child that do not collide.
  bool AreRelatives(int first, int second) const {
    const int a = model_.bodies[first].weld, b = model_.bodies[second].weld;
    const auto is_child = [&](int child, int parent) {
      return child != kWorld && model_.bodies[model_.bodies[child].parent].weld == parent &&
             FiltersParentOf(child);
    };
    return a == b || is_child(a, b) || is_child(b, a);
  }

  // Names a body where all its parts are in the set. Returns whether the ground is.
  bool SetNames(const GeomSet& set, google::protobuf::RepeatedPtrField<std::string>& names) {
    entries_ += set.size();
    if (entries_ > kMaxRuleEntries) {
      model_.root.Refuse(
          absl::StrCat("its contact rules would list more than ", kMaxRuleEntries,
                       " geoms; use fewer different values of friction, contype and conaffinity"));
    }
    std::map<int, GeomSet> by_body;
    for (const int geom : set) {
      if (geom != out_.ground) by_body[model_.geoms[geom].body].push_back(geom);
    }
    for (const auto& [body, geoms] : by_body) {
      if (geoms.size() == parts_of_[body].size()) {
        *names.Add() = model_.bodies[body].name;
      } else {
        for (const int geom : geoms) *names.Add() = out_.part_names[geom];
      }
    }
    return std::ranges::find(set, out_.ground) != set.end();
  }

  void AddRule(const GeomSet& first, const GeomSet& second, std::optional<bool> collide,
               std::optional<double> friction) {
    if (first.empty() || second.empty() || !(AnyMoves(first) || AnyMoves(second))) return;
    v1::ContactRule rule;
    if (collide) rule.set_collide(*collide);
    if (friction) rule.set_friction(*friction);
    const bool takes_ground = collide || sets_ground_friction_;
    const bool first_has_ground = SetNames(first, *rule.mutable_a()) && takes_ground;
    rule.set_ground(SetNames(second, *rule.mutable_b()) && takes_ground);
    if (!rule.a().empty() && (!rule.b().empty() || rule.ground())) out_.parts.contact_rules.push_back(rule);
    // A rule can have the ground only on its second side.
    if (!first_has_ground || rule.b().empty() || first == second) return;
    rule.mutable_a()->Swap(rule.mutable_b());
    rule.clear_b();
    rule.set_ground(true);
    out_.parts.contact_rules.push_back(std::move(rule));
  }

  // The geom of higher priority gives the friction. Between equals it is the larger, or none if both have
  // condim 1.
  void MixFrictions() {
    std::map<int, std::map<double, GeomSet>> levels;
    std::set<double> frictions;
    bool is_any_slippery = false;
    for (const int number : all_) {
      const Geom& geom = model_.geoms[number];
      levels[geom.priority][geom.friction].push_back(number);
      frictions.insert(geom.friction);
      is_any_slippery = is_any_slippery || geom.condim == 1;
    }
    // The bodies' own frictions say it all if they are the same.
    const bool is_uniform = frictions.size() <= 1;
    if (is_uniform && !is_any_slippery) return;
    GeomSet lower;
    for (const auto& [priority, classes] : levels) {
      GeomSet so_far = lower, slippery;
      for (const auto& [friction, geoms] : classes) {
        Append(geoms, so_far);
        if (!is_uniform) AddRule(geoms, so_far, std::nullopt, friction);
        std::ranges::copy_if(geoms, std::back_inserter(slippery),
                             [&](int geom) { return model_.geoms[geom].condim == 1; });
      }
      Append(slippery, lower);
      AddRule(slippery, lower, std::nullopt, 0);
      lower = std::move(so_far);
    }
  }

  // The scene keeps any two bodies that share a joint from colliding, and MuJoCo only relatives.
  void AllowJoinedBodies() {
    for (const auto& [first, second] : out_.joined) {
      if (!AreRelatives(first, second)) AddRule(parts_of_[first], parts_of_[second], true, std::nullopt);
    }
  }

  void FilterByType() {
    std::map<std::pair<uint32_t, uint32_t>, GeomSet> classes;
    for (const int geom : all_)
      classes[{model_.geoms[geom].contype, model_.geoms[geom].conaffinity}].push_back(geom);
    for (auto own = classes.begin(); own != classes.end(); ++own) {
      GeomSet unmatched;
      for (auto other = own; other != classes.end(); ++other) {
        if (!PassesFilter(model_.geoms[own->second[0]], model_.geoms[other->second[0]]))
          Append(other->second, unmatched);
      }
      AddRule(own->second, unmatched, false, std::nullopt);
    }
  }

  // It holds within each tree, so that a robot still touches the other things in its file.
  void OverrideSelfCollision() {
    if (!out_.robot.has_self_collision()) return;
    std::map<int, GeomSet> trees;
    for (size_t i = 1; i < model_.bodies.size(); ++i) Append(parts_of_[i], trees[model_.bodies[i].root]);
    for (const auto& [root, geoms] : trees) AddRule(geoms, geoms, out_.robot.self_collision(), std::nullopt);
  }

  // Whether the rules so far, and the joints, let any geom of one set touch any of the other.
  bool MayTouch(const GeomSet& first, const GeomSet& second,
                const std::set<std::pair<int, int>>& joined) const {
    if (out_.robot.has_self_collision()) return out_.robot.self_collision();
    return std::ranges::any_of(first, [&](int i) {
      return std::ranges::any_of(second, [&](int j) {
        const Geom &a = model_.geoms[i], &b = model_.geoms[j];
        return a.body != b.body && PassesFilter(a, b) && !joined.contains({a.body, b.body}) &&
               !joined.contains({b.body, a.body});
      });
    });
  }

  void FilterRelatives() {
    const std::set<std::pair<int, int>> joined(out_.joined.begin(), out_.joined.end());
    std::map<int, GeomSet> welds;
    for (size_t i = 1; i < model_.bodies.size(); ++i) Append(parts_of_[i], welds[model_.bodies[i].weld]);
    for (const auto& [weld, geoms] : welds) {
      const Body& body = model_.bodies[weld];
      if (body.is_fixed) continue;
      GeomSet relatives = geoms;
      if (FiltersParentOf(weld)) {
        std::ranges::copy_if(welds.at(model_.bodies[body.parent].weld), std::back_inserter(relatives),
                             [&](int geom) { return BodyOfGeom(geom).root == body.root; });
      }
      if (MayTouch(geoms, relatives, joined)) AddRule(geoms, relatives, false, std::nullopt);
    }
  }

  void AddExclusions() {
    for (const Element* entry : EntriesOf(model_.root, "contact")) {
      if (entry->tag != "exclude") continue;
      const Attributes attributes(*entry);
      attributes.Text("name");
      const auto geoms_of = [&](const char* side) {
        const int body = model_.body_names.Find(attributes, side);
        GeomSet geoms = parts_of_[body];
        if (out_.ground >= 0 && model_.geoms[out_.ground].body == body) geoms.push_back(out_.ground);
        return geoms;
      };
      const GeomSet first = geoms_of("body1");
      AddRule(first, geoms_of("body2"), false, std::nullopt);
    }
  }

  void AddPair(const GeomPair& pair) {
    const Body &first = BodyOfGeom(pair.first), &second = BodyOfGeom(pair.second);
    const bool is_switched_off =
        out_.robot.has_self_collision() && !out_.robot.self_collision() && first.root == second.root;
    if (first.weld == second.weld || is_switched_off) return;
    const bool keeps_friction =
        !sets_ground_friction_ && (pair.first == out_.ground || pair.second == out_.ground);
    if (keeps_friction) return AddRule({pair.first}, {pair.second}, true, std::nullopt);
    AddRule({pair.first}, {pair.second}, true, pair.friction);
  }

  Translation& out_;
  Model& model_;
  const bool sets_ground_friction_;
  std::vector<GeomSet> parts_of_;  // For each body, the geoms in its shape.
  GeomSet all_;                    // Those of all bodies, and the ground.
  size_t entries_ = 0;
};

}  // namespace

bool PassesFilter(const Geom& first, const Geom& second) {
  return ((first.contype & second.conaffinity) | (second.contype & first.conaffinity)) != 0;
}

std::vector<GeomPair> ReadPairs(Model& model) {
  std::vector<GeomPair> pairs;
  for (const Element* entry : EntriesOf(model.root, "contact")) {
    if (entry->tag != "pair") continue;
    const Attributes attributes = model.defaults.Of(*entry);
    attributes.Text("name");
    GeomPair pair{model.geom_names.Find(attributes, "geom1"), model.geom_names.Find(attributes, "geom2")};
    const int condim = std::stoi(attributes.Keyword("condim", {"3", "1", "4", "6"}));
    const auto frictions = attributes.Numbers<5>("friction", {1, 1, 0, 0, 0}, 1);
    if (frictions[0] < 0) attributes.Refuse("friction", "must be at least 0");
    pair.friction = condim == 1 ? 0 : frictions[0];
    if (condim > 3) model.omissions.Warn(*entry, kSpinWarning);
    if (condim > 1 && frictions[0] != frictions[1])
      model.omissions.Warn(*entry, "a <pair> has its first friction in both directions");
    const Geom &first = model.geoms[pair.first], &second = model.geoms[pair.second];
    if (first.priority == kOverridingPriority || second.priority == kOverridingPriority)
      pair.friction =
          std::max(std::pair(first.priority, first.friction), std::pair(second.priority, second.friction))
              .second;
    pairs.push_back(pair);
  }
  if (!model.options.has_contacts) pairs.clear();
  return pairs;
}

void AddContactRules(const std::vector<GeomPair>& pairs, bool sets_ground_friction,
                     Translation& translation) {
  RuleWriter(sets_ground_friction, translation).Run(pairs);
}

}  // namespace orrery::assets::mjcf
