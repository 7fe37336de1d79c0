#include "server/physics/ode/formula/native.h"

#if defined(__x86_64__)
#include <xbyak/xbyak.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <map>

#include "server/physics/math/simd_target.h"

namespace orrery::ode {
namespace {

constexpr size_t kMaxInstructions = 5000;
constexpr size_t kNever = -1;

// Each takes two of the process's memory mappings, of which it has about 65,000.
constexpr int kMostPrograms = 8000;
std::atomic<int> programs = 0;

bool IsArithmetic(const Program::Instruction& step) {
  return step.op <= Op::kDivide || (step.op >= Op::kCopy && step.op <= Op::kAbs) || step.op == Op::kGate;
}

// Any other operation is a call.
bool CanTranslate(const Program& program, size_t lanes) {
  if (lanes > 1)
    return std::ranges::all_of(program.code, [](const Program::Instruction& step) {
      return IsArithmetic(step) || FunctionOf(step.op);
    });
  return !program.Reads(Bank::kSums) &&
         std::ranges::none_of(program.code, [](const Program::Instruction& step) {
           return step.op == Op::kPast || step.op == Op::kPastRate;
         });
}

// One loop over the lanes, whose body is the whole program, or all of it between two calls.
class Generated final : public NativeCode, Xbyak::CodeGenerator {
 public:
  Generated(const Program& program, size_t lanes, bool wide)
      : CodeGenerator(512 + 400 * program.code.size(), Xbyak::DontSetProtectRWE),
        program_(program),
        row_bytes_(lanes * sizeof(double)),
        vector_bytes_(lanes == 1 ? 8
                      : wide     ? 64
                                 : 32),
        ways_(lanes == 1 ? 1 : 2),
        has_calls_(!std::ranges::all_of(program.code, IsArithmetic)),
        holders_(vector_bytes_ == 64 ? 30 : 14, kNever) {
    const std::vector<Step> steps = NameValues();
    for (const Xbyak::Reg64& bank : banks_) push(bank);
    push(rax);  // A call needs the stack aligned.
    for (size_t bank = 0; bank < banks_.size(); ++bank) mov(banks_[bank], ptr[rdi + 8 * bank]);
    OpenLoop();
    // What works in place goes through one tile after another.
    for (size_t row = 0; program.in_place && !is_single() && row < program.outputs; ++row) {
      for (size_t line = 0; line < ways_ * vector_bytes_; line += 64)
        prefetcht0(ptr[banks_[0] + rax + (program.outputs + row) * row_bytes_ + line]);
    }
    for (const Step& step : steps) Emit(step);
    CloseLoop();
    pop(rax);
    for (size_t bank = banks_.size(); bank-- > 0;) pop(banks_[bank]);
    ret();
    setProtectModeRE();  // It is never writable and executable at once.
    function_ = getCode<void (*)(double* const*)>();
    values_ = {};
    ++programs;
  }
  ~Generated() override { --programs; }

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
      for (size_t way = 0; way < ways_; ++way) {
        steps.push_back({op, 0, read(a, way), read(b, way)});
        steps.back().out = latest[{out.bank, out.index, way}] = values_.size();
        values_.push_back({out, way, false});
      }
    }
    for (Value& value : values_) std::ranges::reverse(value.readers);
    return steps;
  }

  bool is_single() const { return ways_ == 1; }
  bool IsConstant(Program::Row row) const {
    return row.bank == Bank::kScratch && row.index < program_.constants.size();
  }

  Xbyak::Xmm Vector(size_t number) const {
    return {is_single()           ? Xbyak::Operand::XMM
            : vector_bytes_ == 64 ? Xbyak::Operand::ZMM
                                  : Xbyak::Operand::YMM,
            static_cast<int>(number)};
  }

  // The last two registers hold no values.
  Xbyak::Xmm Signs() const { return Vector(holders_.size()); }
  Xbyak::Xmm Spare() const { return Vector(holders_.size() + 1); }

  void LoadSigns() {
    const Xbyak::Xmm signs = Signs();
    mov(rax, uint64_t{1} << 63U);
    vmovq(is_single() ? signs : xmm0, rax);
    if (!is_single())
      vbroadcastsd(Xbyak::Ymm(signs.getIdx(), signs.getKind(), static_cast<int>(signs.getBit())), xmm0);
  }

  void OpenLoop() {
    LoadSigns();
    xor_(eax, eax);
    align(32);
    L("@@");
  }

  void CloseLoop() {
    if (is_single()) return;
    add(rax, static_cast<uint32_t>(ways_ * vector_bytes_));
    cmp(rax, static_cast<uint32_t>(row_bytes_));
    jb("@b", T_NEAR);
    vzeroupper();
  }

  Xbyak::RegExp StartOf(Program::Row row) const {
    return banks_[static_cast<size_t>(row.bank)] + row.index * row_bytes_;
  }

  // Without calls, no value stays in scratch from one turn of the loop to the next, so the start of each row
  // serves them all.
  Xbyak::Address Home(const Value& value) const {
    const bool is_shared =
        is_single() || IsConstant(value.home) || (value.home.bank == Bank::kScratch && !has_calls_);
    return ptr[(is_shared ? StartOf(value.home) : StartOf(value.home) + rax) + value.way * vector_bytes_];
  }

