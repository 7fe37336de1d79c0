// The files of the live view. They are read once, so no request ever names a path on disk.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "server/http/message.h"

namespace orrery::http {

class Pages {
 public:
  // From share/orrery/web, beside the folder of this program.
  Pages();

  Response Answer(const Request& request) const;

 private:
  struct Page {
    std::shared_ptr<const std::string> bytes;
    std::string type, tag;
  };

  std::map<std::string, Page> pages_;
};

}  // namespace orrery::http
