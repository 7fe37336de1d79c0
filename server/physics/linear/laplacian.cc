#include "server/physics/linear/laplacian.h"

#include <optional>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "server/physics/parallel/yield.h"

namespace orrery::linear {
namespace {

// Fills a level with records, of which each exists once.
class LevelBuilder {
 public:
  explicit LevelBuilder(Level& level) : level_(level), draft_(kTerms * level.pitch) {}

  RowTies Start() {
    std::ranges::fill(draft_, 0.0f);
    return {draft_.data(), level_.pitch};
  }

  uint32_t Finish() {
    YieldPoint(10 * draft_.size());
    const RowTies ties = {draft_.data(), level_.pitch};
    for (int i = 0; i < level_.n[0]; ++i) {
      ties[kDiagonal][i] = ties[kLowX][i] + ties[kLowX][i + 1] + ties[kLowY][i] + ties[kHighY][i] +
                           ties[kLowZ][i] + ties[kHighZ][i] + ties[kSink][i];
    }
    const std::string_view bytes(reinterpret_cast<const char*>(draft_.data()), draft_.size() * sizeof(float));
    const auto next = static_cast<uint32_t>(level_.records.size() / draft_.size());
    const auto [entry, is_new] = by_hash_.emplace(absl::Hash<std::string_view>()(bytes), next);
    if (!is_new && std::equal(draft_.begin(), draft_.end(), &level_.records[entry->second * draft_.size()]))
      return entry->second;
    MakeRoom(level_.records, draft_.size());
    level_.records.insert(level_.records.end(), draft_.begin(), draft_.end());
    level_.even_parts.push_back(LongestEvenPart(ties));
    return next;
  }

