"""Where members train, and showing them as they do."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from time import monotonic
from typing import NamedTuple, TypeVar

import torch
from rich.console import Console

from regbench.core.metrics import curve_metric
from regbench.core.results import EpochReport, MemberResult
from regbench.report import terminal
from regbench.report.progress import Progress, Watched
from regbench.training.device import choose_device
from regbench.training.execute import execute
from regbench.training.job import Bars, Fit, Member

Key = TypeVar("Key")


class Trial(NamedTuple):
    """A member whose results are wanted, but not its weights or a folder."""

    title: str
    fit: Fit
    seed: int
    bars: Bars = ()


@dataclass(frozen=True)
class Engine:
    device: torch.device
    console: Console

    @classmethod
    def of(cls, device: str, progress: bool) -> "Engine":
        console = terminal.console(stderr=True)
        console.quiet = not progress
        return cls(choose_device(device), console)

    def say(self, text: str, style: str = "") -> None:
        if not self.console.quiet:
            self.console.print(terminal.cell(text, style), soft_wrap=True)

    def warn(self, cautions: Iterable[str]) -> None:
        for caution in dict.fromkeys(cautions):
            if self.console.quiet:
                warnings.warn(caution, stacklevel=4)
            self.say(f"warning: {caution}", "yellow")

    def train(
        self, members: Sequence[Member], titles: Mapping[int, str], deadline: float | None = None
    ) -> Iterator[tuple[int, MemberResult]]:
        """Each result as it comes, with its ticket. At the deadline the rest are given up."""
        runs: dict[str, Watched] = {}
        for member in members:
            if (title := titles[member.ticket]) not in runs:
                runs[title] = _watched(title, member.fit)
        watched = {member.ticket: runs[titles[member.ticket]] for member in members}
        with (
            Progress(self.console, watched) as shown,
            closing(execute(members, self.device)) as events,
        ):
            for event in events:
                if isinstance(event, EpochReport):
                    shown.advance(event)
                else:
                    for ticket, result in event.items():
                        shown.finish(ticket)
                        yield ticket, result
                if deadline is not None and monotonic() > deadline:
                    return

    def try_out(
        self, trials: Sequence[Trial], deadline: float | None = None
    ) -> dict[int, MemberResult]:
        """By their places in the list."""
        members = [Member(place, *trial[1:]) for place, trial in enumerate(trials)]
        titles = {place: trial.title for place, trial in enumerate(trials)}
        return {
            ticket: replace(result, tensors={})
            for ticket, result in self.train(members, titles, deadline)
        }

    def try_all(self, plan: Mapping[Key, Sequence[Trial]]) -> dict[Key, list[MemberResult]]:
        found = self.try_out([trial for trials in plan.values() for trial in trials])
        results = map(found.__getitem__, range(len(found)))
        return {key: [next(results) for _ in trials] for key, trials in plan.items()}


def _watched(title: str, fit: Fit) -> Watched:
    metric = curve_metric(fit.config.metric, fit.setup.task)
    return Watched(title, metric, fit.setup.epochs, fit.steps * fit.work)
