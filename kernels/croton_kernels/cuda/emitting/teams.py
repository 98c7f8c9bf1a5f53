"""Emits a kernel whose points are spread over teams of threads."""

from dataclasses import dataclass

from ...codegen.reducers import Reducer, State, pairwise
from ...codegen.values import Value
from ...ir import Reduce
from ...ir.expr import volume
from ...ir.layout import ceil_div
from ..chip import THREADS, WARP
from ..planning.spread import Spread, team_reductions, terms_in
from .block import Block, as_word, from_word
from .scope import Scope


@dataclass(frozen=True)
class Team:
    """`size` threads that sit `spacing` apart. Both are powers of two."""

    block: Block
    size: int
    spacing: int = 1

    @property
    def member(self) -> Value:
        return self.block.thread / self.spacing % self.size

    @property
    def number(self) -> Value:
        """Which of the block's teams this is."""
        thread = self.block.thread
        return thread / (self.spacing * self.size) * self.spacing + thread % self.spacing

    def merge(self, reducer: Reducer, state: State) -> State:
        """Gives every member the result of all, in a fixed order. The whole block must call it."""
        distance, reach = self.spacing, self.spacing * self.size
        while distance < min(WARP, reach):
            state = reducer.merge(state, tuple(self.block.exchange(v, distance) for v in state))
            distance *= 2
        if distance == reach:
            return state
        thread, shared = self.block.thread, self.block.shared("uint64")
        boards = [(shared + n * THREADS, value.dtype) for n, value in enumerate(state)]
        for (board, _), value in zip(boards, state, strict=True):
            (board + thread).write(as_word(value))
        self.block.barrier()
        first = thread / reach * reach + thread % distance
        posted = [
            tuple(from_word((board + first + n).read(), dtype) for board, dtype in boards)
            for n in range(0, reach, distance)
        ]
        self.block.barrier()
        return pairwise(reducer.merge, posted)

    def reduce(self, scope: Scope, reduction: Reduce, live: Value) -> None:
        reducer = scope.reducer(reduction, ceil_div(terms_in(reduction), self.size))
        first, end = scope.term_range(reduction)
        share = scope.fold(
            reducer, reducer.start(), first + self.member, live.select(end, 0), self.size
        )
        scope.define(reduction, self.merge(reducer, reducer.finish(share)))


def emit_spread(scope: Scope, spread: Spread, number: Value) -> None:
    """`number` counts the blocks of this kernel."""
    block = scope.block
    team, teams = Team(block, spread.team, spread.spacing), THREADS // spread.team

    def one_pass(n: Value) -> None:
        place = n * teams + team.number
        point = number * spread.span + place
        live = (place < spread.span) & (point < volume(spread.axes))
        here = scope.bind(spread.axes, live.select(point, number * spread.span))
        if spread.colliding:
            with block.only_if(live):
                block.repeat(volume(spread.colliding), lambda n: store_own(here, n))
            return
        if team.size > 1:
            for reduction in team_reductions(scope.kernel):
                team.reduce(here, reduction, live)
        with block.only_if(live & team.member.equals(0)):
            here.store()

    def store_own(here: Scope, n: Value) -> None:
        here = here.bind(spread.colliding, n)
        # A multiplicative hash, so that the elements of one column have different owners.
        owner = (here.offset(scope.kernel.stores[0]) * 0x9E3779B1 >> 16) % team.size
        with block.only_if(owner.equals(team.member)):
            here.store()

    block.repeat(ceil_div(spread.span, teams), one_pass)
