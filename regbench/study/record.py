"""Putting a run's finished members into its folder."""

import platform
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import torch

from regbench import __version__
from regbench.config import yaml_text
from regbench.config.schema import UNTRAINED_KEYS
from regbench.core.errors import InputError
from regbench.core.results import MemberResult
from regbench.core.wording import setting
from regbench.store.folder import AUGMENTED, CURVES, RunFolder, UnreadableRun
from regbench.store.summary import DataRecord, InputFacts, Summary, Timing, newest_by_setting
from regbench.study.prepare import Run
from regbench.training.preview import preview


def saved_members(folder: RunFolder) -> tuple[Summary | None, list[MemberResult]]:
    """No members if the run is unfinished or damaged: they are then trained again."""
    summary = None
    with suppress(UnreadableRun):
        summary = folder.summary()
        return summary, folder.members(summary)
    return summary, []


def latest_hashes(out: Path) -> dict[str, str]:
    """For each setting in a folder of runs, the hash that `compare` would count."""
    summaries = []
    for path in out.iterdir():
        with suppress(InputError):
            summaries.append(RunFolder(path).summary())
    return {key: newest.hash for key, newest in newest_by_setting(summaries).items()}


@dataclass(frozen=True)
class Recorder:
    device: torch.device
    started: datetime
    fresh: bool
    _previews: dict[Hashable, bytes] = field(default_factory=dict)

    def save(self, run: Run, folder: RunFolder, trained: Sequence[MemberResult]) -> Summary:
        with folder.lock():
            before, earlier = (None, []) if self.fresh else saved_members(folder)
            by_key = {member.summary.key: member for member in (*trained, *earlier)}
            members = sorted(by_key.values(), key=lambda m: (m.summary.seed, m.summary.fold or 0))
            summary = self._summary(run, members)
            if before and not trained:
                kept = {key: getattr(before, key) for key in ("versions", "device", "timing")}
                summary = summary.model_copy(update=kept)
            seeds = sorted({member.summary.seed for member in members})
            config = yaml_text.dump(run.resolved() | {"name": run.title, "seeds": seeds})
            pictures = self._pictures(run, summary, members)
            data = run.prepared.data
            inputs = InputFacts(inputs=list(data.columns), encoding=data.encoding)
            folder.write(summary, config, members, pictures, bool(earlier), inputs)
        return summary

    def _pictures(
        self, run: Run, summary: Summary, members: Sequence[MemberResult]
    ) -> dict[str, bytes]:
        from regbench.report.augmented import augmented_picture
        from regbench.report.curves import run_picture

        pictures, fit = {}, run.fits[0]
        if run.request.sweep is None:
            histories = {(m.summary.seed, m.summary.fold): m.history for m in members}
            pictures[CURVES] = run_picture(summary, histories)
        if methods := run.config.augmentation.written():
            key = (fit.rows, run.config.augmentation)
            if key not in self._previews:
                title = ", ".join(setting(name, value) for name, value in methods.items())
                self._previews[key] = augmented_picture(*preview(fit), title)
            pictures[AUGMENTED] = self._previews[key]
        return pictures

    def _summary(self, run: Run, members: Sequence[MemberResult]) -> Summary:
        config, is_gpu = run.config, self.device.type == "cuda"
        methods = {
            f"{section}.{method.key}": method.intensity for section, method in config.methods()
        }
        if config.early_stopping and not config.early_stopping.active:
            methods["early_stopping"] = 0.0
        return Summary(
            name=config.name,
            label=run.request.label,
            hash=run.hash,
            setting=run.setting,
            metric=config.metric,
            data=_data_record(run),
            settings=_dotted(run.resolved()),
            methods=methods,
            cross_fitted=bool(config.early_stopping and config.early_stopping.picks_on_validation),
            versions={
                "regbench": __version__,
                "torch": str(torch.__version__),
                "numpy": np.__version__,
                "python": platform.python_version(),
            },
            device=torch.cuda.get_device_name(self.device) if is_gpu else "cpu",
            asked=self.started,
            timing=Timing.since(self.started),
            members=[member.summary for member in members],
        )


def save_sweep_picture(runs: Sequence[tuple[Summary, RunFolder]]) -> None:
    """Every run of a sweep gets the one picture of it."""
    from regbench.report.curves import choose_for_sweep, sweep_picture

    folders = {id(summary): folder for summary, folder in runs}
    chosen = choose_for_sweep([summary for summary, _ in runs])
    png = sweep_picture([(s, folders[id(s)].histories()) for s in chosen], total=len(runs))
    for folder in folders.values():
        folder.write_curves(png)


def _data_record(run: Run) -> DataRecord:
    data, rows, split = run.prepared.data, run.fits[0].rows, run.config.data.split
    return DataRecord(
        source=data.name,
        task=data.task,
        classes=list(data.classes),
        shape=list(data.shape),
        rows={"train": len(rows.train), "val": len(rows.val), "test": len(rows.test)},
        fingerprint=data.fingerprint,
        held_out=run.prepared.held_out,
        target=data.target,
        prior=run.prepared.prior,
        unit="group" if split.group else "block of time" if split.time else "row",
        duplicates=run.prepared.findings.duplicates,
        notes=list(data.notes),
        cautions=run.prepared.findings.cautions,
    )


def _dotted(resolved: dict[str, Any]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for section, values in resolved.items():
        if section not in UNTRAINED_KEYS:
            own = values or {"keep": "best"}
            settings |= {f"{section}.{key}": value for key, value in own.items()}
    arguments = settings.pop("model.args", {})
    return settings | {f"model.args.{key}": value for key, value in arguments.items()}
