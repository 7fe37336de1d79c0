name: An arm on a turntable sweeps a wall of blocks away
steps: 200
ground: {friction: 0.6}
robots:
  - name: arm
    file: robots/arm.urdf
    position: [0, 0, 0.04]
    rotation: {axis: [0, 0, 1], degrees: -70}
    fixed_base: false
    hold: true
    start_degrees: {shoulder: 30, elbow: -75, wrist: 45}
bodies:
  - {name: table, shape: {cylinder: {radius: 0.2, length: 0.04}}, position: [0, 0, 0.02], kinematic: true, angular_velocity: [0, 0, 0.8]}
  - name: block
    shape: {box: {size: [0.08, 0.08, 0.08]}}
    position: [0.62, 0, 0.04]
    density: 400
    repeat: {counts: [3, 1, 5], pitch: [0.085, 0, 0.08]}
joints:
  - {a: arm/base, b: table, weld: {}}
