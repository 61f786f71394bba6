"""Lightning with no logger, checkpoints or bar. Only torchvision's transforms get a DataLoader."""

import logging
import os
import warnings

import lightning as L
import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.peers import plain_loop
from benchmarks.peers.parts import Batches, adam, network, on_device, sums
from benchmarks.study import DEGREES, SHIFT

AT_ONCE = False


def choices(study, device):
    usual = plain_loop.choices(study, device)
    if not study.channels:
        return usual
    return usual | {"val_batch": usual["val_batch"][:1], "workers": {0, os.cpu_count() - 1}}


class Module(L.LightningModule):
    def __init__(self, model, decay):
        super().__init__()
        self.model, self.decay = model, decay

    def training_step(self, batch):
        return F.cross_entropy(self.model(batch[0]), batch[1])

    def validation_step(self, batch):
        loss, error = sums(self.model, *batch) / len(batch[1])
        self.log_dict({"val_loss": loss, "val_error": error}, batch_size=len(batch[1]))

    def configure_optimizers(self):
        return adam(self.model, self.decay)


class Moved(TensorDataset):
    def __init__(self, x, y):
        from torchvision.transforms import InterpolationMode, v2

        super().__init__(x, y)
        self._move = v2.RandomAffine(
            DEGREES, (SHIFT, SHIFT), interpolation=InterpolationMode.BILINEAR, fill=x.min().item()
        )

    def __getitem__(self, place):
        image, label = super().__getitem__(place)
        return self._move(image), label


def prepare(study, rows, device):
    train, val = on_device(rows, device)
    warnings.simplefilter("ignore")
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)

    def one(l2, dropout, seed, epochs, val_batch, workers):
        torch.manual_seed(seed)
        batches = Batches(train, study.batch_size, shuffle=True)
        if study.channels:
            images = Moved(*(tensor.cpu() for tensor in train))
            batches = DataLoader(
                images, study.batch_size, True, num_workers=workers, persistent_workers=workers > 0
            )
        trainer = L.Trainer(
            accelerator=device,
            devices=1,
            max_epochs=epochs,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            num_sanity_val_steps=0,
        )
        module = Module(network(study, rows, dropout), l2 / len(rows.y))
        trainer.fit(module, batches, Batches(val, val_batch))
        return trainer.callback_metrics["val_error"].item()

    def run(members, epochs, val_batch=1024, threads=1, workers=0):
        torch.set_num_threads(threads)
        return [one(*member, epochs, val_batch, workers) for member in members]

    return run
