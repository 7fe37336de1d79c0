#include "server/physics/linear/laplacian.h"

#include <optional>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "server/physics/base/check.h"
#include "server/physics/parallel/yield.h"

namespace orrery::linear {
namespace {

// Fills a level with records of stencil coefficients, and stores equal records only once.
class LevelBuilder {
 public:
  explicit LevelBuilder(Level& level) : level_(level), draft_(kTerms * level.pitch) {}

  RowTies Start() {
    std::ranges::fill(draft_, 0.0f);
    return {draft_.data(), level_.pitch};
  }

  uint32_t Finish() {
    YieldPoint(10 * draft_.size());
    const RowTies coefficients = {draft_.data(), level_.pitch};
    for (int i = 0; i < level_.n[0]; ++i) {
      coefficients[kDiagonal][i] = coefficients[kLowX][i] + coefficients[kLowX][i + 1] +
                                   coefficients[kLowY][i] + coefficients[kHighY][i] + coefficients[kLowZ][i] +
                                   coefficients[kHighZ][i] + coefficients[kSink][i];
    }
    const std::string_view bytes(reinterpret_cast<const char*>(draft_.data()), draft_.size() * sizeof(float));
    const auto next = static_cast<uint32_t>(level_.records.size() / draft_.size());
    const auto [entry, is_new] = by_hash_.emplace(absl::Hash<std::string_view>()(bytes), next);
    if (!is_new && std::equal(draft_.begin(), draft_.end(), &level_.records[entry->second * draft_.size()]))
      return entry->second;
    MakeRoom(level_.records, draft_.size());
    level_.records.insert(level_.records.end(), draft_.begin(), draft_.end());
    level_.uniform_ranges.push_back(LongestUniformRange(coefficients));
    return next;
  }

 private:
  UniformRange LongestUniformRange(const RowTies& coefficients) const {
    constexpr int kVector = kMaxLanes;
    const auto is_like = [&](int i, int first) {
      bool same = coefficients[kVolume][i] > 0 && coefficients[kLowX][i + 1] == coefficients[kLowX][first];
      for (int term = 0; term < kTerms; ++term)
        same &= coefficients[static_cast<Term>(term)][i] == coefficients[static_cast<Term>(term)][first];
      return same;
    };
    UniformRange longest;
    for (int begin = 0; begin < level_.n[0];) {
      int end = begin;
      while (end < level_.n[0] && is_like(end, begin)) ++end;
      end -= end % kVector;
      if (end - begin > longest.end - longest.begin) longest = {begin, end};
      begin = std::max(end, begin + kVector);
    }
    return longest;
  }

  Level& level_;
  std::vector<float> draft_;
  absl::flat_hash_map<size_t, uint32_t> by_hash_;
};

// Returns the distance between the centres on the two sides of a face, in cells of the finest level, or 0 if
// the face has no flux.
float CenterDistance(const LaplacianDef& def, const Level& level, int axis, int face) {
  const std::vector<float>& width = level.width[axis];
  if (face > 0 && face < level.n[axis]) return (width[face - 1] + width[face]) / 2;
  if (def.is_periodic[axis]) return level.n[axis] > 1 ? (width.front() + width.back()) / 2 : 0;
  const float reach = def.reach[axis][face == 0 ? 0 : 1];
  return reach > 0 ? (face == 0 ? width.front() : width.back()) / 2 + reach - 0.5f : 0;
}

// Classifies a row along an axis: the first, the interior, or one of the last two. Rows of one class have the
// same distances between centres.
uint32_t RowClass(const Level& level, int axis, int index) {
  return index == 0 ? 0 : 1 + std::max(index + 3 - level.n[axis], 0);
}

void BuildFinest(const LaplacianDef& def, const RowEdits& edits, Level& level, Executor& executor) {
  LevelBuilder builder(level);
  const auto coefficient = [&](int axis, int face) {
    const float gap = CenterDistance(def, level, axis, face);
    return gap > 0 ? static_cast<float>(def.tie[axis]) / gap : 0;
  };
  std::vector<float> along_x;
  for (int face = 0; face <= level.n[0]; ++face) along_x.push_back(coefficient(0, face));
  std::array<std::optional<uint32_t>, 16> plain;
  for (int k = 0; k < level.n[2]; ++k) {
    executor.Yield();
    for (int j = 0; j < level.n[1]; ++j) {
      const bool is_edited = edits.applies(j, k);
      std::optional<uint32_t> edited,
          &record = is_edited ? edited : plain[4 * RowClass(level, 1, j) + RowClass(level, 2, k)];
      if (!record) {
        const RowTies coefficients = builder.Start();
        std::ranges::copy(along_x, coefficients[kLowX]);
        std::fill_n(coefficients[kVolume], level.n[0], 1.0f);
        for (const int side : {0, 1}) {
          std::fill_n(coefficients[FaceTerm(1, side)], level.n[0], coefficient(1, j + side));
          std::fill_n(coefficients[FaceTerm(2, side)], level.n[0], coefficient(2, k + side));
        }
        if (is_edited) edits.apply(j, k, coefficients);
        record = builder.Finish();
      }
      level.record_of.push_back(*record);
    }
  }
}

// Builds a coarse level, each of whose cells aggregates up to eight fine ones. The coefficients of the fine
// faces in a coarse face add up, scaled by the ratio of the fine distance between centres to the coarse one.
class Coarsening {
 public:
  Coarsening(const LaplacianDef& def, const Level& fine, Level& coarse)
      : def_(def), fine_(fine), coarse_(coarse) {
    for (int face = 0; face <= coarse.n[0]; ++face) along_x_.push_back(DistanceRatio(0, face));
  }

