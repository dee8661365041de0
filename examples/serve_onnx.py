"""Go from a raw table to an ONNX model that answers requests without skbayesbp."""

import datetime as dt
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd

from skbayesbp import BayesianMLPRegressor, export

random = np.random.default_rng(0)
days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(120, size=400), "D")
table = pd.DataFrame(
    {
        "day": days,
        "shop": random.choice(["north", "south"], 400),
        "price": random.uniform(2, 6, 400),
    }
)
rates = np.exp(3.5 - 0.3 * table.price + 0.5 * (days.day_of_week > 4) + (table.shop == "south"))
sales = random.poisson(rates)
table.loc[::10, "price"] = np.nan

teacher = BayesianMLPRegressor(8, noise="poisson", random_state=0).fit(table, sales)
small = export.distill(teacher, table, random_state=0)
print(f"The distilled model loses {small.divergence_:.3f} nats for each row.")

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "sales.onnx"
    path.write_bytes(export.to_onnx(small).SerializeToString())
    session = onnxruntime.InferenceSession(path)  # from here on, only onnxruntime is needed


def answer(request: dict) -> dict:
    """Dates are days since 1970, and a gap is NaN or ""."""
    day = dt.date.fromisoformat(request["day"]) - dt.date(1970, 1, 1)
    inputs = {
        "day": np.array([[day.days]], float),
        "shop": np.array([[request.get("shop", "")]], object),
        "price": np.array([[request.get("price", np.nan)]], float),
    }
    mean, quantiles = session.run(["mean", "quantiles"], inputs)
    return {"mean": round(mean.item(), 1), "5%, 50%, 95%": quantiles[0].tolist()}


requests = [
    {"day": "2024-03-09", "shop": "south", "price": 3.0},
    {"day": "2024-03-11", "shop": "north"},
]
for request, mean in zip(requests, teacher.predict(requests), strict=True):
    print(f"{request}\n  served {answer(request)}; the teacher's mean is {mean:.1f}")
