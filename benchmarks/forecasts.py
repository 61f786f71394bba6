"""The forecast of `diagnose` for twice the rows, beside really doubling them."""

from tempfile import TemporaryDirectory

import regbench

CONFIG = {
    "data": {"source": "mnist", "split": [0.95, 0.05, 0]},
    "model": {"hidden": [128]},
    "training": {"epochs": 20, "batch_size": 32},
}


def table(device):
    yield "Rows", "Validation error", "Forecast for twice the rows", "Measured with twice the rows"
    for rows in (500, 1000, 2000, 4000):
        with TemporaryDirectory() as out:
            options = {"out": out, "device": str(device), "progress": False}
            found = regbench.diagnose(CONFIG, set={"data.train_size": rows}, **options)
            doubled = regbench.train(CONFIG, set={"data.train_size": 2 * rows}, **options)
            measured, ahead = regbench.compare(doubled).groups[0].winner.mean, found.forecast
        forecast = f"{ahead.val:.1%} ({ahead.low:.1%} to {ahead.high:.1%})"
        yield f"{rows:,}", f"{found.val:.1%}", forecast, f"{measured:.1%}"
