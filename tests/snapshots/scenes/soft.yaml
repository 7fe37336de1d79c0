dt: 0.02
ground: {}
bodies: [{name: bar, fixed: true, shape: {box: {size: [0.03, 0.5, 0.08]}}, position: [0.02, 0, 0.04], repeat: {counts: [2, 1, 1], pitch: [0.09, 0, 0]}}]
ropes: [{name: rope, start: [0.4, 0, 0.3], end: [0.7, 0, 0.3], points: 10, pins: [0], masses: [{point: 9, mass: 0.2}]}]
cloths:
  - {name: cloth, rectangle: {origin: [-0.15, -0.15, 0.1], u: [0.3, 0, 0], v: [0, 0.3, 0], points: [7, 7]}, wind: [2, 0, 0], gusts: 0.3}
soft_bodies:
  - {name: toy, spacing: 0.03, density: 100, youngs_modulus: 3e3, fill: [{box: {min: [0, 0, 0.13], max: [0.06, 0.06, 0.19]}}]}
