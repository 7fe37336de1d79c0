# A pole on a cart, about to fall. clients/cart_pole.py balances it.
name: Cart and pole
dt: 0.02
steps: 150
rigid: {sleep: false}
ground: {height: -1.1}
bodies:
  - {name: cart, mass: 1, shape: {box: {size: [0.4, 0.2, 0.15]}}}
  - name: pole
    mass: 0.1
    shape: {box: {size: [0.04, 0.04, 1]}}
    position: [0, -0.125, 0.5]
    velocity: [0.025, 0, 0]
    angular_velocity: [0, 0.05, 0]
joints:
  - {name: rail, a: cart, slider: {axis: [1, 0, 0]}}
  - {name: pivot, a: pole, b: cart, anchor: [0, -0.125, 0], hinge: {axis: [0, 1, 0]}}
articulations: [{controls: [{joint: rail}]}]
