#include "server/physics/soft/schedule.h"

#include <bit>
#include <utility>

#include "server/physics/parallel/coloring.h"
#include "server/physics/parallel/yield.h"

namespace orrery::soft {
namespace {

constexpr int kColors = 64;

std::array<float, 2> NumbersOf(const Spring& s) { return {s.length, s.stiffness}; }
std::array<float, 1> NumbersOf(const Kink& k) { return {k.stiffness}; }
std::array<float, 12> NumbersOf(const Hexahedron& h) {
  const auto& s = h.slopes;
  return {s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7], s[8], h.shear, h.bulk, h.inverse_volume};
}
std::array<float, 6> NumbersOf(const Hinge& h) {
  return {h.weights[0], h.weights[1], h.weights[2], h.weights[3], h.stiffness, h.rest};
}
std::array<float, 11> NumbersOf(const Tetrahedron& t) {
  std::array<float, 11> numbers = {};
  std::copy(t.slopes.begin(), t.slopes.end(), numbers.begin());
  numbers[9] = t.shear;
  numbers[10] = t.bulk;
  return numbers;
}

template <typename Element, typename BatchType>
void Pack(const std::vector<Element>& elements, uint32_t spare, GreedyColoring& coloring,
          std::vector<BatchType>& batches) {
  std::vector<std::vector<const Element*>> by_color(kColors + 1);
  for (const Element& element : elements) by_color[coloring.AssignLowest(element.points)].push_back(&element);
  for (int color = 0; color <= kColors; ++color) {
    size_t lane = kMaxLanes;
    for (const Element* const element : by_color[color]) {
      YieldPoint(50);
      coloring.Release(element->points);
      if (lane == kMaxLanes || color == kColors) {
        for (auto& offsets : batches.emplace_back().offsets)
          std::fill_n(offsets, kMaxLanes, spare * sizeof(Float4));
        lane = 0;
      }
      const auto numbers = NumbersOf(*element);
      for (size_t i = 0; i < element->points.size(); ++i)
        batches.back().offsets[i][lane] = element->points[i] * sizeof(Float4);
      for (size_t i = 0; i < numbers.size(); ++i) batches.back().numbers[i][lane] = numbers[i];
      ++lane;
    }
  }
}

struct Elements {
  std::vector<uint32_t> Points() const {
    std::vector<uint32_t> points;
    const auto add = [&](const auto& elements) {
      for (const auto& element : elements)
        points.insert(points.end(), element.points.begin(), element.points.end());
    };
    add(springs);
    add(kinks);
    add(hinges);
    add(tetrahedra);
    add(hexahedra);
    return points;
  }

  Task ToTask(const Model& model, const Patch& patch, GreedyColoring& coloring) const {
    Task task{.object = patch.object,
              .is_curved = std::any_of(hinges.begin(), hinges.end(),
                                       [](const Hinge& hinge) { return hinge.rest != 0; }),
              .damping = model.objects[patch.object].def.damping};
    Pack(springs, patch.end, coloring, task.springs);
    Pack(kinks, patch.end, coloring, task.kinks);
    Pack(hinges, patch.end, coloring, task.hinges);
    Pack(tetrahedra, patch.end, coloring, task.tetrahedra);
    Pack(hexahedra, patch.end, coloring, task.hexahedra);
    return task;
  }

  std::vector<Spring> springs;
  std::vector<Kink> kinks;
  std::vector<Hinge> hinges;
  std::vector<Tetrahedron> tetrahedra;
  std::vector<Hexahedron> hexahedra;
};

}  // namespace

// An element that spans patches goes to the seam of the first.
Schedule::Schedule(Model& model, Executor& executor) {
  std::vector<Elements> inside(model.patches.size()), across(model.patches.size());
  const auto deal = [&](auto& elements, auto member) {
    executor.Yield();
    for (const auto& element : std::exchange(elements, {})) {
      YieldPoint(30);
      const auto [low, high] = std::minmax_element(element.points.begin(), element.points.end());
      const uint32_t patch = model.patch_of[*low];
      ((patch == model.patch_of[*high] ? inside : across)[patch].*member).push_back(element);
    }
  };
  for (Object& object : model.objects) {
    deal(object.rest_mesh.springs, &Elements::springs);
    deal(object.rest_mesh.kinks, &Elements::kinks);
    deal(object.rest_mesh.hinges, &Elements::hinges);
    deal(object.rest_mesh.tetrahedra, &Elements::tetrahedra);
    deal(object.rest_mesh.hexahedra, &Elements::hexahedra);
  }
  GreedyColoring batches(kColors), phases(kColors);
  for (GreedyColoring* coloring : {&batches, &phases})
    coloring->Reset(model.place.size(), model.place.size());
  std::vector<Task> unplaced;
  for (size_t patch = 0; patch < model.patches.size(); ++patch) {
    executor.Yield();
    insides.push_back(std::exchange(inside[patch], {}).ToTask(model, model.patches[patch], batches));
    const std::vector<uint32_t> points = across[patch].Points();
    if (points.empty()) continue;
    const auto phase = static_cast<int>(phases.AssignLowest(points));
    if (phase < kColors) seams.resize(std::max<size_t>(seams.size(), phase + 1));
    (phase < kColors ? seams[phase] : unplaced)
        .push_back(across[patch].ToTask(model, model.patches[patch], batches));
  }
  for (Task& task : unplaced) seams.emplace_back().push_back(std::move(task));
}

}  // namespace orrery::soft
