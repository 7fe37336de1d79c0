# A cylinder of dry sand slumps into a cone. Try --set 'mpm.materials[0].sand.cohesion=150'.
name: Sand pile
dt: 0.01
steps: 60
domain: {min: [-0.2, -0.2, 0], max: [0.2, 0.2, 0.16]}
ground: {friction: 1}
mpm:
  cell_size: 0.005
  materials:
    - name: sand
      density: 1600
      sand: {youngs_modulus: 4e5, friction_degrees: 35}
      fill: [{cylinder: {base: [0, 0, 0], radius: 0.06, height: 0.12}}]
