# The Sun, Jupiter, Saturn, Uranus, Neptune and Pluto on 5 September 1994, for 200,000 days.
# Values from Hairer, Lubich and Wanner, Geometric Numerical Integration, 2nd edition, section I.2.4, in their units:
# astronomical units, days and solar masses. So where Orrery says a second, read a day.
name: The outer solar system
dt: 200
steps: 1000
gravity: [0, 0, 0]
point_masses:
  - name: planets
    gravitation: 2.95912208286e-4
    integrator: {method: verlet, substeps: 10}
    points:
      - {mass: 1.00000597682}
      - {mass: 0.000954786104043, position: [-3.5023653, -3.8169847, -1.5507963], velocity: [0.00565429, -0.00412490, -0.00190589]}
      - {mass: 0.000285583733151, position: [9.0755314, -3.0458353, -1.6483708], velocity: [0.00168318, 0.00483525, 0.00192462]}
      - {mass: 0.0000437273164546, position: [8.3101420, -16.2901086, -7.2521278], velocity: [0.00354178, 0.00137102, 0.00055029]}
      - {mass: 0.0000517759138449, position: [11.4707666, -25.7294829, -10.8169456], velocity: [0.00288930, 0.00114527, 0.00039677]}
      - {mass: 7.692307692e-9, position: [-15.5387357, -25.2225594, -3.1902382], velocity: [0.00276725, -0.00170702, -0.00136504]}
