"""What a fixed law from the middle of the ladder's ranges earns on its first level, which has one part."""

import json
import tempfile
from pathlib import Path

from discoverlab import DiscoveryVectorEnv
from discoverlab.discovery.generate.seeded import seeded_ladder_world
from discoverlab.discovery.worlds.pools import write_pool

LAW = """\
import numpy as np
from scipy.integrate import solve_ivp

def discovered_law(pos2, velocity2, p1, p2, p3, pos3, times, **params):
    sources = (np.zeros(2), p1), (np.array(pos3), p3)

    def rate(t, y):
        a = 0
        for place, p in sources:
            r = np.sqrt(np.sum((place - y[:2]) ** 2) + 1)
            a = a + STRENGTH * p * (1 + 0.45 * p2) * r**-1.15 * (place - y[:2]) / r
        return [*y[2:], *a]

    path = solve_ivp(rate, (0, times[-1]), [*pos2, *velocity2], t_eval=times, rtol=1e-5).y
    return path[:2].T, path[2:].T
"""
worlds = [seeded_ladder_world(0, 1, index) for index in range(12)]
with tempfile.TemporaryDirectory() as folder:
    write_pool(worlds, pool := Path(folder, "pool.jsonl"))
    with DiscoveryVectorEnv(len(worlds), pool, rounds=3) as env:
        for time, strength in ((0, 0.3), (1, 0.2), (1, 0.3), (1, 0.45)):
            env.reset(seed=0, options={"world": env.world_ids})
            asked = [world.apparatus.example | {"measurement_times": [time]} for world in worlds]
            env.step([f"<run_experiment>{json.dumps([each])}</run_experiment>" for each in asked])
            answer = (
                f"<final_law>\nSTRENGTH = {strength}\n{LAW}</final_law><explanation>A guess.</explanation>"
            )
            _, rewards, _, _, info = env.step([answer] * len(worlds))
            assert not any(info["law_error"])
            print(f"{strength}, a reading at t = {time}: {rewards.mean():.3f}, at most {rewards.max():.3f}")
