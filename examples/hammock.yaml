# A box drops into a cloth that hangs from two bars, and each bar from a rope at each end.
name: Hammock
dt: 0.02
steps: 200
ground: {}
bodies:
  - {name: box, shape: {box: {size: [0.25, 0.2, 0.15]}}, position: [0, 0, 1.1], mass: 2}
  - name: bar
    shape: {capsule: {radius: 0.015, length: 0.6}}
    position: [-0.5, 0, 0.9]
    rotation: {axis: [1, 0, 0], degrees: 90}
    density: 600
    repeat: {counts: [2, 1, 1], pitch: [1, 0, 0]}
cloths:
  - name: sheet
    rectangle: {origin: [-0.5, -0.25, 0.9], u: [0, 0.5, 0], v: [1, 0, 0], points: [11, 21]}
    area_density: 0.5
    drag: 4
    ties:
      - {body: "bar[0]", points: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10]}
      - {body: "bar[1]", points: [220, 221, 222, 223, 224, 225, 226, 227, 228, 229, 230]}
ropes:
  - {start: [-0.8, -0.3, 1.4], end: [-0.5, -0.3, 0.9], points: 12, pins: [0], ties: [{body: "bar[0]", points: [11]}]}
  - {start: [-0.8, 0.3, 1.4], end: [-0.5, 0.3, 0.9], points: 12, pins: [0], ties: [{body: "bar[0]", points: [11]}]}
  - {start: [0.8, -0.3, 1.4], end: [0.5, -0.3, 0.9], points: 12, pins: [0], ties: [{body: "bar[1]", points: [11]}]}
  - {start: [0.8, 0.3, 1.4], end: [0.5, 0.3, 0.9], points: 12, pins: [0], ties: [{body: "bar[1]", points: [11]}]}
