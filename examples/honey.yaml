# A tall thread of honey falls onto a plate, folds, and spreads.
name: Honey
dt: 0.01
steps: 60
domain: {min: [-0.05, -0.05, 0], max: [0.05, 0.05, 0.25]}
ground: {}
mpm:
  cell_size: 0.002
  materials:
    - name: honey
      density: 1400
      viscous: {viscosity: 0.02, bulk_modulus: 2e5}
      fill: [{cylinder: {base: [0, 0, 0.002], radius: 0.005, height: 0.24}, angular_velocity: [0.05, 0.1, 0]}]
