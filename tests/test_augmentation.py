"""Augmentations against torchvision, with the draws fixed."""

import numpy as np
import pytest
import torch
from helpers import SMALL, config, members, stored, tiny_images, train_one
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional as TF

from regbench.augmentations.base import Rows
from regbench.config.load import load
from regbench.core.draws import EpochDraws
from regbench.data.dataset import Dataset
from regbench.study.prepare import prepare
from regbench.training.feed import Feed

BILINEAR = InterpolationMode.BILINEAR
COUNT = 64


def rows_of(x, epoch=1, background=0.0, y=None):
    """One batch; two made alike get the same draws."""
    y = torch.eye(len(x), dtype=x.dtype) if y is None else y.clone()
    draws = EpochDraws([(0, None)], epoch, torch.device("cpu"))
    return Rows(x.clone(), y, x.new_tensor(background), x.new_ones(1), 1, len(x), draws)


def augmented(section, x, **options):
    rows = rows_of(x, **options)
    config({"augmentation": section}).augmentation.apply(rows)
    return rows


def images(height=12, width=16, channels=3):
    generator = torch.Generator().manual_seed(0)
    return torch.rand(COUNT, channels, height, width, generator=generator, dtype=torch.float64)


def assert_each(actual, expected, tolerance=1e-6):
    torch.testing.assert_close(actual, torch.stack(list(expected)), atol=tolerance, rtol=0)


def test_rotate_scale_and_shift_are_one_affine_resampling():
    x = images()
    draws = rows_of(x)
    angles, zooms = -30 * draws.symmetric("rotate"), 1 + 0.2 * draws.symmetric("scale")
    moves = 0.25 * draws.symmetric("shift", 2) * torch.tensor([16, 12])
    assert_each(
        augmented({"rotate": 30, "scale": 0.2, "shift": 0.25}, x).x,
        (
            TF.affine(image, angle.item(), move.tolist(), zoom.item(), [0.0, 0.0], BILINEAR)
            for image, angle, move, zoom in zip(x, angles, moves, zooms, strict=True)
        ),
    )


def which(actual, candidates):
    """For each image, the index of the one candidate that it equals."""
    matches = torch.stack([(actual - c).abs().flatten(1).amax(1) < 1e-9 for c in candidates])
    assert (matches.sum(0) == 1).all()
    return matches.int().argmax(0)


def test_flips_are_exact_and_as_frequent_as_asked():
    x = images().repeat(20, 1, 1, 1)
    result = augmented({"flip": {"horizontal": 0.5, "vertical": 0.2}}, x).x
    kinds = which(result, [x, TF.hflip(x), TF.vflip(x), TF.vflip(TF.hflip(x))])
    np.testing.assert_allclose(kinds.bincount() / len(x), [0.4, 0.4, 0.1, 0.1], atol=0.04)


def test_quarter_turns_are_exact_and_even():
    x = images(9, 9).repeat(20, 1, 1, 1)
    kinds = which(augmented({"rotate90": True}, x).x, [x.rot90(k, (2, 3)) for k in range(4)])
    np.testing.assert_allclose(kinds.bincount() / len(x), 0.25, atol=0.04)


def test_crop_takes_every_window_of_the_padded_image():
    x = images().repeat(8, 1, 1, 1)
    windows = [TF.crop(TF.pad(x, 2), top, left, 12, 16) for top in range(5) for left in range(5)]
    assert len(which(augmented({"crop": 2}, x).x, windows).unique()) == 25


def test_an_area_crop_shows_a_window_inside_the_image():
    ramp = torch.arange(32.0, dtype=torch.float64).expand(COUNT, 1, 32, 32)
    middle = augmented({"crop": {"area": 0.25}}, ramp).x[:, 0, 16]
    side = middle[:, 17] - middle[:, 16]
    assert 0.5 <= side.min() < 0.6 < 0.95 < side.max() <= 1
    left = (middle[:, 15] + middle[:, 16]) / 2 + 0.5 - 16 * side
    assert (left > -1e-9).all() and (left + 32 * side < 32 + 1e-9).all()


def test_noise_is_normal_with_the_given_sd():
    x = images()
    noise = augmented({"noise": 0.3}, x).x - x
    assert noise.std() == pytest.approx(0.3, rel=0.02)
    assert noise.mean() == pytest.approx(0, abs=0.005)
    assert (noise.abs() > 0.6).double().mean() == pytest.approx(0.0455, abs=0.005)


@pytest.mark.parametrize("section", [{"rotate": 30}, {"scale": 0.3}, {"shift": 0.3}, {"noise": 1}])
def test_each_row_gets_its_own_draw_anew_each_epoch(section):
    same = images()[:1].repeat(16, 1, 1, 1)
    results = torch.cat([augmented(section, same, epoch=epoch).x for epoch in (1, 2)])
    assert len(results.flatten(1).unique(dim=0)) == 32


def fed(changes, data=None):
    stack = members(changes, data=data)
    block, _ = next(Feed(stack, stored(stack), torch.float64).blocks(1, 1))
    return block, stack[0].fit.rows.scaling


@pytest.mark.parametrize("paper", [0, 255])
def test_the_fill_is_the_background(paper):
    x = np.full((60, 1, 12, 12), paper, dtype=np.uint8)
    x[:, :, 5:7, 5:7] = 255 - paper
    data = Dataset("ink", x, np.arange(60) % 2, ("a", "b"))
    block, scaling = fed({"augmentation": {"rotate": 45, "shift": 0.2}}, data)
    expected = ((paper / 255 - scaling.mean) / scaling.sd).item()
    assert abs(expected) > 0.1
    np.testing.assert_allclose(block.x[..., 0, 0], expected)


def test_held_out_and_scored_rows_are_never_augmented():
    frozen, data = {"training.lr": 1e-300}, tiny_images()
    plain = train_one(frozen, data=data)
    shaken = train_one(frozen | {"augmentation": {"rotate": 90, "noise": 1}}, data=data)
    assert shaken.summary == plain.summary
    np.testing.assert_array_equal(shaken.history["train_loss"], plain.history["train_loss"])


@pytest.mark.parametrize(
    ("section", "warns"),
    [
        ({"flip": True}, True),
        ({"rotate90": 0.1}, True),
        ({"rotate": 90}, True),
        ({"rotate": 15}, False),
    ],
)
def test_a_label_changing_transform_of_digits_is_announced(section, warns):
    (run,) = prepare(load([SMALL], {"data.source": "digits", "augmentation": section}))
    assert ["changes the label" in caution for caution in run.cautions()] == [True] * warns
