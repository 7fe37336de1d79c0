name: Newton's cradle
steps: 300
bodies:
  - &ball {name: lifted, shape: {sphere: {radius: 0.025}}, position: [-0.12, 0, -0.16], density: 7800, restitution: 0.99, friction: 0}
  - {<<: *ball, name: ball, position: [0.05, 0, -0.2], repeat: {counts: [4, 1, 1], pitch: [0.05, 0, 0]}}
  - {name: beam, shape: {box: {size: [0.3, 0.02, 0.01]}}, position: [0.1, 0, 0.005], fixed: true}
joints:
  - {a: lifted, anchor: [0, 0, 0], distance: {}}
  - {a: "ball[0]", anchor: [0.05, 0, 0], distance: {}}
  - {a: "ball[1]", anchor: [0.1, 0, 0], distance: {}}
  - {a: "ball[2]", anchor: [0.15, 0, 0], distance: {}}
  - {a: "ball[3]", anchor: [0.2, 0, 0], distance: {}}
