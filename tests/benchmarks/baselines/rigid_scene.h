// What the rigid-body peers share: a scene on standard input, and the result on standard output.
//
// A line is "sphere|box|capsule A B C X Y Z LYING DENSITY", where A B C are a radius, full edges, or a radius
// and a length, LYING turns Z to X, and a density of 0 fixes it; or "ball BODY BASE X Y Z", where a base of
// -1 is the world. The output is the seconds, the widest joint gap at any step, the kinetic energy, and each
// body's position.
#pragma once

#include <chrono>
#include <cstdio>
#include <iostream>
#include <string>
#include <vector>

struct PeerBody {
  std::string kind;
  float size[3], position[3];
  int lying;
  float density;
};

struct PeerJoint {
  int body, base;
  float anchor[3];
};

struct PeerScene {
  PeerScene() {
    for (std::string kind; std::cin >> kind;) {
      if (kind == "ball") {
        PeerJoint& joint = joints.emplace_back();
        std::cin >> joint.body >> joint.base >> joint.anchor[0] >> joint.anchor[1] >> joint.anchor[2];
        continue;
      }
      PeerBody& body = bodies.emplace_back(PeerBody{kind});
      for (float& value : body.size) std::cin >> value;
      for (float& value : body.position) std::cin >> value;
      std::cin >> body.lying >> body.density;
    }
  }

  std::vector<PeerBody> bodies;
  std::vector<PeerJoint> joints;
};

template <typename Step>
double SecondsOf(const Step& step) {
  const auto start = std::chrono::steady_clock::now();
  step();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}
