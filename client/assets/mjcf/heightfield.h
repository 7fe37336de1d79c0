// The terrain of an <hfield>.
#pragma once

#include "client/assets/mjcf/attributes.h"
#include "orrery/v1/rigid.pb.h"

namespace orrery::assets::mjcf {

// `path` is a PNG image or MuJoCo's binary grid. If it is empty, the element has the elevations itself.
v1::Shape::Heightfield ReadHeightfield(const Attributes& attributes, const std::filesystem::path& path);

}  // namespace orrery::assets::mjcf
