"""A user's Python file: what it consists of, and running it."""

import random
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from importlib import invalidate_caches
from modulefinder import ModuleFinder
from pathlib import Path
from threading import RLock
from types import ModuleType
from typing import Any

import numpy as np
import torch

from regbench.core.errors import InputError, suggest

_GLOBAL_STATE = RLock()
"""Guards the import system and the global generators, which users' code takes for its own."""


class UserCode:
    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_file():
            raise InputError(f"there is no file {path}; the path is relative to the config")
        # It finds imports inside functions too, and runs nothing.
        finder = ModuleFinder([str(path.parent)], excludes=[*sys.stdlib_module_names, "regbench"])
        with self.blamed("cannot be read"):
            finder.run_script(str(path))
        files = {name: getattr(module, "__file__", None) for name, module in finder.modules.items()}
        sources = {name: Path(file).read_bytes() for name, file in sorted(files.items()) if file}
        # Line endings differ between checkouts of the same code.
        self.digest = sha256(
            repr([(n, s.splitlines()) for n, s in sources.items()]).encode()
        ).hexdigest()
        self._source = sources.pop("__main__")
        self._local_names = set(sources)
        self._modules: dict[str, ModuleType] = {}
        self._main: ModuleType | None = None

    def function(self, name: str) -> Any:
        if self._main is None:
            main = ModuleType(f"regbench_model_{self.digest[:12]}")
            main.__file__, sys.modules[main.__name__] = str(self.path), main
            with self.importable(), self.blamed("failed when imported"):
                exec(compile(self._source, self.path, "exec", dont_inherit=True), vars(main))
            self._main = main
        callables = [key for key, value in vars(self._main).items() if callable(value)]
        if name not in callables:
            raise InputError(
                f"{self.path.name} has no function '{name}'; {suggest(name, callables)}"
            )
        return getattr(self._main, name)

    @contextmanager
    def importable(self) -> Iterator[None]:
        """Its local modules are those beside the file now, not earlier ones of the same name."""
        with _GLOBAL_STATE:
            for name in self._local_names:
                sys.modules.pop(name, None)
            sys.modules.update(self._modules)
            sys.path.insert(0, str(self.path.parent))
            invalidate_caches()
            # Cached bytecode would miss an edit of the same length within the same second.
            wrote, sys.dont_write_bytecode = sys.dont_write_bytecode, True
            try:
                yield
            finally:
                sys.dont_write_bytecode = wrote
                sys.path.remove(str(self.path.parent))
                self._modules = {n: sys.modules[n] for n in self._local_names if n in sys.modules}

    @contextmanager
    def blamed(self, what: str, failure: type[Exception] = InputError) -> Iterator[None]:
        """Turn an exception into a message that names the user's own line."""
        try:
            yield
        except (InputError, torch.OutOfMemoryError):
            raise
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [
                f"{Path(frame.filename).name}:{frame.lineno}"
                for frame in frames
                if Path(frame.filename).is_relative_to(self.path.parent)
                and not {"site-packages", "regbench"}
                & set(Path(frame.filename).relative_to(self.path.parent).parts)
            ]
            cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
            raise failure(f"{own[-1] if own else self.path.name} {what}: {cause}") from error


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the global generators, and put them back afterwards."""
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with _GLOBAL_STATE, torch.random.fork_rng(gpus):
        python, numpy = random.getstate(), np.random.get_state()
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)


def generator_states() -> tuple[Any, ...]:
    _, keys, position, *_ = np.random.get_state()
    return torch.get_rng_state().tolist(), random.getstate(), str(list(keys)), position
