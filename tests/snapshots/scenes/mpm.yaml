dt: 0.02
domain: {min: [0, 0, 0], max: [0.2, 0.06, 0.2], friction: 0.3}
mpm:
  cell_size: 0.02
  resolves_sound: true
  materials:
    - name: water
      water: {bulk_modulus: 2e4}
      max_particles: 300
      emitters: [{disc: {radius: 0.012}, position: [0.02, 0.03, 0.1], direction: [1, 0, -1]}]
      sinks: [{box: {min: [0.06, 0, 0], max: [0.1, 0.06, 0.02]}}]
    - {name: sand, sand: {youngs_modulus: 3e4}, fill: [{box: {min: [0.16, 0, 0], max: [0.2, 0.03, 0.06]}}]}
    - {name: jelly, elastic: {youngs_modulus: 1e4}, fill: [{sphere: {center: [0.12, 0.03, 0.15], radius: 0.02}, angular_velocity: [0, 9, 0]}]}
