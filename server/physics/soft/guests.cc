#include "server/physics/soft/guests.h"

#include "server/physics/particles/sheet_tree.h"
#include "server/physics/soft/contact.h"

namespace orrery::soft {

void Guests::Add(std::span<Guest> guests) {
  YieldPoint(20 * guests.size());
  for (Guest& guest : guests) {
    visits_.push_back({&guest});
    speed_ = std::max(speed_, Norm(guest.velocity));
  }
}

// From the model's origin.
Vec3 Guests::PlaceOf(const Guest& guest) const {
  return guest.position - model_.origin + time_ * (guest.velocity + time_ / 2 * guest.acceleration) +
         guest.shift;
}

void Guests::Find(const Sheets& sheets, double reach, Executor& executor) {
  Aabb box = Aabb::Empty();
  speed_ = 0;
  for (const Visit& visit : visits_) {
    YieldPoint(20);
    const Guest& guest = *visit.guest;
    const Vec3 place = model_.origin + PlaceOf(guest);
    box.Include(Aabb{place, place}.Grown(guest.radius));
    speed_ = std::max(speed_, Norm(guest.velocity + time_ * guest.acceleration + guest.jump));
  }
  const SheetTree tree(sheets, sheets.positions, box, reach, /*with_lines=*/true);
  executor.ForRanges(visits_.size(), 256, [&](size_t begin, size_t end) {
    for (Visit& visit : std::span(visits_).subspan(begin, end - begin)) {
      const Guest& own = *visit.guest;
      MeteredVector<Contact>& found = visit.contacts;
      visit.clear_until = 0;
      const Vec3 place = model_.origin + PlaceOf(own);
      found.clear();
      tree.ForNear(Aabb{place, place}.Grown(own.radius), [&](const Sheets::Facet& facet) {
        YieldPoint(50);
        // A liquid flows round a rope, and drags it.
        if (facet.is_line() && !own.has_friction) return;
        const Object& object = model_.objects[facet.part];
        const Mat3 corners = sheets.CornersOf(facet);
        const Vec3 away = place - corners * SharesOfNearest(corners, facet.is_line(), place);
        const double distance = Norm(away),
                     gap = std::max({own.radius, object.def.radius, std::min(0.02 * object.size, 0.002)});
        if (distance > 0 && distance < gap + reach)
          found.push_back({facet.points, away / distance, gap, own.has_friction ? object.def.friction : 0});
      });
    }
  });
  watched_.clear();
  YieldPoint(5 * visits_.size());
  for (uint32_t index = 0; index < visits_.size(); ++index) {
    const Guest& guest = *visits_[index].guest;
    if (!visits_[index].contacts.empty() || Square(guest.jump) + Square(guest.acceleration) > 0)
      watched_.push_back(index);
  }
}

void Guests::Resolve(Guest& guest, Contact& contact, double h) {
  const Triangle& points = contact.points;
  const Mat3 corners = {{model_.Position(points[0]), model_.Position(points[1]), model_.Position(points[2])}};
  const Vec3 place = PlaceOf(guest), heights = corners.Into(contact.normal);
  contact.clear_until =
      travelled_ + Dot(contact.normal, place) - std::max({heights.x, heights.y, heights.z}) - contact.gap;
  if (contact.clear_until >= travelled_) return;

  const Vec3 shares = SharesOfNearest(corners, points[1] == points[2], place),
             away = place - corners * shares;
  Vec3 move = h * (guest.velocity + (time_ - h / 2) * guest.acceleration + guest.jump);
  double weight = guest.inverse_mass;
  for (int i = 0; i < 3; ++i) {
    move -= shares[i] * model_.Move(points[i]);
    weight += shares[i] * shares[i] * model_.InverseMass(points[i]);
  }
  double distance = Norm(away);
  const bool is_inside = std::min({shares.x, shares.y, shares.z}) > 0;
  const bool has_crossed = Dot(away, contact.normal) < (is_inside ? 0 : -0.5 * distance);
  if (has_crossed && distance < contact.gap + 2 * Norm(move)) distance = -distance;
  if (std::abs(distance) > 1e-3 * contact.gap) contact.normal = 1 / distance * away;
  contact.clear_until = travelled_ + distance - contact.gap;
  if (distance >= contact.gap || weight == 0) return;

  // What has crossed has to come back within the substep, or it would be found on the wrong side.
  const double push = std::max(
      NormalPush(contact.normal, move, contact.gap - distance, h, kTuning.shallow_depenetration_speed),
      contact.gap / 4 - distance);
  const Vec3 pull =
      (push * contact.normal + FrictionOn(contact.normal, move, contact.friction * push)) / weight;
  for (int i = 0; i < 3; ++i) model_.Nudge(points[i], -shares[i] * model_.InverseMass(points[i]) * pull);
  guest.shift += guest.inverse_mass * pull;
  guest.jump += guest.inverse_mass / h * pull;
  model_.Touch(points[0]);
}

// A contact is left alone until its two sides may have closed the distance that it last found.
void Guests::Solve(double h, double sheet_speed) {
  if (empty()) return;
  time_ += h;
  travelled_ += 2 * h * (sheet_speed + speed_);
  double square = speed_ * speed_;
  for (const uint32_t index : watched_) {
    auto& [guest, contacts, clear_until] = visits_[index];
    YieldPoint(5 + 20 * contacts.size());
    guest->shift += h * guest->jump;
    if (clear_until <= travelled_) {
      clear_until = HUGE_VAL;
      for (Contact& contact : contacts) {
        if (contact.clear_until <= travelled_) Resolve(*guest, contact, h);
        clear_until = std::min(clear_until, contact.clear_until);
      }
    }
    square = std::max(square, Square(guest->velocity + time_ * guest->acceleration + guest->jump));
  }
  speed_ = std::sqrt(square);
}

void Guests::Finish(std::span<Load> loads) {
  YieldPoint(10 * visits_.size());
  for (const auto& [guest, contacts, clear_until] : visits_) {
    if (contacts.empty() || guest->inverse_mass == 0) continue;
    loads[model_.patches[model_.patch_of[contacts[0].points[0]]].object].of_matter +=
        Norm(model_.gravity) / guest->inverse_mass;
  }
  visits_.clear();
  watched_.clear();
  time_ = speed_ = travelled_ = 0;
}

}  // namespace orrery::soft
