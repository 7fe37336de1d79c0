# A snowball with a well packed core hits a wall, and its coat bursts. Try --color volume_ratio.
name: Snowball
dt: 0.004
steps: 70
domain: {min: [0, 0, 0], max: [0.5, 0.5, 0.4], friction: 0.3}
mpm:
  cell_size: 0.006
  materials:
    - name: core
      density: 400
      snow: {critical_compression: 0.05, critical_stretch: 0.02}
      fill: [{sphere: {center: [0.3, 0.25, 0.25], radius: 0.035}, velocity: [-7, 0, 0.3]}]
    - name: coat
      density: 400
      snow: {critical_stretch: 0.002}
      fill: [{sphere: {center: [0.3, 0.25, 0.25], radius: 0.055}, velocity: [-7, 0, 0.3]}]
