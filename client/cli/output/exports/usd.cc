// A USD stage as text. An attribute's samples must stand together, so they are spooled until the last frame.
// https://openusd.org/release/api/usd_geom_page_front.html
#include <deque>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/output/exports/exports.h"
#include "client/cli/output/exports/geometry.h"
#include "client/cli/output/exports/spool.h"
#include "client/cli/output/exports/usd_text.h"
#include "client/cli/render/color_scale.h"

namespace orrery::cli {
namespace {

using usd::Floats;
using usd::Integers;

// Of points and lines that have no size, m.
constexpr double kDotRadius = 0.02;

constexpr const char* kFlat = "uniform token subdivisionScheme = \"none\"";

struct Prim {
  struct Sampled {
    std::string declaration, interpolation;
    size_t run;
  };

  std::string head;  // as in: def Mesh "name"
  std::vector<std::string> lines;
  std::vector<Sampled> sampled;
  std::vector<Prim*> children;
  std::set<std::string> taken;  // its children's names
};

std::string ColorLine(size_t index) {
  const render::Color color = render::GroupColor(index);
  const auto linear = [](float channel) { return std::pow(channel / 255, 2.2f); };
  return absl::StrFormat("color3f[] primvars:displayColor = [(%.3f, %.3f, %.3f)]", linear(color.r),
                         linear(color.g), linear(color.b));
}

// A mesh whose parts have colours gets one for each face. USD's colours are linear.
std::string ColorLine(const BodyMesh& mesh, size_t index) {
  if (!mesh.HasColors()) return ColorLine(index);
  std::vector<render::Rgb> palette;
  std::vector<uint32_t> indices;
  for (const auto& corners : mesh.triangles) {
    const render::Rgb color = mesh.ColorAt(corners[0], render::ToPixel(render::GroupColor(index)));
    if (palette.empty() || palette.back() != color) palette.push_back(color);
    indices.push_back(palette.size() - 1);
  }
  const std::string colors = usd::List(palette.size(), 3, [&](size_t i) {
    const render::Rgb& color = palette[i / 3];
    const float srgb = static_cast<float>(std::array{color.r, color.g, color.b}[i % 3]) / 255;
    return srgb <= 0.04045f ? srgb / 12.92f : std::pow((srgb + 0.055f) / 1.055f, 2.4f);
  });
  return absl::StrCat("color3f[] primvars:displayColor = ", colors, " (interpolation = \"uniform\")\n",
                      "    int[] primvars:displayColor:indices = ", Integers(indices));
}

std::string WidthLine(double radius) {
  return absl::StrCat("float[] widths = [", 2 * (radius > 0 ? radius : kDotRadius),
                      "] (interpolation = \"constant\")");
}

std::vector<uint32_t> CornersOf(const surface::Mesh& mesh) {
  std::vector<uint32_t> corners;
  for (const auto& triangle : mesh.triangles) corners.insert(corners.end(), triangle.begin(), triangle.end());
  return corners;
}

class UsdSink final : public Sink {
 public:
  UsdSink(File file, Export what) : file_(std::move(file)), what_(std::move(what)), spool_(file_.path()) {}

  absl::Status Add(const Shot& shot) override {
    SetTime(shot.frame);
    for (int i = 0; i < shot.layout.groups_size(); ++i) {
      const v1::GroupLayout& group = shot.layout.groups(i);
      if (group.has_shapes()) AddBodies(shot.frame, group, i, shot.layout.version());
      if (group.has_points() || group.has_mesh()) AddPoints(shot.frame, group, i);
    }
    if (what_.surface) {
      for (const auto& [group, mesh] : shot.surfaces())
        AddSurface(shot.layout.groups(group).name(), group, mesh);
    }
    ++frames_;
    return spool_.status();
  }

