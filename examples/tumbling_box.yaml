# A spin about the middle axis is unstable, so the box flips over every 1.93 s.
name: The tumbling box
steps: 360
gravity: [0, 0, 0]
bodies:
  - shape: {box: {size: [0.1, 0.2, 0.4]}}
    angular_velocity: [0.1, 10, 0]
