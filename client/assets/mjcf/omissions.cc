#include "client/assets/mjcf/omissions.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/text/quote.h"

namespace orrery::assets::mjcf {
namespace {

bool IsCosmeticElement(const std::string& tag) {
  static const std::set<std::string> kTags = {"camera",    "custom",   "layer",   "lengthrange",
                                              "light",     "material", "sensor",  "size",
                                              "statistic", "skin",     "texture", "visual"};
  return kTags.contains(tag);
}

bool IsCosmeticAttribute(const std::string& name) {
  static const std::set<std::string> kNames = {
      // These are for looks, or for the user's own code.
      "content_type", "group", "material", "name", "normal", "rgba", "smoothnormal", "texcoord", "texturedir",
      "time", "user", "width",
      // These say how MuJoCo stores a model.
      "discardvisual", "fusestatic", "saveinertial", "simple", "usethread",
      // These choose and tune MuJoCo's numerical methods.
      "autoreset", "ccd_iterations", "ccd_tolerance", "cone", "diagexact", "energy", "eulerdamp", "fwdinv",
      "impratio", "integrator", "invdiscrete", "island", "iterations", "jacobian", "ls_iterations",
      "ls_tolerance", "magnetic", "midphase", "multiccd", "nativeccd", "noslip_iterations",
      "noslip_tolerance", "refsafe", "sdf_initpoints", "sdf_iterations", "sleep", "sleep_tolerance", "solver",
      "tolerance", "warmstart"};
  return kNames.contains(name);
}

bool IsSoftness(const std::string& name) {
  return name.starts_with("solref") || name.starts_with("solimp") || name.starts_with("o_sol") ||
         name == "solmix" || name == "margin" || name == "o_margin" || name == "gap";
}

// Whether it only switches off something that is left out anyway.
bool IsSwitchedOff(const Element::Attribute& attribute) {
  static const std::set<std::string> kNames = {"act",          "actearly",     "actuatorgravcomp",
                                               "adhesion",     "align",        "alignfree",
                                               "armature",     "cutoff",       "damping",
                                               "delay",        "fluidshape",   "gap",
                                               "gravcomp",     "margin",       "noise",
                                               "shellinertia", "springdamper", "time"};
  return kNames.contains(attribute.name) && (attribute.value == "false" || attribute.value == "none" ||
                                             attribute.value.find_first_not_of("0. ") == std::string::npos);
}

}  // namespace

void Omissions::Tally::Add(const Element& element, const std::string& text) {
  std::vector<const Element*>& places = places_[text];
  if (places.empty()) texts_.push_back(text);
  if (places.empty() || places.back() != &element) places.push_back(&element);
}

void Omissions::Tally::WriteTo(std::vector<std::string>& lines) const {
  constexpr size_t kMaxTexts = 100;
  for (size_t i = 0; i < std::min(texts_.size(), kMaxTexts); ++i) {
    const std::vector<const Element*>& places = places_.at(texts_[i]);
    lines.push_back(absl::StrCat(texts_[i], " (", places[0]->Place(),
                                 places.size() > 1 ? absl::StrCat(" and ", places.size() - 1, " more") : "",
                                 ")"));
  }
  if (texts_.size() > kMaxTexts) lines.push_back(absl::StrCat(texts_.size() - kMaxTexts, " more like these"));
}

void Omissions::AddUnreadAttributes(const Element& element, bool is_cosmetic) {
  for (const Element::Attribute& attribute : element.attributes) {
    if (attribute.is_read || IsSwitchedOff(attribute)) continue;
    const std::string name = absl::StrCat(Shortened(attribute.name, 64), " of <", element.tag, ">");
    if (element.tag == "material") {
      NoteCosmetic(element, "all but rgba of <material>");
    } else if (is_cosmetic || IsCosmeticAttribute(attribute.name)) {
      NoteCosmetic(element, name);
    } else if (IsSoftness(attribute.name)) {
      Warn(element,
           "solref, solimp, solmix, margin and gap are left out: contacts, limits and equalities are rigid");
    } else {
      Warn(element, name + " is not supported, and is left out");
    }
  }
}

void Omissions::AddUnread(const Element& element, bool is_cosmetic) {
  if (element.use == Element::Use::kDismissed) return;
  is_cosmetic = is_cosmetic || IsCosmeticElement(element.tag);
  if (element.use == Element::Use::kRead) {
    AddUnreadAttributes(element, is_cosmetic);
    for (const Element& child : element.children) AddUnread(child, is_cosmetic);
  } else if (is_cosmetic) {
    NoteCosmetic(element, absl::StrCat("<", Shortened(element.tag, 64), ">"));
  } else {
    Warn(element, absl::StrCat("<", Shortened(element.tag, 64), "> is not supported, and is left out"));
  }
}

void Omissions::WriteTo(RobotParts& parts) const {
  physical_.WriteTo(parts.warnings);
  cosmetic_.WriteTo(parts.cosmetic);
}

}  // namespace orrery::assets::mjcf
