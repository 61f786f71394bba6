"""The plan of stacks, the loop that trains one, and where they run."""
