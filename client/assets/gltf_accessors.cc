#include "client/assets/gltf_accessors.h"

#include <bit>
#include <cstring>
#include <limits>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/text/quote.h"

namespace orrery::assets {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using scene_file::Node;

// An accessor needs no bytes in the file, so the file's size is no bound on this.
constexpr int64_t kMaxNumbers = 50'000'000;

// Gives 0 if the object has no such member.
uint32_t WholeNumberOf(const Node& object, const char* key) {
  uint32_t value = 0;
  const std::string& text = MemberOf(object, key).text;
  if (Has(object, key) && !absl::SimpleAtoi(text, &value))
    throw Failure(absl::StrCat(key, " must be a whole number from 0 to 4294967295, not ", Quote(text)));
  return value;
}

template <typename Component>
void UnpackAs(std::string_view view, size_t offset, size_t stride, bool is_normalized, MatrixXd& values) {
  static_assert(std::endian::native == std::endian::little);
  const size_t element_size = sizeof(Component) * values.rows();
  if (stride == 0) stride = element_size;
  if (offset + stride * (values.cols() - 1) + element_size > view.size())
    throw Failure("it reaches past the end of its buffer view");
  for (Index i = 0; i < values.cols(); ++i) {
    for (Index k = 0; k < values.rows(); ++k) {
      Component component{};
      std::memcpy(&component, view.data() + offset + stride * i + sizeof component * k, sizeof component);
      values(k, i) = static_cast<double>(component);
    }
  }
  if (is_normalized && std::is_integral_v<Component>)
    values = (values / static_cast<double>(std::numeric_limits<Component>::max())).cwiseMax(-1.0);
}

}  // namespace

const MatrixXd& GltfAccessors::Read(const Node& index, const std::string& type, const std::string& where) {
  static const std::map<std::string, Index> kWidths = {{"SCALAR", 1}, {"VEC3", 3}, {"VEC4", 4}, {"MAT4", 16}};
  const size_t number = file_.IndexInto("accessors", index, where);
  const Node& accessor = file_.Entry("accessors", number);
  try {
    if (const std::string& given = MemberOf(accessor, "type").text; given != type)
      throw Failure(absl::StrCat("its type must be ", type, ", not ", Quote(given)));
    if (!decoded_.contains(number)) decoded_.emplace(number, Decode(accessor, kWidths.at(type)));
    return decoded_.at(number);
  } catch (const Failure& failure) {
    throw Failure(absl::StrCat(where, " (accessor ", number, "): ", failure.cause));
  }
}

MatrixXd GltfAccessors::Decode(const Node& accessor, Index width) {
  const Index count = WholeNumberOf(accessor, "count");
  if (count == 0) throw Failure("it is empty");
  decoded_numbers_ += count * width;
  if (decoded_numbers_ > kMaxNumbers)
    throw Failure(absl::StrCat("the mesh and its animation may hold ", kMaxNumbers, " numbers in all"));
  const uint32_t component_type = WholeNumberOf(accessor, "componentType");
  const bool is_normalized = MemberOf(accessor, "normalized").text == "true";
  MatrixXd values = MatrixXd::Zero(width, count);
  if (Has(accessor, "bufferView")) Unpack(accessor, component_type, is_normalized, values);
  if (Has(accessor, "sparse")) {
    const Node &sparse = MemberOf(accessor, "sparse"), &indices = MemberOf(sparse, "indices");
    const Index changes = WholeNumberOf(sparse, "count");
    if (changes == 0 || changes > count)
      throw Failure(absl::StrCat("sparse.count must be from 1 to ", count));
    MatrixXd places(1, changes), replacements(width, changes);
    Unpack(indices, WholeNumberOf(indices, "componentType"), /*is_normalized=*/false, places);
    Unpack(MemberOf(sparse, "values"), component_type, is_normalized, replacements);
    for (Index i = 0; i < changes; ++i) {
      if (!(places(i) >= 0 && places(i) < static_cast<double>(count)))
        throw Failure("a sparse index is out of range");
      values.col(static_cast<Index>(places(i))) = replacements.col(i);
    }
  }
  if (!values.allFinite()) throw Failure("it has a value that is not a finite number");
  return values;
}

void GltfAccessors::Unpack(const Node& source, uint32_t component_type, bool is_normalized,
                           MatrixXd& values) {
  static const std::map<uint32_t, decltype(&UnpackAs<float>)> kUnpackers = {
      {5120, UnpackAs<int8_t>},   {5121, UnpackAs<uint8_t>},  {5122, UnpackAs<int16_t>},
      {5123, UnpackAs<uint16_t>}, {5125, UnpackAs<uint32_t>}, {5126, UnpackAs<float>}};
  if (!kUnpackers.contains(component_type))
    throw Failure(absl::StrCat("there is no componentType ", component_type));
  const Node& view = file_.Entry(
      "bufferViews", file_.IndexInto("bufferViews", MemberOf(source, "bufferView"), "bufferView"));
  const std::string_view buffer =
      BytesOfBuffer(file_.IndexInto("buffers", MemberOf(view, "buffer"), "buffer"));
  const size_t start = WholeNumberOf(view, "byteOffset"), length = WholeNumberOf(view, "byteLength");
  if (start + length > buffer.size()) throw Failure("its buffer is cut short");
  kUnpackers.at(component_type)(buffer.substr(start, length), WholeNumberOf(source, "byteOffset"),
                                WholeNumberOf(view, "byteStride"), is_normalized, values);
}

std::string_view GltfAccessors::BytesOfBuffer(size_t index) {
  const std::string& uri = MemberOf(file_.Entry("buffers", index), "uri").text;
  if (uri.empty()) return file_.BinaryChunk();
  if (!uri.starts_with("data:")) return buffers_.at(uri);
  const auto [entry, is_new] = embedded_buffers_.try_emplace(index);
  if (is_new && !absl::Base64Unescape(absl::string_view(uri).substr(uri.find(',') + 1), &entry->second))
    throw Failure("its buffer's data is not Base64");
  return entry->second;
}

}  // namespace orrery::assets
