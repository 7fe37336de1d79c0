// A ParaView collection, with a VTK XML file for each group and frame in a folder beside it.
// https://docs.vtk.org/en/latest/vtk_file_formats/vtkxml_file_format.html
#include <numeric>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/output/exports/exports.h"
#include "client/cli/output/exports/geometry.h"
#include "client/cli/output/exports/vtk_folder.h"
#include "client/cli/output/plot.h"

namespace orrery::cli {
namespace {

const char* VtkTypeOf(v1::ElementType type) {
  return type == v1::ELEMENT_TYPE_FLOAT32   ? "Float32"
         : type == v1::ELEMENT_TYPE_FLOAT64 ? "Float64"
                                            : "UInt32";
}
size_t SizeOf(v1::ElementType type) { return type == v1::ELEMENT_TYPE_FLOAT64 ? 8 : 4; }

std::string DataArray(const std::string& name, const char* type, size_t element_bytes, size_t columns,
                      const std::string& bytes) {
  std::string block;
  AppendBytes<uint64_t>(bytes.size(), block);
  return absl::StrCat("<DataArray Name=\"", Escaped(name), "\" type=\"", type, "\" NumberOfComponents=\"",
                      columns, "\" NumberOfTuples=\"", bytes.size() / element_bytes / columns,
                      "\" format=\"binary\">", absl::Base64Escape(block + bytes), "</DataArray>\n");
}

std::string DataArray(const std::string& name, v1::ElementType type, size_t columns,
                      const std::string& bytes) {
  return DataArray(name, VtkTypeOf(type), SizeOf(type), columns, bytes);
}

// Returns three bytes for each point of the bodies. Parts that have no colour are light grey.
std::string ColorArray(const std::vector<BodyMesh>& shapes, const std::vector<PlacedBody>& bodies) {
  constexpr render::Rgb kPlain{191, 191, 191};
  std::string bytes;
  for (const PlacedBody& body : bodies) {
    for (size_t i = 0; i < shapes[body.shape].points.size(); ++i)
      AppendBytes(shapes[body.shape].ColorAt(i, kPlain), bytes);
  }
  return DataArray("color", "UInt8", 1, 3, bytes);
}

// Of cells with so many points each.
std::string Cells(const char* kind, const std::vector<uint32_t>& points, size_t each) {
  const auto list = [](const char* name, const std::string& bytes) {
    return DataArray(name, v1::ELEMENT_TYPE_UINT32, 1, bytes);
  };
  std::string ends;
  for (size_t end = each; end <= points.size(); end += each) AppendBytes(static_cast<uint32_t>(end), ends);
  return absl::StrCat("<", kind, ">\n",
                      list("connectivity", {reinterpret_cast<const char*>(points.data()), 4 * points.size()}),
                      list("offsets", ends), "</", kind, ">\n");
}

std::string Document(const char* kind, const std::string& attributes, const std::string& fields,
                     const std::string& piece) {
  return absl::StrCat("<?xml version=\"1.0\"?>\n<VTKFile type=\"", kind,
                      "\" version=\"1.0\" byte_order=\"LittleEndian\" header_type=\"UInt64\">\n<", kind,
                      attributes, ">\n<FieldData>\n", fields, "</FieldData>\n", piece, "</", kind,
                      ">\n</VTKFile>\n");
}

struct PolyData {
  void Add(const surface::Mesh& mesh, const render::Placement& placement = {}) {
    for (const auto& corners : mesh.triangles) {
      for (const uint32_t corner : corners) joins.triangles.push_back(count + corner);
    }
    for (size_t i = 0; i < mesh.points.size(); ++i) {
      AppendFloats(placement.position + placement.Turn(mesh.points[i]), points);
      AppendFloats(placement.Turn(mesh.normals[i]), normals);
    }
    count += mesh.points.size();
  }

  std::string Text(const std::string& fields) const {
    std::vector<uint32_t> dots(has_dots ? count : 0);
    std::iota(dots.begin(), dots.end(), 0);
    std::string piece = absl::StrFormat(
        "<Piece NumberOfPoints=\"%d\" NumberOfVerts=\"%d\" NumberOfLines=\"%d\" "
        "NumberOfPolys=\"%d\">\n<PointData%s>\n",
        count, dots.size(), joins.lines.size() / 2, joins.triangles.size() / 3,
        normals.empty() ? "" : " Normals=\"normal\"");
    absl::StrAppend(&piece, arrays,
                    normals.empty() ? "" : DataArray("normal", v1::ELEMENT_TYPE_FLOAT32, 3, normals),
                    "</PointData>\n<Points>\n", DataArray("points", type, 3, points), "</Points>\n",
                    Cells("Verts", dots, 1), Cells("Lines", joins.lines, 2),
                    Cells("Polys", joins.triangles, 3), "</Piece>\n");
    return Document("PolyData", "", fields, piece);
  }

