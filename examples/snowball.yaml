# A snowball hits a wall, packs where it hits, and breaks. Try --color volume_ratio.
name: Snowball
dt: 0.004
steps: 100
domain: {min: [0, 0, 0], max: [0.5, 0.5, 0.4], friction: 1}
mpm:
  cell_size: 0.005
  materials:
    - name: snow
      density: 400
      snow: {}
      fill:
        - sphere: {center: [0.4, 0.25, 0.25], radius: 0.05}
          velocity: [-5, 0, 0.3]
          angular_velocity: [0, 10, 10]
