#include "client/cli/surface/field.h"

#include <algorithm>
#include <utility>

namespace orrery::surface {
namespace {

// Fine enough for a lone drop to be round.
constexpr double kCellsPerSpacing = 1.5;

double Spline(double distance) {
  const double q = std::abs(distance);
  return q < 1 ? 2.0 / 3 - q * q * (1 - q / 2) : q < 2 ? (2 - q) * (2 - q) * (2 - q) / 6 : 0;
}

// A particle's weights at the nodes from `first` to `last` of one axis.
struct Spread {
  int first = 0, last = 0;
  std::array<float, 12> weights{};
};

// A block with four nodes around it.
constexpr int kMargin = 4, kWide = Field::kSide + 2 * kMargin;
using Tile = std::array<float, size_t{kWide} * kWide * kWide>;

// Replaces each value by a function of the five in a row around it, along each axis in turn. That spoils two
// nodes of the margin.
template <typename Combine>
Tile Filtered(Tile tile, const Combine& combine) {
  for (const size_t stride : {1, kWide, kWide * kWide}) {
    const Tile old = tile;
    for (size_t i = 2 * stride; i < tile.size() - 2 * stride; ++i)
      tile[i] = combine(old[i - 2 * stride], old[i - stride], old[i], old[i + stride], old[i + 2 * stride]);
  }
  return tile;
}

}  // namespace

Field::Field(const Box& domain, double spacing) : origin_(domain.min), spacing_(spacing) {
  for (int axis = 0; axis < 3; ++axis) {
    cells_[axis] =
        static_cast<int>(std::clamp(std::round(domain.Size()[axis] / spacing * kCellsPerSpacing), 2.0, 1e9));
    side_[axis] = domain.Size()[axis] / cells_[axis];
  }
}

double Field::NodeAt(Vec point, int axis) const {
  const double cells = (point[axis] - origin_[axis]) / side_[axis];
  return 0.5 + (cells > 0 ? std::min<double>(cells, cells_[axis]) : 0);
}

Vec Field::PlaceOf(const std::array<double, 3>& node) const {
  return origin_ + Vec{(node[0] - 0.5) * side_[0], (node[1] - 0.5) * side_[1], (node[2] - 0.5) * side_[2]};
}

void Field::Add(Vec point, float weight) {
  std::array<Spread, 3> spreads;
  for (int axis = 0; axis < 3; ++axis) {
    const double at = NodeAt(point, axis), reach = std::min(2 * spacing_ / side_[axis], 5.0);
    const int low = static_cast<int>(std::ceil(at - reach)), high = static_cast<int>(at + reach),
              count = cells_[axis];
    Spread& spread = spreads[axis];
    spread.first = std::max(low, 1) - 1;
    spread.last = std::min(high, count);
    for (int node = low; node <= high; ++node) {
      const int mirrored = node < 1 ? 1 - node : node > count ? 2 * count + 1 - node : node;
      spread.weights[std::clamp(mirrored, spread.first + 1, spread.last) - spread.first] +=
          static_cast<float>(Spline((node - at) * side_[axis] / spacing_));
    }
  }
  const auto& [x, y, z] = spreads;
  for (Index key = BlockOf({x.first, y.first, z.first}); key[2] <= z.last / kSide; ++key[2]) {
    for (key[1] = y.first / kSide; key[1] <= y.last / kSide; ++key[1]) {
      for (key[0] = x.first / kSide; key[0] <= x.last / kSide; ++key[0]) {
        const auto [entry, is_new] = numbers_.try_emplace(key, blocks_.size());
        if (is_new) blocks_.push_back({{key[0] * kSide, key[1] * kSide, key[2] * kSide}});
        Block& block = blocks_[entry->second];
        Index from{}, to{};
        for (int axis = 0; axis < 3; ++axis) {
          from[axis] = std::max(spreads[axis].first + 1, block.first[axis]);
          to[axis] = std::min(spreads[axis].last, block.first[axis] + kSide - 1);
        }
        for (int k = from[2]; k <= to[2]; ++k) {
          for (int j = from[1]; j <= to[1]; ++j) {
            const float share = weight * z.weights[k - z.first] * y.weights[j - y.first];
            float* const row = &block.values[Offset({0, j, k})];
            for (int i = from[0]; i <= to[0]; ++i) row[i - block.first[0]] += share * x.weights[i - x.first];
          }
        }
      }
    }
  }
}

Field::Block Field::Blurred(const Block& block) const {
  Tile tile;
  const Block* source = nullptr;
  Index key = {-1, -1, -1};
  for (int i = 0; i < std::ssize(tile); ++i) {
    Index node = {i % kWide, i / kWide % kWide, i / (kWide * kWide)};
    for (int axis = 0; axis < 3; ++axis)
      node[axis] = std::clamp(block.first[axis] + node[axis] - kMargin, 1, cells_[axis]);
    if (std::exchange(key, BlockOf(node)) != BlockOf(node)) {
      const auto found = numbers_.find(key);
      source = found != numbers_.end() ? &blocks_[found->second] : nullptr;
    }
    tile[i] = source != nullptr ? source->values[Offset(node)] : 0;
  }
  const Tile means = Filtered(
      tile, [](float a, float b, float c, float d, float e) { return (a + e + 2 * (b + d) + 3 * c) / 9; });
  const Tile peaks = Filtered(means, [](float a, float b, float c, float d, float e) {
    return std::max(std::max(std::max(a, b), std::max(c, d)), e);
  });

  // A sheet that is two particles thick peaks at 0.7, and one of three at 0.9.
  Block result = block;
  for (int i = 0; i < std::ssize(block.values); ++i) {
    const int place =
        i % kSide + kMargin + kWide * (i / kSide % kSide + kMargin + kWide * (i / (kSide * kSide) + kMargin));
    if (block.values[i] > 0)
      result.values[i] +=
          std::clamp((peaks[place] - 0.7f) / 0.2f, 0.0f, 1.0f) * (means[place] - block.values[i]);
  }
  return result;
}

void Field::BlurBulk() {
  std::deque<Block> blurred;
  for (const Block& block : blocks_) {
    const auto [least, most] = std::ranges::minmax(block.values);
    blurred.push_back(least > 0.7f || most < 0.1f ? block : Blurred(block));
  }
  blocks_ = std::move(blurred);
}

float Field::At(const Index& node) const {
  const auto found = numbers_.find(BlockOf(node));
  return found == numbers_.end() ? 0 : blocks_[found->second].values[Offset(node)];
}

float Field::Nearest(Vec point) const {
  Index node{};
  for (int axis = 0; axis < 3; ++axis)
    node[axis] = std::min(static_cast<int>(std::lround(NodeAt(point, axis))), cells_[axis]);
  return At(node);
}

float Field::LevelOf(double volume) const {
  constexpr int kBins = 1000;
  std::vector<double> counts(kBins + 1);
  for (const Block& block : blocks_) {
    for (const float value : block.values) ++counts[static_cast<int>(std::min(value, 1.0f) * kBins)];
  }
  int bin = kBins;
  for (double left = volume / (side_[0] * side_[1] * side_[2]); bin > 0 && left > counts[bin]; --bin)
    left -= counts[bin];
  return (static_cast<float>(bin) + 0.5f) / kBins;
}

uint64_t Field::KeyOf(const Index& node) const {
  return uint64_t{numbers_.at(BlockOf(node))} * kSide * kSide * kSide + Offset(node);
}

}  // namespace orrery::surface
