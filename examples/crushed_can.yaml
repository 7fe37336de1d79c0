# A heavy block is thrown onto a can of soft metal. Try --color plastic_strain.
name: Crushed can
dt: 0.0002
steps: 50
domain: {min: [-0.06, -0.06, 0], max: [0.06, 0.06, 0.14]}
ground: {friction: 0.5}
mpm:
  cell_size: 0.002
  materials:
    - name: can
      density: 2700
      metal: {youngs_modulus: 5e8, yield_stress: 2e6, hardening_modulus: 2e6}
      fill: [{cylinder: {base: [0, 0, 0], radius: 0.033, inner_radius: 0.0305, height: 0.11}}]
    - name: block
      density: 30000
      elastic: {youngs_modulus: 3e9}
      fill: [{cylinder: {base: [0, 0, 0.112], radius: 0.038, height: 0.014}, velocity: [0, 0, -10]}]
