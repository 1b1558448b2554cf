"""A table with every kind of column, and nothing wrong."""

import numpy as np
import pandas as pd


def clean_table(n_rows=2000, task="classification", seed=0):
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, n_rows))
    signal = 2 * a + b + rng.normal(size=n_rows)
    zipf = 1 / np.arange(1, 41)
    table = pd.DataFrame(
        {
            "strong": a,
            "weak": b.round(1),
            "related": a + 0.4 * rng.normal(size=n_rows),
            "income": np.round(rng.lognormal(10, 1, n_rows)),
            "age": rng.integers(18, 90, n_rows),
            "visits": rng.poisson(np.exp(c)),
            "tails": rng.standard_t(1.5, n_rows),
            "claims": rng.exponential(100, n_rows) * (rng.random(n_rows) < 0.1),
            "gappy": np.where(rng.random(n_rows) < 0.2, np.nan, c),
            "colour": np.array(["red", "green", "blue"])[np.digitize(b + c, [-0.5, 0.5])],
            "city": np.char.add("city ", rng.choice(40, n_rows, p=zipf / zipf.sum()).astype(str)),
            "member": rng.random(n_rows) < 0.3,
            "joined": np.datetime64("2020-01-01") + rng.integers(1500, size=n_rows),
        }
    )
    return table.assign(y=signal if task == "regression" else np.where(signal > 0, "yes", "no"))
