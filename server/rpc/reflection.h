// Version 1 of gRPC's reflection. The library's own plugin only serves v1alpha.
#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>
#include <string>
#include <vector>

namespace orrery::rpc {

// It lists itself and `services`, and describes every proto file that is linked in.
std::unique_ptr<grpc::Service> NewReflectionService(std::vector<std::string> services);

}  // namespace orrery::rpc
