#include "client/assets/gltf_rig.h"

#include <cmath>
#include <numeric>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/assets/gltf_accessors.h"
#include "common/text/quote.h"

namespace orrery::assets {
namespace {

using Eigen::Affine3d;
using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::Quaterniond;
using Eigen::Vector3d;
using Eigen::Vector4d;
using Eigen::VectorXd;
using Json = scene_file::Node;

// The server takes no larger mesh.
constexpr size_t kMaxTriangles = 1'000'000;

// A bound on the joint weights and morph displacements that are read, since many nodes may share a mesh.
constexpr size_t kMaxAttributes = 30'000'000;

std::string Indexed(const std::string& list, size_t index) { return absl::StrCat(list, "[", index, "]"); }

// The member must be as long as `fallback`, which is the result if there is no such member.
VectorXd NumbersOf(const Json& object, const char* key, VectorXd fallback, const std::string& where) {
  if (!Has(object, key)) return fallback;
  const std::vector<Json>& list = MemberOf(object, key).children;
  bool is_valid = std::ssize(list) == fallback.size();
  for (Index i = 0; is_valid && i < fallback.size(); ++i)
    is_valid = absl::SimpleAtod(list[i].text, &fallback[i]) && std::isfinite(fallback[i]);
  if (!is_valid)
    throw Failure(absl::StrCat(where, ".", key, " must be ", fallback.size(), " finite numbers"));
  return fallback;
}

Affine3d AffineOf(const VectorXd& column_major) {
  Affine3d affine(Eigen::Matrix4d(column_major.data()));
  affine.makeAffine();
  return affine;
}

bool IsIndexBelow(double value, size_t count) {
  return value >= 0 && value < static_cast<double>(count) && value == std::floor(value);
}

size_t FindAnimation(const GltfFile& file, const std::string& wanted) {
  constexpr size_t kMaxListed = 50;
  const std::vector<Json>& animations = MemberOf(file.root, "animations").children;
  if (animations.empty()) throw Failure("has no animations");
  std::vector<std::string> labels;
  for (size_t i = 0; i < animations.size(); ++i) {
    const std::string& name = MemberOf(animations[i], "name").text;
    if (name == wanted) return i;
    if (i < kMaxListed) labels.push_back(name.empty() ? absl::StrCat(i) : absl::StrCat(i, " ", Quote(name)));
  }
  if (size_t number = 0; absl::SimpleAtoi(wanted, &number) && number < animations.size()) return number;
  if (animations.size() > kMaxListed)
    labels.push_back(absl::StrCat("and ", animations.size() - kMaxListed, " more"));
  throw Failure(absl::StrCat("has no animation ", Quote(wanted),
                             ". Its animations are: ", absl::StrJoin(labels, ", ")));
}

// Returns three corners for each triangle of a primitive, given its mode and its indices. Points and lines
// have none.
std::vector<Index> Triangulate(const std::string& mode, const std::vector<Index>& indices,
                               const std::string& where) {
  if (mode.empty() || mode == "4") {
    if (indices.size() % 3 != 0) throw Failure(where + " has a face that is incomplete");
    return indices;
  }
  std::vector<Index> corners;
  for (size_t i = 0; i + 2 < indices.size(); ++i) {
    if (mode == "5")
      corners.insert(corners.end(), {indices[i], indices[i + 1 + i % 2], indices[i + 2 - i % 2]});
    if (mode == "6") corners.insert(corners.end(), {indices[i + 1], indices[i + 2], indices[0]});
  }
  return corners;
}

class RigReader {
 public:
  RigReader(const GltfFile& file, GltfAccessors& accessors) : file_(file), accessors_(accessors) {}

  Rig Read(size_t animation) && {
    ReadNodes();
    const std::vector<size_t> all_nodes = SortNodes();
    for (const size_t node : NodesOfScene()) {
      if (Has(file_.Entry("nodes", node), "mesh")) AddMesh(node);
    }
    if (rig_.triangles.empty()) throw Failure("has no faces");
    rig_.vertices.resize(vertex_numbers_.size());
    while (!vertex_numbers_.empty()) {
      auto entry = vertex_numbers_.extract(vertex_numbers_.begin());
      rig_.vertices[entry.mapped()] = std::move(entry.key());
    }
    std::ranges::copy_if(all_nodes, std::back_inserter(rig_.order),
                         [&](size_t node) { return moves_mesh_[node]; });
    ReadChannels(animation);
    return std::move(rig_);
  }

