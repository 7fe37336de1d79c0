// Says on whose behalf a thread makes the long library calls of RunUninterruptible.
#pragma once

namespace orrery {

// The owner is any address that stands for a tenant. The calls of one owner never wait for those of another.
inline constinit thread_local const void* call_owner = nullptr;

}  // namespace orrery
