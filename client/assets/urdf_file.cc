#include "client/assets/urdf_file.h"

#include <console_bridge/console.h>
#include <tinyxml2.h>
#include <urdf_parser/urdf_parser.h>

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/text/quote.h"

namespace orrery::assets {
namespace {

using tinyxml2::XMLElement;

constexpr size_t kMaxLinks = 2000;

std::string_view TagOf(const XMLElement& element) { return element.Name(); }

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
  void Visit(XMLElement& element) {
    static const std::map<std::string, std::set<std::string>> kRead = {
        {"robot", {"link", "joint"}},
        {"link", {"inertial", "collision"}},
        {"inertial", {"origin", "mass", "inertia"}},
        {"collision", {"origin", "geometry"}},
        {"geometry", {"box", "sphere", "cylinder", "mesh"}},
        {"joint", {"origin", "parent", "child", "axis", "limit", "dynamics", "mimic"}}};
    const std::string tag = element.Name();
    VisitAttributes(element);
    std::set<std::string> seen;
    for (XMLElement *child = element.FirstChildElement(), *next = nullptr; child != nullptr; child = next) {
      next = child->NextSiblingElement();
      const std::string name = child->Name();
      if (name.starts_with("xacro:")) RefuseXacro(*child);
      const bool is_read = kRead.contains(tag) && kRead.at(tag).contains(name);
      if (is_read &&
          (tag == "robot" || name == "collision" || seen.insert(tag == "geometry" ? "" : name).second)) {
        Visit(*child);
      } else if (is_read) {
        left_out_[tag == "geometry" ? "a second shape in <geometry>"
                                    : absl::StrCat("a second <", name, "> in <", tag, ">")]
            .push_back(child->GetLineNum());
        element.DeleteChild(child);
      } else if ((tag == "link" && name == "visual") || (tag == "robot" && name == "material")) {
        NoteTextures(*child);
        element.DeleteChild(child);  // ReadVisuals has read it.
      } else if (tag == "geometry") {
        throw Failure(absl::StrCat("line ", child->GetLineNum(), ": <", name,
                                   "> is not supported; use a box, sphere, cylinder or mesh"));
      } else {
        left_out_["<" + name + ">"].push_back(child->GetLineNum());
        element.DeleteChild(child);
      }
    }
  }

  // What is not known to be cosmetic may be a misspelling, so it gets a warning with its line.
  void Report(UrdfFile& file) const {
    static const std::set<std::string> kCosmetic = {
        "<calibration>",       "<gazebo>", "<material>",     "<ros2_control>",
        "<safety_controller>", "<sensor>", "<transmission>", "<texture>"};
    for (const auto& [name, lines] : left_out_) {
      if (kCosmetic.contains(name) || name.starts_with("xmlns") || name.starts_with("dont_collapse")) {
        file.cosmetic.push_back(name);
        continue;
      }
      file.warnings.push_back(
          absl::StrCat(name, " is not supported, and is left out (line ", lines[0],
                       lines.size() > 1 ? absl::StrCat(" and ", lines.size() - 1, " more") : "", ")"));
    }
  }

 private:
  [[noreturn]] static void RefuseXacro(const XMLElement& element) {
    throw Failure(
        absl::StrCat("line ", element.GetLineNum(),
                     ": xacro is not supported; expand it first, as in: xacro robot.xacro > robot.urdf"));
  }

  void NoteTextures(const XMLElement& element) {
    if (TagOf(element) == "texture") left_out_["<texture>"].push_back(element.GetLineNum());
    for (const XMLElement* child = element.FirstChildElement(); child != nullptr;
         child = child->NextSiblingElement())
      NoteTextures(*child);
  }

  void VisitAttributes(const XMLElement& element) {
    static const std::set<std::string> kRead = {
        "name",  "type",  "link",   "joint",    "xyz",     "rpy",      "value",      "ixx",   "ixy",
        "ixz",   "iyy",   "iyz",    "izz",      "size",    "radius",   "length",     "scale", "filename",
        "lower", "upper", "effort", "velocity", "damping", "friction", "multiplier", "offset"};
    for (const tinyxml2::XMLAttribute* attribute = element.FirstAttribute(); attribute != nullptr;
         attribute = attribute->Next()) {
      const std::string_view value = attribute->Value();
      if (value.find("${") != std::string::npos || value.find("$(") != std::string::npos)
        RefuseXacro(element);
      if (TagOf(element) != "robot" && !kRead.contains(attribute->Name()))
        left_out_[absl::StrCat(attribute->Name(), " of <", element.Name(), ">")].push_back(
            element.GetLineNum());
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

void AddMeshUris(const XMLElement& element, std::vector<std::string>& uris) {
  if (TagOf(element) == "mesh" && element.Attribute("filename") != nullptr)
    uris.emplace_back(element.Attribute("filename"));
  for (const XMLElement* child = element.FirstChildElement(); child != nullptr;
       child = child->NextSiblingElement())
    AddMeshUris(*child, uris);
}

}  // namespace

UrdfFile ReadUrdf(std::string bytes) {
  // Files often have a licence above <?xml ...?>, which tinyxml2 refuses. It passes over <!...> anywhere.
  const std::string text = absl::StrReplaceAll(AsText(std::move(bytes)), {{"<?", "<!?"}});
  tinyxml2::XMLDocument document;
  if (document.Parse(text.c_str()) != tinyxml2::XML_SUCCESS) {
    const int line = document.ErrorLineNum();
    throw Failure(absl::StrCat(line > 0 ? absl::StrCat("line ", line, ": ") : "",
                               "is cut short, or is not XML: ", document.ErrorName()));
  }
  XMLElement* const robot = document.RootElement();
  if (robot == nullptr || TagOf(*robot) != "robot")
    throw Failure("is not URDF: it would be one <robot> element");
  UrdfFile file;
  AddMeshUris(*robot, file.mesh_uris);
  file.visuals = ReadVisuals(*robot);
  Survey survey;
  survey.Visit(*robot);
  survey.Report(file);
  size_t links = 0;
  for (const XMLElement* child = robot->FirstChildElement(); child != nullptr;
       child = child->NextSiblingElement()) {
    if (TagOf(*child) == "link" && ++links > kMaxLinks)
      throw Failure(absl::StrCat("has more than ", kMaxLinks, " links"));
    if (TagOf(*child) == "joint" && child->Attribute("name") != nullptr)
      file.joint_places.emplace(child->Attribute("name"), file.joint_places.size());
  }

  tinyxml2::XMLPrinter printer(/*file=*/nullptr, /*compact=*/true);
  robot->Accept(&printer);
  ErrorLog log;
  try {
    file.model = urdf::parseURDF(printer.CStr());
  } catch (const std::exception& error) {
    log.errors.emplace_back(error.what());
  }
  if (!file.model || !log.errors.empty())
    throw Failure("is not valid URDF: " + absl::StrJoin(log.errors, "; "));
  CheckTree(*file.model);
  return file;
}

}  // namespace orrery::assets
