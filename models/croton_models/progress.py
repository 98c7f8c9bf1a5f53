"""The history of a stage of training, and early stopping."""

from dataclasses import dataclass, field

from croton_models.model import Score

SIGNIFICANT = 0.995  # An error must fall under this fraction of the best to earn more patience.


@dataclass
class Progress:
    history: list[dict[str, float]] = field(default_factory=list)
    best_epoch: int | None = None
    earned_steps: int = 0
    seconds: float = 0.0

    def record(self, cost: float, score: Score | None, steps: int, break_ties: bool) -> bool:
        """Add an epoch of `steps` steps, and tell whether it is the best so far.

        A clear improvement lets training go on for at least twice as long as it has run.
        """
        epoch = len(self.history) + 1
        entry = {"epoch": epoch, "training_cost": cost}
        best = self.best
        if score is None:
            is_best = True
        else:
            entry |= {"validation_error": score.error, "validation_loss": score.loss}
            is_best = best is None or (score < best if break_ties else score.error < best.error)
            if best is None or score.error < SIGNIFICANT * best.error:
                self.earned_steps = 2 * (epoch * steps - 1)
        self.history.append(entry)
        if is_best:
            self.best_epoch = epoch
        return is_best

    @property
    def best(self) -> Score | None:
        entry = self.history[self.best_epoch - 1] if self.best_epoch else {}
        if "validation_error" not in entry:
            return None
        return Score(entry["validation_error"], entry["validation_loss"])

    def is_out_of_patience(self, patience: float, steps: int) -> bool:
        """Whether patience, in epochs, would end before the next epoch's last step."""
        last_step = (len(self.history) + 1) * steps - 1
        # The half step absorbs the rounding of a patience that was a whole number of steps.
        return self.best is not None and last_step > max(patience * steps + 0.5, self.earned_steps)
