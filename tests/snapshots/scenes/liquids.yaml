dt: 0.02
domain: {min: [0, 0, 0], max: [0.12, 0.05, 0.15], friction: 0.2}
liquids:
  - name: water
    method: position_based
    spacing: 0.01
    surface_tension: 0.07
    max_particles: 400
    fill: [{box: {min: [0, 0, 0], max: [0.05, 0.05, 0.05]}}]
    emitters: [{disc: {radius: 0.012}, position: [0.03, 0.025, 0.12], speed: 0.7}]
    sinks: [{box: {min: [0.1, 0, 0], max: [0.12, 0.05, 0.03]}, start: 0.1}]
  - {name: oil, method: position_based, spacing: 0.01, density: 800, viscosity: 0.001, fill: [{box: {min: [0.06, 0, 0.05], max: [0.09, 0.03, 0.08]}}]}
