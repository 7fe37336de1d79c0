#include "server/physics/base/check.h"

#include <cstdio>
#include <cstdlib>

namespace orrery {

void CheckFailed(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "%s:%d: an assertion has failed: %s\n", file, line, condition);
  std::abort();
}

}  // namespace orrery
