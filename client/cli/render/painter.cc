#include "client/cli/render/painter.h"

#include <algorithm>
#include <set>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/render/draw_links.h"
#include "client/cli/render/layout.h"
#include "client/cli/render/stage.h"
#include "common/array_view.h"
#include "common/text/nearest_name.h"
#include "common/text/quote.h"

namespace orrery::render {
namespace {

constexpr size_t kBodyColors = 6;

Box BoundsOf(const std::vector<Points>& clouds, const std::vector<Solid>& solids) {
  std::optional<Box> bounds;
  const auto include = [&](Vec p) { bounds ? bounds->Include(p) : void(bounds = Box{p, p}); };
  for (const Points& cloud : clouds) {
    for (const Vec& center : cloud.centers) {
      for (const double r : {-cloud.radius, cloud.radius}) include(center + Vec{r, r, r});
    }
  }
  for (const Solid& solid : solids) {
    for (int corner = 0; corner < 8; ++corner)
      include(solid.placement.position + solid.placement.Turn(solid.mesh->bounds.Corner(corner)));
  }
  return bounds.value_or(Box{{-1, -1, -1}, {1, 1, 1}});
}

// A vector counts as its length.
double ValueOf(const ArrayView& array, size_t row) {
  if (array.columns() == 1) return array[row];
  double square = 0;
  for (size_t column = 0; column < array.columns(); ++column)
    square += array(row, column) * array(row, column);
  return std::sqrt(square);
}

Links LinksOf(const absl::StatusOr<ArrayView>& ends, size_t points) {
  Links links;
  for (size_t row = 0; ends.ok() && ends->columns() == 2 && row < ends->rows(); ++row) {
    const double a = (*ends)(row, 0), b = (*ends)(row, 1);
    if (std::min(a, b) >= 0 && std::max(a, b) < static_cast<double>(points)) links.emplace_back(a, b);
  }
  return links;
}

void ReadMesh(const v1::MeshDrawing& mesh, size_t rows, Links& lines, std::vector<size_t>& triangles) {
  const auto fits = [&](const auto& points) {
    return std::ranges::all_of(points, [&](size_t point) { return point < rows; });
  };
  if (!fits(mesh.lines()) || !fits(mesh.triangles())) return;
  for (int i = 0; i + 1 < mesh.lines_size(); i += 2) lines.emplace_back(mesh.lines(i), mesh.lines(i + 1));
  triangles.assign(mesh.triangles().begin(), mesh.triangles().end() - mesh.triangles_size() % 3);
}

// Each row has the corners of a line.
// A joint's path starts and ends at its bodies' centres of mass. A body whose parts have colours looks as it
// is meant to, so no line is drawn to its centre.
void AddPaths(const v1::Frame& frame, const std::string& group, const std::vector<Solid>& solids,
              Points& corners, Links& links) {
  const auto paths = ArrayView::Of(frame, group, "joint_path"),
             centers = ArrayView::Of(frame, group, "center_of_mass");
  std::set<std::array<double, 3>> hidden;
  for (size_t i = 0; centers.ok() && centers->size() == 3 * solids.size() && i < solids.size(); ++i) {
    if (solids[i].mesh->is_painted) hidden.insert({(*centers)(i, 0), (*centers)(i, 1), (*centers)(i, 2)});
  }
  for (size_t row = 0; paths.ok() && paths->columns() == 12 && row < paths->rows(); ++row) {
    const size_t first = corners.centers.size();
    for (size_t i = 0; i < 12; i += 3) {
      const std::array<double, 3> at = {(*paths)(row, i), (*paths)(row, i + 1), (*paths)(row, i + 2)};
      if ((i == 0 || i == 9) && hidden.contains(at)) continue;
      if (corners.centers.size() > first)
        links.emplace_back(corners.centers.size() - 1, corners.centers.size());
      corners.centers.push_back({at[0], at[1], at[2]});
      corners.colors.push_back(ToPixel(kOutline));
    }
  }
}

}  // namespace

// The grid takes the colour, unless that names what only other groups have.
void Painter::AddGrid(const v1::Layout& layout, const Selection& picked, std::set<std::string>& choices) {
  for (const v1::GroupLayout& group : layout.groups()) {
    if (group.grid().cells_size() != 3 || !domain_) continue;
    const std::vector<std::string> own = GridView::Choices(group);
    choices.insert(own.begin(), own.end());
    const bool takes_color = style_.color.empty() || std::ranges::count(own, style_.color) > 0;
    const GridView& grid = grid_.emplace(
        group, *domain_, picked, takes_color && !style_.color.empty() ? style_.color : group.grid().array(),
        takes_color ? style_.color_range : std::nullopt);
    if (takes_color) style_.color = "group";
    if (const std::optional<int> axis = grid.FlatAxis()) LookAlong(*axis);
  }
}

// A field is drawn if the colour names it, or if the scene has nothing else.
void Painter::AddField(const v1::Layout& layout, bool is_alone, std::set<std::string>& choices) {
  for (const v1::GroupLayout& group : layout.groups()) {
    for (const v1::ArrayLayout& array : group.arrays()) {
      if (!FieldView::IsField(array)) continue;
      choices.insert(array.name());
      if (!field_ && (style_.color == array.name() || (is_alone && style_.color.empty())))
        field_.emplace(group.name(), array, style_.color_range);
    }
  }
}

absl::StatusOr<Painter> Painter::For(const v1::Layout& layout, const Selection& picked, Style style) {
  const auto drawn = std::count_if(layout.groups().begin(), layout.groups().end(), IsDrawn);
  const auto has_velocity = [](const v1::GroupLayout& group) {
    return group.has_points() && std::ranges::count(group.arrays(), "velocity", &v1::ArrayLayout::name) > 0;
  };
  if (style.color == "speed") style.color = "velocity";

  Painter painter(std::move(style), DomainOf(layout),
                  layout.has_ground_height() ? std::optional(layout.ground_height()) : std::nullopt);
  std::set<std::string> choices = {"group"};
  const bool is_bare = drawn == 0 && !layout.has_domain();
  painter.AddField(layout, is_bare, choices);
  if (painter.field_) return painter;
  if (is_bare && choices.size() == 1)
    return absl::InvalidArgumentError(
        "--out: the scene has nothing to draw. A name that ends in .svg plots its values");
  painter.AddGrid(layout, picked, choices);
  std::string& color = painter.style_.color;
  if (color.empty())
    color = drawn == 1 && std::ranges::any_of(layout.groups(), has_velocity) ? "velocity" : "group";
  for (const v1::GroupLayout& group : layout.groups()) {
    if (!IsDrawn(group)) continue;
    Subject& subject =
        painter.subjects_.emplace_back(Subject{.group = group.name(),
                                               .radius = group.points().radius() + group.mesh().radius(),
                                               .links = group.points().links(),
                                               .is_solid = group.has_shapes(),
                                               .is_mesh = group.has_mesh()});
    subject.is_painted = std::ranges::any_of(group.shapes().shapes(), IsPainted);
    for (const v1::ArrayLayout& array : group.arrays()) {
      if (array.shape_size() == 0 || array.name().starts_with("joint_")) continue;
      if (array.name() == "position") subject.rows = array.shape(0);
      if (array.name() == subject.links ||
          (subject.rows != 0 && static_cast<size_t>(array.shape(0)) != subject.rows))
        continue;
      choices.insert(array.name());
      if (array.name() != color) continue;
      subject.ramped = true;
      painter.color_unit_ = array.unit();
    }
    ReadMesh(group.mesh(), subject.rows, subject.lines, subject.triangles);
  }
  if (!choices.contains(color)) {
    return absl::InvalidArgumentError(absl::StrCat("--color: no array is called ", Quote(color), ".",
                                                   DidYouMean(color, {choices.begin(), choices.end()}),
                                                   " Choose from: ", absl::StrJoin(choices, ", ")));
  }
  return painter;
}

std::vector<std::string> Painter::NeededArrays() const {
  std::vector<std::string> names;
  if (field_) names.push_back(field_->NeededArray());
  if (grid_) names.push_back(grid_->NeededArray());
  for (const Subject& subject : subjects_) {
    names.push_back(subject.group + ".position");
    if (subject.is_solid)
      names.insert(names.end(), {subject.group + ".quaternion", subject.group + ".shape",
                                 subject.group + ".id", subject.group + ".joint_path"});
    if (subject.is_painted) names.push_back(subject.group + ".center_of_mass");
    if (!subject.links.empty()) names.push_back(absl::StrCat(subject.group, ".", subject.links));
    if (subject.ramped) names.push_back(absl::StrCat(subject.group, ".", style_.color));
  }
  return names;
}

// The first is a grid's own blue. The bodies' come after all others, so that water stays blue beside them.
Color Painter::ColorOf(size_t subject) const {
  if (subjects_[subject].is_solid) return ColorOfShape(0);
  const auto solids = std::ranges::count_if(std::span(subjects_).first(subject), &Subject::is_solid);
  return GroupColor(subject - solids + (grid_ ? 1 : 0));
}

Color Painter::ColorOfShape(size_t shape) const {
  const auto others = std::ranges::count(subjects_, false, &Subject::is_solid);
  return GroupColor(others + shape + (grid_ ? 1 : 0));
}

std::vector<Color> Painter::Swatches() const {
  constexpr int kRampSteps = 32;
  std::vector<Color> swatches = grid_ ? grid_->Swatches() : std::vector<Color>();
  for (int i = 0; (color_unit_ || field_) && i <= kRampSteps; ++i)
    swatches.push_back(RampColor(1.0 * i / kRampSteps));
  for (size_t i = 0; i < subjects_.size(); ++i) {
    if (!subjects_[i].ramped) swatches.push_back(ColorOf(i));
  }
  for (size_t i = 0; i < kBodyColors && std::ranges::any_of(subjects_, &Subject::is_solid); ++i) {
    for (const float light : {0.65f, 1.0f}) swatches.push_back(ColorOfShape(i) * light);
  }
  return swatches;
}

// Each shape has a colour, and its bodies differ a little in brightness, so that neighbours can be told
// apart.
absl::StatusOr<std::vector<Solid>> Painter::SolidsOf(const Subject& subject, const v1::Layout& layout,
                                                     const v1::Frame& frame) {
  for (const v1::GroupLayout& group : layout.groups()) {
    while (std::ssize(meshes_) < group.shapes().shapes_size())
      meshes_.emplace_back(group.shapes().shapes(static_cast<int>(meshes_.size())));
  }
  std::vector<ArrayView> arrays;
  for (const auto& [name, columns] :
       {std::pair{"position", 3U}, {"quaternion", 4U}, {"shape", 1U}, {"id", 1U}}) {
    const auto array = ArrayView::Of(frame, subject.group, name);
    if (!array.ok()) return array.status();
    arrays.push_back(*array);
    if (array->rows() != arrays[0].rows() || (array->rows() > 0 && array->columns() != columns))
      return absl::DataLossError("a frame does not match its layout");
  }
  std::vector<Solid> solids;
  const ArrayView &p = arrays[0], &q = arrays[1];
  for (size_t i = 0; i < p.rows(); ++i) {
    const auto shape = static_cast<size_t>(arrays[2][i]);
    if (shape >= meshes_.size()) return absl::DataLossError("a frame does not match its layout");
    solids.push_back({&meshes_[shape],
                      {{p(i, 0), p(i, 1), p(i, 2)}, q(i, 0), {q(i, 1), q(i, 2), q(i, 3)}},
                      ColorOfShape(shape % kBodyColors) *
                          static_cast<float>(1.05 - 0.3 * std::fmod(0.618034 * arrays[3][i], 1))});
  }
  return solids;
}

absl::StatusOr<Image> Painter::PaintField(const v1::Frame& frame) {
  ChooseHeight(field_->Aspect());
  Image image(style_.width, style_.height, ToPixel(kBackground));
  if (absl::Status status = field_->Draw(frame, image.height - CaptionRows(image.height), image);
      !status.ok())
    return status;
  if (style_.caption) DrawCaption(CaptionFor(frame), image);
  return image;
}

absl::StatusOr<Image> Painter::Paint(const v1::Layout& layout, const v1::Frame& frame) {
  if (field_) return PaintField(frame);
  std::vector<Solid> solids;
  Points joints;
  Links joint_links;
  std::vector<Points> clouds;
  std::vector<Links> links;
  std::vector<double> values;
  double grain = 0;
  for (const Subject& subject : subjects_) {
    const auto positions = ArrayView::Of(frame, subject.group, "position");
    if (!positions.ok()) return positions.status();
    const auto tints = subject.ramped ? ArrayView::Of(frame, subject.group, style_.color) : positions;
    if (!tints.ok()) return tints.status();
    if ((positions->rows() > 0 && positions->columns() != 3) || tints->rows() != positions->rows())
      return absl::DataLossError("a frame does not match its layout");
    // A stride leaves out the ends of most links.
    links.push_back(LinksOf(ArrayView::Of(frame, subject.group, subject.links),
                            positions->rows() == subject.rows ? subject.rows : 0));
    Points& cloud = clouds.emplace_back(Points{.radius = subject.radius});
    for (size_t row = 0; row < positions->rows(); ++row) {
      if (!subject.is_solid)
        cloud.centers.push_back({(*positions)(row, 0), (*positions)(row, 1), (*positions)(row, 2)});
      if (subject.ramped) values.push_back(ValueOf(*tints, row));
    }
    if (!subject.is_solid) continue;
    absl::StatusOr<std::vector<Solid>> found = SolidsOf(subject, layout, frame);
    if (!found.ok()) return found.status();
    solids = *std::move(found);
    AddPaths(frame, subject.group, solids, joints, joint_links);
  }

  std::optional<Range> expected;
  if (!domain_) Follow(BoundsOf(clouds, solids));
  if (!studio_) {
    const Box bounds = BoundsOf(clouds, solids);
    SetUpStudio(domain_.value_or(bounds));
    // What is pushed from behind gets faster than what only falls.
    const double fall = std::max(bounds.max.z - domain_.value_or(bounds).min.z, 0.0);
    if (style_.color == "velocity") expected = Range{0, std::sqrt(3 * style_.gravity * fall)};
  }
  for (Points& cloud : clouds) {
    if (cloud.centers.empty()) continue;
    if (cloud.radius == 0)
      cloud.radius = Length(shown_.Size()) / std::clamp(6 * std::sqrt(cloud.centers.size()), 80.0, 600.0);
    grain = std::max(grain, 2 * cloud.radius);
  }
  joints.radius = Length(shown_.Size()) / 300;
  scale_.Observe(values, expected);
  auto value = values.begin();
  for (size_t i = 0; i < clouds.size(); ++i) {
    clouds[i].colors.assign(clouds[i].centers.size(), ToPixel(ColorOf(i)));
    if (!subjects_[i].ramped) continue;
    for (Rgb& color : clouds[i].colors) color = ToPixel(RampColor(scale_.Position(*value++)));
    for (size_t k = 0; k < solids.size() && subjects_[i].is_solid; ++k) {
      solids[k].color = RampColor(scale_.Position(*value++));
      solids[k].shows_part_colors = false;
    }
  }

  if (absl::Status status = grid_ ? grid_->Read(frame) : absl::OkStatus(); !status.ok()) return status;
  Image image = studio_->Photograph(
      [&](const Camera& camera, Canvas& canvas) {
        DrawLinks(joints, joint_links, camera, canvas);
        for (const Solid& solid : solids) DrawSolid(solid, camera, canvas);
        for (size_t i = 0; i < clouds.size(); ++i) {
          const Subject& subject = subjects_[i];
          if (subject.is_mesh && clouds[i].centers.size() == subject.rows) {
            DrawSurface(clouds[i], subject.triangles, camera, canvas);
            DrawPoints(Beads(clouds[i], subject.lines, camera.radius() / camera.scale()), camera, canvas);
          } else {
            DrawPoints(clouds[i], camera, canvas);
          }
        }
        for (size_t i = 0; i < clouds.size(); ++i) DrawLinks(clouds[i], links[i], camera, canvas);
      },
      [&](const Camera& camera, const Raster<Fragment>& fragments, Image& picture) {
        if (grid_) grid_->Draw(camera, fragments, picture);
      },
      grain);
  if (style_.caption) DrawCaption(CaptionFor(frame), image);
  return image;
}

void Painter::Follow(const Box& bounds) {
  const bool is_level = bounds.min.z == 0 && bounds.max.z == 0;
  const bool has_mesh = std::ranges::any_of(subjects_, &Subject::is_mesh);
  if (!studio_ && is_level && meshes_.empty() && !has_mesh && !ground_height_) LookAlong(2);
  if (const std::optional<Box> box =
          meshes_.empty() && !has_mesh ? framing_.AboutOrigin(bounds) : framing_.AboutSolids(bounds))
    SetUpStudio(*box);
}

void Painter::LookAlong(int axis) {
  if (!style_.view_is_chosen)
    style_.view = {axis == 0 ? 90.0 : 0.0, axis == 2 ? 90.0 : 0.0, false, style_.view.zoom,
                   style_.view.look_at};
}

int Painter::CaptionRows(int height) const {
  return style_.caption ? CaptionHeight(style_.width, height) : 0;
}

// `aspect` is the subject's height over its width.
void Painter::ChooseHeight(double aspect) {
  if (style_.height != 0) return;
  const auto height = static_cast<int>(style_.width * std::clamp(aspect, 0.3, 0.9));
  style_.height = (height + CaptionRows(height) + 1) / 2 * 2;  // Video encoders want an even number.
}

void Painter::SetUpStudio(const Box& bounds) {
  shown_ = bounds;
  ChooseHeight(0.94 / Camera::Aspect(bounds, style_.view));
  const int width = style_.width, height = style_.height;
  const double margin = 0.04 * std::min(width, height);
  const Rect frame{margin, margin, width - 2 * margin, height - CaptionRows(height) - 1.5 * margin};
  studio_.emplace(bounds,
                  domain_          ? Setting::kDomain
                  : ground_height_ ? Setting::kGround
                                   : Setting::kSpace,
                  style_.view, frame, width, height);
}

Caption Painter::CaptionFor(const v1::Frame& frame) const {
  // As many decimals as tell one step from the next.
  const double dt = frame.step() > 0 ? frame.time() / static_cast<double>(frame.step()) : 1;
  const auto decimals = static_cast<int>(std::clamp(std::ceil(-std::log10(dt) - 1e-6), 0.0, 15.0));
  Caption caption{.time = absl::StrFormat("t = %.*f s", decimals, frame.time())};
  if (color_unit_)
    caption.ramp = {style_.color == "velocity" ? "speed" : style_.color, *color_unit_, scale_.range()};
  for (size_t i = 0; i < subjects_.size(); ++i) {
    if (!subjects_[i].ramped) caption.keys.push_back({subjects_[i].group, ColorOf(i)});
  }
  if (field_) caption.ramp = field_->Key();
  if (grid_ && !color_unit_) grid_->AddTo(caption);
  return caption;
}

}  // namespace orrery::render
