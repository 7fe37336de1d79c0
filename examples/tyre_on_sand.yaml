# A spinning rubber tyre lands on sand, throws some back, and rolls off in its own rut. Its axle is along z, so
# gravity is along y.
name: A tyre on sand
dt: 0.02
steps: 50
gravity: [0, -9.81, 0]
domain: {min: [0, 0, 0], max: [1, 0.36, 0.16], friction: 0.6}
mpm:
  cell_size: 0.0125
  materials:
    - name: sand
      density: 1600
      sand: {youngs_modulus: 5e5, friction_degrees: 35}
      fill: [{box: {min: [0, 0, 0], max: [1, 0.05, 0.16]}}]
    - name: tyre
      density: 1100
      friction: 1.2
      elastic: {youngs_modulus: 6e5, poisson_ratio: 0.4}
      fill: [{cylinder: {base: [0.25, 0.16, 0.045], radius: 0.1, inner_radius: 0.06, height: 0.07}, angular_velocity: [0, 0, -22]}]
