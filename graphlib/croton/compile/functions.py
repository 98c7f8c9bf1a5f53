"""`function`: from symbolic inputs and outputs to something to call."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from operator import call
from types import SimpleNamespace
from typing import Any

from croton import ops
from croton.compile.closing import checked_replacements, close_graph
from croton.compile.graph import Graph
from croton.compile.io import In, Out
from croton.compile.mode import MODES, Mode, get_mode
from croton.compile.turns import in_turn
from croton.configuration import config, device_kind
from croton.graph import Variable, describe, pickling


def function(
    inputs: Sequence[Variable | In],
    outputs: Any = None,
    mode: str | Mode | None = None,
    updates: Any = None,
    givens: Any = None,
    no_default_updates: bool | Collection[Variable] = False,
    accept_inplace: bool = False,
    name: str | None = None,
    rebuild_strict: bool = True,
    allow_input_downcast: bool | None = None,
    profile: bool | None = None,
    on_unused_input: str | None = None,
    device: str | None = None,
) -> Function:
    """Compile a function from `inputs` to `outputs`: a variable, a list, a dictionary or None.

    `updates` gives shared variables new values, all at once, after the outputs are computed.
    `givens` replaces variables, in outputs and updates alike. Each is a dictionary or some pairs.
    """
    if not isinstance(inputs, list | tuple):
        raise TypeError(f"the inputs of a function must be a list, even of one: got {inputs!r}")
    parameters = [_parameter(item, allow_input_downcast) for item in inputs]
    layout, results = _flattened(outputs)
    graph = close_graph(
        [parameter.variable for parameter in parameters],
        [ops.as_variable(item.variable if isinstance(item, Out) else item) for item in results],
        updates,
        givens,
        no_default_updates,
        on_unused_input or config.on_unused_input,
    )
    return Function(graph, parameters, layout, name, get_mode(mode), bool(profile), device)


def _parameter(item: Variable | In, allow_downcast: bool | None) -> In:
    given = item if isinstance(item, In) else In(item)
    name = given.name or getattr(given.variable, "name", None)
    downcast = allow_downcast if given.allow_downcast is None else given.allow_downcast
    return replace(given, name=name, allow_downcast=downcast)


def _flattened(outputs: Any) -> tuple[str | list[Any], list[Any]]:
    """How results are handed back ("one", "list", or a dictionary's keys), and the outputs."""
    if isinstance(outputs, Mapping):
        return list(outputs), list(outputs.values())
    if outputs is None or isinstance(outputs, list | tuple):
        return "list", list(outputs or ())
    return "one", [outputs]


class Function:
    """A compiled function. Arguments go by position or by name, and results are new arrays."""

    def __init__(
        self,
        graph: Graph,
        parameters: list[In],
        layout: str | list[Any],
        name: str | None,
        mode: Mode,
        profile: bool = False,
        device: str | None = None,
    ) -> None:
        self.graph = graph
        self.parameters = parameters
        self.name = name
        self.mode = mode
        self.device = device_kind(device or config.device)
        self.profile = import_module("croton.native").Profile() if profile else None
        self.program = mode.compile(graph, self.profile, self.device)
        self._run = in_turn(self.program, (target.storage for target, _ in graph.updates))
        self._layout = layout
        self._single = layout == "one"
        self._arity = len(parameters)
        self._converters = [parameter.converter() for parameter in parameters]
        for parameter, convert in zip(parameters, self._converters, strict=True):
            if parameter.value is not None:
                parameter.value = convert(parameter.value)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if kwargs or len(args) != self._arity:
            args = self._bind(args, kwargs)
        results = self._run(*map(call, self._converters, args))
        if self._single:
            return results[0]
        return results if self._layout == "list" else dict(zip(self._layout, results, strict=True))

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """One argument for each parameter."""
        if len(args) > self._arity:
            raise TypeError(f"{self} takes {self._arity} arguments, but got {len(args)}")
        remaining = self.parameters[len(args) :]
        names = [parameter.name for parameter in remaining]
        for key in kwargs:
            if names.count(key) != 1:
                raise TypeError(f"{self} has no single input named {key!r} left to fill")
        rest = [kwargs.get(parameter.name or "", parameter.value) for parameter in remaining]
        for parameter, value in zip(remaining, rest, strict=True):
            if value is None:
                raise TypeError(f"{self} needs an argument for {describe(parameter.variable)}")
        return *args, *rest

    def copy(
        self, swap: Any = None, delete_updates: bool = False, name: str | None = None
    ) -> Function:
        """The same function without its updates, or with other shared variables in some places."""
        swaps = checked_replacements(swap)
        kept = () if delete_updates else self.graph.updates
        updates = [(swaps.get(target, target), value) for target, value in kept]
        graph = close_graph(self.graph.inputs, self.graph.outputs, updates, swaps, True, "ignore")
        options = self._layout, name or self.name, self.mode, self.profile is not None, self.device
        return Function(graph, self.parameters, *options)

    @property
    def maker(self) -> SimpleNamespace:
        """Theano programs list a function's nodes with `f.maker.fgraph.toposort()`."""
        return SimpleNamespace(fgraph=self.graph)

    def __repr__(self) -> str:
        names = (parameter.name or str(parameter.variable) for parameter in self.parameters)
        return f"{self.name or 'function'}({', '.join(names)})"

    def __reduce__(self) -> tuple[Any, ...]:
        # The device and the native code stay behind: the copy compiles for where it is loaded.
        options = [(p.name, p.value, p.strict, p.allow_downcast) for p in self.parameters]
        mode = next((name for name, known in MODES.items() if known is self.mode), None)
        return pickling.record("function", self.graph, options, self._layout, self.name, mode)

    @classmethod
    def restore(
        cls, graph: Graph, options: list[Any], layout: Any, name: str | None, mode: str | None
    ) -> Function:
        parameters = [In(v, *option) for v, option in zip(graph.inputs, options, strict=True)]
        return cls(graph, parameters, layout, name, get_mode(mode))
