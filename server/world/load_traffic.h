// The emitters and sinks of a liquid or an MPM material.
#pragma once

#include "server/physics/core/traffic.h"
#include "server/world/loader.h"

namespace orrery {

TrafficDef LoadTraffic(const std::string& path,
                       const google::protobuf::RepeatedPtrField<v1::Emitter>& emitters,
                       const google::protobuf::RepeatedPtrField<v1::Sink>& sinks, const Setting& setting,
                       SceneCheck& check);

// Its `most` is what the scene gives, or 0.
template <typename Group>
TrafficDef LoadTraffic(const std::string& path, const Group& in, const Setting& setting, SceneCheck& check) {
  TrafficDef def = LoadTraffic(path, in.emitters(), in.sinks(), setting, check);
  if (in.has_max_particles())
    def.most = check.Number(path + ".max_particles", static_cast<double>(in.max_particles()), {1, 1e15});
  return def;
}

// Settles its `most`, once the particles of the group's fills are counted. Returns how many more that allows.
double PlanTraffic(const std::string& path, double filled, double spacing, const Box& domain, TrafficDef& def,
                   SolverPlan& plan, SceneCheck& check);

}  // namespace orrery
