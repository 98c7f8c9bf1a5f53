"""One worker's part in a search. It never looks at a test split."""

import math
import time
import zlib
from collections.abc import Callable, Iterator

import optuna
from optuna.samplers import PartialFixedSampler, TPESampler
from optuna.trial import FrozenTrial, Trial, TrialState

from croton_models.errors import Diverged, InputError
from croton_models.training import Training
from croton_models.tuning.space import Space

CHECKS = 10  # how often in its epochs a trial is compared with the others
FAILURES = (Diverged, InputError, MemoryError)


class Search:
    """`make_training(options)` sets up a trial."""

    def __init__(
        self, study: optuna.Study, space: Space, make_training: Callable[[dict], Training]
    ) -> None:
        self.study, self.space, self.make_training = study, space, make_training
        self.study.pruner = optuna.pruners.MedianPruner()

    def run(self, trials: int) -> Iterator[FrozenTrial]:
        """Work until the study has this many trials, and yield those that are this worker's.

        At the end it waits for other workers, to take the place of any that dies.
        """
        while True:
            optuna.storages.fail_stale_trials(self.study)
            known = self.study.get_trials(deepcopy=False)
            running = sum(trial.state == TrialState.RUNNING for trial in known)
            if sum(map(is_spent, known)) + running < trials:
                yield from self._one_trial()
            elif running:
                time.sleep(0.5)
            else:
                return

    @property
    def trials(self) -> list[FrozenTrial]:
        return list(filter(is_spent, self.study.get_trials(deepcopy=False)))

    @property
    def winner(self) -> FrozenTrial | None:
        complete = [trial for trial in self.trials if trial.state == TrialState.COMPLETE]
        return min(complete, key=lambda t: (t.value, t.user_attrs["loss"]), default=None)

    def _one_trial(self) -> list[FrozenTrial]:
        ended: list[FrozenTrial] = []
        note = [lambda study, trial: ended.append(trial)]
        try:
            self.study.optimize(self._validation_error, 1, catch=FAILURES, callbacks=note)
        except ValueError as error:
            # A worker that was suspended for long finds that its trial has been given up.
            if not str(error).startswith("Cannot tell a FAIL trial"):
                raise
        return ended

    def _validation_error(self, trial: Trial) -> float:
        self.study.sampler = self._sampler(trial.number)
        options = self.space.options(self.space.suggest(trial))
        trial.set_user_attr("options", options)
        try:
            training = self.make_training(options)
            for stage in training.epochs():
                if stage.progress.best and not stage.is_finished:
                    _compare_if_due(trial, training)
        except FAILURES as error:
            trial.set_user_attr("failure", str(error).partition(";")[0])
            raise
        best = training.progress.best
        assert best is not None
        trial.set_user_attr("loss", best.loss)
        return best.error

    def _sampler(self, number: int) -> optuna.samplers.BaseSampler:
        """Seeded by the trial, so that neither another worker nor a restart repeats a draw."""
        sampler = TPESampler(seed=zlib.crc32(f"{self.space.recipe.seed}/{number}".encode()))
        earlier = self.study.get_trials(deepcopy=False)[:number]
        is_first = not any(is_spent(t) or t.state == TrialState.RUNNING for t in earlier)
        return PartialFixedSampler(self.space.start, sampler) if is_first else sampler


def is_spent(trial: FrozenTrial) -> bool:
    """Whether it has ended by itself. One that was interrupted does not count."""
    failed = trial.state == TrialState.FAIL and "failure" in trial.user_attrs
    return failed or trial.state in (TrialState.COMPLETE, TrialState.PRUNED)


def _compare_if_due(trial: Trial, training: Training) -> None:
    epoch, best = len(training.progress.history), training.progress.best
    if best and epoch % math.ceil(training.recipe.epochs / CHECKS) == 0:
        trial.report(best.error, epoch)
        if trial.should_prune():
            raise optuna.TrialPruned
