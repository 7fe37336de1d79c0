name: A spinning top
steps: 600
ground: {}
bodies:
  - name: top
    shape:
      compound:
        parts:
          - shape: {cylinder: {radius: 0.05, length: 0.012}}
          - {shape: {capsule: {radius: 0.003, length: 0.08}}, position: [0, 0, 0.01]}
    position: [0, 0, 0.0321]
    rotation: {axis: [0, 1, 0], degrees: 15}
    angular_velocity: [25.88, 0, 96.59] # 100 rad/s about its own axis
