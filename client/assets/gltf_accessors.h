// The typed arrays in a glTF file's buffers.
#pragma once

#include <Eigen/Core>

#include "client/assets/gltf_file.h"

namespace orrery::assets {

// Decodes each accessor once. Accessors may be interleaved, sparse or normalized.
class GltfAccessors {
 public:
  explicit GltfAccessors(const GltfFile& file) : file_(file), buffers_(file.ReadExternalBuffers()) {}

  // Returns a column of finite numbers for each element, of which there is at least one. The accessor must
  // have the `type`, which is "SCALAR", "VEC3", "VEC4" or "MAT4". `where` names the index in errors.
  const Eigen::MatrixXd& Read(const scene_file::Node& index, const std::string& type,
                              const std::string& where);

 private:
  Eigen::MatrixXd Decode(const scene_file::Node& accessor, Eigen::Index width);

  // Fills `values` from the `bufferView` and `byteOffset` of `source`.
  void Unpack(const scene_file::Node& source, uint32_t component_type, bool is_normalized,
              Eigen::MatrixXd& values);
  std::string_view BytesOfBuffer(size_t index);

  const GltfFile& file_;
  Buffers buffers_;
  std::map<size_t, std::string> embedded_buffers_;
  std::map<size_t, Eigen::MatrixXd> decoded_;
  int64_t decoded_numbers_ = 0;
};

}  // namespace orrery::assets
