name: A cart drives over a ramp into some crates
steps: 300
ground: {friction: 1}
bodies:
  - {name: cart, shape: {box: {size: [1.4, 0.7, 0.15]}}, position: [0, 0, 0.3], mass: 80}
  - name: wheel
    shape: {cylinder: {radius: 0.25, length: 0.12}}
    position: [-0.5, -0.43, 0.25]
    rotation: {axis: [1, 0, 0], degrees: 90}
    mass: 6
    friction: 1
    repeat: {counts: [2, 2, 1], pitch: [1, 0.86, 0]}
  - name: ramp
    fixed: true
    shape: {hull: {vertices: [[2, -1, 0], [2, 1, 0], [4, -1, 0.3], [4, 1, 0.3], [4.8, -1, 0], [4.8, 1, 0]]}}
  - {name: crate, shape: {box: {size: [0.3, 0.3, 0.3]}}, position: [7, -0.48, 0.15], density: 100, repeat: {counts: [1, 4, 4], pitch: [0, 0.32, 0.3]}}
joints:
  - {a: "wheel[0]", b: cart, hinge: &driven {axis: [0, 1, 0], motor: {speed: 8, max_torque: 40}}}
  - {a: "wheel[1]", b: cart, hinge: {axis: [0, 1, 0]}}
  - {a: "wheel[2]", b: cart, hinge: *driven}
  - {a: "wheel[3]", b: cart, hinge: {axis: [0, 1, 0]}}
