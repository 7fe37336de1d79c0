dt: 0.01
domain: {min: [0, 0, 0], max: [0.32, 0.12, 0.24]}
point_masses: [{name: shot, points: [{position: [0.06, 0.05, 0.11], mass: 0.002}, {position: [0.28, 0.06, 0.05], mass: 0.02}, {position: [0.16, 0.06, 0.05], mass: 0.01}]}]
bodies:
  - {name: raft, shape: {box: {size: [0.05, 0.05, 0.02]}}, position: [0.16, 0.06, 0.035], density: 400}
  - {name: gate, shape: {box: {size: [0.02, 0.06, 0.04]}}, keyframes: [{position: [0.11, 0.06, 0.02]}, {time: 1, position: [0.05, 0.06, 0.02]}]}
  - name: wing
    shape: {mesh: {vertices: [0.2, 0.02, 0.15, 0.3, 0.02, 0.15, 0.25, 0.1, 0.15], triangles: [0, 1, 2]}}
    keyframes: [{time: 0}, {time: 0.5, vertices: [0.2, 0.02, 0.15, 0.3, 0.02, 0.2, 0.25, 0.1, 0.12]}]
mpm:
  cell_size: 0.02
  materials:
    - {name: sand, density: 1600, sand: {youngs_modulus: 3e4}, fill: [{box: {min: [0.24, 0, 0], max: [0.32, 0.12, 0.04]}}]}
    - {name: water, water: {}, fill: [{box: {min: [0, 0, 0], max: [0.28, 0.12, 0.04]}}]}
grid_fluid: {name: air, cells: [8, 3, 6], viscosity: 0.01, walls: {z_max: {no_slip: {velocity: [1, 0, 0]}}}}
ropes: [{name: rope, start: [0.2, 0.03, 0.02], end: [0.3, 0.03, 0.06], points: 6}]
cloths:
  - {name: sheet, rectangle: {origin: [0.02, 0.02, 0.045], u: [0.07, 0, 0], v: [0, 0.08, 0], points: [4, 4]}, pins: [0, 3, 12, 15], stretch_stiffness: 100, tear_strain: 0.02}
soft_bodies: [{name: toy, spacing: 0.02, youngs_modulus: 1e4, poisson_ratio: 0.45, fill: [{box: {min: [0.23, 0.04, 0.155], max: [0.27, 0.06, 0.175]}}]}]
force_fields: [{acceleration: ["sin(20 * t)", "0", "x"]}]
