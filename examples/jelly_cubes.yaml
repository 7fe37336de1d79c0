# Three cubes of jelly, from firm to very soft, land on each other.
name: Jelly cubes
dt: 0.02
steps: 80
domain: {min: [0, 0, 0], max: [0.5, 0.4, 0.55]}
ground: {friction: 0.6}
mpm:
  cell_size: 0.008
  materials:
    - name: firm
      elastic: {youngs_modulus: 4e4}
      fill: [{box: {min: [0.18, 0.14, 0.03], max: [0.3, 0.26, 0.15]}}]
    - name: soft
      elastic: {youngs_modulus: 2e4}
      fill: [{box: {min: [0.25, 0.15, 0.22], max: [0.35, 0.25, 0.32]}, angular_velocity: [0, 3, 2]}]
    - name: softest
      elastic: {youngs_modulus: 1e4}
      fill: [{box: {min: [0.13, 0.13, 0.4], max: [0.23, 0.23, 0.5]}, angular_velocity: [4, -2, 0]}]
