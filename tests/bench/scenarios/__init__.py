"""What is timed, by the names that `--scenarios` takes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..harness import Bench, Target
from ..results import Result
from . import loading, reading, refreshing, sizes, workers


@dataclass(frozen=True)
class Scenario:
    run: Callable[[Bench, Target], Iterator[Result]]
    in_every_table: bool = False
    in_every_pool: bool = False


def everywhere(run: Callable[[Bench, Target], Iterator[Result]]) -> Scenario:
    return Scenario(run, in_every_table=True, in_every_pool=True)


SCENARIOS = {
    "first-load": everywhere(loading.first_load),
    "overwrite": everywhere(loading.overwrite),
    "upsert": everywhere(refreshing.upsert),
    "mirror": everywhere(refreshing.mirror),
    "refresh": everywhere(refreshing.refresh),
    "safeguards": everywhere(loading.safeguards),
    "export": everywhere(reading.export),
    "scale": Scenario(sizes.scale, in_every_pool=True),
    "shapes": Scenario(sizes.shapes),
    "workers": Scenario(workers.workers),
    "startup": Scenario(loading.startup),
    "reading": Scenario(reading.reading),
    "plugins": Scenario(reading.plugins),
    "full-size": Scenario(sizes.full_size),
}
DEFAULT_SCENARIOS = [name for name in SCENARIOS if name != "full-size"]
