#include "client/assets/mjcf/document.h"

#include <algorithm>
#include <pugixml.hpp>

#include "absl/strings/str_cat.h"
#include "client/assets/files.h"
#include "common/text/quote.h"

namespace orrery::assets::mjcf {
namespace {

constexpr int kMaxNesting = 1000;
constexpr int kMaxElements = 500'000;
constexpr size_t kMaxAttributes = 100, kMaxEntries = 20'000;

std::string PlaceIn(const std::string& file, int line) {
  return absl::StrCat("line ", line, file.empty() ? "" : " of ", file);
}

// One parsed file.
class Source {
 public:
  Source(const std::string& bytes, std::string file) : file_(std::move(file)) {
    const std::string text = AsText(bytes);
    for (size_t at = text.find('\n'); at != std::string::npos; at = text.find('\n', at + 1))
      line_ends_.push_back(static_cast<ptrdiff_t>(at));
    const pugi::xml_parse_result result =
        document_.load_buffer(text.data(), text.size(), pugi::parse_default, pugi::encoding_utf8);
    if (!result) {
      throw Failure(absl::StrCat(PlaceIn(file_, LineAt(result.offset)),
                                 ": is cut short, or is not XML: ", result.description()));
    }
    if (const pugi::xml_node second = Root().next_sibling(); second.type() == pugi::node_element)
      Start(second).Refuse("stands after the end of the file's root element");
  }

  pugi::xml_node Root() const { return document_.document_element(); }

  // Returns the element without its children.
  Element Start(const pugi::xml_node& node) const {
    Element element{.tag = node.name(), .file = file_, .line = LineAt(node.offset_debug())};
    for (const pugi::xml_attribute& attribute : node.attributes()) {
      if (element.Find(attribute.name()) != nullptr)
        element.Refuse(absl::StrCat("has ", attribute.name(), " twice"));
      if (element.attributes.size() == kMaxAttributes)
        element.Refuse(absl::StrCat("has more than ", kMaxAttributes, " attributes"));
      element.attributes.push_back({attribute.name(), attribute.value()});
    }
    return element;
  }

 private:
  int LineAt(ptrdiff_t offset) const {
    return 1 + static_cast<int>(std::ranges::lower_bound(line_ends_, offset) - line_ends_.begin());
  }

  std::string file_;
  std::vector<ptrdiff_t> line_ends_;
  pugi::xml_document document_;
};

class TreeBuilder {
 public:
  TreeBuilder(const std::filesystem::path& folder, std::set<std::filesystem::path>& includes)
      : folder_(folder), includes_(includes) {}

  void AddChildren(const Source& source, const pugi::xml_node& node, int depth, Element& parent) {
    for (const pugi::xml_node& child : node.children()) {
      if (child.type() != pugi::node_element) continue;
      Element element = source.Start(child);
      if (depth >= kMaxNesting) element.Refuse(absl::StrCat("is nested more than ", kMaxNesting, " deep"));
      if (++count_ > kMaxElements)
        element.Refuse(absl::StrCat("is past the limit of ", kMaxElements, " elements"));
      if (element.tag == "include") {
        Include(element, depth + 1, parent);
      } else {
        AddChildren(source, child, depth + 1, element);
        parent.children.push_back(std::move(element));
      }
    }
  }

 private:
  void Include(const Element& element, int depth, Element& parent) {
    const Element::Attribute* const name = element.Find("file");
    if (name == nullptr || element.attributes.size() > 1)
      element.Refuse("needs a file, and no other attribute");
    const std::filesystem::path file = Locate(folder_, element, name->value);
    if (!includes_.insert((folder_ / file).lexically_normal()).second)
      element.Refuse(absl::StrCat(Quote(name->value, 200),
                                  " is included already, and a file may be included only once"));
    std::string bytes;
    try {
      bytes = ReadBytes(folder_ / file);
    } catch (const Failure& failure) {
      element.Refuse(absl::StrCat((folder_ / file).string(), ": ", failure.cause));
    }
    const Source source(bytes, file.lexically_normal().string());
    const Element root = source.Start(source.Root());
    if (root.tag != "mujoco" && root.tag != "mujocoinclude")
      root.Refuse("cannot be the root of an included file; put <mujoco> around it");
    AddChildren(source, source.Root(), depth, parent);
  }

  const std::filesystem::path& folder_;
  std::set<std::filesystem::path>& includes_;
  int count_ = 0;
};

}  // namespace

const Element::Attribute* Element::Find(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &Attribute::name);
  return found == attributes.end() ? nullptr : &*found;
}

std::string Element::Place() const { return PlaceIn(file, line); }

void Element::Refuse(const std::string& cause) const {
  throw Failure(absl::StrCat(Place(), ": <", Shortened(tag, 64), ">: ", cause));
}

std::string RootTagOf(const std::string& bytes) {
  const std::string text = AsText(bytes);
  pugi::xml_document document;
  document.load_buffer(text.data(), text.size(), pugi::parse_minimal, pugi::encoding_utf8);
  return document.document_element().name();
}

Element ReadDocument(const std::string& bytes, const std::filesystem::path& folder,
                     std::set<std::filesystem::path>& includes) {
  const Source source(bytes, "");
  Element root = source.Start(source.Root());
  if (root.tag != "mujoco") root.Refuse("is not MJCF, which would be one <mujoco> element");
  root.use = Element::Use::kRead;
  TreeBuilder(folder, includes).AddChildren(source, source.Root(), 0, root);
  return root;
}

std::filesystem::path Locate(const std::filesystem::path& folder, const Element& element,
                             const std::filesystem::path& name) {
  std::error_code ignored;
  const std::filesystem::path beside = std::filesystem::path(element.file).parent_path() / name;
  return !exists(folder / name, ignored) && exists(folder / beside, ignored) ? beside : name;
}

std::vector<const Element*> EntriesOf(const Element& root, std::string_view section) {
  std::vector<const Element*> entries;
  for (const Element& child : root.children) {
    if (child.tag != section) continue;
    child.use = Element::Use::kRead;
    for (const Element& entry : child.children) entries.push_back(&entry);
  }
  if (entries.size() > kMaxEntries) {
    entries[kMaxEntries]->Refuse(
        absl::StrCat("is past the limit of ", kMaxEntries, " elements in <", std::string(section), ">"));
  }
  return entries;
}

}  // namespace orrery::assets::mjcf
