# Four blocks of jelly stand on each other. A ball knocks out the second, and the others slide and tumble.
name: A stack of jelly blocks
dt: 0.02
steps: 75
domain: {min: [0, 0, 0], max: [0.7, 0.24, 0.36]}
ground: {friction: 0.8}
bodies:
  - {name: ball, shape: {sphere: {radius: 0.03}}, position: [0.05, 0.12, 0.11], velocity: [2.2, 0.05, 0], density: 7800}
mpm:
  cell_size: 0.015
  materials:
    - {name: lime, friction: 0.15, elastic: {youngs_modulus: 6e4}, fill: [{box: {min: [0.18, 0.06, 0], max: [0.3, 0.18, 0.06]}}]}
    - {name: cherry, friction: 0.15, elastic: {youngs_modulus: 6e4}, fill: [{box: {min: [0.18, 0.06, 0.06], max: [0.3, 0.18, 0.12]}}]}
    - {name: lemon, friction: 0.15, elastic: {youngs_modulus: 6e4}, fill: [{box: {min: [0.18, 0.06, 0.12], max: [0.3, 0.18, 0.18]}}]}
    - {name: plum, friction: 0.15, elastic: {youngs_modulus: 6e4}, fill: [{box: {min: [0.18, 0.06, 0.18], max: [0.3, 0.18, 0.24]}}]}
