"""Swings a pole up on a cart, and balances it, by model-predictive control.

Usage: python3 swing_up.py

Before each step, the plan for the next two seconds gets an iteration of iLQR (Li and Todorov 2004). One batch
gives the derivatives at all of the plan's states in one call. Another tries several step sizes side by side.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import orrery
from numpy.typing import NDArray

SCENE = Path(__file__).parents[1] / "cart_pole.yaml"
OVERRIDES = {"dt": 0.05, "articulations": [{"controls": [{"joint": "rail"}]}]}
HORIZON = 40  # Steps in the plan.
STEP_SIZES = np.array([1, 0.5, 0.25, 0.1, 0.03, 0])  # With 0, the plan never gets worse.

# The cost of a step is half the weighted squares of the residuals and of the force. The last counts most.
WEIGHTS, FORCE_WEIGHT = np.array([2, 5, 0.1, 0.1]), 0.02
EMPHASIS = np.append(np.ones(HORIZON), 30)

Array = NDArray[np.float64]


def state_of(frame: orrery.Frame | orrery.Frames) -> Array:
    """The cart's place, the pole's angle from upright, and their rates."""
    return np.concatenate([frame["bodies"]["qpos"], frame["bodies"]["qvel"]], axis=-1)


def residuals(states: Array) -> tuple[Array, Array]:
    """How far the states are from the goal, and the slopes of that. Whole turns of the pole do not count."""
    values, slopes = states.copy(), np.ones_like(states)
    values[..., 1], slopes[..., 1] = 2 * np.sin(states[..., 1] / 2), np.cos(states[..., 1] / 2)
    return values, slopes


class Planner:
    def __init__(self, model: orrery.Session) -> None:
        self.knots, self.trials = model.fork_many(HORIZON), model.fork_many(len(STEP_SIZES))
        # A pole that hangs still gives no gradient, so the first plan is a nudge.
        self.states, self.forces = np.zeros((HORIZON + 1, 4)), np.full((HORIZON, 1), 0.5)

    def start(self, state: Array, iterations: int = 30) -> None:
        self.forward_pass(state, np.zeros((HORIZON, 1)), np.zeros((HORIZON, 1, 4)))
        for _ in range(iterations):
            self.forward_pass(state, *self.backward_pass())

    def force_for(self, state: Array) -> Array:
        """Improves the plan from this state, gives its first force, and moves it on by a step."""
        self.forward_pass(state, *self.backward_pass())
        force: Array = self.forces[0]
        self.states = np.vstack([self.states[1:], self.states[-1]])
        self.forces = np.vstack([self.forces[1:], [0]])
        return force

    def backward_pass(self) -> tuple[Array, Array]:
        """The change of each force and its feedback gains, from the Riccati recursion about the plan."""
        self.knots.set_state(self.states[:-1, :2], self.states[:-1, 2:])
        self.knots.drive(self.forces, n=0)
        by_state, by_force = self.knots.derivatives()
        values, slopes = residuals(self.states)
        gradients, curvatures = (EMPHASIS[:, None] * WEIGHTS * slopes * part for part in (values, slopes))

        changes, gains = np.empty((HORIZON, 1)), np.empty((HORIZON, 1, 4))
        v_x, v_xx = gradients[-1], np.diag(curvatures[-1])
        for t in reversed(range(HORIZON)):
            a, b = by_state[t], by_force[t]
            q_u, q_uu, q_ux = (
                FORCE_WEIGHT * self.forces[t] + b.T @ v_x,
                FORCE_WEIGHT + b.T @ v_xx @ b,
                b.T @ v_xx @ a,
            )
            changes[t], gains[t] = -np.linalg.solve(q_uu, q_u), -np.linalg.solve(q_uu, q_ux)
            v_x = gradients[t] + a.T @ v_x + q_ux.T @ changes[t]
            v_xx = np.diag(curvatures[t]) + a.T @ v_xx @ a + q_ux.T @ gains[t]
            v_xx = (v_xx + v_xx.T) / 2
        return changes, gains

    def forward_pass(self, state: Array, changes: Array, gains: Array) -> None:
        """Simulates the changed plan at each step size, and keeps the cheapest."""
        states, forces = np.empty((len(STEP_SIZES), HORIZON + 1, 4)), np.empty((len(STEP_SIZES), HORIZON, 1))
        states[:, 0] = state_of(self.trials.set_state(state[:2], state[2:]))
        for t in range(HORIZON):
            feedback = (states[:, t] - self.states[t]) @ gains[t].T
            forces[:, t] = (self.forces[t] + STEP_SIZES[:, None] * changes[t] + feedback).clip(-30, 30)
            states[:, t + 1] = state_of(self.trials.drive(forces[:, t]))
        costs = residuals(states)[0] ** 2 @ WEIGHTS @ EMPHASIS + FORCE_WEIGHT * (forces**2).sum(axis=(1, 2))
        self.states, self.forces = states[costs.argmin()], forces[costs.argmin()]


def swing_up(client: orrery.Client, steps: int = 120) -> Iterator[Array]:
    """Yields the state before the first step, and after each."""
    plant = client.create(SCENE, OVERRIDES)
    state = state_of(plant.set_state([0, np.pi], [0, 0]))
    planner = Planner(plant)
    planner.start(state)
    yield state
    for _ in range(steps):
        state = state_of(plant.drive(planner.force_for(state)))
        yield state


if __name__ == "__main__":
    with orrery.local() as client:
        for step, (place, angle, *_) in enumerate(swing_up(client)):
            if step % 10 == 0:
                tilt = np.degrees(np.arctan2(np.sin(angle), np.cos(angle)))
                print(
                    f"step {step:3}: the cart is at {place:+.2f} m, and the pole {tilt:+6.1f}° from upright"
                )
