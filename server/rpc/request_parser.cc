#include "server/rpc/request_parser.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format_lite.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include <algorithm>
#include <cstring>
#include <exception>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"

namespace orrery::rpc {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

// Like gRPC's own buffers, this much comes on top of --max-memory, so that a full server still takes calls.
constexpr int64_t kUncountedBytes = 32 << 20;

// For a pointer to a value in a list that doubles, and for the allocator's own header.
constexpr int64_t kEntryBytes = 32;

absl::Status Malformed(const Message& request) {
  return absl::InvalidArgumentError(absl::StrCat("the request is not a serialised ", request.GetTypeName()));
}

// Hands out bytes in blocks of a few KiB, and yields before each.
class YieldingInput final : public google::protobuf::io::CopyingInputStream {
 public:
  YieldingInput(std::span<const grpc::Slice> slices, Executor& executor)
      : slices_(slices), executor_(executor) {}

  // Gives what `read` makes of the bytes.
  bool ReadWith(absl::FunctionRef<bool(CodedInputStream&)> read) {
    google::protobuf::io::CopyingInputStreamAdaptor blocks(this);
    CodedInputStream input(&blocks);
    const bool is_valid = read(input) && input.ConsumedEntireMessage();
    if (interruption_) std::rethrow_exception(interruption_);
    return is_valid;
  }

 private:
  // No exception may pass through protobuf.
  int Read(void* buffer, int size) override {
    try {
      executor_.Yield();
    } catch (const WorkAbandoned&) {
      interruption_ = std::current_exception();
      return -1;
    }
    while (!slices_.empty() && offset_ == slices_.front().size()) {
      slices_ = slices_.subspan(1);
      offset_ = 0;
    }
    if (slices_.empty()) return 0;
    const size_t count = std::min<size_t>(size, slices_.front().size() - offset_);
    std::memcpy(buffer, slices_.front().begin() + offset_, count);
    offset_ += count;
    return static_cast<int>(count);
  }

  std::span<const grpc::Slice> slices_;
  size_t offset_ = 0;  // In the first slice.
  Executor& executor_;
  std::exception_ptr interruption_;
};

// Estimates from the wire format how much memory a message will take, without building it.
class MemoryEstimate {
 public:
  // False if the input is malformed.
  bool AddFields(CodedInputStream& input, const Descriptor& type) {
    while (const uint32_t tag = input.ReadTag()) {
      const FieldDescriptor* const field = type.FindFieldByNumber(WireFormatLite::GetTagFieldNumber(tag));
      const WireFormatLite::WireType wire_type = WireFormatLite::GetTagWireType(tag);
      if (wire_type == WireFormatLite::WIRETYPE_START_GROUP) return false;  // Proto3 has no groups.
      if (wire_type == WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
        if (!AddDelimited(input, field)) return false;
        continue;
      }
      const bool is_inline = field != nullptr && !field->is_repeated() && wire_type == WireTypeOf(*field);
      if (!is_inline) bytes_ += kEntryBytes;
      if (!WireFormatLite::SkipField(&input, tag)) return false;
    }
    return true;
  }

  int64_t bytes() const { return bytes_; }

 private:
  static WireFormatLite::WireType WireTypeOf(const FieldDescriptor& field) {
    return WireFormatLite::WireTypeForFieldType(static_cast<WireFormatLite::FieldType>(field.type()));
  }

  // `field` is null if it is unknown.
  bool AddDelimited(CodedInputStream& input, const FieldDescriptor* field) {
    int length = 0;
    if (!input.ReadVarintSizeAsInt(&length)) return false;
    if (field == nullptr || field->message_type() == nullptr) {
      // One byte of a packed list may stand for a whole integer. As such a list grows, it leaves up to as
      // much again behind in its arena.
      const bool is_packed = field != nullptr && field->is_packable();
      const bool has_varints = is_packed && WireTypeOf(*field) == WireFormatLite::WIRETYPE_VARINT;
      bytes_ += 2 * kEntryBytes + int64_t{length} * (has_varints ? 8 : 1) * (is_packed ? 2 : 1);
      return input.Skip(length);
    }
    bytes_ += kEntryBytes + EmptyBytes(*field->message_type());
    const auto [limit, depth_left] = input.IncrementRecursionDepthAndPushLimit(length);
    return depth_left >= 0 && AddFields(input, *field->message_type()) &&
           input.DecrementRecursionDepthAndPopLimit(limit);
  }

  int64_t EmptyBytes(const Descriptor& type) {
    if (type.map_key() != nullptr) return 2 * kEntryBytes;
    int64_t& bytes = empty_bytes_[&type];
    if (bytes == 0) {
      const Message* const empty = google::protobuf::MessageFactory::generated_factory()->GetPrototype(&type);
      bytes = static_cast<int64_t>(empty->SpaceUsedLong());
    }
    return bytes;
  }

  int64_t bytes_ = 0;
  absl::flat_hash_map<const Descriptor*, int64_t> empty_bytes_;
};

}  // namespace

absl::Status ParseSmallRequest(grpc::ByteBuffer& bytes, Message& request) {
  return grpc::SerializationTraits<Message>::Deserialize(&bytes, &request).ok() ? absl::OkStatus()
                                                                                : Malformed(request);
}

absl::StatusOr<Budget::Reservation> ParseLargeRequest(const grpc::ByteBuffer& bytes, Message& request,
                                                      Budget& memory, Executor& executor) {
  std::vector<grpc::Slice> slices;
  if (!bytes.Dump(&slices).ok()) return Malformed(request);

  MemoryEstimate estimate;
  const auto measure = [&](CodedInputStream& input) {
    return estimate.AddFields(input, *request.GetDescriptor());
  };
  if (!YieldingInput(slices, executor).ReadWith(measure)) return Malformed(request);
  Budget::Reservation reservation;
  if (absl::Status status =
          memory.Extend(reservation, estimate.bytes() - kUncountedBytes, "reading the request");
      !status.ok())
    return status;

  const auto parse = [&](CodedInputStream& input) { return request.ParseFromCodedStream(&input); };
  if (!YieldingInput(slices, executor).ReadWith(parse)) return Malformed(request);
  return reservation;
}

}  // namespace orrery::rpc
