// The steps and limits of LoadShape that other loaders of shapes share.
#pragma once

#include "server/world/bodies/catalog.h"

namespace orrery {

// The limit on convex pieces over the distinct meshes of dynamic bodies. It bounds the time of convex
// decomposition.
inline constexpr int kMaxSceneMeshPieces = 4000;

// A shape's memory: for each byte of its message, for each piece, and further for each hull of a decomposed
// mesh.
inline constexpr size_t kBytesOfMessageByte = 20, kPieceBytes = 400, kMeshHullBytes = 20'000;

// Checks a sphere, box, capsule, cylinder or hull, and sets its drawing. A shape of no kind is an error.
void LoadConvexDrawing(const std::string& path, const v1::Shape& in, BodyCatalog& catalog, SceneCheck& check,
                       v1::Shape& drawing);

// Checks a heightfield, and returns its triangles. After errors, the result is of no use.
v1::Shape::Mesh TriangulateHeightfield(const std::string& path, const v1::Shape::Heightfield& in,
                                       SceneCheck& check);

// Checks a compound that lies `depth` deep in a shape, and adds its number of parts to the shape's `parts`.
void CountParts(const std::string& path, const v1::Shape::Compound& in, int depth, int& parts,
                SceneCheck& check);

// Checks a part's position, rotation and colour, and copies them to its drawing. Returns its pose.
Pose LoadPartFields(const std::string& path, const v1::Shape::Part& in, SceneCheck& check,
                    v1::Shape::Part& drawing);

}  // namespace orrery