  void Run(Executor& executor) {
    LevelBuilder builder(coarse_);
    absl::flat_hash_map<std::array<uint32_t, 5>, uint32_t> known;
    for (int k = 0; k < coarse_.n[2]; ++k) {
      executor.Yield();
      for (int j = 0; j < coarse_.n[1]; ++j) {
        std::array<uint32_t, 5> key = {4 * RowClass(coarse_, 1, j) + RowClass(coarse_, 2, k)};
        size_t parts = 0;
        ForFineRows(j, k, [&](int fine_j, int fine_k) {
          ++parts;
          ORRERY_DCHECK(parts < key.size());
          key[parts] = fine_.record_of[fine_j + static_cast<size_t>(fine_.n[1]) * fine_k];
        });
        const auto [entry, is_new] = known.emplace(key, 0);
        if (is_new) {
          const RowTies coefficients = builder.Start();
          ForFineRows(j, k, [&](int fine_j, int fine_k) {
            AddFineRow({0, j, k}, {0, fine_j, fine_k}, coefficients);
          });
          entry->second = builder.Finish();
        }
        coarse_.record_of.push_back(entry->second);
      }
    }
  }

 private:
  int FineFace(int axis, int face) const { return std::min(face << fine_.shift[axis], fine_.n[axis]); }

  float DistanceRatio(int axis, int face) const {
    const float gap = CenterDistance(def_, coarse_, axis, face);
    return gap > 0 ? CenterDistance(def_, fine_, axis, FineFace(axis, face)) / gap : 0;
  }

  template <typename Visit>
  void ForFineRows(int j, int k, const Visit& visit) const {
    for (int fine_k = FineFace(2, k); fine_k < FineFace(2, k + 1); ++fine_k) {
      for (int fine_j = FineFace(1, j); fine_j < FineFace(1, j + 1); ++fine_j) visit(fine_j, fine_k);
    }
  }

  void AddFineRow(const Index3& row, const Index3& part, const RowTies& coefficients) const {
    const float* const record = fine_.Record(part[1], part[2]);
    const auto add = [&](Term term, float factor) {
      for (int i = 0; i < fine_.n[0]; ++i)
        coefficients[term][i >> fine_.shift[0]] += factor * record[term * fine_.pitch + i];
    };
    for (int face = 0; face <= coarse_.n[0]; ++face)
      coefficients[kLowX][face] += along_x_[face] * record[FineFace(0, face)];
    for (const int axis : {1, 2}) {
      for (const int side : {0, 1}) {
        if (part[axis] + side == FineFace(axis, row[axis] + side))
          add(FaceTerm(axis, side), DistanceRatio(axis, row[axis] + side));
      }
    }
    add(kSink, 1);
    add(kVolume, 1);
  }

  const LaplacianDef& def_;
  const Level& fine_;
  Level& coarse_;
  std::vector<float> along_x_;
};

}  // namespace

std::vector<Index3> LevelSizes(Index3 n, Vec3 tie) {
  std::vector<Index3> sizes = {n};
  while (n != Index3{1, 1, 1}) {
    double strongest = 0;
    for (int axis = 0; axis < 3; ++axis) strongest = std::max(strongest, n[axis] > 1 ? tie[axis] : 0);
    for (int axis = 0; axis < 3; ++axis) {
      if (tie[axis] < strongest / 2.1) continue;
      n[axis] = (n[axis] + 1) / 2;
      tie[axis] /= 4;
    }
    sizes.push_back(n);
  }
  return sizes;
}

Laplacian::Laplacian(const LaplacianDef& def, const RowEdits& edits, Executor& executor)
    : is_periodic(def.is_periodic) {
  ORRERY_DCHECK(def.n[0] > 0 && def.n[1] > 0 && def.n[2] > 0);
  for (const Index3& n : LevelSizes(def.n, def.tie))
    levels.push_back({.n = n, .pitch = Padded(n[0]) + kMaxLanes});
  for (int axis = 0; axis < 3; ++axis) levels[0].width[axis].assign(def.n[axis], 1);
  BuildFinest(def, edits, levels[0], executor);
  for (size_t index = 1; index < levels.size(); ++index) {
    Level &fine = levels[index - 1], &coarse = levels[index];
    ORRERY_DCHECK(fine.record_of.size() == static_cast<size_t>(fine.n[1]) * fine.n[2]);
    for (int axis = 0; axis < 3; ++axis) {
      fine.shift[axis] = coarse.n[axis] < fine.n[axis] ? 1 : 0;
      coarse.width[axis].resize(coarse.n[axis]);
      for (int i = 0; i < fine.n[axis]; ++i) coarse.width[axis][i >> fine.shift[axis]] += fine.width[axis][i];
    }
    Coarsening(def, fine, coarse).Run(executor);
  }
}

size_t Laplacian::Bytes() const {
  size_t bytes = 0;
  for (const Level& level : levels) bytes += sizeof(float) * level.record_of.capacity();
  return bytes;
}

}  // namespace orrery::linear
