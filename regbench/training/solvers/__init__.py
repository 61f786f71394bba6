"""Fitting without gradient steps: to the optimum, or by Levenberg-Marquardt."""
