#include "client/assets/files.h"

#include <endian.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <system_error>

#include "absl/strings/str_replace.h"
#include "common/scene_file/node.h"
#include "common/text/byte_size.h"
#include "common/text/unicode.h"

namespace orrery::assets {
namespace {

constexpr int64_t kMaxFileBytes = 256 << 20;

}  // namespace

Failure SystemFailure() { return Failure("cannot be read: " + std::generic_category().message(errno)); }

std::string ReadBytes(const std::filesystem::path& path) {
  std::error_code error;
  const bool is_regular = std::filesystem::is_regular_file(path, error);
  if (error) throw Failure("cannot be read: " + error.message());
  if (!is_regular) throw Failure("is not a regular file");
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (size == 0) throw Failure("is empty");
  if (size > kMaxFileBytes) throw Failure("is larger than " + FormatByteSize(kMaxFileBytes));
  std::string bytes(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes))) throw SystemFailure();
  if (bytes.starts_with("version https://git-lfs"))
    throw Failure("is only a Git LFS pointer; fetch the file with git lfs pull");
  return bytes;
}

uint32_t LittleEndian32(const std::string& bytes, size_t offset) {
  uint32_t value = 0;
  std::memcpy(&value, &bytes.at(offset), sizeof value);
  return le32toh(value);
}

std::string AsText(std::string bytes) {
  try {
    if (HasWideByteOrderMark(bytes)) return scene_file::Decode(bytes);
  } catch (const scene_file::Mistake& mistake) {
    throw Failure(mistake.cause);
  }
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.erase(0, 3);
  absl::StrReplaceAll({{"\r\n", "\n"}, {"\r", "\n"}}, &bytes);
  return bytes;
}

}  // namespace orrery::assets
