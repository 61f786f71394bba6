"""A module per method under `augmentation`."""