 private:
  // What a primitive says of its vertices: a column for each.
  struct Attributes {
    const MatrixXd* positions = nullptr;
    std::vector<std::pair<const MatrixXd*, const MatrixXd*>> joints_and_weights;
    std::vector<std::pair<Index, const MatrixXd*>> targets;
  };

  void ReadNodes() {
    const std::vector<Json>& nodes = MemberOf(file_.root, "nodes").children;
    rig_.nodes.resize(nodes.size());
    children_.resize(nodes.size());
    moves_mesh_.resize(nodes.size());
    for (size_t i = 0; i < nodes.size(); ++i) {
      const std::string where = Indexed("nodes", i);
      Rig::Node& node = rig_.nodes[i];
      node.translation = NumbersOf(nodes[i], "translation", Vector3d::Zero(), where);
      node.scale = NumbersOf(nodes[i], "scale", Vector3d::Ones(), where);
      node.rotation.coeffs() = NumbersOf(nodes[i], "rotation", Vector4d::UnitW(), where).normalized();
      if (Has(nodes[i], "matrix"))
        node.matrix = AffineOf(NumbersOf(nodes[i], "matrix", VectorXd::Zero(16), where));
      for (const Json& index : MemberOf(nodes[i], "children").children) {
        const size_t child = file_.IndexInto("nodes", index, "each of " + where + ".children");
        if (rig_.nodes[child].parent)
          throw Failure(Indexed("nodes", child) + " is a child twice; nodes must form trees, with no cycle");
        rig_.nodes[child].parent = i;
        children_[i].push_back(child);
      }
    }
  }

  // Appends a node and its descendants, depth first.
  void AppendTree(size_t root, std::vector<size_t>& order) const {
    std::vector<size_t> stack = {root};
    while (!stack.empty()) {
      const size_t node = stack.back();
      stack.pop_back();
      order.push_back(node);
      stack.insert(stack.end(), children_[node].rbegin(), children_[node].rend());
    }
  }

  // No node has two parents, so one that no root leads to is in or below a cycle.
  std::vector<size_t> SortNodes() const {
    std::vector<size_t> order;
    for (size_t i = 0; i < rig_.nodes.size(); ++i) {
      if (!rig_.nodes[i].parent) AppendTree(i, order);
    }
    if (order.size() == rig_.nodes.size()) return order;
    std::vector<bool> is_reached(rig_.nodes.size());
    for (const size_t node : order) is_reached[node] = true;
    const size_t first = std::find(is_reached.begin(), is_reached.end(), false) - is_reached.begin();
    throw Failure(absl::StrCat("the parents of nodes[", first, "] form a cycle; nodes must form trees"));
  }

  std::vector<size_t> NodesOfScene() const {
    if (MemberOf(file_.root, "scenes").children.empty()) throw Failure("has no scene");
    const size_t scene =
        Has(file_.root, "scene") ? file_.IndexInto("scenes", MemberOf(file_.root, "scene"), "scene") : 0;
    const std::string where = Indexed("scenes", scene) + ".nodes";
    std::set<size_t> roots;
    std::vector<size_t> nodes;
    for (const Json& index : MemberOf(file_.Entry("scenes", scene), "nodes").children) {
      const size_t root = file_.IndexInto("nodes", index, "each of " + where);
      if (rig_.nodes[root].parent)
        throw Failure(absl::StrCat(where, " has node ", root, ", which is not a root"));
      if (roots.insert(root).second) AppendTree(root, nodes);
    }
    return nodes;
  }

