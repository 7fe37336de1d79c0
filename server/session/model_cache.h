// The models that a tenant's sessions use, so that those of one scene share one.
#pragma once

#include <map>
#include <memory>
#include <string_view>

#include "server/session/budget.h"
#include "server/session/mutex.h"
#include "server/world/model.h"

namespace orrery {

// It keeps none alive, and must outlive them all.
class ModelCache {
 public:
  // The model of a serialised scene, or null.
  std::shared_ptr<const Model> Find(std::string_view scene);

  // `memory` is held for as long as the model lives.
  std::shared_ptr<const Model> Add(ScenePlan plan, std::string scene, Budget::Reservation memory);

 private:
  struct Entry;

  Mutex mutex_;
  std::map<uint64_t, std::weak_ptr<const Model>> models_
      ABSL_GUARDED_BY(mutex_);  // By the hash of the scene.
};

}  // namespace orrery
