# A spout fills the paddles of a wheel, which turns against the drag of its bearing. A drain keeps the level down.
name: Water wheel
dt: 0.02
steps: 200
domain: {min: [0, 0, 0], max: [0.8, 0.16, 0.7]}
liquids:
  - name: water
    spacing: 0.008
    emitters: [{rectangle: {size: [0.08, 0.024]}, position: [0.35, 0.08, 0.62], direction: [1, 0, -0.3], speed: 0.9}]
    sinks: [{box: {min: [0, 0, 0.03], max: [0.05, 0.16, 0.3]}}]
bodies:
  - name: wheel
    position: [0.4, 0.08, 0.32]
    density: 600
    shape:
      compound:
        parts:
          - {shape: {cylinder: {radius: 0.1, length: 0.14}}, rotation: {axis: [1, 0, 0], degrees: 90}}
          - {shape: &paddles {box: {size: [0.44, 0.14, 0.008]}}}
          - {shape: *paddles, rotation: {axis: [0, 1, 0], degrees: 45}}
          - {shape: *paddles, rotation: {axis: [0, 1, 0], degrees: 90}}
          - {shape: *paddles, rotation: {axis: [0, 1, 0], degrees: 135}}
joints:
  - {name: axle, a: wheel, hinge: {axis: [0, 1, 0], damping: 0.05}}
