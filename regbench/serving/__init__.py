"""Using a trained run: as a module, for predictions, and as a file for other programs."""
