# A cylinder of dry sand slumps into a cone. Try --set 'mpm.materials[0].sand.cohesion=150'.
name: Sand pile
dt: 0.01
steps: 40
domain: {min: [-0.17, -0.17, 0], max: [0.17, 0.17, 0.1]}
ground: {friction: 1}
mpm:
  cell_size: 0.005
  materials:
    - name: sand
      density: 1600
      sand: {youngs_modulus: 4e5, friction_degrees: 38}
      fill: [{cylinder: {base: [0, 0, 0], radius: 0.08, height: 0.075}}]