  uint32_t count = 0;
  v1::ElementType type = v1::ELEMENT_TYPE_FLOAT32;
  std::string points, normals, arrays;
  Joins joins;
  bool has_dots = false;
};

std::string Number(const std::string& name, double value) {
  std::string bytes;
  AppendBytes(value, bytes);
  return DataArray(name, v1::ELEMENT_TYPE_FLOAT64, 1, bytes);
}

// Rows of an array, in any order.
std::string Gathered(const v1::Array& array, size_t columns, const std::vector<size_t>& rows) {
  const size_t each = columns * SizeOf(array.type());
  std::string bytes;
  bytes.reserve(each * rows.size());
  for (const size_t row : rows) bytes.append(array.data(), std::min(row * each, array.data().size()), each);
  return bytes;
}

class VtkSink final : public Sink {
 public:
  VtkSink(File file, Export what) : file_(std::move(file)), folder_(file_.path()), what_(std::move(what)) {}

  absl::Status Add(const Shot& shot) override {
    // Commands give a frame at the same time, and a reset one at an earlier time. The collection's only goes
    // on.
    if (frames_ > 0 && shot.frame.time() == time_) return absl::OkStatus();
    if (frames_ > 0) interval_ = shot.frame.time() > time_ ? shot.frame.time() - time_ : interval_;
    if (frames_ > 0 && shot.frame.time() < time_) offset_ += time_ + interval_ - shot.frame.time();
    time_ = shot.frame.time();
    if (std::exchange(layout_version_, shot.layout.version()) != shot.layout.version()) shapes_.clear();

    std::string record =
        frames_ > 0
            ? ""
            : "<?xml version=\"1.0\"?>\n<VTKFile type=\"Collection\" version=\"1.0\">\n<Collection>\n";
    absl::Status status = frames_ == 0 ? folder_.Open() : absl::OkStatus();
    int part = 0;
    const auto write = [&](const std::string& name, const char* ending, const std::string& text) {
      const std::string own = absl::StrFormat("%d_%s_%05d.%s", part, Slug(name), frames_, ending);
      if (status.ok()) status = folder_.Write(own, text);
      absl::StrAppendFormat(&record, "<DataSet timestep=\"%.15g\" part=\"%d\" name=\"%s\" file=\"%s\"/>\n",
                            time_ + offset_, part++, Escaped(name), Escaped(folder_.name() + "/" + own));
    };
    const std::string time = Number("TimeValue", time_ + offset_);
    for (const v1::GroupLayout& group : shot.layout.groups()) {
      if (group.arrays().empty()) continue;
      const bool is_grid = group.grid().cells_size() == 3 && shot.layout.domain().max_size() == 3;
      write(group.name(), is_grid ? "vti" : "vtp",
            is_grid ? Image(shot, group, time) : Poly(shot, group, time));
    }
    for (const auto& [group, mesh] : what_.surface ? shot.surfaces() : none_) {
      PolyData data;
      data.Add(mesh);
      write(shot.layout.groups(group).name() + " surface", "vtp", data.Text(time));
    }
    ++frames_;
    return status.ok() ? file_.Write(record, "</Collection>\n</VTKFile>\n") : status;
  }

  // All that a full disk can refuse comes before the first earlier file is replaced.
  absl::Status Finish(const Shot& /*last*/) override {
    absl::Status status = folder_.SyncDrafts();
    if (status.ok()) status = file_.Close();
    return status.ok() ? folder_.Close() : status;
  }

