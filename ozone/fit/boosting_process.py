"""The LightGBM process: ``python boosting_process.py REQUEST.npz ANSWER.npy``.

A request of ``x, y, levels, seed`` is answered with a booster for each level, as LightGBM's own
text. One of ``x, boosters`` is answered with their predictions, (rows, levels).
"""

import sys
from typing import Any

import numpy as np

TREES = 300
LEAVES = 63


def answer(request: Any) -> np.ndarray:
    import lightgbm

    x = request["x"]
    if "boosters" in request:
        boosters = [lightgbm.Booster(model_str=text) for text in request["boosters"].tolist()]
        return np.column_stack([np.asarray(b.predict(x, num_threads=1)) for b in boosters])
    common = {"num_threads": 1, "verbose": -1, "seed": int(request["seed"]) % 2**31}
    table = lightgbm.Dataset(x, request["y"], params=common)
    options = common | {"objective": "quantile", "num_leaves": LEAVES}
    grown = (lightgbm.train(options | {"alpha": q}, table, TREES) for q in request["levels"])
    return np.array([booster.model_to_string() for booster in grown])


if __name__ == "__main__":
    # LightGBM imports these if it can, which takes over a second, and arrays need none of them.
    for unused in ("sklearn", "pandas", "dask", "pyarrow"):
        sys.modules[unused] = None  # type: ignore[assignment]
    np.save(sys.argv[2], answer(np.load(sys.argv[1])))
