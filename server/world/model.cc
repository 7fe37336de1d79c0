#include "server/world/model.h"

namespace orrery {

absl::StatusOr<std::unique_ptr<World>> Model::NewWorld(MemorySource memory, Executor& executor) const {
  std::unique_lock lock(mutex_);
  std::shared_ptr<const v1::Layout> layout = layout_;
  lock.unlock();
  try {
    auto world = std::make_unique<World>(plan_, executor, std::move(memory), std::move(layout));
    lock.lock();
    if (!layout_) layout_ = world->layout();
    return world;
  } catch (const NoRoom& error) {
    return Prefixed("the contacts that the scene starts with need ", error.refusal());
  } catch (const BadFillField& error) {
    SceneCheck check;
    check.Error(error.path, error.what());
    return check.Refusal();
  } catch (const BadForceField& error) {
    return absl::InvalidArgumentError(error.what());
  }
}

}  // namespace orrery
