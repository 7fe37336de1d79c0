#include "server/physics/coupling/coupler.h"
#include "server/physics/solver/sheets.h"

namespace orrery {
namespace {

class SheetLending final : public Coupler {
 public:
  SheetLending(Party& consumer, Party& sheets)
      : party_(consumer), sheets_(sheets), consumer_(dynamic_cast<SheetConsumer&>(*consumer.solver)) {}

  // A sheet may cross a few of the consumer's spacings in a coupling step.
  double LongestStep(const Moment& next, Executor& /*executor*/) override {
    const double near =
        std::min(consumer_.LongestAmongSheets(), 4 * party_.solver->Resolution() / sheets_.bounds.speed);
    return std::max(near, TimeApart(party_, sheets_, next.gravity));
  }

  void Begin(const Moment& now, Executor& /*executor*/) override {
    const bool is_near = TimeApart(party_, sheets_, now.gravity) < now.h * (1 - 1e-9);
    consumer_.SetSheets(is_near ? &dynamic_cast<DeformableBoundary&>(*sheets_.solver) : nullptr);
  }

  void VisitState(Archive& archive) override {
    consumer_.VisitSheetState(archive, dynamic_cast<DeformableBoundary&>(*sheets_.solver));
  }

 private:
  Party &party_, &sheets_;
  SheetConsumer& consumer_;
};

}  // namespace

std::unique_ptr<Coupler> LendSheets(Party& consumer, Party& sheets) {
  return std::make_unique<SheetLending>(consumer, sheets);
}

}  // namespace orrery
