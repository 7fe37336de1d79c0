// The tracks of bodies that follow keyframes. Those that commands have changed belong to the state.
#include <algorithm>

#include "server/physics/rigid/rigid_solver.h"
#include "server/physics/solver/sanity.h"

namespace orrery::rigid {

std::shared_ptr<const Track> RigidSolver::TrackOf(uint32_t id) const {
  const auto found = std::ranges::lower_bound(travellers_, id, {}, &Traveller::id);
  return found != travellers_.end() && found->id == id ? found->track : nullptr;
}

void RigidSolver::SetTrack(uint32_t id, std::shared_ptr<const Track> track) {
  ORRERY_DCHECK(TrackOf(id) != nullptr);
  Traveller& traveller = *std::ranges::lower_bound(travellers_, id, {}, &Traveller::id);
  traveller.track = std::move(track);
  traveller.is_streamed = true;
}

void RigidSolver::HashTracks(StateHasher& hasher) const {
  for (const Traveller& traveller : travellers_) {
    if (!traveller.is_streamed) continue;
    for (const Keyframe& keyframe : traveller.track->keyframes()) {
      hasher.AddValue(keyframe.time);
      hasher.AddValue(keyframe.pose);
      if (keyframe.vertices) hasher.Add(*keyframe.vertices);
    }
  }
}

void RigidSolver::VisitTracks(Archive& archive) {
  for (Traveller& traveller : travellers_) {
    if (!traveller.track) continue;
    const std::string name = "keyframe" + std::to_string(traveller.id);
    const std::span<const Keyframe> own = traveller.track->keyframes();
    const size_t vertices = traveller.track->vertex_count();
    const size_t count = archive.CountRows<double>(
        name + "_time", "s", traveller.is_streamed ? own.size() : 0, Track::kMostKeyframes + 1);
    if (count == 0) continue;
    MeteredVector<Keyframe> keyframes(own.begin(), own.end());
    keyframes.resize(count);
    archive.Rows(name + "_time", "s", count, [&](size_t i) -> double& { return keyframes[i].time; });
    archive.Rows(name + "_position", "m", count,
                 [&](size_t i) -> Vec3& { return keyframes[i].pose.position; });
    archive.Rows(name + "_quaternion", "", count,
                 [&](size_t i) -> Quat& { return keyframes[i].pose.rotation; });
    archive.RequireEach(keyframes, name + "_position",
                        [](const Keyframe& keyframe) { return IsSane(keyframe.pose); });
    archive.Require(
        std::ranges::adjacent_find(keyframes, std::greater_equal(), &Keyframe::time) == keyframes.end(),
        name + "_time");

    std::vector<std::shared_ptr<MeteredVector<Vec3>>> loaded;
    for (size_t i = 0; i < count && vertices > 0 && archive.is_loading(); ++i)
      keyframes[i].vertices = loaded.emplace_back(std::make_shared<MeteredVector<Vec3>>(vertices));
    archive.Rows(
        name + "_vertex", "m", count * vertices,
        [&](size_t i) { return (*keyframes[i / vertices].vertices)[i % vertices]; },
        [&](size_t i, const Vec3& vertex) {
          archive.Require(Square(vertex) < 1e20, name + "_vertex");
          (*loaded[i / vertices])[i % vertices] = vertex;
        });
    if (archive.is_loading()) SetTrack(traveller.id, std::make_shared<Track>(std::move(keyframes)));
  }
}

}  // namespace orrery::rigid
