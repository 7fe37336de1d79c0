# A ball of water is thrown into a shallow pool.
name: Splash
dt: 0.01
steps: 80
domain: {min: [0, 0, 0], max: [0.6, 0.6, 0.4]}
liquids:
  - name: water
    spacing: 0.006
    fill:
      - box: {min: [0, 0, 0], max: [0.6, 0.6, 0.048]}
      - sphere: {center: [0.3, 0.3, 0.25], radius: 0.07}
        velocity: [0, 0, -1]
