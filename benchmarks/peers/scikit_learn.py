"""`MLPClassifier`. It has no dropout, and adds alpha·w over the batch's size to the gradient."""

import os

from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

AT_ONCE = False


def choices(study, device):
    return {"threads": {1, os.cpu_count()}}


def prepare(study, rows, device):
    x, val_x = (array.reshape(len(array), -1) for array in (rows.x, rows.val_x))

    def one(l2, _, seed, epochs):
        size = study.batch_size
        model = MLPClassifier(
            study.hidden, alpha=l2 / len(x) * size, batch_size=size, random_state=seed
        )
        for _ in range(epochs):
            model.partial_fit(x, rows.y, classes=range(rows.classes))
            error = (model.predict_proba(val_x).argmax(1) != rows.val_y).mean()
        return error

    def run(members, epochs, threads=1):
        with threadpool_limits(threads):
            return [one(*member, epochs) for member in members]

    return run
