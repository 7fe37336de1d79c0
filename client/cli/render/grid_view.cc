#include "client/cli/render/grid_view.h"

#include "client/cli/render/stage.h"

namespace orrery::render {
namespace {

constexpr Color kLitSmoke{250, 246, 236}, kShadedSmoke{92, 108, 140};

// How many times the thickest smoke would dim a ray by e, along the domain's diagonal.
constexpr double kThickness = 70;

}  // namespace

std::vector<std::string> GridView::Choices(const v1::GroupLayout& group) {
  std::vector<std::string> choices;
  for (const v1::ArrayLayout& array : group.arrays()) {
    if (array.on_grid()) choices.push_back(array.name());
    if (array.on_grid() && array.name() == "velocity") choices.emplace_back("vorticity");
  }
  return choices;
}

GridView::GridView(const v1::GroupLayout& group, const Box& domain, const Selection& picked,
                   const std::string& quantity, std::optional<Range> range)
    : group_(group.name()),
      quantity_(quantity),
      array_(quantity == "vorticity" ? "velocity" : quantity),
      domain_(domain),
      values_(group, domain, picked),
      scale_(range) {
  for (const v1::ArrayLayout& array : group.arrays()) {
    if (array.name() == array_) unit_ = quantity == "vorticity" ? "1/s" : array.unit();
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (values_.counts[axis] == 1 && (!sheet_axis_ || group.grid().cells(axis) == 1)) sheet_axis_ = axis;
  }
  is_flat_ = sheet_axis_.has_value();
  if (!is_flat_ && quantity != "smoke" && quantity != "temperature") sheet_axis_ = 1;
}

absl::Status GridView::Read(const v1::Frame& frame) {
  const absl::StatusOr<ArrayView> array = ArrayView::Of(frame, group_, array_);
  if (!array.ok()) return array.status();
  if (array->size() != values_.size() * (array_ == "velocity" ? 3 : 1))
    return absl::DataLossError("a frame does not match its layout");
  quantity_ == "vorticity" ? values_.TakeCurl(*array, sheet_axis_.value_or(1)) : values_.Take(*array);

  std::vector<double> seen;
  const size_t step = (1 + values_.size() / 100'000) | 1U;
  for (size_t i = 0; i < values_.size(); i += step) {
    seen.push_back(values_.values[i]);
    if (quantity_ == "vorticity") seen.push_back(-values_.values[i]);
  }
  // What is carried mostly fills a small part of the domain, and has its extremes from the start.
  const auto [low, high] = std::ranges::minmax(values_.values);
  const bool is_carried = quantity_ == "smoke" || quantity_ == "temperature";
  if (is_carried) seen = {std::min<double>(low, 0), std::max<double>(high, 0)};
  scale_.Observe(std::move(seen),
                 array_ == quantity_ && quantity_ == "velocity" ? std::optional(Range{0, 0}) : std::nullopt);
  if (!sheet_axis_) Light();
  return absl::OkStatus();
}

// Turns the values into shares of the scale's end, and lets the lamp shine through them from the upper left.
void GridView::Light() {
  const double most = std::max(std::abs(scale_.range().low), std::abs(scale_.range().high));
  for (float& value : values_.values) value = static_cast<float>(value / most);
  const auto [nx, ny, nz] = values_.counts;
  const auto dimming = static_cast<float>(0.4 * kThickness * values_.spacing[2] / Length(domain_.Size()));
  light_.resize(values_.size());
  for (size_t at = 0, x = 0; x < static_cast<size_t>(nx); ++x) {
    for (int y = 0; y < ny; ++y, at += nz) {
      for (int z = nz - 1; z >= 0; --z) {
        const float above = z + 1 < nz ? light_[at + z + 1] : 1,
                    beside = x > 0 ? light_[at + z - values_.Stride(0)] : 1;
        light_[at + z] = (above + beside) / 2 / (1 + dimming * std::abs(values_.values[at + z]));
      }
    }
  }
}

void GridView::DrawSheet(const Ray& ray, const Fragment& fragment, Rgb& pixel) const {
  const int axis = sheet_axis_.value_or(1);
  const double depth =
      ((is_flat_ ? values_.first[axis] : domain_.Center()[axis]) - ray.origin[axis]) / ray.direction[axis];
  const Vec point = ray.At(depth);
  for (int other = 0; other < 3; ++other) {
    if (other != axis && !(point[other] >= domain_.min[other] && point[other] <= domain_.max[other])) return;
  }
  const Color color = RampColor(scale_.Position(values_.At(values_.values, point)));
  const float hidden = fragment.coverage > 0 && fragment.depth < depth + 1e-4 ? fragment.coverage : 0;
  pixel = ToPixel(Mix(color, hidden < 1 ? fragment.color : ToColor(pixel), hidden));
}

void GridView::DrawVolume(const Ray& ray, const Fragment& fragment, double jitter, Rgb& pixel) const {
  double enter = -HUGE_VAL, leave = fragment.coverage > 0.5 ? fragment.depth : HUGE_VAL;
  for (int axis = 0; axis < 3; ++axis) {
    const double low = (domain_.min[axis] - ray.origin[axis]) / ray.direction[axis];
    const double high = (domain_.max[axis] - ray.origin[axis]) / ray.direction[axis];
    enter = std::max(enter, std::min(low, high));
    leave = std::min(leave, std::max(low, high));
  }
  const double diagonal = Length(domain_.Size()),
               length = std::max(0.7 * std::ranges::min(values_.spacing), diagonal / 500);
  const double step = length / Length(ray.direction),
               most = std::max(std::abs(scale_.range().low), std::abs(scale_.range().high));
  Color gathered;
  float clear = 1;
  for (int i = 0; enter + (i + jitter) * step < leave && clear > 0.01f; ++i) {
    const Vec point = ray.At(enter + (i + jitter) * step);
    const float value = values_.At(values_.values, point);
    if (std::abs(value) < 1e-3f) continue;
    const float opacity = 1 - std::exp(static_cast<float>(-kThickness * length / diagonal) * std::abs(value));
    const float light = values_.At(light_, point);
    const Color color = IsSmoke() ? Mix(kShadedSmoke, kLitSmoke, light)
                                  : RampColor(scale_.Position(value * most)) * (0.6f + 0.4f * light);
    gathered = gathered + color * (clear * opacity);
    clear *= 1 - opacity;
  }
  pixel = ToPixel(gathered + ToColor(pixel) * clear);
}

void GridView::Draw(const Camera& camera, const Raster<Fragment>& fragments, Image& image) const {
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      const Vec origin = camera.Unproject(x + 0.5, y + 0.5, 0);
      const Ray ray = {origin, camera.Unproject(x + 0.5, y + 0.5, 1) - origin};
      if (sheet_axis_) {
        DrawSheet(ray, fragments.at(x, y), image.at(x, y));
      } else {
        DrawVolume(ray, fragments.at(x, y), std::fmod(0.7548777 * x + 0.5698403 * y, 1), image.at(x, y));
      }
    }
  }
}

void GridView::AddTo(Caption& caption) const {
  if (IsSmoke()) return caption.keys.push_back({"smoke", kLitSmoke});
  caption.ramp = {quantity_ == "velocity" ? "speed" : quantity_, unit_, scale_.range()};
}

std::vector<Color> GridView::Swatches() const {
  constexpr int kSteps = 48;
  std::vector<Color> swatches;
  for (int i = 0; i <= kSteps; ++i) {
    const float share = static_cast<float>(i) / kSteps;
    swatches.push_back(IsSmoke() ? Mix(kBackground, kLitSmoke, share) : RampColor(share));
    if (IsSmoke() && i % 4 == 0) swatches.push_back(Mix(kShadedSmoke, kLitSmoke, share));
  }
  return swatches;
}

}  // namespace orrery::render
