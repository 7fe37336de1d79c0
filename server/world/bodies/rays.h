// The rays that a client casts at the bodies.
#pragma once

#include "orrery/v1/service.pb.h"
#include "server/world/bodies/catalog.h"

namespace orrery {

struct RayDef {
  Vec3 origin, direction;
  double reach;  // m
};

RayDef LoadRay(const std::string& path, const v1::Ray& ray, SceneCheck& check);
absl::Status CheckRays(const google::protobuf::RepeatedPtrField<v1::Ray>& rays);

}  // namespace orrery
