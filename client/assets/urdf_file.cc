#include "client/assets/urdf_file.h"

#include <console_bridge/console.h>
#include <urdf_parser/urdf_parser.h>

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/assets/isolated.h"
#include "common/text/quote.h"

namespace orrery::assets {
namespace {

constexpr size_t kMaxLinks = 2000;

// urdfdom logs some errors and carries on without the element.
class ErrorLog final : public console_bridge::OutputHandler {
 public:
  ErrorLog() { console_bridge::useOutputHandler(this); }
  ~ErrorLog() override { console_bridge::restorePreviousOutputHandler(); }

  void log(const std::string& text, console_bridge::LogLevel level, const char* /*file*/,
           int /*line*/) override {
    if (level >= console_bridge::CONSOLE_BRIDGE_LOG_ERROR && errors.size() < 3) errors.push_back(text);
  }

  std::vector<std::string> errors;
};

// Takes out every element that has no effect, and notes where it stood.
class Survey {
 public:
  void Visit(TiXmlElement& element) {
    static const std::map<std::string, std::set<std::string>> kRead = {
        {"robot", {"link", "joint"}},
        {"link", {"inertial", "collision"}},
        {"inertial", {"origin", "mass", "inertia"}},
        {"collision", {"origin", "geometry"}},
        {"geometry", {"box", "sphere", "cylinder", "mesh"}},
        {"joint", {"origin", "parent", "child", "axis", "limit", "dynamics", "mimic"}}};
    const std::string& tag = element.ValueStr();
    VisitAttributes(element);
    std::set<std::string> seen;
    for (TiXmlElement *child = element.FirstChildElement(), *next = nullptr; child != nullptr; child = next) {
      next = child->NextSiblingElement();
      const std::string& name = child->ValueStr();
      if (name.starts_with("xacro:")) RefuseXacro(*child);
      const bool is_read = kRead.contains(tag) && kRead.at(tag).contains(name);
      if (is_read &&
          (tag == "robot" || name == "collision" || seen.insert(tag == "geometry" ? "" : name).second)) {
        Visit(*child);
      } else if (is_read) {
        left_out_[tag == "geometry" ? "a second shape in <geometry>"
                                    : absl::StrCat("a second <", name, "> in <", tag, ">")]
            .push_back(child->Row());
        element.RemoveChild(child);
      } else if (tag == "geometry") {
        throw Failure(absl::StrCat("line ", child->Row(), ": <", name,
                                   "> is not supported; use a box, sphere, cylinder or mesh"));
      } else {
        left_out_["<" + name + ">"].push_back(child->Row());
        element.RemoveChild(child);
      }
    }
  }

  std::vector<std::string> Warnings() const {
    std::vector<std::string> warnings;
    for (const auto& [name, lines] : left_out_) {
      const bool is_look = name == "<visual>" || name == "<material>";
      warnings.push_back(
          absl::StrCat(name, " is not supported, and is left out (line ", lines[0],
                       lines.size() > 1 ? absl::StrCat(" and ", lines.size() - 1, " more") : "", ")",
                       is_look ? "; pictures show the collision shapes" : ""));
    }
    return warnings;
  }

 private:
  [[noreturn]] static void RefuseXacro(const TiXmlElement& element) {
    throw Failure(
        absl::StrCat("line ", element.Row(),
                     ": xacro is not supported; expand it first, as in: xacro robot.xacro > robot.urdf"));
  }

  void VisitAttributes(const TiXmlElement& element) {
    static const std::set<std::string> kRead = {
        "name",  "type",  "link",   "joint",    "xyz",     "rpy",      "value",      "ixx",   "ixy",
        "ixz",   "iyy",   "iyz",    "izz",      "size",    "radius",   "length",     "scale", "filename",
        "lower", "upper", "effort", "velocity", "damping", "friction", "multiplier", "offset"};
    for (const TiXmlAttribute* attribute = element.FirstAttribute(); attribute != nullptr;
         attribute = attribute->Next()) {
      const std::string& value = attribute->ValueStr();
      if (value.find("${") != std::string::npos || value.find("$(") != std::string::npos)
        RefuseXacro(element);
      if (element.ValueStr() != "robot" && !kRead.contains(attribute->Name()))
        left_out_[absl::StrCat(attribute->Name(), " of <", element.ValueStr(), ">")].push_back(element.Row());
    }
  }

  std::map<std::string, std::vector<int>> left_out_;
};

// urdfdom lets a link have two parents, and a ring of links stand beside the tree.
void CheckTree(const urdf::ModelInterface& model) {
  std::set<std::string> children;
  for (const auto& [name, joint] : model.joints_) {
    if (!children.insert(joint->child_link_name).second)
      throw Failure(absl::StrCat("link ", Quote(joint->child_link_name),
                                 " is the child of two joints. Close a loop with one of the scene's joints"));
  }
  for (const auto& [name, link] : model.links_) {
    size_t depth = 0;
    for (auto above = link; above; above = above->getParent()) {
      if (++depth > model.links_.size())
        throw Failure(absl::StrCat("link ", Quote(name), " hangs on a ring of links"));
    }
  }
}

void AddMeshUris(const TiXmlElement& element, std::vector<std::string>& uris) {
  if (element.ValueStr() == "mesh" && element.Attribute("filename") != nullptr)
    uris.emplace_back(element.Attribute("filename"));
  for (const TiXmlElement* child = element.FirstChildElement(); child != nullptr;
       child = child->NextSiblingElement())
    AddMeshUris(*child, uris);
}

}  // namespace

UrdfFile ReadUrdf(const std::filesystem::path& path) {
  const std::string text = AsText(ReadBytes(path));
  Isolated([&] { return std::to_string(TiXmlDocument().Parse(text.c_str()) != nullptr); }, text.size());
  TiXmlDocument document;
  document.Parse(text.c_str());
  if (document.Error())
    throw Failure(
        absl::StrCat(document.ErrorRow() > 0 ? absl::StrCat("line ", document.ErrorRow(), ": ") : "",
                     "is cut short, or is not XML: ", document.ErrorDesc()));
  TiXmlElement* const robot = document.RootElement();
  if (robot == nullptr || robot->ValueStr() != "robot")
    throw Failure("is not URDF: it would be one <robot> element");
  UrdfFile file;
  AddMeshUris(*robot, file.mesh_uris);
  Survey survey;
  survey.Visit(*robot);
  file.warnings = survey.Warnings();
  size_t links = 0;
  for (const TiXmlElement* child = robot->FirstChildElement(); child != nullptr;
       child = child->NextSiblingElement()) {
    if (child->ValueStr() == "link" && ++links > kMaxLinks)
      throw Failure(absl::StrCat("has more than ", kMaxLinks, " links"));
    if (child->ValueStr() == "joint" && child->Attribute("name") != nullptr)
      file.joint_places[child->Attribute("name")] = child->Row();
  }

  TiXmlPrinter printer;
  robot->Accept(&printer);
  ErrorLog log;
  try {
    file.model = urdf::parseURDF(printer.Str());
  } catch (const std::exception& error) {
    log.errors.emplace_back(error.what());
  }
  if (!file.model || !log.errors.empty())
    throw Failure("is not valid URDF: " + absl::StrJoin(log.errors, "; "));
  CheckTree(*file.model);
  return file;
}

}  // namespace orrery::assets