  absl::Status Finish(const Shot& /*last*/) override {
    out_ = absl::StrFormat(
        "#usda 1.0\n(\n  defaultPrim = \"World\"\n  upAxis = \"Z\"\n  metersPerUnit = 1\n  startTimeCode = "
        "0\n  endTimeCode = %.15g\n"
        "  timeCodesPerSecond = %.15g\n  framesPerSecond = %.15g\n)\n",
        code_, rate_, rate_);
    absl::Status status = Write(world_, "");
    if (status.ok()) status = file_.Write(out_);
    return status.ok() ? file_.Close() : status;
  }

 private:
  enum class Role { kGroup, kLines, kSurface };

  // The first two frames are a time code apart.
  void SetTime(const v1::Frame& frame) {
    const auto steps = static_cast<double>(frame.step() - step_);
    if (frames_ == 1 && steps > 0) {
      steps_per_code_ = steps;
      rate_ = 1 / (frame.time() - time_);
    }
    if (frames_ > 0) code_ += steps > 0 ? steps / steps_per_code_ : 1;
    step_ = frame.step();
    time_ = frame.time();
  }

  // Gives null if it exists. The true name is in an attribute, since a prim's is an identifier.
  Prim* Define(Prim*& place, Prim& parent, const char* type, const std::string& name,
               const std::string& metadata = "") {
    if (place != nullptr) return nullptr;
    place = &prims_.emplace_back();
    std::string own = Slug(name);
    for (size_t i = parent.taken.size(); !parent.taken.insert(own).second; ++i)
      own = absl::StrCat(Slug(name), "_", i);
    place->head = absl::StrCat("def ", type, " \"", own, "\"", metadata);
    place->lines.push_back("custom string orrery:name = " + usd::Text(name));
    parent.children.push_back(place);
    return place;
  }

  void Sample(Prim& prim, const std::string& declaration, const std::string& value,
              const char* interpolation = "") {
    auto found = std::ranges::find(prim.sampled, declaration, &Prim::Sampled::declaration);
    if (found == prim.sampled.end())
      found = prim.sampled.insert(found, {declaration, interpolation, spool_.AddRun()});
    spool_.Append(found->run, absl::StrFormat("      %.15g: ", code_));
    spool_.Append(found->run, value);
    spool_.Append(found->run, ",\n");
  }

  void AddPoints(const v1::Frame& frame, const v1::GroupLayout& group, int index) {
    const std::optional<ArrayView> positions = Find(frame, group, "position", 3);
    if (!positions) return;
    const Joins joins = JoinsOf(frame, group, what_.picked.stride);
    const double radius = group.points().radius() + group.mesh().radius();
    if (!joins.lines.empty())
      AddLines(group, index, *positions, joins.lines, radius > 0 ? radius : kDotRadius / 4);
    const bool is_mesh = !joins.triangles.empty();
    Prim*& prim = places_[{Role::kGroup, index}];
    if (Define(prim, world_, is_mesh ? "Mesh" : "Points", group.name()) != nullptr) {
      prim->lines.insert(prim->lines.end(), {ColorLine(index), is_mesh ? kFlat : WidthLine(radius)});
      if (is_mesh) {
        prim->lines.insert(prim->lines.end(),
                           {"uniform bool doubleSided = true",
                            "int[] faceVertexCounts = " + usd::Repeated(joins.triangles.size() / 3, 3),
                            "int[] faceVertexIndices = " + Integers(joins.triangles)});
      }
    }
    Sample(*prim, "point3f[] points", Floats(*positions, 3));
    for (const v1::ArrayLayout& layout : group.arrays()) {
      const std::string& name = layout.name();
      const std::optional<ArrayView> array = Find(frame, group, name);
      if (!array || name == "position" || !FollowsPositions(group, layout) ||
          !(name == "id" || what_.Wants(group, layout)))
        continue;
      const size_t columns = array->columns();
      const std::string primvar = "primvars:" + Slug(name);
      if (name == "id") {
        if (!is_mesh) Sample(*prim, "int64[] ids", Integers(*array));
      } else if (name == "velocity" && columns == 3) {
        Sample(*prim, "vector3f[] velocities", Floats(*array, 3));
      } else if (columns == 1 || columns == 3) {
        Sample(*prim, (columns == 1 ? "float[] " : "float3[] ") + primvar, Floats(*array, columns),
               "interpolation = \"vertex\"");
      } else if (columns > 0) {
        Sample(*prim, "float[] " + primvar, Floats(*array, 1),
               absl::StrCat("interpolation = \"vertex\"; elementSize = ", columns).c_str());
      }
    }
  }

