# An arm lifts a cup, swings it over a glass and tips it. Each motor goes to its angle at its own speed.
name: A robot pours
dt: 0.02
steps: 250
domain: {min: [-0.1, -0.1, 0], max: [0.4, 0.5, 0.42], friction: 0.5}
liquids:
  - {name: water, spacing: 0.004, fill: [{cylinder: {base: [0, 0, 0.005], radius: 0.05, height: 0.055}}]}
bodies:
  - {name: glass, shape: &cup {mesh: {file: meshes/cup.stl}}, position: [0.3, 0.036, 0], density: 2500}
  - {name: cup, shape: *cup, position: [0, 0, 0.005], density: 2500, attached_to: hand}
  - {name: base, shape: {cylinder: {radius: 0.07, length: 0.04}}, position: [0, 0.4, 0.02], fixed: true}
  - {name: turret, shape: {cylinder: {radius: 0.04, length: 0.1}}, position: [0, 0.4, 0.09]}
  - name: upper_arm
    shape: {capsule: {radius: 0.022, length: 0.17}}
    position: [0, 0.34, 0.18]
    rotation: {axis: [1, 0, 0], degrees: 45}
  - name: forearm
    shape: {capsule: {radius: 0.018, length: 0.234}}
    position: [0, 0.205, 0.15]
    rotation: {axis: [1, 0, 0], degrees: -39.8}
  - {name: wrist, shape: {sphere: {radius: 0.025}}, position: [0, 0.13, 0.06]}
  - name: hand
    position: [0, 0, 0.06]
    shape:
      compound:
        parts:
          - {shape: {box: {size: [0.02, 0.045, 0.02]}}, position: [0, 0.0875, 0]}
          - {shape: {box: {size: [0.124, 0.01, 0.02]}}, position: [0, 0.06, 0]}
          - {shape: &finger {box: {size: [0.01, 0.07, 0.02]}}, position: [-0.057, 0.02, 0]}
          - {shape: *finger, position: [0.057, 0.02, 0]}
joints:
  - name: waist
    a: turret
    b: base
    hinge: {axis: [0, 0, 1], motor: {target_degrees: 30, speed: 0.36, max_torque: 3}}
  - name: shoulder
    a: upper_arm
    b: turret
    anchor: [0, 0.4, 0.12]
    hinge: {axis: [-1, 0, 0], motor: {target_degrees: 5, speed: 0.08, max_torque: 10}}
  - name: elbow
    a: forearm
    b: upper_arm
    anchor: [0, 0.28, 0.24]
    hinge: {axis: [-1, 0, 0], motor: {target_degrees: 30, speed: 0.48, max_torque: 5}}
  - name: pitch
    a: wrist
    b: forearm
    hinge: {axis: [-1, 0, 0], motor: {target_degrees: -35, speed: 0.56, max_torque: 2}}
  - name: roll
    a: hand
    b: wrist
    hinge: {axis: [0, 1, 0], motor: {target_degrees: 105, speed: 0.42, max_torque: 1}}
