"""From a config to its diagnosis."""

import json
import os
import shlex
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from regbench.analysis.forecast import forecast
from regbench.analysis.verdict import Judgement, judge
from regbench.config import yaml_text
from regbench.config.load import Overrides, Source
from regbench.core.errors import InputError
from regbench.core.memory import sparing_the_collector
from regbench.results.diagnosis import Diagnosis
from regbench.store.folder import RunFolder, folder_name
from regbench.study.diagnosis.examination import OWN, Examination
from regbench.study.diagnosis.triggers import replays
from regbench.study.engine import Engine
from regbench.study.header import show_setup
from regbench.study.orders import writing_to
from regbench.study.variations import Changes, Variations


@sparing_the_collector()
def diagnose(
    config: Source,
    *,
    set: Overrides = (),
    goal: float | None = None,
    out: str | os.PathLike[str] = "runs",
    device: str = "auto",
    cluster: str | None = None,
    progress: bool = True,
) -> Diagnosis:
    """Say whether a config overfits or underfits, and what to do. No test row is scored.

    `goal` is an error that is known to be reachable. The result is also saved, as diagnosis.json
    and diagnosis.png in the folder that the config's run has under `out`.
    """
    from regbench.report.diagnosis_picture import diagnosis_picture

    variations = Variations(config, set, "a diagnosis")
    base, metric = variations.base, variations.metric
    if goal is not None and not 0 <= goal < (1 if metric.is_share else float("inf")):
        raise InputError(f"--goal is a validation {metric.name}, such as 0.05 for 5%; got {goal:g}")
    with Engine.of(device, cluster, progress) as engine, writing_to(Path(out)) as folder:
        show_setup([base], engine.console)
        variations.announce(engine)
        engine.warn(base.cautions())
        next_step = partial(_next_step, config, set, Path(out))
        diagnosis = _concluded(Examination(variations, engine), variations, goal, next_step)
        run_folder = RunFolder(folder / folder_name(base.title, base.hash))
        run_folder.write_diagnosis(diagnosis, diagnosis_picture(diagnosis))
    engine.say(f"Saved in {run_folder.path}", "dim")
    return diagnosis


def _concluded(
    found: Examination,
    variations: Variations,
    goal: float | None,
    next_step: Callable[[Judgement, Changes, Changes | None], str],
) -> Diagnosis:
    base, own, curve = variations.base, found.own, found.learning_curve
    others = {t.level.label: t for t in (*found.ladder, *found.remedies) if t is not own}
    tables = {label: tried.table for label, tried in others.items()}
    # A model that has not learnt the changed labels gets those wrong.
    train = own.level.train - base.config.data.label_noise * found.metric.is_share
    judgement = judge(
        train, own.table, tables, found.simpler, found.guess, goal, found.metric.is_share
    )
    best = min((tried.level for tried in found.ladder), key=lambda level: level.val)
    near = [t.level.label for t in found.ladder if t.level.val <= best.val + best.se]
    remedy = others.get(judgement.attained_by or "")
    pinned = dict(base.request.point) if len(variations.requests) > 1 else {}
    if any(request.variant != base.request.variant for request in variations.requests):
        pinned = {"variants": None} | pinned
    return Diagnosis(
        name=base.title,
        data=base.prepared.data.name,
        metric=found.metric.name,
        task=base.prepared.data.task,
        verdict=judgement.verdict,
        train=own.level.train,
        val=own.level.val,
        attainable=judgement.attainable,
        attained_by=judgement.attained_by or OWN,
        goal=goal,
        guess=found.guess,
        learning_curve=[tried.level for tried in curve],
        forecast=forecast({tried.level.size: tried.table for tried in curve}, own.level.train),
        shift=found.shift,
        ladder=[tried.level for tried in found.ladder],
        smallest=near[0] if len(found.ladder) > 1 else None,
        remedies=sorted((tried.level for tried in found.remedies), key=lambda level: level.val),
        bias_variance=found.bias_variance,
        triggers=list(
            replays(base.config, found.full_curves, found.metric.name, goal or own.level.val)
        ),
        next_step=next_step(judgement, pinned, remedy.changes if remedy else None),
    )


def _next_step(
    config: Source,
    given: Overrides,
    out: Path,
    judgement: Judgement,
    pinned: Changes,
    remedy: Changes | None,
) -> str:
    """Overfitting has many remedies, which `tune` mixes. Otherwise the best that was tried."""
    wants_tuning = judgement.verdict == "overfit" or (
        judgement.verdict == "underfit" and not remedy
    )
    changes = dict(pinned)
    if judgement.verdict == "underfit" and remedy:
        changes |= remedy
    settings = [given] if isinstance(given, str) else list(given)
    if isinstance(given, Mapping):
        settings, changes = [], {**given, **changes}
    settings += [f"{key}={_value(value)}" for key, value in changes.items()]
    file = "CONFIG.yaml" if isinstance(config, Mapping) else os.fspath(config)
    words = shlex.join([file, *(word for text in settings for word in ("--set", text))])
    where = "" if out == Path("runs") else f" --out {shlex.quote(str(out))}"
    if wants_tuning:
        return f"regbench tune {words} -o {shlex.quote(Path(file).stem + '_tuned.yaml')}{where}"
    return f"regbench compare $(regbench train {words}{where})"


def _value(value: object) -> str:
    return yaml_text.inline(json.loads(json.dumps(value, default=str)))
