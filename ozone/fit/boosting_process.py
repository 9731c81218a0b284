"""The LightGBM process: ``python boosting_process.py REQUEST.npz ANSWER.npy``."""

import sys
from typing import Any

import numpy as np

TREES, LEAVES = 300, 63


def answer(request: Any) -> np.ndarray:
    """Predictions if the request has boosters, and else new boosters."""
    import lightgbm

    x = request["x"]
    if "boosters" in request:
        boosters = [lightgbm.Booster(model_str=text) for text in request["boosters"].tolist()]
        return np.column_stack([np.asarray(b.predict(x, num_threads=1)) for b in boosters])
    shared = {"num_threads": 1, "verbose": -1, "seed": int(request["seed"]) % 2**31}
    table = lightgbm.Dataset(x, request["y"], params=shared)
    options = shared | {"objective": "quantile", "num_leaves": LEAVES}
    grown = (lightgbm.train(options | {"alpha": q}, table, TREES) for q in request["levels"])
    return np.array([booster.model_to_string() for booster in grown])


if __name__ == "__main__":
    np.save(sys.argv[2], answer(np.load(sys.argv[1])))