  void AddMesh(size_t node) {
    const Json& json = file_.Entry("nodes", node);
    const std::string node_name = Indexed("nodes", node);
    const size_t number = file_.IndexInto("meshes", MemberOf(json, "mesh"), node_name + ".mesh");
    const Json& mesh = file_.Entry("meshes", number);
    const std::string mesh_name = Indexed("meshes", number);
    const std::vector<Json>& primitives = MemberOf(mesh, "primitives").children;
    Index targets = 0;
    for (const Json& primitive : primitives)
      targets = std::max(targets, std::ssize(MemberOf(primitive, "targets").children));
    Charge(primitives.size() * (1 + targets));
    if (targets > 0) {
      const VectorXd defaults = NumbersOf(mesh, "weights", VectorXd::Zero(targets), mesh_name);
      rig_.nodes[node].morph_weights = NumbersOf(json, "weights", defaults, node_name);
      MarkAsMoving(node);
    }
    std::optional<size_t> skin;
    if (Has(json, "skin")) skin = file_.IndexInto("skins", MemberOf(json, "skin"), node_name + ".skin");
    for (size_t i = 0; i < primitives.size(); ++i)
      AddPrimitive(primitives[i], node, skin, Indexed(mesh_name + ".primitives", i));
  }

  void AddPrimitive(const Json& primitive, size_t node, std::optional<size_t> skin,
                    const std::string& where) {
    if (Has(MemberOf(primitive, "extensions"), "KHR_draco_mesh_compression"))
      throw Failure("has Draco compression, which is not read with an animation; export it without");
    const Attributes attributes = ReadAttributes(primitive, skin.has_value(), where);
    std::vector<Index> corners = Triangulate(
        MemberOf(primitive, "mode").text, ReadIndices(primitive, attributes.positions->cols(), where), where);
    if (rig_.triangles.size() + corners.size() > 3 * kMaxTriangles)
      throw Failure(absl::StrCat("has more than ", kMaxTriangles, " triangles, the limit for a mesh"));
    if (!skin && IsMirrored(node)) {
      for (size_t i = 0; i < corners.size(); i += 3) std::swap(corners[i], corners[i + 2]);
    }
    std::map<Index, int64_t> numbers;
    for (const Index corner : corners) numbers[corner] = 0;
    Charge(numbers.size() * (1 + attributes.targets.size() + 4 * attributes.joints_and_weights.size()));
    for (auto& [index, number] : numbers) {
      Rig::Vertex vertex = VertexOf(attributes, index, node, skin, where);
      number = vertex_numbers_.try_emplace(std::move(vertex), std::ssize(vertex_numbers_)).first->second;
    }
    for (size_t i = 0; i < corners.size(); i += 3) {
      const int64_t a = numbers[corners[i]], b = numbers[corners[i + 1]], c = numbers[corners[i + 2]];
      if (a != b && b != c && c != a) rig_.triangles.insert(rig_.triangles.end(), {a, b, c});
    }
  }

  Attributes ReadAttributes(const Json& primitive, bool is_skinned, const std::string& where) {
    const Json& own = MemberOf(primitive, "attributes");
    Attributes attributes;
    const auto read = [&](const Json& set, const std::string& set_name, const std::string& key,
                          const char* type) {
      const std::string name = absl::StrCat(where, ".", set_name, ".", key);
      if (!Has(set, key)) throw Failure(name + " is missing");
      const MatrixXd& values = accessors_.Read(MemberOf(set, key), type, name);
      if (attributes.positions != nullptr && values.cols() != attributes.positions->cols())
        throw Failure(absl::StrCat(name, " has ", values.cols(), " elements for ",
                                   attributes.positions->cols(), " vertices"));
      return &values;
    };
    attributes.positions = read(own, "attributes", "POSITION", "VEC3");
    for (int i = 0; is_skinned && (i == 0 || Has(own, absl::StrCat("JOINTS_", i))); ++i) {
      const MatrixXd* const joints = read(own, "attributes", absl::StrCat("JOINTS_", i), "VEC4");
      attributes.joints_and_weights.emplace_back(
          joints, read(own, "attributes", absl::StrCat("WEIGHTS_", i), "VEC4"));
    }
    const std::vector<Json>& targets = MemberOf(primitive, "targets").children;
    for (Index i = 0; i < std::ssize(targets); ++i) {
      if (Has(targets[i], "POSITION"))
        attributes.targets.emplace_back(i, read(targets[i], Indexed("targets", i), "POSITION", "VEC3"));
    }
    return attributes;
  }

