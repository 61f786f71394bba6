"""The same studies in other tools, each written as its expert would.

A module has `prepare(study, rows, device)`, which returns `run(members, epochs)`, which returns the
validation errors. It imports no more than its tool, so that cold starts and memory are its own.
"""
