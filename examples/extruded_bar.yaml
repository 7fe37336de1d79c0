# A ram pushes a slab of aluminium through a die that halves its thickness. Colour it by `plastic_strain`.
name: An extruded bar
dt: 4e-5
steps: 50
gravity: [0, 0, 0]
domain: {min: [0, 0, 0], max: [0.11, 0.004, 0.024]}
bodies:
  - {name: ram, friction: 0, shape: {box: {size: [0.02, 0.02, 0.04]}}, path: {position: ["-0.01 + 15 * t", "0.002", "0.012"]}}
  - name: lower_die
    fixed: true
    friction: 0.05
    shape: {hull: {vertices: [0.036, -0.01, -0.002, 0.052, -0.01, 0.006, 0.056, -0.01, 0.006, 0.056, -0.01, -0.002,
                              0.036, 0.014, -0.002, 0.052, 0.014, 0.006, 0.056, 0.014, 0.006, 0.056, 0.014, -0.002]}}
  - name: upper_die
    fixed: true
    friction: 0.05
    shape: {hull: {vertices: [0.036, -0.01, 0.026, 0.052, -0.01, 0.018, 0.056, -0.01, 0.018, 0.056, -0.01, 0.026,
                              0.036, 0.014, 0.026, 0.052, 0.014, 0.018, 0.056, 0.014, 0.018, 0.056, 0.014, 0.026]}}
mpm:
  cell_size: 0.001
  particles_per_cell: 8
  materials:
    - name: billet
      density: 2700
      metal: {youngs_modulus: 7e10, poisson_ratio: 0.33, yield_stress: 1e8, hardening_modulus: 1e8}
      fill: [{box: {min: [0, 0, 0], max: [0.04, 0.004, 0.024]}}]
