"""Starting, resuming and finishing work in a folder. Runs and studies both use it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

from dynvcg.engine import checkpoints
from dynvcg.errors import InputError, StrategyError
from dynvcg.plugins.sources import Sources
from dynvcg.results.folder import CHECKPOINTS, SCENARIO, Folder
from dynvcg.results.loading import load_result
from dynvcg.results.locations import hold, hold_new
from dynvcg.results.result import BaseResult

Result_co = TypeVar("Result_co", bound=BaseResult, covariant=True)


class Work(Protocol[Result_co]):
    """A run or a study. The object itself is what a checkpoint stores."""

    @property
    def scenario(self) -> str:
        """As TOML, with every table written out."""

    @property
    def options(self) -> object: ...

    def file_names(self) -> list[str]:
        """The files that its results will consist of."""

    def sources(self) -> Iterable[Sources]:
        """The user's code that it runs."""

    def with_options(self, changes: dict[str, Any]) -> Self:
        """The same work, to be resumed with these options changed."""

    def begin(self, folder: Folder) -> None:
        """Store the first checkpoint."""

    def carry_out(self, folder: Folder | None, progress: bool | None) -> Result_co:
        """Play what is left, storing checkpoints and logs in the folder if there is one."""


def start(
    work: Work[Result_co], out: Path | None, overwrite: bool, progress: bool | None
) -> Result_co:
    """Carry out new work, in a folder or else in memory."""
    if out is None:
        return work.carry_out(None, progress)
    with hold_new(out, overwrite, work.file_names()) as folder:
        work.begin(folder.work_folder)
        folder.work_folder.write(SCENARIO, work.scenario)
        at_start = _sizes(folder)
        try:
            result = work.carry_out(folder, progress)
        except (InputError, StrategyError):
            if _sizes(folder) == at_start:  # nothing was saved, so there is nothing to resume
                folder.work_folder.remove({SCENARIO, *folder.work_folder.names(CHECKPOINTS)})
                folder.clear_staging()
            raise
        result.write(folder)
        return result


def resume(path: Path, changes: dict[str, Any], progress: bool | None) -> BaseResult:
    """Finish interrupted work. `changes` replace the options that it began with."""
    with hold(path) as folder:
        folder.move_up()
        if folder.finished and not folder.staging.names():
            return load_result(path)
        work_folder = folder.work_folder
        work: Work[BaseResult] = checkpoints.latest(work_folder)
        for key in sorted(changes.keys() - vars(work.options).keys()):
            raise InputError(f"the work in {path} has no option {key!r}")
        for edited in work_folder.users_files([SCENARIO]):
            raise InputError(
                f"{edited} was changed after the work began, and resuming can't apply changes. "
                "To use them, run that file with another --out. To finish the work as it began, "
                "move the file out of the folder and resume again"
            )
        folder.require_free(work.file_names(), ", then resume again")
        checkpoints.require_unchanged(work.sources(), work_folder)
        work = work.with_options(changes)
        work_folder.write(SCENARIO, work.scenario)  # it may be missing
        result = work.carry_out(folder, progress)
        result.write(folder)
        return result


def _sizes(folder: Folder) -> dict[Path, int]:
    paths = [each.path / name for each in (folder, folder.staging) for name in each.names()]
    return {path: path.stat().st_size for path in paths if path.exists()}
