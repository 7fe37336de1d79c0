// A comparison with theory or experiment: the bounds that a test checks, and its plot in docs/validation.md.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <iomanip>
#include <string>

#include "server/physics/math/simd_target.h"
#include "tests/support/curve.h"

namespace orrery::test {

enum class Drawn { kLine, kDots, kJoinedDots };
enum class As { kNumber, kPercent };

// When it ends, it appends itself as a line of JSON to the file that ORRERY_COMPARISONS names, if that is
// set. tests/validation/validate.py makes one panel of those with the same title, and one row of the figures
// with the same name.
class Comparison {
 public:
  struct Caption {
    std::string title;
    std::string setup;    // sizes and cases, in the order of the figures
    std::string against;  // the reference, with its source
    std::string x, y;     // with their units
    bool log_x = false, log_y = false;
  };

  explicit Comparison(Caption caption) : caption_(std::move(caption)) {}
  Comparison(const Comparison&) = delete;
  Comparison& operator=(const Comparison&) = delete;
  ~Comparison() {
    if (Recording()) Write();
  }

  // Slow cases that only the plot needs run when this is true.
  static bool Recording() { return std::getenv(kVariable) != nullptr; }

  void Simulated(const std::string& label, Curve curve, Drawn drawn = Drawn::kLine) {
    series_.push_back({label, std::move(curve), drawn, false});
  }
  void Reference(const std::string& label, Curve curve, Drawn drawn = Drawn::kLine) {
    series_.push_back({label, std::move(curve), drawn, true});
  }

  // A figure that this comparison does not bound.
  void Report(const std::string& name, double value, As as = As::kNumber) {
    figures_.push_back({name, value, "none", {}, as});
  }
  void ExpectNear(const std::string& name, double value, double target, double tolerance,
                  As as = As::kNumber) {
    EXPECT_NEAR(value, target, tolerance) << Where(name);
    figures_.push_back({name, value, "near", {target, tolerance}, as});
  }
  void ExpectBelow(const std::string& name, double value, double limit, As as = As::kNumber) {
    EXPECT_LT(value, limit) << Where(name);
    figures_.push_back({name, value, "below", {limit}, as});
  }
  void ExpectAbove(const std::string& name, double value, double limit, As as = As::kNumber) {
    EXPECT_GT(value, limit) << Where(name);
    figures_.push_back({name, value, "above", {limit}, as});
  }
  void ExpectBetween(const std::string& name, double value, double low, double high, As as = As::kNumber) {
    EXPECT_GT(value, low) << Where(name);
    EXPECT_LT(value, high) << Where(name);
    figures_.push_back({name, value, "between", {low, high}, as});
  }

 private:
  static constexpr const char* kVariable = "ORRERY_COMPARISONS";

  struct Series {
    std::string label;
    Curve curve;
    Drawn drawn;
    bool reference;
  };
  struct Figure {
    std::string name;
    double value;
    std::string bound;
    std::vector<double> limits;
    As as;
  };

  std::string Where(const std::string& name) const {
    int earlier = 0;
    for (const Figure& figure : figures_) earlier += figure.name == name ? 1 : 0;
    return caption_.title + ": " + name + ", case " + std::to_string(earlier + 1);
  }

  template <typename Item, typename Print>
  static void List(std::ostream& out, const std::vector<Item>& items, const Print& print) {
    out << '[';
    for (const Item& item : items) {
      if (&item != items.data()) out << ',';
      print(item);
    }
    out << ']';
  }

  void Write() const {
    const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
    std::ofstream out(std::getenv(kVariable), std::ios::app);
    const auto key = [&](const char* name) -> std::ostream& { return out << ",\"" << name << "\":"; };
    out << std::boolalpha << std::setprecision(12) << "{\"title\":" << std::quoted(caption_.title);
    key("test") << std::quoted(std::string(test.test_suite_name()) + "." + test.name());
    key("simd") << std::quoted(CurrentSimdTarget());
    key("setup") << std::quoted(caption_.setup);
    key("against") << std::quoted(caption_.against);
    key("x") << std::quoted(caption_.x);
    key("y") << std::quoted(caption_.y);
    key("log_x") << caption_.log_x;
    key("log_y") << caption_.log_y;
    List(key("series"), series_, [&](const Series& series) {
      out << "{\"label\":" << std::quoted(series.label);
      key("reference") << series.reference;
      key("line") << (series.drawn != Drawn::kDots);
      key("dots") << (series.drawn != Drawn::kLine);
      List(key("points"), series.curve,
           [&](const auto& point) { out << '[' << point.first << ',' << point.second << ']'; });
      out << '}';
    });
    List(key("figures"), figures_, [&](const Figure& figure) {
      out << "{\"name\":" << std::quoted(figure.name);
      key("value") << figure.value;
      key("percent") << (figure.as == As::kPercent);
      key("bound") << std::quoted(figure.bound);
      List(key("limits"), figure.limits, [&](double limit) { out << limit; });
      out << '}';
    });
    out << '}' << std::endl;
    EXPECT_TRUE(out.good()) << "cannot write to " << std::getenv(kVariable);
  }

  Caption caption_;
  std::vector<Series> series_;
  std::vector<Figure> figures_;
};

}  // namespace orrery::test
