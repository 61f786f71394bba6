"""The evidence of a network has several peaks, so a Bayesian member is trained from two sides.

From a weak penalty it can end up fitting the noise, and from a strong one it can stay linear.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from regbench.core.results import EpochReport, Event, MemberResult
from regbench.training.job import Member


def with_twins(
    members: Sequence[Member], train: Callable[[Sequence[Member]], Iterator[Event]]
) -> Iterator[Event]:
    """A twin has the ticket -1 − t, and the one with more evidence takes t."""
    twins = [replace(m, ticket=-1 - m.ticket) for m in members if m.fit.is_bayesian]
    paired, waiting = {-1 - twin.ticket for twin in twins}, dict[int, MemberResult]()
    for event in train([*members, *twins]):
        if isinstance(event, EpochReport):
            rows = np.flatnonzero(np.array(event.members) >= 0)
            if len(rows):
                scores = {name: values[rows] for name, values in event.scores.items()}
                yield EpochReport([event.members[row] for row in rows], event.epoch, scores)
            continue
        finished = {}
        for ticket, result in event.items():
            if (own := max(ticket, -1 - ticket)) not in paired:
                finished[own] = result
            elif own in waiting:
                finished[own] = max(waiting.pop(own), result, key=_evidence)
            else:
                waiting[own] = result
        if finished:
            yield finished


def is_twin(member: Member) -> bool:
    return member.ticket < 0


def _evidence(result: MemberResult) -> float:
    found = result.summary.log_evidence
    return -np.inf if found is None else found