  // Lines that follow on each other are one curve.
  void AddLines(const v1::GroupLayout& group, int index, const ArrayView& positions,
                const std::vector<uint32_t>& lines, double radius) {
    std::vector<uint32_t> rows, counts;
    for (size_t i = 0; i + 1 < lines.size(); i += 2) {
      if (rows.empty() || rows.back() != lines[i]) {
        rows.push_back(lines[i]);
        counts.push_back(1);
      }
      rows.push_back(lines[i + 1]);
      ++counts.back();
    }
    Prim*& prim = places_[{Role::kLines, index}];
    if (Define(prim, world_, "BasisCurves", group.name() + " lines") != nullptr)
      prim->lines.insert(prim->lines.end(),
                         {ColorLine(index), WidthLine(radius), "uniform token type = \"linear\"",
                          "int[] curveVertexCounts = " + Integers(counts)});
    Sample(*prim, "point3f[] points", usd::List(rows.size(), 3, [&](size_t i) {
      return static_cast<float>(positions(rows[i / 3], i % 3));
    }));
  }

  void AddSurface(const std::string& name, int index, const surface::Mesh& mesh) {
    Prim*& prim = places_[{Role::kSurface, index}];
    if (Define(prim, world_, "Mesh", name + " surface") != nullptr)
      prim->lines.insert(prim->lines.end(), {ColorLine(index), kFlat});
    Sample(*prim, "point3f[] points", Floats(mesh.points));
    Sample(*prim, "normal3f[] normals", Floats(mesh.normals));
    Sample(*prim, "int[] faceVertexCounts", usd::Repeated(mesh.triangles.size(), 3));
    Sample(*prim, "int[] faceVertexIndices", Integers(CornersOf(mesh)));
  }

  // Bodies of one shape refer to one class.
  std::string ClassOf(const v1::Shape& shape) {
    const auto [entry, is_new] = classes_.try_emplace(shape.SerializeAsString(), classes_.size());
    const std::string name = absl::StrCat("_shape_", entry->second);
    if (is_new) {
      const BodyMesh mesh = MeshOf(shape);
      Prim* const prim = &prims_.emplace_back(
          Prim{absl::StrCat("class Mesh \"", name, "\""),
               {ColorLine(mesh, (entry->second + 1) % 6), kFlat, "point3f[] points = " + Floats(mesh.points),
                "normal3f[] normals = " + Floats(mesh.normals),
                "int[] faceVertexCounts = " + usd::Repeated(mesh.triangles.size(), 3),
                "int[] faceVertexIndices = " + Integers(CornersOf(mesh))}});
      world_.children.push_back(prim);
    }
    return absl::StrCat(" (prepend references = </World/", name, ">)");
  }

  void SetVisible(Prim& prim, bool is_visible) {
    Sample(prim, "token visibility", is_visible ? "\"inherited\"" : "\"invisible\"");
  }

  // After a reset, an id may be another body's.
  Prim& PrimOf(const v1::GroupLayout& group, const PlacedBody& body, Prim& parent) {
    const auto row = static_cast<int>(static_cast<int64_t>(body.row) * what_.picked.stride);
    const std::string name = row < group.shapes().names_size() ? group.shapes().names(row) : "body";
    Prim*& prim = bodies_[{body.id, name, references_[body.shape]}];
    if (Define(prim, parent, "Mesh", name, references_[body.shape]) == nullptr) return *prim;
    prim->lines.insert(prim->lines.end(),
                       {absl::StrCat("custom int64 orrery:id = ", body.id),
                        R"(uniform token[] xformOpOrder = ["xformOp:translate", "xformOp:orient"])"});
    const double now = std::exchange(code_, 0);
    if (frames_ > 0) SetVisible(*prim, false);
    code_ = now;
    return *prim;
  }

