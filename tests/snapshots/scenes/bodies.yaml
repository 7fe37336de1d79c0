dt: 0.05
ground: {}
bodies:
  - {name: brick, shape: {box: {size: [0.2, 0.2, 0.1]}}, position: [0, 0, 0.05], repeat: {counts: [2, 1, 3], pitch: [0.5, 0, 0.1]}}
  - {name: ball, shape: {sphere: {radius: 0.1}}, position: [-2, 0, 0.3], velocity: [2.5, 0, 0], restitution: 0.5}
  - {name: arm, shape: {capsule: {radius: 0.03, length: 0.4}}, position: [2, 0, 0.7]}
  - {name: hand, shape: {cylinder: {radius: 0.05, length: 0.1}}, position: [2, 0, 0.4]}
  - {name: lift, shape: {box: {size: [0.5, 0.5, 0.05]}}, path: {position: ["0", "2", "0.2 + 0.1 * sin(4 * t)"]}}
  - {name: load, shape: {hull: {vertices: [0, 0, 0, 0.2, 0, 0, 0, 0.2, 0, 0, 0, 0.2]}}, position: [0, 2, 0.24]}
joints:
  - {name: shoulder, a: arm, anchor: [2, 0, 0.9], hinge: {axis: [0, 1, 0], motor: {target_degrees: 50}}}
  - {name: wrist, a: hand, b: arm, anchor: [2, 0, 0.45], ball: {cone_degrees: 30}}
