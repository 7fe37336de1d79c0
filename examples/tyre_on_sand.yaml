# A spinning rubber tyre lands on sand, throws some back, and rolls off in its own rut.
name: A tyre on sand
dt: 0.02
steps: 50
domain: {min: [0, 0, 0], max: [1, 0.16, 0.3], friction: 0.6}
mpm:
  cell_size: 0.0125
  materials:
    - name: sand
      density: 1600
      sand: {youngs_modulus: 5e5, friction_degrees: 35}
      fill: [{box: {min: [0, 0, 0], max: [1, 0.16, 0.05]}}]
    - name: tyre
      density: 1100
      friction: 1.2
      elastic: {youngs_modulus: 6e5, poisson_ratio: 0.4}
      fill: [{mesh: {file: meshes/tyre.obj, up: y, offset: [0.25, 0.08, 0.16]}, angular_velocity: [0, 22, 0]}]
