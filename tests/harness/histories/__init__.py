"""Random histories of edits, schema changes, faults and kills, and the promise that must survive them.

A seed builds a `World`, the `Steps` happen to it, and the `Judge` watches. A step has a name and named
numbers, which it reads modulo its choices. So any list of steps can be played, and a failing history can be
shortened by leaving steps out.
"""

import inspect
import random
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ..databases import SERVER, new_postgres
from .judge import Judge
from .steps import WEIGHTS, Steps
from .world import World


def generate(seed):
    dice = random.Random(seed)
    # Each history leaves out some kinds of step, so that the rarer ones also meet in peace.
    kinds = [name for name in WEIGHTS if name in ("edit", "wait", "check") or dice.random() < 0.7]
    names = dice.choices(kinds, [WEIGHTS[name] for name in kinds], k=dice.randint(8, 40))
    return [(name, {number: dice.randrange(60) for number in _numbers_of(name)}) for name in names]


def _numbers_of(name):
    return list(inspect.signature(getattr(Steps, name)).parameters)[1:]


def replay(seed, steps, warehouse=None):
    """Raises if the promise is broken. `warehouse` is the class of one to play it into."""
    with (
        _database_for(seed, warehouse) as database,
        TemporaryDirectory() as folder,
        closing(World(seed, database, Path(folder))) as world,
    ):
        judge = Judge(world)
        player = Steps(world, judge)
        player.begin()
        for name, numbers in steps:
            getattr(player, name)(**numbers)
            world.note_absences()
        judge.check()
        judge.settle()


@contextmanager
def _database_for(seed, warehouse):
    """Every fourth history goes into SQL instead of Flow, and a third of those into PostgreSQL."""
    if warehouse:
        with TemporaryDirectory() as folder, closing(warehouse(folder)) as database:
            yield database
    elif seed % 4 != 3:
        yield None
    elif seed % 3 == 0 and SERVER:
        with new_postgres() as url:
            yield url
    else:
        with TemporaryDirectory() as folder:
            yield f"sqlite:///{folder}/airtable.db"


def explore(seed, warehouse=None):
    """None, or the failure of this seed's history and the shortest form of it that was found."""

    def failure(steps):
        try:
            replay(seed, steps, warehouse)
        except Exception as error:
            return f"{type(error).__name__}: {str(error)[:600]}"

    if not failure(steps := generate(seed)):
        return None
    for index in reversed(range(0 if warehouse else len(steps))):  # Loads are too slow for that.
        if failure(shorter := steps[:index] + steps[index + 1 :]):
            steps = shorter
    return f"{failure(steps)}\nTo play it again: tests.harness.histories.replay({seed}, {steps})"
