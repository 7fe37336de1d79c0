// What a file has that the scene lacks, or has only roughly.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "client/assets/mjcf/document.h"
#include "client/assets/robot_parts.h"

namespace orrery::assets::mjcf {

// Equal texts are folded into one, which has the place of the first.
class Omissions {
 public:
  // The text is a sentence about something that changes the motion.
  void Warn(const Element& element, const std::string& text) { physical_.Add(element, text); }

  // The name is that of something that changes no motion.
  void NoteCosmetic(const Element& element, const std::string& name) { cosmetic_.Add(element, name); }

  // Adds each element and attribute in `element` that has not been read.
  void AddUnread(const Element& element, bool is_cosmetic = false);

  void WriteTo(RobotParts& parts) const;

 private:
  class Tally {
   public:
    void Add(const Element& element, const std::string& text);
    void WriteTo(std::vector<std::string>& lines) const;

   private:
    std::vector<std::string> texts_;
    std::map<std::string, std::vector<const Element*>> places_;
  };

  void AddUnreadAttributes(const Element& element, bool is_cosmetic);

  Tally physical_, cosmetic_;
};

}  // namespace orrery::assets::mjcf
