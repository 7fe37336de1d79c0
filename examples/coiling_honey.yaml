# A thread of honey falls onto a plate, buckles and coils.
name: Coiling honey
dt: 0.01
steps: 150
domain: {min: [-0.04, -0.04, 0], max: [0.04, 0.04, 0.125]}
ground: {}
liquids:
  - name: honey
    spacing: 0.001
    density: 1400
    viscosity: 0.02
    emitters: [{disc: {radius: 0.005}, position: [0.0003, 0, 0.12], direction: [0.02, 0.01, -1], speed: 0.15}]
