// An MJCF file as one tree of elements, with its includes in place.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace orrery::assets::mjcf {

// Reading leaves marks on the tree, so that whatever is left out can be named afterwards.
struct Element {
  struct Attribute {
    std::string name, value;
    mutable bool is_read = false;
  };
  enum class Use {
    kUnread,
    kRead,      // Its attributes and children have marks of their own.
    kDismissed  // Nothing in it needs a warning: it has had one, or nothing uses it.
  };

  const Attribute* Find(std::string_view name) const;

  // Returns "line 12", or "line 12 of arm.xml" in an included file.
  std::string Place() const;

  // Throws a Failure that starts with the place and the tag.
  [[noreturn]] void Refuse(const std::string& cause) const;

  std::string tag;
  std::vector<Attribute> attributes;
  std::vector<Element> children;
  std::string file;  // The included file that has it, from the main file's folder. Empty for the main file.
  int line = 0;
  mutable Use use = Use::kUnread;
};

// Returns the tag of the first element, even if the rest is broken.
std::string RootTagOf(const std::string& bytes);

// Returns the <mujoco> element. Each included file is added to `includes` before it is read.
Element ReadDocument(const std::string& bytes, const std::filesystem::path& folder,
                     std::set<std::filesystem::path>& includes);

// Finds a file that `element` names: from the main file's folder, or else from that of the element's own
// file. The result counts from the main file's folder.
std::filesystem::path Locate(const std::filesystem::path& folder, const Element& element,
                             const std::filesystem::path& name);

// Returns the children of all the root's sections with this tag, in order, and marks the sections as read.
std::vector<const Element*> EntriesOf(const Element& root, std::string_view section);

}  // namespace orrery::assets::mjcf