 private:
  EvenPart LongestEvenPart(const RowTies& ties) const {
    constexpr int kVector = kMaxLanes;
    const auto is_like = [&](int i, int first) {
      bool same = ties[kVolume][i] > 0 && ties[kLowX][i + 1] == ties[kLowX][first];
      for (int term = 0; term < kTerms; ++term)
        same &= ties[static_cast<Term>(term)][i] == ties[static_cast<Term>(term)][first];
      return same;
    };
    EvenPart longest;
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

// Between the centres on the two sides of a face, in the finest cells. 0 if nothing crosses it.
float Gap(const LaplacianDef& def, const Level& level, int axis, int face) {
  const std::vector<float>& width = level.width[axis];
  if (face > 0 && face < level.n[axis]) return (width[face - 1] + width[face]) / 2;
  if (def.is_periodic[axis]) return level.n[axis] > 1 ? (width.front() + width.back()) / 2 : 0;
  const float reach = def.reach[axis][face == 0 ? 0 : 1];
  return reach > 0 ? (face == 0 ? width.front() : width.back()) / 2 + reach - 0.5f : 0;
}

// Rows of one kind have the same gaps: the first, the last two, and all between.
uint32_t KindOf(const Level& level, int axis, int index) {
  return index == 0 ? 0 : 1 + std::max(index + 3 - level.n[axis], 0);
}

void BuildFinest(const LaplacianDef& def, const RowEdits& edits, Level& level, Executor& executor) {
  LevelBuilder builder(level);
  const auto tie = [&](int axis, int face) {
    const float gap = Gap(def, level, axis, face);
    return gap > 0 ? static_cast<float>(def.tie[axis]) / gap : 0;
  };
  std::vector<float> along_x;
  for (int face = 0; face <= level.n[0]; ++face) along_x.push_back(tie(0, face));
  std::array<std::optional<uint32_t>, 16> plain;
  for (int k = 0; k < level.n[2]; ++k) {
    executor.Yield();
    for (int j = 0; j < level.n[1]; ++j) {
      const bool is_edited = edits.applies(j, k);
      std::optional<uint32_t> edited,
          &record = is_edited ? edited : plain[4 * KindOf(level, 1, j) + KindOf(level, 2, k)];
      if (!record) {
        const RowTies ties = builder.Start();
        std::ranges::copy(along_x, ties[kLowX]);
        std::fill_n(ties[kVolume], level.n[0], 1.0f);
        for (const int side : {0, 1}) {
          std::fill_n(ties[TieOf(1, side)], level.n[0], tie(1, j + side));
          std::fill_n(ties[TieOf(2, side)], level.n[0], tie(2, k + side));
        }
        if (is_edited) edits.apply(j, k, ties);
        record = builder.Finish();
      }
      level.record_of.push_back(*record);
    }
  }
}

// Each coarse cell is up to eight fine ones. Ties through a face add up, and weaken as its gap grows.
class Coarsening {
 public:
  Coarsening(const LaplacianDef& def, const Level& fine, Level& coarse)
      : def_(def), fine_(fine), coarse_(coarse) {
    for (int face = 0; face <= coarse.n[0]; ++face) along_x_.push_back(Weakening(0, face));
  }

  void Run(Executor& executor) {
    LevelBuilder builder(coarse_);
    absl::flat_hash_map<std::array<uint32_t, 5>, uint32_t> known;
    for (int k = 0; k < coarse_.n[2]; ++k) {
      executor.Yield();
      for (int j = 0; j < coarse_.n[1]; ++j) {
        std::array<uint32_t, 5> key = {4 * KindOf(coarse_, 1, j) + KindOf(coarse_, 2, k)};
        size_t parts = 0;
        ForParts(j, k, [&](int fine_j, int fine_k) {
          key[++parts] = fine_.record_of[fine_j + static_cast<size_t>(fine_.n[1]) * fine_k];
        });
        const auto [entry, is_new] = known.emplace(key, 0);
        if (is_new) {
          const RowTies ties = builder.Start();
          ForParts(j, k, [&](int fine_j, int fine_k) { AddPart({0, j, k}, {0, fine_j, fine_k}, ties); });
          entry->second = builder.Finish();
        }
        coarse_.record_of.push_back(entry->second);
      }
    }
  }

 private:
  int FineFace(int axis, int face) const { return std::min(face << fine_.shift[axis], fine_.n[axis]); }

  float Weakening(int axis, int face) const {
    const float gap = Gap(def_, coarse_, axis, face);
    return gap > 0 ? Gap(def_, fine_, axis, FineFace(axis, face)) / gap : 0;
  }

  template <typename Visit>
  void ForParts(int j, int k, const Visit& visit) const {
    for (int fine_k = FineFace(2, k); fine_k < FineFace(2, k + 1); ++fine_k) {
      for (int fine_j = FineFace(1, j); fine_j < FineFace(1, j + 1); ++fine_j) visit(fine_j, fine_k);
    }
  }

  void AddPart(const Index3& row, const Index3& part, const RowTies& ties) const {
    const float* const record = fine_.Record(part[1], part[2]);
    const auto add = [&](Term term, float factor) {
      for (int i = 0; i < fine_.n[0]; ++i)
        ties[term][i >> fine_.shift[0]] += factor * record[term * fine_.pitch + i];
    };
    for (int face = 0; face <= coarse_.n[0]; ++face)
      ties[kLowX][face] += along_x_[face] * record[FineFace(0, face)];
    for (const int axis : {1, 2}) {
      for (const int side : {0, 1}) {
        if (part[axis] + side == FineFace(axis, row[axis] + side))
          add(TieOf(axis, side), Weakening(axis, row[axis] + side));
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
  for (const Index3& n : LevelSizes(def.n, def.tie))
    levels.push_back({.n = n, .pitch = Padded(n[0]) + kMaxLanes});
  for (int axis = 0; axis < 3; ++axis) levels[0].width[axis].assign(def.n[axis], 1);
  BuildFinest(def, edits, levels[0], executor);
  for (size_t index = 1; index < levels.size(); ++index) {
    Level &fine = levels[index - 1], &coarse = levels[index];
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
