domain: {min: [-1, -1, 0], max: [1, 1, 1]}
bodies:
  - name: wedge
    shape: &wedge {mesh: {vertices: [0, 0, 0, 0.3, 0, 0, 0, 0.3, 0, 0, 0, 0.3], triangles: [0, 2, 1, 0, 1, 3, 0, 3, 2, 1, 2, 3]}}
    position: [0, 0, 0.1]
  - {name: rock, shape: *wedge, fixed: true, position: [-0.4, 0, 0]}
  - {name: cart, shape: {box: {size: [0.1, 0.1, 0.1]}}, position: [0.6, 0, 0.5]}
joints:
  - {a: cart, anchor: [0.6, 0, 0.5], slider: {axis: [1, 0, 0], min: -0.1, max: 0.1, motor: {speed: 1}}}
  - {a: cart, b: wedge, anchor: [0.6, 0, 0.5], distance: {anchor_b: [0, 0, 0.1], max: 1}}
liquids: [{spacing: 0.1, fill: [{cylinder: {base: [-0.3, 0, 0], radius: 0.3, height: 0.3}}]}]
soft_bodies: [{spacing: 0.1, youngs_modulus: 1e4, fill: [*wedge]}]
cloths: [{mesh: {vertices: [0, 0, 0.8, 0.3, 0, 0.8, 0, 0.3, 0.8, 0.3, 0.3, 0.8], triangles: [0, 1, 2, 1, 3, 2]}, pins: [0]}]
