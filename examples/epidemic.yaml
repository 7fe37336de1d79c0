# Influenza in a boarding school of 763 boys, by the model of Kermack and McKendrick (1927). Its time is in days.
# To fit the two rates: orrery fit examples/epidemic.yaml examples/epidemic.csv --parameters beta,gamma
name: An epidemic
dt: 0.1
steps: 140
equations:
  - name: school
    parameters: {beta: 1, gamma: 0.3, boys: 763}
    definitions: {infections: beta * susceptible * ill / boys}
    variables:
      - {name: susceptible, initial: boys - 1, rate: -infections}
      - {name: ill, initial: 1, rate: infections - gamma * ill}
    observe: {recovered: boys - susceptible - ill}