  std::vector<Index> ReadIndices(const Json& primitive, Index vertices, const std::string& where) {
    std::vector<Index> indices;
    if (Has(primitive, "indices")) {
      for (const double index :
           accessors_.Read(MemberOf(primitive, "indices"), "SCALAR", where + ".indices").reshaped()) {
        if (!IsIndexBelow(index, vertices))
          throw Failure(absl::StrCat(where, " names vertex ", index, ", and has only ", vertices));
        indices.push_back(static_cast<Index>(index));
      }
    } else {
      indices.resize(vertices);
      std::iota(indices.begin(), indices.end(), 0);
    }
    Charge(indices.size());
    return indices;
  }

  Rig::Vertex VertexOf(const Attributes& attributes, Index index, size_t node, std::optional<size_t> skin,
                       const std::string& where) {
    const auto column = [&](const MatrixXd* values) {
      return std::array{(*values)(0, index), (*values)(1, index), (*values)(2, index)};
    };
    const auto refusal = [&](const std::string& cause) {
      return Failure(absl::StrCat(where, ": vertex ", index, " ", cause));
    };
    Rig::Vertex vertex{.position = column(attributes.positions)};
    for (const auto& [target, displacements] : attributes.targets) {
      if (!displacements->col(index).isZero(0))
        vertex.morphs.push_back({node, target, column(displacements)});
    }
    if (!skin) {
      vertex.influences.push_back({JointOfNode(node), 1});
      return vertex;
    }
    const size_t joint_count = MemberOf(file_.Entry("skins", *skin), "joints").children.size();
    for (const auto& [joints, weights] : attributes.joints_and_weights) {
      for (Index k = 0; k < 4; ++k) {
        const double joint = (*joints)(k, index), weight = (*weights)(k, index);
        if (weight == 0) continue;
        if (weight < 0) throw refusal("has a negative weight");
        if (!IsIndexBelow(joint, joint_count))
          throw refusal(absl::StrCat("names joint ", joint, ", and its skin has only ", joint_count));
        vertex.influences.push_back({JointOfSkin(*skin, static_cast<size_t>(joint)), weight});
      }
    }
    if (vertex.influences.empty()) throw refusal("has no weight on any joint");
    std::ranges::sort(vertex.influences);
    double sum = 0;
    for (const auto& influence : vertex.influences) sum += influence.weight;
    for (auto& influence : vertex.influences) influence.weight /= sum;
    return vertex;
  }

  // These two return an index into the rig's joints, to which they add at the first use.
  size_t JointOfNode(size_t node) {
    const auto [entry, is_new] = node_joints_.try_emplace(node, rig_.joints.size());
    if (is_new) AddJoint(node, Affine3d::Identity());
    return entry->second;
  }

  size_t JointOfSkin(size_t skin, size_t joint) {
    const auto [entry, is_new] = skin_joints_.try_emplace({skin, joint}, rig_.joints.size());
    if (!is_new) return entry->second;
    const Json& json = file_.Entry("skins", skin);
    const std::string where = Indexed("skins", skin);
    Affine3d inverse_bind = Affine3d::Identity();
    if (Has(json, "inverseBindMatrices")) {
      const MatrixXd& matrices =
          accessors_.Read(MemberOf(json, "inverseBindMatrices"), "MAT4", where + ".inverseBindMatrices");
      if (std::cmp_greater_equal(joint, matrices.cols()))
        throw Failure(where + " has fewer inverse bind matrices than joints");
      inverse_bind = AffineOf(matrices.col(static_cast<Index>(joint)));
    }
    AddJoint(
        file_.IndexInto("nodes", MemberOf(json, "joints").children[joint], Indexed(where + ".joints", joint)),
        inverse_bind);
    return entry->second;
  }

  void AddJoint(size_t node, const Affine3d& inverse_bind) {
    rig_.joints.push_back({node, inverse_bind});
    MarkAsMoving(node);
  }

  void MarkAsMoving(size_t node) {
    for (std::optional<size_t> at = node; at && !moves_mesh_[*at]; at = rig_.nodes[*at].parent)
      moves_mesh_[*at] = true;
  }

