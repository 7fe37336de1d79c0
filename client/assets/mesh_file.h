// Meshes from OBJ, STL, PLY and COLLADA files.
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
  // Its vertices and triangles. Those of OBJ and PLY keep the file's numbers.
  const Mesh& Read(const std::filesystem::path& path);

 private:
  std::map<std::filesystem::path, Mesh> known_;
};

// In read_obj.cc.
Mesh ReadObj(const std::string& text);

// By Assimp, in import.cc. `format` is a file's ending.
Mesh Import(const std::string& bytes, const char* format);

// The file as Assimp can read it, once it is known to hold all that its header promises. In check_ply.cc.
std::string CheckedPly(const std::string& bytes);

// The rest is in polygons.cc.

// Adds the triangles of a face, which may be concave. Its corners must be vertices of the mesh.
void AddPolygon(std::span<const int64_t> corners, Mesh& mesh);

// Joins vertices at one place, and drops the triangles that are thinner than `sliver` times their length, and
// the vertices that are then unused. Returns each vertex's new number, or -1.
std::vector<int64_t> Tidy(Mesh& mesh, double sliver);

}  // namespace orrery::assets
