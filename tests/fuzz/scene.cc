// The checks of a scene, and its first step. An input is a scene file, or a null byte and a serialised scene.
#include <random>

#include "tests/fuzz/trial.h"

namespace orrery::test {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

v1::Scene SceneOf(const char* data, size_t size) {
  v1::Scene scene;
  if (size > 0 && data[0] == 0)
    return scene.ParseFromArray(data + 1, static_cast<int>(size - 1)) ? scene : v1::Scene();
  const absl::StatusOr<SceneFile> file = ParseSceneFile({data, size}, "scene");
  return file.ok() ? file->scene : scene;
}

// Changes one field, since a change of bytes seldom leaves a scene that gets past the parser.
class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  void Mutate(Message& message, int depth = 0) {
    const google::protobuf::Reflection& reflection = *message.GetReflection();
    std::vector<const FieldDescriptor*> fields;
    reflection.ListFields(message, &fields);
    const int known = message.GetDescriptor()->field_count();
    if (known == 0 || depth > 10) return;
    const FieldDescriptor* const field = fields.empty() || OneIn(5)
                                             ? message.GetDescriptor()->field(Below(known))
                                             : fields[Below(std::ssize(fields))];
    if (OneIn(25)) return reflection.ClearField(&message, field);
    if (!field->is_repeated()) return Change(message, field, -1, depth);

    const int size = reflection.FieldSize(message, field);
    if (size > 0 && OneIn(20)) return reflection.RemoveLast(&message, field);
    if (size > 0 && !OneIn(12)) return Change(message, field, Below(size), depth);
    if (field->cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE) {
      for (int i = size == 0 ? 3 : 1; i > 0; --i) reflection.AddDouble(&message, field, Number(1));
    } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_INT64) {
      reflection.AddInt64(&message, field, Below(10));
    } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
      reflection.AddString(&message, field, Text("x"));
    } else if (field->message_type() != nullptr && !field->is_map()) {
      Message& added = *reflection.AddMessage(&message, field);
      if (size > 0) added.CopyFrom(reflection.GetRepeatedMessage(message, field, Below(size)));
      if (const FieldDescriptor* const name = added.GetDescriptor()->FindFieldByName("name"))
        added.GetReflection()->ClearField(&added, name);
    }
  }

 private:
  int Below(int64_t count) { return static_cast<int>(random_() % count); }
  bool OneIn(int count) { return Below(count) == 0; }

  double Number(double old) {
    constexpr std::array<double, 14> kOdd = {0,   -1,  0.5,  1e-30, 1e-12, 1e-5,     1e3,
                                             1e6, 1e9, 1e15, 1e30,  1e300, HUGE_VAL, NAN};
    if (OneIn(3)) return kOdd[Below(kOdd.size())];
    return (old == 0 ? 0.1 : old) * (OneIn(8) ? -1 : 1) *
           std::pow(OneIn(3) ? 1000 : 3, Below(201) / 100.0 - 1);
  }

  std::string Text(std::string old) {
    constexpr std::array kOdd = {"1/0", "1e300",  "1e9 * t", "sqrt(-1)",       "1e6",
                                 "x",   "verlet", "radau5",  "implicit_euler", "position_based"};
    if (OneIn(2)) return kOdd[Below(kOdd.size())];
    const size_t size = old.size();
    old.resize(size + 8);
    old.resize(LLVMFuzzerMutate(old.data(), size, old.size()));
    std::erase_if(old, [](unsigned char letter) { return letter > 127; });
    return old;
  }

  // `index` is -1 for a field that is not a list.
  void Change(Message& message, const FieldDescriptor* field, int index, int depth) {
    const google::protobuf::Reflection& r = *message.GetReflection();
    const bool is_one = index < 0;
    const auto whole = [&](int64_t old) {
      return OneIn(5) ? (int64_t{1} << Below(63)) - Below(3) : old / (1 + Below(3)) + Below(5) - 2;
    };
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_MESSAGE:
        return Mutate(
            is_one ? *r.MutableMessage(&message, field) : *r.MutableRepeatedMessage(&message, field, index),
            depth + 1);
      case FieldDescriptor::CPPTYPE_DOUBLE:
        return is_one ? r.SetDouble(&message, field, Number(r.GetDouble(message, field)))
                      : r.SetRepeatedDouble(&message, field, index,
                                            Number(r.GetRepeatedDouble(message, field, index)));
      case FieldDescriptor::CPPTYPE_INT64:
        return is_one ? r.SetInt64(&message, field, whole(r.GetInt64(message, field)))
                      : r.SetRepeatedInt64(&message, field, index,
                                           whole(r.GetRepeatedInt64(message, field, index)));
      case FieldDescriptor::CPPTYPE_UINT32:
        return is_one ? r.SetUInt32(&message, field, whole(2))
                      : r.SetRepeatedUInt32(&message, field, index, whole(2));
      case FieldDescriptor::CPPTYPE_STRING:
        return is_one ? r.SetString(&message, field, Text(r.GetString(message, field)))
                      : r.SetRepeatedString(&message, field, index,
                                            Text(r.GetRepeatedString(message, field, index)));
      case FieldDescriptor::CPPTYPE_BOOL:
        return r.SetBool(&message, field, OneIn(2));
      default:
        return;
    }
  }

  std::mt19937 random_;
};

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t most, unsigned seed) {
  v1::Scene scene = SceneOf(data, size);
  Mutator(seed).Mutate(scene);
  const std::string bytes = std::string(1, 0) + scene.SerializeAsString();
  return bytes.size() <= most ? bytes.copy(data, most) : size;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const v1::Scene scene = SceneOf(data, size);
  TryWorld(scene, [&](Executor& executor) { return Built(scene, executor, kFuzzMemory); });
  return 0;
}

}  // namespace orrery::test
