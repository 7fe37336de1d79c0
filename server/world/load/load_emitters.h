// The emitters and sinks of a liquid or an MPM material.
#pragma once

#include "server/physics/particles/emitters_and_sinks.h"
#include "server/world/load/loader.h"

namespace orrery {

EmittersAndSinksDef LoadEmittersAndSinks(const std::string& path,
                                         const google::protobuf::RepeatedPtrField<v1::Emitter>& emitters,
                                         const google::protobuf::RepeatedPtrField<v1::Sink>& sinks,
                                         const Setting& setting, SceneCheck& check);

// As above, from a group's message. The result's `most` is the scene's max_particles, or 0.
template <typename Group>
EmittersAndSinksDef LoadEmittersAndSinks(const std::string& path, const Group& in, const Setting& setting,
                                         SceneCheck& check) {
  EmittersAndSinksDef def = LoadEmittersAndSinks(path, in.emitters(), in.sinks(), setting, check);
  if (in.has_max_particles())
    def.most = check.Number(path + ".max_particles", static_cast<double>(in.max_particles()), {1, 1e15});
  return def;
}

// Settles `def.most`, given the `filled` particles that the group starts with. Returns how many more
// particles that allows.
double PlanEmittersAndSinks(const std::string& path, double filled, double spacing, const Aabb& domain,
                            EmittersAndSinksDef& def, SolverPlan& plan, SceneCheck& check);

}  // namespace orrery
