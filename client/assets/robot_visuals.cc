#include "client/assets/robot_visuals.h"

#include "absl/strings/str_cat.h"
#include "client/assets/simplify.h"
#include "common/scene_file/scene_file.h"
#include "common/text/byte_size.h"
#include "common/text/quote.h"

namespace orrery::assets {
namespace {

// The server's limits on a compound's parts, and on the coordinates of a shape in m.
constexpr int kMaxVisualParts = 10'000;
constexpr double kMaxVisualReach = 1e6;

// The radius of a ball that is too small to see, m.
constexpr double kSpeck = 1e-5;

// So many links whose visuals cannot be drawn are named with their causes, and the others are counted.
constexpr size_t kMaxNamedFaults = 3;

// A robot that has colours is this light grey where it has none, since the colours of plain bodies would
// clash.
constexpr Color kUnpainted = {0.75, 0.75, 0.75};

bool IsWithinReach(const google::protobuf::RepeatedField<double>& coordinates) {
  return std::ranges::all_of(coordinates, [](double value) { return std::abs(value) <= kMaxVisualReach; });
}

class VisualBuilder {
 public:
  VisualBuilder(const UrdfVisuals& visuals, const BodyContext& context)
      : visuals_(visuals), context_(context) {}

  // It has no parts if none of the group's links has visuals that can be read.
  v1::Shape::Compound CompoundOf(const LinkGroup& group) {
    v1::Shape::Compound compound;
    std::vector<const LinkGroup::Member*> failed;
    for (const LinkGroup::Member& member : group.members) {
      const auto found = visuals_.find(member.link->name);
      if (found == visuals_.end()) continue;
      const int count = compound.parts_size();
      const size_t bytes = bytes_;
      try {
        if (!found->second.fault.empty()) throw Failure(found->second.fault);
        for (const UrdfVisual& visual : found->second.visuals)
          AddVisual(visual, group.PlaceOf(member) * FrameOf(visual.origin), compound);
      } catch (const Failure& failure) {
        compound.mutable_parts()->DeleteSubrange(count, compound.parts_size() - count);
        bytes_ = bytes;
        failed.push_back(&member);
        faults_.push_back(
            absl::StrCat("<visual> of link ", Quote(member.link->name), " (", failure.cause, ")"));
      }
    }
    if (compound.parts().empty()) return compound;
    try {
      for (const LinkGroup::Member* member : failed) AddCollisions(group, *member, compound);
    } catch (const Failure&) {
      return {};  // There is no room for both kinds, so the whole body is drawn as it collides.
    }
    return compound;
  }

  void Report(std::vector<std::string>& cosmetic) const {
    for (size_t i = 0; i < std::min(faults_.size(), kMaxNamedFaults); ++i) cosmetic.push_back(faults_[i]);
    if (faults_.size() > kMaxNamedFaults)
      cosmetic.push_back(
          absl::StrCat("<visual> of ", faults_.size() - kMaxNamedFaults, " more of its links"));
  }

  bool has_colors() const { return has_colors_; }

 private:
  void AddPart(v1::Shape::Part part, const Frame& place, v1::Shape::Compound& compound) {
    SetPlace(place, part);
    if (!IsWithinReach(part.position()) || !IsWithinReach(part.shape().mesh().vertices()))
      throw Failure(absl::StrCat("it reaches farther than ", kMaxVisualReach, " m"));
    if (compound.parts_size() == kMaxVisualParts)
      throw Failure(absl::StrCat("its body would have more than ", kMaxVisualParts, " parts"));
    bytes_ += part.ByteSizeLong();
    if (bytes_ > kMaxSceneFileBytes)
      throw Failure("the robot's visuals would take more than " + FormatByteSize(kMaxSceneFileBytes));
    has_colors_ = has_colors_ || !part.color().empty();
    *compound.add_parts() = std::move(part);
  }

  // As in RViz, the materials inside a mesh file come before the <material>.
  void AddVisual(const UrdfVisual& visual, const Frame& place, v1::Shape::Compound& compound) {
    const auto add = [&](v1::Shape::Part part) {
      if (part.color().empty() && visual.color)
        part.mutable_color()->Assign(visual.color->begin(), visual.color->end());
      AddPart(std::move(part), place, compound);
    };
    if (visual.geometry->type != urdf::Geometry::MESH) {
      v1::Shape::Part part;
      *part.mutable_shape() = ShapeOf(*visual.geometry, context_);
      return add(std::move(part));
    }
    const auto& given = static_cast<const urdf::Mesh&>(*visual.geometry);
    for (v1::Shape::Part part : context_.read_visual(given.filename).parts()) {
      Mesh& mesh = *part.mutable_shape()->mutable_mesh();
      ScaleMesh(given.scale, mesh);
      RoundForDrawing(mesh);
      // A mirror image faces inwards until its triangles are reversed.
      if (given.scale.x * given.scale.y * given.scale.z < 0) std::ranges::reverse(*mesh.mutable_triangles());
      add(std::move(part));
    }
  }

  void AddCollisions(const LinkGroup& group, const LinkGroup::Member& member, v1::Shape::Compound& compound) {
    for (const urdf::CollisionSharedPtr& collision : member.link->collision_array) {
      v1::Shape::Part part;
      *part.mutable_shape() = ShapeOf(*collision->geometry, context_);
      AddPart(std::move(part), group.PlaceOf(member) * FrameOf(collision->origin), compound);
    }
  }

  const UrdfVisuals& visuals_;
  const BodyContext& context_;
  size_t bytes_ = 0;
  bool has_colors_ = false;
  std::vector<std::string> faults_;
};

}  // namespace

void AddVisuals(const UrdfVisuals& visuals, const std::vector<LinkGroup>& groups, const BodyContext& context,
                RobotParts& parts) {
  VisualBuilder builder(visuals, context);
  for (size_t i = 0; i < groups.size(); ++i) {
    v1::Shape::Compound compound = builder.CompoundOf(groups[i]);
    if (!compound.parts().empty())
      *parts.bodies[i].mutable_visual()->mutable_compound() = std::move(compound);
  }
  builder.Report(parts.cosmetic);
  if (std::ranges::none_of(parts.bodies, &v1::Body::has_visual)) return;

  const auto is_frame = [&](const LinkGroup::Member& member) {
    return member.link->collision_array.empty() && !visuals.contains(member.link->name);
  };
  for (size_t i = 0; i < groups.size(); ++i) {
    v1::Body& body = parts.bodies[i];
    if (body.has_visual() && builder.has_colors()) {
      for (v1::Shape::Part& part : *body.mutable_visual()->mutable_compound()->mutable_parts()) {
        if (part.color().empty()) part.mutable_color()->Assign(kUnpainted.begin(), kUnpainted.end());
      }
    }
    // The ball that stands in for a link with no shape would stick out of its neighbours.
    if (std::ranges::all_of(groups[i].members, is_frame))
      body.mutable_visual()->mutable_sphere()->set_radius(kSpeck);
  }
}

}  // namespace orrery::assets
