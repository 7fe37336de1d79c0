#include "server/physics/ode/formula/native.h"

#if defined(__x86_64__)
#include <xbyak/xbyak.h>

#include <algorithm>
#include <array>
#include <map>

#include "server/physics/math/simd_target.h"

namespace orrery::ode {
namespace {

constexpr size_t kMaxInstructions = 5000;
constexpr size_t kNever = -1;

// Vectors whose operations take turns, since each mostly waits for its own last one.
constexpr size_t kWays = 2;

bool IsArithmetic(const Program::Instruction& step) {
  return step.op <= Op::kDivide || (step.op >= Op::kCopy && step.op <= Op::kAbs);
}

// One loop over the lanes, whose body is the whole program.
class Generated final : public NativeCode, Xbyak::CodeGenerator {
 public:
  Generated(const Program& program, size_t lanes, bool wide)
      : CodeGenerator(256 + 160 * program.code.size(), Xbyak::DontSetProtectRWE),
        program_(program),
        row_bytes_(lanes * sizeof(double)),
        wide_(wide),
        holders_(wide ? 31 : 15, kNever) {
    const std::vector<Step> steps = NameValues();
    for (size_t bank = 0; bank < banks_.size(); ++bank) mov(banks_[bank], ptr[rdi + 8 * bank]);
    const Xbyak::Xmm signs = Vector(holders_.size());
    mov(rax, uint64_t{1} << 63U);
    vmovq(xmm0, rax);
    vbroadcastsd(Xbyak::Ymm(signs.getIdx(), signs.getKind(), static_cast<int>(signs.getBit())), xmm0);
    xor_(eax, eax);
    Xbyak::Label loop;
    align(32);
    L(loop);
    // What works in place goes through one tile after another.
    for (size_t row = 0; program.in_place && row < program.outputs; ++row) {
      for (size_t line = 0; line < kWays * vector_bytes(); line += 64)
        prefetcht0(ptr[banks_[0] + rax + (program.outputs + row) * row_bytes_ + line]);
    }
    for (const Step& step : steps) Emit(step, signs);
    add(rax, static_cast<uint32_t>(kWays * vector_bytes()));
    cmp(rax, static_cast<uint32_t>(row_bytes_));
    jb(loop, T_NEAR);
    vzeroupper();
    ret();
    setProtectModeRE();  // It is never writable and executable at once.
    function_ = getCode<void (*)(double* const*)>();
  }

 private:
  struct Value {
    Program::Row home;
    size_t way;
    bool is_stored;
    std::vector<size_t> readers;  // those yet to come, the next one last
    size_t vector = kNever;       // the register that holds it

    size_t next_use() const { return readers.empty() ? kNever : readers.back(); }
  };
  struct Step {
    Op op;
    size_t out, a, b;
  };

  // A row holds one value after another.
  std::vector<Step> NameValues() {
    std::map<std::tuple<Bank, uint32_t, size_t>, size_t> latest;
    std::vector<Step> steps;
    const auto read = [&](Program::Row row, size_t way) {
      if (IsConstant(row)) way = 0;
      const auto [entry, is_new] = latest.insert({{row.bank, row.index, way}, values_.size()});
      if (is_new) values_.push_back({row, way, true});
      values_[entry->second].readers.push_back(steps.size());
      return entry->second;
    };
    for (const auto& [op, out, a, b] : program_.code) {
      for (size_t way = 0; way < kWays; ++way) {
        steps.push_back({op, 0, read(a, way), read(b, way)});
        steps.back().out = latest[{out.bank, out.index, way}] = values_.size();
        values_.push_back({out, way, false});
      }
    }
    for (Value& value : values_) std::ranges::reverse(value.readers);
    return steps;
  }

  size_t vector_bytes() const { return wide_ ? 64 : 32; }
  bool IsConstant(Program::Row row) const {
    return row.bank == Bank::kScratch && row.index < program_.constants.size();
  }

  Xbyak::Xmm Vector(size_t number) const {
    return {wide_ ? Xbyak::Operand::ZMM : Xbyak::Operand::YMM, static_cast<int>(number)};
  }

  // No value stays in scratch from one turn of the loop to the next, so the start of each row serves them
  // all.
  Xbyak::Address Home(const Value& value) const {
    const Xbyak::RegExp row = banks_[static_cast<size_t>(value.home.bank)] + value.home.index * row_bytes_;
    return ptr[(value.home.bank == Bank::kScratch ? row : row + rax) + value.way * vector_bytes()];
  }

  void Store(Value& value) {
    if (!std::exchange(value.is_stored, true)) vmovupd(Home(value), Vector(value.vector));
  }

  // Takes the register whose value is needed last (Belady 1966).
  Xbyak::Xmm Allocate(size_t value) {
    const auto holder = std::ranges::max_element(
        holders_, {}, [&](size_t held) { return held == kNever ? kNever : values_[held].next_use(); });
    if (*holder != kNever) {
      Value& evicted = values_[*holder];
      if (evicted.next_use() != kNever) Store(evicted);
      evicted.vector = kNever;
    }
    *holder = value;
    return Vector(values_[value].vector = holder - holders_.begin());
  }

  void Emit(Step step, const Xbyak::Xmm& signs) {
    if ((step.op == Op::kAdd || step.op == Op::kMultiply) && values_[step.a].vector == kNever)
      std::swap(step.a, step.b);
    Value &a = values_[step.a], &b = values_[step.b], &out = values_[step.out];
    if (a.vector == kNever) vmovupd(Allocate(step.a), Home(a));
    const Xbyak::Xmm left = Vector(a.vector), in_register = Vector(b.vector == kNever ? 0 : b.vector);
    const Xbyak::Address in_memory = Home(b);
    const Xbyak::Operand& right =
        b.vector == kNever ? static_cast<const Xbyak::Operand&>(in_memory) : in_register;
    a.readers.pop_back();
    b.readers.pop_back();
    const Xbyak::Xmm result = Allocate(step.out);
    // clang-format off
    switch (step.op) {
      case Op::kAdd: vaddpd(result, left, right); break;
      case Op::kSubtract: vsubpd(result, left, right); break;
      case Op::kMultiply: vmulpd(result, left, right); break;
      case Op::kDivide: vdivpd(result, left, right); break;
      case Op::kNegate: vxorpd(result, signs, left); break;
      case Op::kAbs: vandnpd(result, signs, left); break;
      case Op::kSqrt: vsqrtpd(result, left); break;
      default: vmovapd(result, left);
    }
    // clang-format on
    if (out.home.bank == Bank::kOutput) Store(out);
  }

  const Program& program_;
  const size_t row_bytes_;
  const bool wide_;
  const std::array<Xbyak::Reg64, 6> banks_ = {rsi, rdx, rcx, r8, r9, r10};  // none needs saving
  std::vector<Value> values_;
  std::vector<size_t> holders_;  // each register's value
};

}  // namespace

std::unique_ptr<NativeCode> NativeCode::For(const Program& program, size_t lanes) {
  const std::string target = CurrentSimdTarget();
  if ((target != "avx2" && target != "avx512") || program.code.empty() ||
      program.code.size() > kMaxInstructions || !std::ranges::all_of(program.code, IsArithmetic))
    return nullptr;
  try {
    return std::make_unique<Generated>(program, lanes, target == "avx512");
  } catch (const Xbyak::Error&) {
    return nullptr;
  }
}

}  // namespace orrery::ode
#else
std::unique_ptr<orrery::ode::NativeCode> orrery::ode::NativeCode::For(const Program& /*program*/,
                                                                      size_t /*lanes*/) {
  return nullptr;
}
#endif
