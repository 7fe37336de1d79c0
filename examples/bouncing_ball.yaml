# Each impact is located in time. The ball is at rest after 4.06 s.
name: Bouncing ball
dt: 0.01
steps: 500
equations:
  - name: ball
    coordinates: [{name: z, initial: 1, force: -9.81}]
    constraints: [z >= 0]
    restitution: 0.8
    events: [{name: apex, formula: z_dot, direction: falling}]
    observe: {energy: z_dot^2 / 2 + 9.81 * z}
