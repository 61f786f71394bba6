"""A module per trigger under `early_stopping`; each is a pure function of the history."""
