// Meshes from OBJ, STL, PLY, COLLADA and glTF files.
#pragma once

#include <map>
#include <span>

#include "client/assets/files.h"
#include "orrery/v1/rigid.pb.h"

namespace orrery::assets {

using Mesh = v1::Shape::Mesh;

// Reads each file once.
class MeshFiles {
 public:
  // Its vertices and triangles. Those of OBJ and PLY keep the file's numbers. That of glTF also has an `up`.
  const Mesh& Read(const std::filesystem::path& path);

 private:
  std::map<std::filesystem::path, Mesh> known_;
};

// Returns the further files that a mesh file names and needs, or none if it cannot be read.
std::vector<std::filesystem::path> FilesOfMesh(const std::filesystem::path& path);

// These are in read_obj.cc, read_ply.cc and read_gltf.cc.
Mesh ReadObj(const std::string& text);
Mesh ReadPly(const std::string& bytes);
Mesh ReadGltf(const std::filesystem::path& path);
std::vector<std::filesystem::path> BuffersOfGltf(const std::filesystem::path& path);

// The contents of a glTF file's external buffers, by their URIs.
using Buffers = std::map<std::string, std::string>;

// These use Assimp, in import.cc. `format` is a file's ending. A COLLADA file's nodes and unit apply. Its up
// axis does not, as in ROS.
Mesh Import(const std::string& bytes, std::string_view format, const Buffers& buffers = {});
Mesh ReadCollada(const std::string& bytes);

// The rest is in polygons.cc.

// Adds the triangles of a face, which may be concave. Its corners must be vertices of the mesh.
void AddPolygon(std::span<const int64_t> corners, Mesh& mesh);

// Joins vertices at one place, and drops the triangles that are thinner than `sliver` times their length, and
// the vertices that are then unused. Returns each vertex's new number, or -1.
std::vector<int64_t> Tidy(Mesh& mesh, double sliver);

}  // namespace orrery::assets
