name: Dominoes
steps: 200
ground: {}
bodies:
  - name: first
    shape: &domino {box: {size: [0.008, 0.024, 0.048]}}
    position: [-0.03, 0, 0.025]
    rotation: {axis: [0, 1, 0], degrees: 12}
    friction: 0.3
  - name: domino
    shape: *domino
    position: [0, 0, 0.024]
    friction: 0.3
    repeat: {counts: [20, 1, 1], pitch: [0.03, 0, 0]}
