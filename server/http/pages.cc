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
        std::make_shared<const std::string>(*std::move(bytes)), TypeOf(entry->path().extension()),
        std::move(tag)};
  }
}

Response Pages::Answer(const Request& request) const {
  const auto found = pages_.find(request.path == "/" ? "/index.html" : request.path);
  if (found == pages_.end()) {
    return Response::Text(
        404, pages_.empty() ? "This server was built without the live view.\n" : "There is no such page.\n");
  }
  const Page& page = found->second;
  Response response;
  response.headers = {{"Content-Security-Policy", kPolicy},
                      {"Referrer-Policy", "no-referrer"},
                      {"Cache-Control", "no-cache"},
                      {"ETag", page.tag}};
  if (request.Header("if-none-match") == page.tag) {
    response.status = 304;
    return response;
  }
  response.headers.emplace_back("Content-Type", page.type);
  response.body = page.bytes;
  return response;
}

}  // namespace orrery::http
