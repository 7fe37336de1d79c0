# A ball, a ring, a block and a bear fall into a heap.
name: Soft toys
steps: 120
domain: {min: [-0.22, -0.22, 0], max: [0.22, 0.22, 1.1], friction: 0.3}
soft_bodies:
  - &toy
    name: block
    spacing: 0.025
    density: 150
    youngs_modulus: 5e3
    damping: 0.01
    fill: [{box: {min: [-0.18, -0.1, 0.02], max: [0.02, 0.1, 0.17]}}]
  - <<: *toy
    name: ring
    fill: [{cylinder: {base: [0.05, 0, 0.25], radius: 0.15, inner_radius: 0.075, height: 0.075}}]
  - <<: *toy
    name: ball
    fill: [{sphere: {center: [0.08, -0.05, 0.48], radius: 0.1}}]
  - <<: *toy
    name: bear
    spacing: 0.02
    fill:
      - sphere: {center: [-0.03, 0, 0.78], radius: 0.09}
      - sphere: {center: [-0.03, 0, 0.91], radius: 0.065}
      - sphere: {center: [-0.085, 0, 0.965], radius: 0.03}
      - sphere: {center: [0.025, 0, 0.965], radius: 0.03}
      - box: {min: [-0.19, -0.02, 0.79], max: [0.13, 0.02, 0.83]}
      - cylinder: {base: [-0.08, 0, 0.62], radius: 0.03, height: 0.12}
      - cylinder: {base: [0.02, 0, 0.62], radius: 0.03, height: 0.12}
