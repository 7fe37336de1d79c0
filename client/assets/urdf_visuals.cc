#include "client/assets/urdf_visuals.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace orrery::assets {
namespace {

using tinyxml2::XMLElement;
using NamedColors = std::map<std::string, Color>;

// The server's range for the size of a shape, m. Files give a size of 0 to what is flat or only a marker.
constexpr double kLeastSize = 1e-5, kGreatestSize = 1e6;

std::vector<const XMLElement*> ChildrenOf(const XMLElement& element, const char* tag) {
  std::vector<const XMLElement*> children;
  for (const XMLElement* child = element.FirstChildElement(tag); child != nullptr;
       child = child->NextSiblingElement(tag))
    children.push_back(child);
  return children;
}

std::string AttributeOf(const XMLElement& element, const char* name) {
  return element.Attribute(name) != nullptr ? element.Attribute(name) : "";
}

// Returns none unless every word is a finite number.
std::vector<double> NumbersOf(const XMLElement& element, const char* attribute) {
  std::vector<double> numbers;
  for (const absl::string_view word :
       absl::StrSplit(AttributeOf(element, attribute), absl::ByAnyChar(" \t\n"), absl::SkipEmpty())) {
    if (!absl::SimpleAtod(word, &numbers.emplace_back()) || !std::isfinite(numbers.back())) return {};
  }
  return numbers;
}

[[noreturn]] void RefuseVisual(const XMLElement& element, const std::string& cause) {
  throw Failure(absl::StrCat("line ", element.GetLineNum(), ": ", cause));
}

urdf::Vector3 TripleOf(const XMLElement& element, const char* attribute, double fallback) {
  if (element.Attribute(attribute) == nullptr) return {fallback, fallback, fallback};
  const std::vector<double> numbers = NumbersOf(element, attribute);
  if (numbers.size() != 3)
    RefuseVisual(element, absl::StrCat(attribute, " of <", element.Name(), "> must be 3 numbers"));
  return {numbers[0], numbers[1], numbers[2]};
}

std::vector<double> SizesOf(const XMLElement& element, const char* attribute, size_t count) {
  std::vector<double> sizes = NumbersOf(element, attribute);
  const auto is_size = [](double size) { return size >= 0 && size <= kGreatestSize; };
  if (sizes.size() != count || !std::ranges::all_of(sizes, is_size)) {
    RefuseVisual(element, absl::StrCat(attribute, " of <", element.Name(), "> must be ",
                                       count == 1 ? "a number" : "3 numbers", " from 0 to ", kGreatestSize));
  }
  for (double& size : sizes) size = std::max(size, kLeastSize);
  return sizes;
}

urdf::GeometrySharedPtr GeometryOf(const XMLElement& visual) {
  const XMLElement* const shape =
      tinyxml2::XMLConstHandle(visual).FirstChildElement("geometry").FirstChildElement().ToElement();
  if (shape == nullptr) RefuseVisual(visual, "<visual> has no <geometry> with a shape");
  const std::string tag = shape->Name();
  if (tag == "sphere") {
    const auto sphere = std::make_shared<urdf::Sphere>();
    sphere->radius = SizesOf(*shape, "radius", 1)[0];
    return sphere;
  }
  if (tag == "cylinder") {
    const auto cylinder = std::make_shared<urdf::Cylinder>();
    cylinder->radius = SizesOf(*shape, "radius", 1)[0];
    cylinder->length = SizesOf(*shape, "length", 1)[0];
    return cylinder;
  }
  if (tag == "box") {
    const auto box = std::make_shared<urdf::Box>();
    const std::vector<double> size = SizesOf(*shape, "size", 3);
    box->dim = {size[0], size[1], size[2]};
    return box;
  }
  if (tag != "mesh")
    RefuseVisual(*shape, absl::StrCat("<", tag, "> is not supported; use a box, sphere, cylinder or mesh"));
  const auto mesh = std::make_shared<urdf::Mesh>();
  mesh->filename = AttributeOf(*shape, "filename");
  if (mesh->filename.empty()) RefuseVisual(*shape, "<mesh> has no filename");
  mesh->scale = TripleOf(*shape, "scale", 1);
  return mesh;
}

// A material's own <color> comes before that of an earlier material with its name. Opacity is left out.
std::optional<Color> ColorOfMaterial(const XMLElement& material, const NamedColors& named) {
  if (const XMLElement* const color = material.FirstChildElement("color")) {
    const std::vector<double> rgba = NumbersOf(*color, "rgba");
    if (rgba.size() >= 3) return ClampedColor(rgba[0], rgba[1], rgba[2]);
  }
  const auto found = named.find(AttributeOf(material, "name"));
  return found != named.end() ? std::optional(found->second) : std::nullopt;
}

void NameColors(const XMLElement& parent, NamedColors& named) {
  for (const XMLElement* material : ChildrenOf(parent, "material")) {
    const std::string name = AttributeOf(*material, "name");
    const std::optional<Color> color = ColorOfMaterial(*material, named);
    if (color && !name.empty()) named.emplace(name, *color);
  }
}

UrdfVisual VisualOf(const XMLElement& element, const NamedColors& named) {
  UrdfVisual visual{.geometry = GeometryOf(element)};
  if (const XMLElement* const origin = element.FirstChildElement("origin")) {
    visual.origin.position = TripleOf(*origin, "xyz", 0);
    const urdf::Vector3 angles = TripleOf(*origin, "rpy", 0);
    visual.origin.rotation.setFromRPY(angles.x, angles.y, angles.z);
  }
  if (const XMLElement* const material = element.FirstChildElement("material"))
    visual.color = ColorOfMaterial(*material, named);
  return visual;
}

}  // namespace

UrdfVisuals ReadVisuals(const XMLElement& robot) {
  NamedColors named;
  NameColors(robot, named);
  for (const XMLElement* link : ChildrenOf(robot, "link")) {
    for (const XMLElement* visual : ChildrenOf(*link, "visual")) NameColors(*visual, named);
  }
  UrdfVisuals all;
  for (const XMLElement* link : ChildrenOf(robot, "link")) {
    for (const XMLElement* visual : ChildrenOf(*link, "visual")) {
      LinkVisuals& own = all[AttributeOf(*link, "name")];
      try {
        own.visuals.push_back(VisualOf(*visual, named));
      } catch (const Failure& failure) {
        own.fault = failure.cause;
        break;
      }
    }
  }
  return all;
}

}  // namespace orrery::assets
