// The meshes, height fields and materials of the <asset> sections.
#pragma once

#include "client/assets/mjcf/mass.h"

namespace orrery::assets::mjcf {

// A file is read when a geom first needs it. Each getter takes what one of the Find functions has returned.
class Assets {
 public:
  Assets(const Element& root, const Compiler& compiler, const Defaults& defaults,
         std::filesystem::path folder, MeshFiles& files);

  int FindMesh(const Attributes& geom) const { return mesh_names_.Find(geom, "mesh"); }
  int FindHeightfield(const Attributes& geom) const { return heightfield_names_.Find(geom, "hfield"); }
  Eigen::Vector4d ColorOfMaterial(const Attributes& geom) const;

  // Reads the files of meshes, each for some use, on several cores. The getters below then find them ready.
  void ReadAhead(const std::set<std::pair<int, MeshFiles::Use>>& uses);

  // These are in the frame of a geom that has the mesh, with its scale and reference pose applied.
  const Mesh& Surface(int mesh);
  const Mesh& Drawing(int mesh);
  const Mesh& Hull(int mesh);
  const Inertial& UnitInertial(int mesh);

  v1::Shape::Heightfield Heightfield(int heightfield) const;

  // Returns the files of all meshes and height fields, whether or not they exist.
  std::set<std::filesystem::path> Paths() const;

 private:
  struct MeshAsset {
    const Element* element = nullptr;
    std::string inertia_method;
    int max_hull_vertices = 0;
    std::optional<Mesh> surface, drawing, hull;
    std::optional<Inertial> inertial;
  };

  // It is empty if the element names no file.
  std::filesystem::path PathOf(const Element& element) const;
  Attributes ReadSettings(MeshAsset& asset) const;
  Mesh ReadVertices(const Attributes& attributes);
  Mesh ReadSimplified(const Attributes& attributes);

  const Compiler& compiler_;
  const Defaults& defaults_;
  std::filesystem::path folder_;
  MeshFiles& files_;
  Names mesh_names_{"mesh"}, heightfield_names_{"height field"}, material_names_{"material"};
  std::vector<MeshAsset> meshes_;
  std::vector<const Element*> heightfields_, materials_;
};

}  // namespace orrery::assets::mjcf