  void AddBodies(const v1::Frame& frame, const v1::GroupLayout& group, int index, int64_t version) {
    if (std::exchange(layout_version_, version) != version) {
      references_.clear();
      for (const v1::Shape& shape : group.shapes().shapes()) references_.push_back(ClassOf(shape));
    }
    std::vector<std::pair<std::string, ArrayView>> arrays;
    for (const v1::ArrayLayout& layout : group.arrays()) {
      const std::optional<ArrayView> array = Find(frame, group, layout.name());
      const bool is_placement =
          std::set<std::string>{"position", "quaternion", "id", "shape"}.contains(layout.name());
      if (array && !is_placement && what_.Wants(group, layout) && FollowsPositions(group, layout))
        arrays.emplace_back(layout.name(), *array);
    }
    Prim*& parent = places_[{Role::kGroup, index}];
    Define(parent, world_, "Xform", group.name());
    std::set<Prim*> gone = std::exchange(present_, {});
    for (const PlacedBody& body : BodiesOf(frame, group)) {
      Prim& prim = PrimOf(group, body, *parent);
      if (gone.erase(&prim) == 0) SetVisible(prim, true);
      present_.insert(&prim);
      const auto& [position, w, v] = body.placement;
      Sample(prim, "double3 xformOp:translate", usd::Tuple({position.x, position.y, position.z}));
      Sample(prim, "quatd xformOp:orient", usd::Tuple({w, v.x, v.y, v.z}));
      for (const auto& entry : arrays) {
        const ArrayView& array = entry.second;
        if (body.row >= array.rows()) continue;
        const size_t tuple = array.columns() == 3 ? 3 : 1, count = array.columns() / tuple;
        Sample(prim, absl::StrCat(tuple == 3 ? "float3[]" : "float[]", " primvars:", Slug(entry.first)),
               usd::List(count, tuple, [&](size_t i) { return static_cast<float>(array(body.row, i)); }),
               count > 1 ? absl::StrCat("elementSize = ", count).c_str() : "");
      }
    }
    for (Prim* const prim : gone) SetVisible(*prim, false);
  }

  absl::Status Write(const Prim& prim, const std::string& indent) {
    const auto put = [this](std::string_view text) {
      out_ += text;
      return out_.size() < (1 << 20) ? absl::OkStatus() : file_.Write(std::exchange(out_, {}));
    };
    absl::Status status = put(absl::StrCat("\n", indent, prim.head, "\n", indent, "{\n"));
    for (const std::string& line : prim.lines) status.Update(put(absl::StrCat(indent, "  ", line, "\n")));
    for (const auto& [declaration, interpolation, run] : prim.sampled) {
      if (!interpolation.empty())
        absl::StrAppend(&out_, indent, "  ", declaration, " (", interpolation, ")\n");
      absl::StrAppend(&out_, indent, "  ", declaration, ".timeSamples = {\n");
      if (status.ok()) status = spool_.Read(run, put);
      out_ += indent + "  }\n";
    }
    for (size_t i = 0; i < prim.children.size() && status.ok(); ++i)
      status = Write(*prim.children[i], indent + "  ");
    out_ += indent + "}\n";
    return status;
  }

  File file_;
  const Export what_;
  Spool spool_;
  Prim world_{"def Xform \"World\""};
  std::deque<Prim> prims_;
  std::map<std::pair<Role, size_t>, Prim*> places_;
  std::map<std::string, size_t> classes_;  // by their serialised shapes
  std::vector<std::string> references_;    // to those of the layout's shapes
  std::map<std::tuple<uint32_t, std::string, std::string>, Prim*> bodies_;
  std::set<Prim*> present_;  // the bodies of the last frame
  int64_t frames_ = 0, step_ = 0, layout_version_ = 0;
  double time_ = 0, code_ = 0, steps_per_code_ = 1, rate_ = 24;
  std::string out_;
};

}  // namespace

std::unique_ptr<Sink> MakeUsdSink(File file, const Export& what) {
  return std::make_unique<UsdSink>(std::move(file), what);
}

}  // namespace orrery::cli
