# A castle of damp sand stands by its cohesion, until a wave washes it down and drains away behind it.
name: Sandcastle
dt: 0.02
steps: 150
domain: {min: [0, 0, 0], max: [1.2, 0.4, 0.34], friction: 0.7}
liquids:
  - name: sea
    spacing: 0.008
    fill: [{box: {min: [0, 0, 0], max: [0.24, 0.4, 0.3]}}]
    sinks: [{box: {min: [1.16, 0, 0], max: [1.2, 0.4, 0.34]}}]
mpm:
  cell_size: 0.01
  materials:
    - name: sand
      density: 1800
      sand: {youngs_modulus: 5e5, friction_degrees: 34, cohesion: 600}
      fill:
        - box: {min: [0.7, 0.1, 0], max: [0.9, 0.3, 0.02]}
        - box: {min: [0.735, 0.135, 0], max: [0.865, 0.265, 0.06]}
        - cylinder: {base: [0.8, 0.2, 0], radius: 0.035, height: 0.14}
        - cylinder: {base: [0.735, 0.135, 0], radius: 0.025, height: 0.095}
        - cylinder: {base: [0.865, 0.135, 0], radius: 0.025, height: 0.095}
        - cylinder: {base: [0.735, 0.265, 0], radius: 0.025, height: 0.095}
        - cylinder: {base: [0.865, 0.265, 0], radius: 0.025, height: 0.095}
