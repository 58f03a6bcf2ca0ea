"""Execute notebooks with papermill, in this Python environment, several at a time."""

import logging
import os
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import papermill
from filelock import Timeout
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError

from hyperviz.errors import InputError
from hyperviz.files import as_private_as_its_folder, lock, make_folder
from hyperviz.progress import MARK
from hyperviz.resources import NOTEBOOKS

# Each kernel gets one core; more threads would only fight the other kernels.
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
# The user's `python3` kernel may belong to an environment without hyperviz. IPython's history
# would keep the parameters in the home folder.
_LAUNCH = [
    *(sys.executable, "-P", "-m", "ipykernel_launcher", "-f", "{connection_file}"),
    "--HistoryManager.enabled=False",
]


def unfinished_path(notebook: Path) -> Path:
    """Where a notebook is saved until it has succeeded."""
    return notebook.with_suffix(".unfinished.ipynb")


class Kernels:
    """Runs notebooks from any thread, with `folder` as their working one, and can stop them all."""

    def __init__(
        self,
        folder: Path,
        environment: Mapping[str, str] = {},
        show: Callable[..., None] = print,
    ) -> None:
        self._folder, self._echo = folder, _Echo(show)
        self._spec = KernelSpec(
            argv=_LAUNCH, language="python", env=_ONE_THREAD | dict(environment)
        )
        self._managers: list[AsyncKernelManager] = []
        self._stopped = False
        # Settings are already checked, so its warnings about undeclared parameters are noise.
        logging.getLogger("papermill").setLevel(logging.CRITICAL)

    def execute(self, notebook: str, output: Path, parameters: dict[str, Any]) -> None:
        """Execute a notebook, and turn its failure into a message that says where to look."""
        saved, see = self._folder / output, f"See {unfinished_path(output)}."
        try:
            make_folder(saved.parent)
            # Another command on the same folder may be at this notebook.
            turn = lock(saved.with_name(f".{saved.stem}.lock"))
            with suppress(Timeout), turn.acquire(cancel_check=lambda: self._stopped):
                if not self._stopped:
                    self._papermill(NOTEBOOKS / notebook, unfinished_path(saved), parameters)
                    as_private_as_its_folder(unfinished_path(saved))
                    unfinished_path(saved).replace(saved)
        except papermill.PapermillExecutionError as error:
            kind = "" if error.ename == "InputError" else f"{error.ename}: "
            raise InputError(f"{kind}{error.evalue.rstrip('.')}. {see}") from error
        except DeadKernelError as error:
            raise InputError(
                f"Its Python process was killed, perhaps for lack of memory: try --jobs 1. {see}"
            ) from error
        except OSError as error:
            raise InputError(f"{output} cannot be written: {error.strerror or error}.") from error

    def _papermill(self, notebook: Path, output: Path, parameters: dict[str, Any]) -> None:
        owner = self

        class Manager(AsyncKernelManager):
            kernel_spec = owner._spec

            def __init__(self, **options: Any) -> None:
                # Socket files in a private folder: no port to race for, or for others to reach.
                if os.name == "posix":
                    options |= {"transport": "ipc", "ip": str(Path(sockets, "kernel"))}
                super().__init__(**options)
                owner._managers.append(self)

        with tempfile.TemporaryDirectory(prefix="hyperviz-") as sockets:
            papermill.execute_notebook(
                _literal(notebook),
                _literal(output),
                parameters,
                progress_bar=False,
                stdout_file=self._echo,
                start_timeout=300,
                shutdown_kernel="immediate",
                kernel_manager_class=Manager,
                resources={"metadata": {"path": str(self._folder)}},
                on_notebook_start=lambda **_: self.stop() if self._stopped else None,
            )

    def stop(self) -> None:
        self._stopped = True
        for manager in self._managers:
            if process := getattr(manager.provisioner, "process", None):
                process.kill()


class _Echo:
    """Passes on a notebook's progress lines, and none of its other output."""

    def __init__(self, show: Callable[..., None]) -> None:
        self._show = show

    def write(self, text: str) -> None:
        if lines := [line + "\n" for line in text.splitlines() if line.startswith(MARK)]:
            self._show("".join(lines), end="", flush=True)

    def flush(self) -> None:
        """Each write is flushed."""


def _literal(path: Path) -> str:
    """papermill passes paths through `str.format`."""
    return str(path).replace("{", "{{").replace("}", "}}")
