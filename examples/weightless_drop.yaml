# Surface tension pulls a cube of water into a ball.
name: Weightless drop
dt: 0.005
steps: 150
gravity: [0, 0, 0]
domain: {min: [-0.016, -0.016, -0.016], max: [0.016, 0.016, 0.016]}
liquids:
  - name: water
    spacing: 0.0008
    surface_tension: 0.072
    fill:
      - box: {min: [-0.008, -0.008, -0.008], max: [0.008, 0.008, 0.008]}