  bool IsMirrored(size_t node) {
    bool is_mirrored = false;
    for (std::optional<size_t> at = node; at; at = rig_.nodes[*at].parent) {
      Charge(1);
      const Rig::Node& own = rig_.nodes[*at];
      if ((own.matrix ? own.matrix->linear().determinant() : own.scale.prod()) < 0)
        is_mirrored = !is_mirrored;
    }
    return is_mirrored;
  }

  void Charge(size_t attributes) {
    attributes_ += attributes;
    if (attributes_ > kMaxAttributes)
      throw Failure(absl::StrCat("is too large: its scene may have ", kMaxAttributes,
                                 " indices, joint weights and morph displacements in all"));
  }

  void ReadChannels(size_t number) {
    static const std::map<std::string, Channel::Path> kPaths = {{"translation", Channel::Path::kTranslation},
                                                                {"rotation", Channel::Path::kRotation},
                                                                {"scale", Channel::Path::kScale},
                                                                {"weights", Channel::Path::kWeights}};
    const Json& animation = file_.Entry("animations", number);
    const std::string name = Indexed("animations", number);
    const std::vector<Json>& channels = MemberOf(animation, "channels").children;
    const std::vector<Json>& samplers = MemberOf(animation, "samplers").children;
    for (size_t i = 0; i < channels.size(); ++i) {
      const std::string where = Indexed(name + ".channels", i);
      const Json& target = MemberOf(channels[i], "target");
      const auto path = kPaths.find(MemberOf(target, "path").text);
      if (path == kPaths.end() || !Has(target, "node")) continue;  // It belongs to an extension.
      const size_t node = file_.IndexInto("nodes", MemberOf(target, "node"), where + ".target.node");
      const bool is_morph = path->second == Channel::Path::kWeights;
      if (!moves_mesh_[node] || (is_morph && rig_.nodes[node].morph_weights.size() == 0)) continue;
      if (!is_morph && rig_.nodes[node].matrix)
        throw Failure(
            absl::StrCat(where, " moves node ", node,
                         ", which has a matrix; glTF allows only translation, rotation and scale there"));
      size_t sampler = 0;
      if (!absl::SimpleAtoi(MemberOf(channels[i], "sampler").text, &sampler) || sampler >= samplers.size())
        throw Failure(absl::StrCat(where, ".sampler must be the number of one of the animation's ",
                                   samplers.size(), " samplers"));
      rig_.channels.push_back(
          ReadChannel(node, path->second, samplers[sampler], Indexed(name + ".samplers", sampler)));
    }
    if (rig_.channels.empty()) throw Failure(name + " moves no mesh of the default scene");
  }

  Channel ReadChannel(size_t node, Channel::Path path, const Json& sampler, const std::string& where) {
    using enum Channel::Interpolation;
    static const std::map<std::string, Channel::Interpolation> kModes = {
        {"", kLinear}, {"LINEAR", kLinear}, {"STEP", kStep}, {"CUBICSPLINE", kCubicSpline}};
    const std::string& mode = MemberOf(sampler, "interpolation").text;
    if (!kModes.contains(mode))
      throw Failure(
          absl::StrCat(where, ".interpolation must be LINEAR, STEP or CUBICSPLINE, not ", Quote(mode)));
    const Channel::Interpolation interpolation = kModes.at(mode);

    const MatrixXd& input = accessors_.Read(MemberOf(sampler, "input"), "SCALAR", where + ".input");
    const std::span<const double> times(input.data(), input.size());
    Charge(times.size());
    if (times[0] < 0 || std::ranges::adjacent_find(times, std::greater_equal()) != times.end())
      throw Failure(where + ".input must be times that rise, from 0 or later");

    const bool is_morph = path == Channel::Path::kWeights, is_rotation = path == Channel::Path::kRotation;
    const char* const vector_type = is_rotation ? "VEC4" : "VEC3";
    const MatrixXd& output =
        accessors_.Read(MemberOf(sampler, "output"), is_morph ? "SCALAR" : vector_type, where + ".output");
    const Index width = is_morph ? rig_.nodes[node].morph_weights.size() : output.rows();
    const Index columns_per_key = interpolation == kCubicSpline ? 3 : 1,
                columns = columns_per_key * input.size();
    if (output.size() != width * columns)
      throw Failure(absl::StrCat(where, ".output has ", output.size(), " numbers, and its times need ",
                                 width * columns));
    for (Index i = columns_per_key / 2; is_rotation && i < columns; i += columns_per_key) {
      if (output.col(i).isZero(1e-6)) throw Failure(where + ".output has a quaternion of length 0");
    }
    return {node, path, interpolation, times, {output.data(), width, columns}};
  }

