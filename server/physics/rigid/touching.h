// How many pieces touch, and how deeply, as they are now.
#pragma once

#include "server/physics/parallel/executor.h"
#include "server/physics/rigid/model.h"

namespace orrery::rigid {

struct Touching {
  double count = 0, depth = 0;

  void Add(const Touching& part) {
    count += part.count;
    depth = std::max(depth, part.depth);
  }
};

Touching FindTouching(const Model& model, Executor& executor);

}  // namespace orrery::rigid
