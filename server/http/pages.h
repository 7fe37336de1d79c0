// The files of the live view. They are read once, so no request ever names a path on disk.
#pragma once

#include <httplib.h>

#include <map>
#include <string>

namespace orrery::http {

class Pages {
 public:
  // From share/orrery/web, beside the folder of this program.
  Pages();

  void Answer(const httplib::Request& request, httplib::Response& response) const;

 private:
  struct Page {
    std::string bytes, type, tag;
  };

  std::map<std::string, Page> pages_;
};

}  // namespace orrery::http