  void Store(Value& value) {
    if (std::exchange(value.is_stored, true)) return;
    if (is_single()) return vmovsd(Home(value), Vector(value.vector));
    vmovupd(Home(value), Vector(value.vector));
  }

  void Load(const Xbyak::Xmm& vector, const Value& value) {
    if (is_single()) return vmovsd(vector, Home(value));
    vmovupd(vector, Home(value));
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

  // A call spoils all registers but those of the banks.
  void EmptyRegisters() {
    for (size_t& holder : holders_) {
      if (holder == kNever) continue;
      Value& value = values_[std::exchange(holder, kNever)];
      if (value.next_use() != kNever) Store(value);
      value.vector = kNever;
    }
  }

  // One call serves all ways.
  void EmitRowCall(const Step& step) {
    if (values_[step.out].way == 0) {
      EmptyRegisters();
      CloseLoop();
      mov(edi, static_cast<uint32_t>(FunctionOf(step.op).value()));
      lea(rsi, ptr[StartOf(values_[step.a].home)]);
      lea(rdx, ptr[StartOf(values_[step.b].home)]);
      mov(rcx, row_bytes_ / sizeof(double));
      lea(r8, ptr[StartOf(values_[step.out].home)]);
      mov(rax, reinterpret_cast<uintptr_t>(&math::ApplyToRow));
      call(rax);
      OpenLoop();
    }
    values_[step.a].readers.pop_back();
    values_[step.b].readers.pop_back();
    values_[step.out].is_stored = true;
  }

  void EmitCall(const Step& step) {
    EmptyRegisters();
    Load(xmm0, values_[step.a]);
    Load(xmm1, values_[step.b]);
    mov(edi, static_cast<uint32_t>(step.op));
    mov(rax, reinterpret_cast<uintptr_t>(&Evaluate));
    call(rax);
    LoadSigns();
    values_[step.a].readers.pop_back();
    values_[step.b].readers.pop_back();
    vmovapd(Allocate(step.out), xmm0);
  }

  void EmitArithmetic(Step step) {
    if ((step.op == Op::kAdd || step.op == Op::kMultiply) && values_[step.a].vector == kNever)
      std::swap(step.a, step.b);
    Value &a = values_[step.a], &b = values_[step.b];
    if (a.vector == kNever) Load(Allocate(step.a), a);
    const Xbyak::Xmm left = Vector(a.vector), in_register = Vector(b.vector == kNever ? 0 : b.vector);
    const Xbyak::Address in_memory = Home(b);
    const Xbyak::Operand& right =
        b.vector == kNever ? static_cast<const Xbyak::Operand&>(in_memory) : in_register;
    a.readers.pop_back();
    b.readers.pop_back();
    const Xbyak::Xmm result = Allocate(step.out);

    // The signs are -0, which compares as 0.
    if (step.op == Op::kGate && vector_bytes_ == 64) {
      vcmpneqpd(k1, left, Signs());
      return vmulpd(result | k1 | T_z, left, right);
    }
    if (step.op == Op::kGate) vcmpneqpd(Spare(), left, Signs());
    using Emitter =
        void (Xbyak::CodeGenerator::*)(const Xbyak::Xmm&, const Xbyak::Operand&, const Xbyak::Operand&);
    const auto emit = [&](Emitter for_one, Emitter for_vector) {
      (this->*(is_single() ? for_one : for_vector))(result, left, right);
    };
    // clang-format off
    switch (step.op) {
      case Op::kAdd: emit(&Generated::vaddsd, &Generated::vaddpd); break;
      case Op::kSubtract: emit(&Generated::vsubsd, &Generated::vsubpd); break;
      case Op::kMultiply: case Op::kGate: emit(&Generated::vmulsd, &Generated::vmulpd); break;
      case Op::kDivide: emit(&Generated::vdivsd, &Generated::vdivpd); break;
      case Op::kNegate: vxorpd(result, Signs(), left); break;
      case Op::kAbs: vandnpd(result, Signs(), left); break;
      case Op::kSqrt: vsqrtpd(result, left); break;
      default: vmovapd(result, left);
    }
    // clang-format on
    if (step.op == Op::kGate) vandpd(result, result, Spare());
  }

  void Emit(const Step& step) {
    if (IsArithmetic({step.op})) {
      EmitArithmetic(step);
    } else if (!is_single()) {
      EmitRowCall(step);
    } else {
      EmitCall(step);
    }
    if (values_[step.out].home.bank == Bank::kOutput) Store(values_[step.out]);
  }

  const Program& program_;
  const size_t row_bytes_, vector_bytes_;
  const size_t ways_;  // Vectors whose operations take turns, since each mostly waits for its own last one.
  const bool has_calls_;
  const std::array<Xbyak::Reg64, 6> banks_ = {rbx, rbp, r12, r13, r14, r15};
  std::vector<Value> values_;
  std::vector<size_t> holders_;  // each register's value
};

}  // namespace

std::unique_ptr<NativeCode> NativeCode::For(const Program& program, size_t lanes) {
  const std::string target = CurrentSimdTarget();
  if ((target != "avx2" && target != "avx512") || program.code.empty() ||
      program.code.size() > kMaxInstructions || !CanTranslate(program, lanes) || programs >= kMostPrograms)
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
