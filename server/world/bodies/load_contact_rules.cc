#include "absl/strings/str_cat.h"
#include "server/physics/parallel/yield.h"
#include "server/world/bodies/load_robots.h"

namespace orrery {
namespace {

using rigid::ContactRules;

// Numbers the surfaces, and finds those that a name stands for.
class Surfaces {
 public:
  Surfaces(const v1::Scene& scene, const BodyCatalog& catalog) : catalog_(catalog) {
    for (const v1::Body& body : scene.bodies()) {
      const auto& parts = body.shape().compound().parts();
      for (uint32_t copy = 0; copy < CopiesOf(body); ++copy) {
        YieldPoint(20 + 100 * parts.size());
        for (int i = 0; i < parts.size(); ++i) {
          if (!parts[i].name().empty()) parts_[parts[i].name()].push_back(firsts.back() + i);
        }
        firsts.push_back(firsts.back() + std::max(parts.size(), 1));
      }
    }
  }

  // A name stands for the body and for all parts that have it.
  std::vector<uint32_t> Find(const std::string& path,
                             const google::protobuf::RepeatedPtrField<std::string>& names,
                             SceneCheck& check) {
    std::vector<uint32_t> found;
    for (int i = 0; i < names.size() && check.error_count() < SceneCheck::kMaxProblems; ++i) {
      const size_t before = found.size();
      if (const auto part = parts_.find(names[i]); part != parts_.end())
        found.insert(found.end(), part->second.begin(), part->second.end());
      if (const auto body = catalog_.body_ids.find(names[i]); body != catalog_.body_ids.end()) {
        for (uint32_t surface = firsts[body->second]; surface < firsts[body->second + 1]; ++surface)
          found.push_back(surface);
      }
      YieldPoint(100 + found.size() - before);
      if (found.size() == before)
        FindName(Indexed(path, i), names[i], "body or part", catalog_.body_ids, check);
      named_ += found.size() - before;
      if (named_ <= kMostNamed) continue;
      check.Error(path, absl::StrCat("the rules may name ", kMostNamed, " parts in all"));
      break;
    }
    return found;
  }

  bool is_full() const { return named_ > kMostNamed; }

  std::vector<uint32_t> firsts = {ContactRules::kGround + 1};

 private:
  static constexpr size_t kMostNamed = 10'000'000;

  const BodyCatalog& catalog_;
  absl::flat_hash_map<std::string, std::vector<uint32_t>> parts_;
  size_t named_ = 0;
};

}  // namespace

void LoadContactRules(const v1::Scene& scene, const BodyCatalog& catalog, rigid::RigidDef& def,
                      SceneCheck& check) {
  constexpr int kMostRules = 10'000;
  if (scene.contact_rules().empty() ||
      !HasAtMost("contact_rules", scene.contact_rules_size(), kMostRules, check))
    return;
  const size_t errors = check.error_count();
  Surfaces surfaces(scene, catalog);
  std::vector<ContactRules::Rule> rules;
  MemoryClaim claim;
  size_t bytes = 0;
  for (int i = 0; i < scene.contact_rules_size() && !surfaces.is_full(); ++i) {
    const std::string path = Indexed("contact_rules", i);
    const v1::ContactRule& in = scene.contact_rules(i);
    if (in.a().empty()) check.Error(path + ".a", "is required: name a body or a part");
    if (in.b().empty() && !in.ground()) check.Error(path + ".b", "is required, unless ground is true");
    if (!in.has_collide() && !in.has_friction()) check.Error(path, "needs collide or friction");
    ContactRules::Rule& rule = rules.emplace_back();
    rule.a = surfaces.Find(path + ".a", in.a(), check);
    rule.b = surfaces.Find(path + ".b", in.b(), check);
    if (in.ground()) rule.b.push_back(ContactRules::kGround);
    if (in.has_collide()) rule.collide = in.collide();
    if (in.has_friction()) rule.friction = check.Number(path + ".friction", in.friction(), {0, 100});
    bytes += sizeof(uint32_t) * (rule.a.size() + rule.b.size());
    claim.Resize(bytes);
  }
  if (check.error_count() > errors) return;
  std::optional<ContactRules> made = ContactRules::Make(std::move(surfaces.firsts), rules);
  if (!made) {
    return check.Error(
        "contact_rules",
        absl::StrCat("are too many for the kinds of parts that they tell apart, of which there may be ",
                     ContactRules::kMostClasses, ". Let bodies share rules, or use collision groups"));
  }
  def.contact_rules = std::make_shared<ContactRules>(*std::move(made));
}

}  // namespace orrery