  const GltfFile& file_;
  GltfAccessors& accessors_;
  Rig rig_;
  std::vector<std::vector<size_t>> children_;
  std::vector<bool> moves_mesh_;
  std::map<size_t, size_t> node_joints_;
  std::map<std::pair<size_t, size_t>, size_t> skin_joints_;
  std::map<Rig::Vertex, int64_t> vertex_numbers_;
  size_t attributes_ = 0;
};

}  // namespace

VectorXd Channel::At(double time) const {
  const bool is_spline = interpolation == Interpolation::kCubicSpline, is_rotation = path == Path::kRotation;
  const auto key = [&](Index i) { return values.col(is_spline ? 3 * i + 1 : i); };
  const Index next = std::ranges::upper_bound(times, time) - times.begin();
  VectorXd value = key(std::max<Index>(next - 1, 0));
  if (next > 0 && next < std::ssize(times) && interpolation != Interpolation::kStep) {
    const double duration = times[next] - times[next - 1], s = (time - times[next - 1]) / duration;
    if (is_spline) {
      // A cubic Hermite spline, whose tangents are per second.
      const double blend = s * s * (3 - 2 * s);
      value += blend * (key(next) - value) +
               duration * s * (1 - s) * ((1 - s) * values.col(3 * next - 1) - s * values.col(3 * next));
    } else if (is_rotation) {
      const Quaterniond from(Vector4d(value).normalized()), to(Vector4d(key(next)).normalized());
      value = from.slerp(s, to).coeffs();
    } else {
      value += s * (key(next) - value);
    }
  }
  if (is_rotation) value.normalize();
  return value;
}

Rig::Pose Rig::PoseAt(double time) const {
  std::vector<Node> posed = nodes;
  for (const Channel& channel : channels) {
    Node& node = posed[channel.node];
    switch (channel.path) {
      case Channel::Path::kTranslation:
        node.translation = channel.At(time);
        break;
      case Channel::Path::kRotation:
        node.rotation.coeffs() = channel.At(time);
        break;
      case Channel::Path::kScale:
        node.scale = channel.At(time);
        break;
      case Channel::Path::kWeights:
        node.morph_weights = channel.At(time);
        break;
    }
  }
  Pose pose{.morph_weights = std::vector<VectorXd>(nodes.size())};
  std::vector<Affine3d> global(nodes.size());
  for (const size_t i : order) {
    Node& node = posed[i];
    const Affine3d local = node.matrix.value_or(Eigen::Translation3d(node.translation) * node.rotation *
                                                Eigen::Scaling(node.scale));
    global[i] = node.parent ? global[*node.parent] * local : local;
    pose.morph_weights[i] = std::move(node.morph_weights);
  }
  for (const Joint& joint : joints) pose.joint_matrices.push_back(global[joint.node] * joint.inverse_bind);
  return pose;
}

Eigen::Matrix3Xd Rig::VerticesIn(const Pose& pose) const {
  Eigen::Matrix3Xd places = Eigen::Matrix3Xd::Zero(3, std::ssize(vertices));
  for (Index i = 0; i < places.cols(); ++i) {
    Vector3d morphed(vertices[i].position.data());
    for (const auto& [node, target, displacement] : vertices[i].morphs)
      morphed += pose.morph_weights[node][target] * Vector3d(displacement.data());
    for (const auto& [joint, weight] : vertices[i].influences)
      places.col(i) += weight * (pose.joint_matrices[joint] * morphed);
  }
  return places;
}

Rig ReadRig(const GltfFile& file, GltfAccessors& accessors, const std::string& animation) {
  return RigReader(file, accessors).Read(FindAnimation(file, animation));
}

}  // namespace orrery::assets
