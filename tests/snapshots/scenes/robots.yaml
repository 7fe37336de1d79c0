dt: 0.02
ground: {}
rigid: {medium: {density: 5}}
bodies:
  - {name: trunk, shape: {box: {size: [0.3, 0.2, 0.1]}}, position: [0, 0, 0.5], mass: 3}
  - {name: leg, shape: {capsule: {radius: 0.03, length: 0.3}}, position: [0.05, 0, 0.3], mass: 0.5}
  - {name: shin, shape: {cylinder: {radius: 0.03, length: 0.1}}, position: [0.05, 0, 0.12], mass: 0.3}
  - name: foot
    shape: {hull: {vertices: [-0.1, -0.05, 0, 0.1, -0.05, 0, 0.1, 0.05, 0, -0.1, 0.05, 0, 0, 0, 0.05]}}
    position: [0.05, 0, 0.01]
    mass: 0.3
  - {name: tail, shape: {capsule: {radius: 0.02, length: 0.2}}, position: [-0.2, 0, 0.6], mass: 0.2}
  - {name: head, shape: {sphere: {radius: 0.05}}, position: [0.2, 0, 0.55], mass: 0.3, attached_to: trunk}
  - {name: post, shape: {box: {size: [0.1, 1, 0.6]}}, position: [0.45, 0, 0], fixed: true}
joints:
  - name: hip
    a: leg
    b: trunk
    anchor: [0.05, 0, 0.45]
    hinge: {axis: [0, 1, 0], min_degrees: -40, max_degrees: 40, actuator: {stiffness: 20, damping: 1, max_effort: 8}}
  - {name: knee, a: shin, b: leg, slider: {axis: [0, 0, 1], min: -0.05, max: 0.05, stiffness: 800, damping: 10}}
  - {name: ankle, a: foot, b: shin, anchor: [0.05, 0, 0.05], hinge: {axis: [0, 1, 0], damping: 0.02, armature: 0.001}}
  - {name: rump, a: tail, b: trunk, anchor: [-0.2, 0, 0.5], ball: {damping: 0.005}}
tendons:
  - {name: calf, terms: [{joint: ankle}, {joint: knee, coefficient: 5}], min: -0.6, max: 0.6, stiffness: 1}
contact_rules:
  - {a: [foot], ground: true, friction: 1}
  - {a: [foot], b: [leg], collide: false}
articulations:
  - controls: [{joint: hip, sets: target}, {joint: knee, gain: 30}, {tendon: calf, gain: 0.3}]
    keyframes: [{name: start, controls: [0.2, 0, 0]}]
sensors:
  - {name: imu, imu: {body: head}}
  - {name: sole, touch: {body: foot}}
  - {name: neck, force_torque: {body: head}}
  - {name: eye, depth: {body: head, size: [3, 2]}}
