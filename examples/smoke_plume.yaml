# Warm smoke rises around a ball, in a room that is open at the top.
name: Smoke plume
dt: 0.04
steps: 120
domain: {min: [0, 0, 0], max: [1, 1, 1.5]}
bodies:
  - {name: ball, fixed: true, position: [0.51, 0.5, 0.6], shape: {sphere: {radius: 0.12}}}
grid_fluid:
  name: air
  cells: [64, 64, 96]
  vorticity_confinement: 1
  walls: {z_max: {outflow: {}}}
  sources:
    - {sphere: {center: [0.5, 0.5, 0.12], radius: 0.08}, smoke: 1, temperature: 30}
