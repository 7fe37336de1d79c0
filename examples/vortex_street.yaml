# A cylinder in a channel sheds vortices at Re 100: case 2D-2 of Schäfer and Turek 1996. Try --color vorticity.
name: Vortex street
dt: 0.02
steps: 400
domain: {min: [0, 0, 0], max: [2.2, 0.41, 0.005]}
bodies:
  - {name: cylinder, fixed: true, position: [0.2, 0.2, 0], shape: {cylinder: {radius: 0.05, length: 0.02}}}
grid_fluid:
  name: flow
  cells: [440, 82, 1]
  density: 1
  viscosity: 0.001
  walls:
    x_min: {inflow: {velocity: ["6 * y * (0.41 - y) / 0.41^2", 0, 0]}}
    x_max: {outflow: {}}
  sources:
    - {box: {min: [0.1, 0.18, 0], max: [0.12, 0.22, 0.005]}, smoke: 1}
