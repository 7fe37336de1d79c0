dt: 0.02
domain: {min: [0, 0, 0], max: [0.155, 0.07, 0.15]}
bodies: [{name: cork, shape: {box: {size: [0.04, 0.04, 0.03]}}, position: [0.06, 0.035, 0.06], density: 300}]
liquids:
  - name: water
    method: flip
    spacing: 0.01
    max_particles: 600
    fill: [{box: {min: [0, 0, 0], max: [0.1, 0.07, 0.05]}}]
    emitters: [{disc: {radius: 0.012}, position: [0.02, 0.035, 0.12], speed: 0.7}]
    sinks: [{box: {min: [0.14, 0, 0], max: [0.155, 0.07, 0.03]}, start: 0.1}]
  - {name: oil, method: flip, spacing: 0.01, density: 800, fill: [{box: {min: [0.1, 0, 0.05], max: [0.13, 0.03, 0.08]}}]}
