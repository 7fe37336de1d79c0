#include "server/http/pages.h"

#include <xxhash.h>

#include <filesystem>

#include "absl/strings/str_format.h"
#include "common/files.h"

namespace orrery::http {
namespace {

namespace fs = std::filesystem;

// The editor sets styles and icons from its script.
constexpr const char* kPolicy =
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; base-uri 'none'; "
    "form-action 'none'; "
    "frame-ancestors 'none'";

const char* TypeOf(const fs::path& ending) {
  if (ending == ".html") return "text/html; charset=utf-8";
  if (ending == ".js") return "text/javascript; charset=utf-8";
  if (ending == ".css") return "text/css; charset=utf-8";
  if (ending == ".json") return "application/json";
  if (ending == ".svg") return "image/svg+xml";
  return ending == ".webp" ? "image/webp" : "text/plain; charset=utf-8";
}

}  // namespace

Pages::Pages() {
  std::error_code error;
  const fs::path folder =
      fs::read_symlink("/proc/self/exe", error).parent_path().parent_path() / "share/orrery/web";
  for (fs::recursive_directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    absl::StatusOr<std::string> bytes = ReadFile(entry->path());
    if (!bytes.ok()) continue;
    std::string tag = absl::StrFormat("\"%016x\"", XXH3_64bits(bytes->data(), bytes->size()));
    pages_["/" + entry->path().lexically_relative(folder).string()] = {
        *std::move(bytes), TypeOf(entry->path().extension()), std::move(tag)};
  }
}

void Pages::Answer(const httplib::Request& request, httplib::Response& response) const {
  const auto found = pages_.find(request.path == "/" ? "/index.html" : request.path);
  if (found == pages_.end()) {
    response.status = 404;
    return response.set_content(
        pages_.empty() ? "This server was built without the live view.\n" : "There is no such page.\n",
        "text/plain");
  }
  const Page& page = found->second;
  response.set_header("Content-Security-Policy", kPolicy);
  response.set_header("Referrer-Policy", "no-referrer");
  response.set_header("Cache-Control", "no-cache");
  response.set_header("ETag", page.tag);
  if (request.get_header_value("If-None-Match") == page.tag) {
    response.status = 304;
    return;
  }
  // Given as a body, it would be compressed anew for each request, which takes seconds.
  response.set_content_provider(page.bytes.size(), page.type,
                                [&page](size_t from, size_t size, httplib::DataSink& sink) {
                                  return sink.write(&page.bytes[from], size);
                                });
}

}  // namespace orrery::http
