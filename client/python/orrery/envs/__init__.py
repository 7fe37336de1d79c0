"""Gymnasium's MuJoCo tasks on Orrery. Importing this registers them, as "orrery/Hopper-v5" and so on.

envs = gymnasium.make_vec("orrery.envs:orrery/Hopper-v5", num_envs=1024)
"""

import gymnasium

from .draws import Draws
from .single import TaskEnv
from .vector import TASKS, TaskVectorEnv

__all__ = ["Draws", "TaskEnv", "TaskVectorEnv"]

for _name, _task in TASKS.items():
    gymnasium.register(
        f"orrery/{_name}-v5",
        entry_point="orrery.envs:TaskEnv",
        vector_entry_point="orrery.envs:TaskVectorEnv",
        max_episode_steps=1000,
        reward_threshold=_task.reward_threshold,
        kwargs={"task": _name},
    )
