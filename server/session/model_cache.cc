#include "server/session/model_cache.h"

#include <xxhash.h>

namespace orrery {

struct ModelCache::Entry {
  ~Entry() {
    const MutexLock lock(cache.mutex_);
    const auto found = cache.models_.find(key);
    if (found != cache.models_.end() && found->second.expired()) cache.models_.erase(found);
  }

  ModelCache& cache;
  uint64_t key;
  Budget::Reservation memory;
  Model model;
};

std::shared_ptr<const Model> ModelCache::Find(std::string_view scene) {
  const uint64_t key = XXH3_64bits(scene.data(), scene.size());
  std::shared_ptr<const Model> model;
  {
    const MutexLock lock(mutex_);
    if (const auto found = models_.find(key); found != models_.end()) model = found->second.lock();
  }
  return model && model->scene() == scene ? model : nullptr;
}

std::shared_ptr<const Model> ModelCache::Add(ScenePlan plan, std::string scene, Budget::Reservation memory) {
  const uint64_t key = XXH3_64bits(scene.data(), scene.size());
  const std::shared_ptr<Entry> entry(
      new Entry{*this, key, std::move(memory), Model(std::move(plan), std::move(scene))});
  std::shared_ptr<const Model> model(entry, &entry->model);
  const MutexLock lock(mutex_);
  models_[key] = model;
  return model;
}

}  // namespace orrery
