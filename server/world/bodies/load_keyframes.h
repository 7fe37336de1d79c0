// The keyframes of bodies, from a scene or from a command.
#pragma once

#include "server/physics/solver/track.h"
#include "server/world/bodies/catalog.h"
#include "server/world/load/load_mesh.h"

namespace orrery {

// A body whose keyframes move its vertices. The solver of soft things has its surface, and the bodies' solver
// only a speck that touches nothing and holds the track.
struct DeformingBody {
  std::string path;
  PlacedMesh start;  // In the world, at time 0.
  double friction;
  bool is_hollow;
};

bool Deforms(const v1::Body& body);

// Sets the track of a body that has keyframes. Returns its surface if it deforms.
std::shared_ptr<const DeformingBody> LoadTrack(const std::string& path, const v1::Body& body,
                                               const BodyCatalog& catalog, rigid::BodyDef& def,
                                               SceneCheck& check);

// Returns a track that goes on from `now` as the command says, or null after errors. `mesh` is null unless it
// deforms.
std::shared_ptr<const Track> ContinueTrack(const std::string& path, const v1::AddKeyframes& command,
                                           const Track& track, double now, const MeshFrame* mesh,
                                           SceneCheck& check);

}  // namespace orrery
