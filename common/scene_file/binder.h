// Fills a protobuf message from a tree, by the rules of proto3's JSON form, but refusing what that lets
// through.
#pragma once

#include <google/protobuf/message.h>

#include <map>
#include <string>
#include <vector>

#include "common/scene_file/node.h"

namespace orrery::scene_file {

struct Binding {
  std::vector<Mistake> mistakes;     // the first few
  std::map<std::string, int> lines;  // by path; a value on the line of what holds it may be left out
};

Binding Bind(const Node& root, google::protobuf::Message& message, Pacer pacer);

}  // namespace orrery::scene_file
