# A tablecloth hangs too far over one end of a smooth table, and its own weight pulls it off.
name: Tablecloth
steps: 200
ground: {}
bodies:
  - {name: table, fixed: true, position: [0, 0, 0.48], friction: 0.1, shape: {box: {size: [0.9, 0.6, 0.04]}}}
  - {name: leg, fixed: true, position: [0, 0, 0.23], shape: {cylinder: {radius: 0.05, length: 0.46}}}
cloths:
  - name: cloth
    rectangle: {origin: [-0.3, -0.38, 0.51], u: [1.3, 0.15, 0], v: [-0.08, 0.7, 0], points: [53, 29]}
    thickness: 0.004
    friction: 0.3
    wind: [0, 0, 0]
