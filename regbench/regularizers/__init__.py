"""A module per method under `regularization`."""
