dt: 0.04
seed: 3
domain: {min: [0, 0, 0], max: [1.2, 0.05, 0.6]}
bodies: [{name: post, fixed: true, position: [0.5, 0, 0.32], shape: {sphere: {radius: 0.11}}}]
grid_fluid:
  name: air
  cells: [21, 1, 10]
  viscosity: 0.002
  vorticity_confinement: 0.5
  walls: {x_min: {inflow: {velocity: [1 + 0.3 * sin(5 * t), 0, 0]}}, x_max: {outflow: {}}}
  sources: [{sphere: {center: [0.2, 0, 0.3], radius: 0.1}, smoke: 1, temperature: 20}]
  tracers: [{name: dust, count: 20, box: {min: [0.8, 0, 0.1], max: [1.1, 0.05, 0.5]}}]
