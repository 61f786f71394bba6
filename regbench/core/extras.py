"""Libraries that only some features need."""

from importlib.util import find_spec

from regbench.core.errors import InputError


def require(extra: str, purpose: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise InputError(
            f"{purpose} needs {' and '.join(missing)}; in regbench's folder, run "
            f'pip install ".[{extra}]"'
        )
