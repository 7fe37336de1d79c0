# Sand runs through the neck of a hollow mesh.
name: Hourglass
dt: 0.025
steps: 60
domain: {min: [-0.12, -0.12, -0.01], max: [0.12, 0.12, 0.41]}
mpm:
  cell_size: 0.006
  materials:
    - {name: sand, density: 1600, sand: {youngs_modulus: 1e5}, fill: [{sphere: {center: [0, 0, 0.31], radius: 0.055}}]}
bodies:
  - {name: glass, shape: {mesh: {file: meshes/hourglass.obj, hollow: true}}, fixed: true, friction: 0.3}
