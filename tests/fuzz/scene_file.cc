// The reader of JSON and YAML, and --set, which is what follows a null byte.
#include "common/scene_file/scene_file.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const std::string input(data, size);
  const size_t cut = input.rfind('\0');
  orrery::ParseSceneFile(input, "scene").IgnoreError();
  if (cut != std::string::npos)
    orrery::ParseSceneFile(input.substr(0, cut), "scene.yaml", {input.substr(cut + 1)}).IgnoreError();
  return 0;
}
