// The parts of a scene that build on its bodies and joints. Those must have been loaded without errors.
#pragma once

#include "orrery/v1/layout.pb.h"
#include "orrery/v1/scene.pb.h"
#include "server/physics/rigid/robot/robots.h"
#include "server/world/bodies/catalog.h"

namespace orrery {

using TendonIds = absl::flat_hash_map<std::string, uint32_t>;

// These are in load_couplings.cc. The first adds a hidden weld for each body with `attached_to`.
void LoadAttachments(const v1::Scene& scene, BodyCatalog& catalog, rigid::RigidDef& def, SceneCheck& check);
TendonIds LoadTendons(const v1::Scene& scene, BodyCatalog& catalog, rigid::RigidDef& def, SceneCheck& check);
rigid::Medium LoadMedium(const v1::Medium& in, SceneCheck& check);

// Returns the id of a hinge or a slider, or else notes an error and returns kNone.
uint32_t FindAxis(const std::string& path, const std::string& name, const BodyCatalog& catalog,
                  const rigid::RigidDef& def, SceneCheck& check);

void LoadContactRules(const v1::Scene& scene, const BodyCatalog& catalog, rigid::RigidDef& def,
                      SceneCheck& check);

// It gives the joints and the tendons of `def` their first controls, and the catalog the robots' layouts.
void LoadArticulations(const v1::Scene& scene, const TendonIds& tendons, BodyCatalog& catalog,
                       rigid::RigidDef& def, rigid::Robots& robots, SceneCheck& check);

// Checks a robot's positions, its velocities or its inputs. Each list must be whole or empty.
void CheckPositions(const std::string& path, const SceneCheck::Numbers& numbers,
                    const rigid::Articulation& robot, SceneCheck& check);
void CheckNumbers(const std::string& path, const SceneCheck::Numbers& numbers, size_t count,
                  const Range& range, SceneCheck& check);

// Returns the bytes that the sensors take in a frame with the default arrays.
double LoadSensors(const v1::Scene& scene, const TendonIds& tendons, BodyCatalog& catalog,
                   const rigid::RigidDef& def, rigid::Robots& robots, SceneCheck& check);

// Notes an error and returns false if a list is too long.
bool HasAtMost(const std::string& path, int count, int most, SceneCheck& check);

inline constexpr Range kJointSpeeds{-1e6, 1e6}, kJointPositions{-1e9, 1e9}, kGains{0, kLoads.high};

}  // namespace orrery
