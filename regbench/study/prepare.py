"""Meeting configs with their data: what each run is, and whether it can be trained."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from hashlib import sha256
from typing import Any

from regbench.config.data import Data
from regbench.config.load import Request
from regbench.config.schema import UNTRAINED_KEYS, Config
from regbench.config.validation import problem_at
from regbench.core.errors import InputError
from regbench.core.metrics import rankable
from regbench.data.named import load_named
from regbench.data.split import partition
from regbench.stopping.base import monitor_problems
from regbench.training.job import NUMERICS, Fit

MAX_PARAMETERS = 1_000_000_000


@dataclass(frozen=True, eq=False)
class Run:
    request: Request
    fits: list[Fit]
    """One for each fold."""

    @property
    def config(self) -> Config:
        return self.request.config

    @property
    def title(self) -> str:
        return f"{self.config.name} {self.request.label}".strip()

    @cached_property
    def setting(self) -> str:
        """Stands for the data's content and the values that affect training. Defaults and
        methods that are off are left out, so a new option changes no hash."""
        values = self.config.resolved(defaults=False)
        values["data"]["source"] = self.fits[0].data.fingerprint
        return _hash({key: value for key, value in values.items() if key not in UNTRAINED_KEYS})

    @cached_property
    def hash(self) -> str:
        return _hash([self.setting, NUMERICS])[:10]

    def cautions(self) -> Iterator[str]:
        for section, method in self.config.methods():
            for caution in method.cautions(self.fits[0].setup):
                yield problem_at(self.request.tree, (section, method.key), caution)


def _hash(values: Any) -> str:
    return sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def prepare(requests: Sequence[Request]) -> list[Run]:
    """The runs, or an error that lists every setting that cannot act on its data."""
    load = cache(load_named)
    split = cache(lambda data: partition(load(data.source), data))
    runs, problems = [], []
    failed: set[Data] = set()
    for request in requests:
        settings, key = request.config.data, "source"
        if settings in failed:
            continue
        try:
            data, key = load(settings.source), ""
            run = Run(request, [Fit(request.config, data, rows) for rows in split(settings)])
        except InputError as error:
            failed.add(settings)
            problems.append(problem_at(request.tree, ("data", key), str(error)))
            continue
        runs.append(run)
        problems += [problem_at(request.tree, *problem) for problem in _problems(run.fits[0])]
    if problems:
        raise InputError(*problems)
    return runs


def _problems(fit: Fit) -> Iterator[tuple[tuple[str, ...], str]]:
    config, setup = fit.config, fit.setup
    for section, method in config.methods():
        yield from (((section, method.key), problem) for problem in method.problems(setup))
    if stopping := config.early_stopping:
        if all(trigger.monitor != stopping.kept_by for trigger in stopping.active):
            for problem in monitor_problems(stopping.kept_by, setup):
                yield ("early_stopping", "monitor"), problem
        if stopping.min_delta and not any(trigger.key == "patience" for trigger in stopping.active):
            yield ("early_stopping", "min_delta"), "this acts only with `patience`; add that"
    if config.metric and config.metric not in (names := rankable(setup.task)):
        yield ("metric",), f"{setup.task} has no {config.metric}; choose from {', '.join(names)}"
    if setup.layout.size > MAX_PARAMETERS:
        yield (
            ("model",),
            f"this has {setup.layout.size:,} parameters and the limit is {MAX_PARAMETERS:,}; "
            "use smaller layers",
        )
