#include "server/rpc/reflection.h"

#include <google/protobuf/descriptor.pb.h>

#include <set>
#include <utility>

#include "grpc/reflection/v1/reflection.grpc.pb.h"

namespace orrery::rpc {
namespace {

using google::protobuf::FileDescriptor;
using grpc::reflection::v1::ServerReflection;
using Request = grpc::reflection::v1::ServerReflectionRequest;
using Response = grpc::reflection::v1::ServerReflectionResponse;

void Refuse(grpc::StatusCode code, const char* message, Response& response) {
  response.mutable_error_response()->set_error_code(code);
  response.mutable_error_response()->set_error_message(message);
}

void AddWithImports(const FileDescriptor& file, std::set<const FileDescriptor*>& added, Response& response) {
  if (!added.insert(&file).second) return;
  google::protobuf::FileDescriptorProto proto;
  file.CopyTo(&proto);
  response.mutable_file_descriptor_response()->add_file_descriptor_proto(proto.SerializeAsString());
  for (int i = 0; i < file.dependency_count(); ++i) AddWithImports(*file.dependency(i), added, response);
}

void Describe(const FileDescriptor* file, Response& response) {
  if (file == nullptr) return Refuse(grpc::NOT_FOUND, "the server has no such file or symbol", response);
  std::set<const FileDescriptor*> added;
  AddWithImports(*file, added, response);
}

class ReflectionService final : public ServerReflection::Service {
 public:
  explicit ReflectionService(std::vector<std::string> services) : services_(std::move(services)) {
    services_.emplace_back(ServerReflection::service_full_name());
  }

 private:
  grpc::Status ServerReflectionInfo(grpc::ServerContext* /*context*/,
                                    grpc::ServerReaderWriter<Response, Request>* stream) override {
    for (Request request; stream->Read(&request);) {
      Response response;
      response.set_valid_host(request.host());
      *response.mutable_original_request() = request;
      Answer(request, response);
      if (!stream->Write(response)) break;
    }
    return grpc::Status::OK;
  }

  // No message of ours has extensions.
  void Answer(const Request& request, Response& response) const {
    const google::protobuf::DescriptorPool& pool = *google::protobuf::DescriptorPool::generated_pool();
    switch (request.message_request_case()) {
      case Request::kFileByFilename:
        return Describe(pool.FindFileByName(request.file_by_filename()), response);
      case Request::kFileContainingSymbol:
        return Describe(pool.FindFileContainingSymbol(request.file_containing_symbol()), response);
      case Request::kFileContainingExtension:
        return Describe(nullptr, response);
      case Request::kAllExtensionNumbersOfType:
        if (pool.FindMessageTypeByName(request.all_extension_numbers_of_type()) == nullptr)
          return Describe(nullptr, response);
        response.mutable_all_extension_numbers_response()->set_base_type_name(
            request.all_extension_numbers_of_type());
        return;
      case Request::kListServices:
        for (const std::string& name : services_)
          response.mutable_list_services_response()->add_service()->set_name(name);
        return;
      case Request::MESSAGE_REQUEST_NOT_SET:
        return Refuse(grpc::INVALID_ARGUMENT, "message_request: is required", response);
    }
  }

  std::vector<std::string> services_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewReflectionService(std::vector<std::string> services) {
  return std::make_unique<ReflectionService>(std::move(services));
}

}  // namespace orrery::rpc