 private:
  // Sorts the chosen arrays into those that `follow` the group's points or cells, and the others.
  void SortArrays(const Shot& shot, const v1::GroupLayout& group, const std::vector<size_t>* rows,
                  std::string& own, std::string& fields) const {
    const bool is_drawn = group.drawing_case() != v1::GroupLayout::DRAWING_NOT_SET;
    for (const v1::ArrayLayout& layout : group.arrays()) {
      if (!(what_.Wants(group, layout) || layout.name() == "id") || !Find(shot.frame, group, layout.name()))
        continue;
      if (is_drawn && !group.has_shapes() && layout.name() == "position") continue;
      const v1::Array& array = shot.frame.groups().at(group.name()).arrays().at(layout.name());
      size_t columns = 1;
      for (int axis = layout.on_grid() ? 3 : 1; axis < array.shape_size(); ++axis)
        columns *= array.shape(axis);
      if (columns == 0) continue;
      const bool follows = layout.on_grid() || (is_drawn && FollowsPositions(group, layout));
      (follows ? own : fields) +=
          DataArray(layout.name(), array.type(), columns,
                    follows && rows != nullptr ? Gathered(array, columns, *rows) : array.data());
    }
  }

  std::string Poly(const Shot& shot, const v1::GroupLayout& group, std::string fields) {
    PolyData data;
    std::vector<size_t> rows;
    if (group.has_shapes()) {
      while (std::ssize(shapes_) < group.shapes().shapes_size())
        shapes_.push_back(MeshOf(group.shapes().shapes(static_cast<int>(shapes_.size()))));
      const std::vector<PlacedBody> bodies = BodiesOf(shot.frame, group);
      for (const PlacedBody& body : bodies) {
        data.Add(shapes_[body.shape], body.placement);
        rows.resize(data.count, body.row);
      }
      if (std::ranges::any_of(shapes_, &BodyMesh::HasColors)) data.arrays = ColorArray(shapes_, bodies);
    } else if (const auto positions = Find(shot.frame, group, "position", 3);
               positions && (group.has_points() || group.has_mesh())) {
      data.count = positions->rows();
      data.type = positions->type();
      data.points = shot.frame.groups().at(group.name()).arrays().at("position").data();
      data.joins = JoinsOf(shot.frame, group, what_.picked.stride);
      data.has_dots = group.has_points() || what_.picked.stride > 1;
      fields += Number("radius", group.points().radius() + group.mesh().radius());
    }
    SortArrays(shot, group, group.has_shapes() ? &rows : nullptr, data.arrays, fields);
    return data.Text(fields);
  }

  // VTK has x fastest, and frames have z.
  std::string Image(const Shot& shot, const v1::GroupLayout& group, std::string fields) const {
    std::array<size_t, 3> counts{};
    std::string extent, origin, spacing, arrays;
    for (int axis = 0; axis < 3; ++axis) {
      const v1::Bounds& domain = shot.layout.domain();
      const auto [first, count] = what_.picked.Along(axis, group.grid().cells(axis));
      const double cell =
          (domain.max(axis) - domain.min(axis)) / static_cast<double>(group.grid().cells(axis));
      const double side = cell * static_cast<double>(count > 1 ? what_.picked.stride : 1);
      counts[axis] = count;
      const char* const gap = axis == 0 ? "" : " ";
      absl::StrAppend(&extent, gap, "0 ", count);
      absl::StrAppendFormat(&origin, "%s%.15g", gap,
                            domain.min(axis) + (static_cast<double>(first) + 0.5) * cell - side / 2);
      absl::StrAppendFormat(&spacing, "%s%.15g", gap, side);
    }
    std::vector<size_t> rows(counts[0] * counts[1] * counts[2]);
    for (size_t i = 0; i < rows.size(); ++i)
      rows[i] =
          (i % counts[0] * counts[1] + i / counts[0] % counts[1]) * counts[2] + i / counts[0] / counts[1];
    SortArrays(shot, group, &rows, arrays, fields);
    return Document(
        "ImageData",
        absl::StrFormat(R"( WholeExtent="%s" Origin="%s" Spacing="%s")", extent, origin, spacing), fields,
        absl::StrCat("<Piece Extent=\"", extent, "\">\n<CellData>\n", arrays, "</CellData>\n</Piece>\n"));
  }

  File file_;
  VtkFolder folder_;
  const Export what_;
  const Surfaces none_;
  std::vector<BodyMesh> shapes_;
  int64_t frames_ = 0, layout_version_ = 0;
  double time_ = 0, interval_ = 1, offset_ = 0;
};

}  // namespace

std::unique_ptr<Sink> MakeVtkSink(File file, const Export& what) {
  return std::make_unique<VtkSink>(std::move(file), what);
}

}  // namespace orrery::cli
