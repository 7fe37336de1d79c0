// Meshes from OBJ, STL, PLY, COLLADA and glTF files.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <span>

#include "absl/status/statusor.h"
#include "client/assets/files.h"
#include "orrery/v1/rigid.pb.h"

namespace orrery::assets {

using Mesh = v1::Shape::Mesh;

// Red, green and blue in sRGB, each from 0 to 1.
using Color = std::array<double, 3>;

// Reads each file once.
class MeshFiles {
 public:
  enum class Use { kExact, kDrawing };
  using Request = std::pair<std::filesystem::path, Use>;

  // Its vertices and triangles. Those of OBJ and PLY keep the file's numbers. That of glTF also has an `up`.
  const Mesh& Read(const std::filesystem::path& path);

  // A part for each colour of its materials, with a simplified mesh. Faces that have no material, or a
  // textured one, make a part with no colour.
  const v1::Shape::Compound& ReadForDrawing(const std::filesystem::path& path);

  // The mesh and the keyframes of an animation in a glTF file, as BakeAnimation gives them.
  const v1::Body& ReadAnimation(const std::filesystem::path& path, const std::string& animation);

  // Reads files on several cores, so that the first two calls find them ready. It is they that report
  // failures.
  void ReadAhead(const std::set<Request>& requests);

 private:
  const v1::Shape& Find(const Request& request);

  std::map<Request, absl::StatusOr<v1::Body>> known_;
  std::map<std::pair<std::filesystem::path, std::string>, absl::StatusOr<v1::Body>> animations_;
};

// Returns the further files that a mesh file names, or none if it cannot be read.
std::vector<std::filesystem::path> FilesOfMesh(const std::filesystem::path& path);

// The material of a mesh's triangles, from one of them up to the first of the next material.
struct Material {
  int first_corner = 0;  // An index into the mesh's `triangles`.
  std::optional<Color> color;
  std::string name;  // Only OBJ needs it, which has its colours in other files.
};

// The readers of the formats run in a child process. These are in read_obj.cc, read_ply.cc and read_gltf.cc.
Mesh ReadObj(const std::string& text, std::vector<Material>& materials);
Mesh ReadPly(const std::string& bytes);
Mesh ReadGltf(const std::filesystem::path& path, std::vector<Material>& materials);
std::vector<std::filesystem::path> BuffersOfGltf(const std::filesystem::path& path);

// These are in read_mtl.cc. The first lists the material libraries that exist, and the second takes colours
// from one.
std::vector<std::filesystem::path> LibrariesOfObj(const std::string& text,
                                                  const std::filesystem::path& folder);
void ReadMtl(const std::filesystem::path& path, std::vector<Material>& materials);

// The contents of a glTF file's external buffers, by their URIs.
using Buffers = std::map<std::string, std::string>;

// These use Assimp, in import.cc. `format` is a file's ending. A COLLADA file's nodes and unit apply. Its up
// axis does not, as in ROS.
Mesh Import(const std::string& bytes, std::string_view format, std::vector<Material>& materials,
            const Buffers& buffers = {});
Mesh ReadCollada(const std::string& bytes, std::vector<Material>& materials);

// These are in colored_parts.cc. The first also rounds each channel to four decimals.
Color ClampedColor(double red, double green, double blue);
v1::Shape::Compound ColoredParts(Mesh mesh, const std::vector<Material>& materials);

// The rest is in polygons.cc.

// Adds the triangles of a face, which may be concave. Its corners must be vertices of the mesh.
void AddPolygon(std::span<const int64_t> corners, Mesh& mesh);

// Joins vertices at one place, and drops the triangles that are thinner than `sliver` times their length, and
// the vertices that are then unused. Returns each vertex's new number, or -1.
std::vector<int64_t> Tidy(Mesh& mesh, double sliver);

}  // namespace orrery::assets
