#include "absl/strings/str_cat.h"
#include "client/cli/output/exports/exports.h"
#include "client/cli/output/exports/geometry.h"

namespace orrery::cli {

absl::Status WritePly(const Shot& shot, File& file) {
  std::string points, faces;
  uint32_t count = 0;
  size_t triangles = 0;
  for (const auto& [group, mesh] : shot.surfaces()) {
    for (size_t i = 0; i < mesh.points.size(); ++i) {
      AppendFloats(mesh.points[i], points);
      AppendFloats(mesh.normals[i], points);
    }
    for (const auto& corners : mesh.triangles) {
      faces += '\3';
      for (const uint32_t corner : corners) AppendBytes(count + corner, faces);
    }
    count += mesh.points.size();
    triangles += mesh.triangles.size();
  }
  std::string header = absl::StrCat(
      "ply\nformat binary_little_endian 1.0\ncomment Metres, Z up\nelement vertex ", count, "\n");
  for (const char* name : {"x", "y", "z", "nx", "ny", "nz"})
    absl::StrAppend(&header, "property float ", name, "\n");
  absl::StrAppend(&header, "element face ", triangles,
                  "\nproperty list uchar int vertex_indices\nend_header\n");
  return file.Write(absl::StrCat(header, points, faces));
}

}  // namespace orrery::cli
